"""Flows and grids in a context, and what their progress functions may do."""

import gc
import re
import weakref

import numpy as np
import pytest
import shardwork as sw
from shardwork._execution import parse_memory
from support import uniform


class StopError(Exception):
    pass


def cloud():
    return (uniform((20_000, 3)) * 300).astype(np.float32)


def test_every_job_runs_in_the_context_it_is_given(device, tmp_path):
    context, points = sw.Context(device, shards=3), cloud()
    grid = sw.voxelize(points, context=context)
    grid.save(tmp_path / "grid.nvdb")
    flow = sw.Simulation("vortex", cells=(24, 24), context=context)
    flow.advance(steps=5)
    flow.save(tmp_path / "flow.checkpoint")
    loaded = sw.load_grid(tmp_path / "grid.nvdb", context=context)
    built = sw.Builder(sw.voxelize, context=context).add(points[:7]).add(points[7:]).build()
    resumed = sw.Simulation.resume(tmp_path / "flow.checkpoint", context=context)
    for result in grid, loaded, built, flow, resumed:
        assert (result.context, result.shards) == (context, 3)
    assert grid.digest == loaded.digest == built.digest == sw.voxelize(points, device="cpu").digest
    assert resumed.digest == flow.digest
    assert sw.choose_voxel_size(points, 4, context=context) == sw.choose_voxel_size(points, 4, device="cpu")
    with pytest.raises(sw.InputError, match="context"):
        sw.voxelize(points, shards=2, context=context)


def test_calls_without_a_context_share_one(device):
    grid = sw.voxelize(cloud(), device=device, shards=2)
    assert sw.Simulation("vortex", cells=(8, 8), device=device, shards=2).context == grid.context


@pytest.mark.parametrize("left", [20_000, 60_000, 100_000])
def test_a_grid_is_told_how_much_it_needs_beside_a_flow(device, left):
    def start(memory):
        return sw.Simulation("vortex", cells=(32, 32), context=sw.Context(device, shards=1, memory=memory))

    flow = start("1GiB")
    held = flow.context.held_bytes
    flow = start(held + left)
    with pytest.raises(sw.BudgetError, match="other results hold") as refusal:
        sw.voxelize(cloud(), context=flow.context)
    needed = parse_memory(re.search(r"needs at least (\S+ \w+)", str(refusal.value))[1])
    flow = start(held + needed)
    assert sw.voxelize(cloud(), context=flow.context).digest == sw.voxelize(cloud(), device="cpu").digest


@pytest.mark.parametrize("job", ["flow", "voxels"])
def test_a_result_does_not_keep_the_owner_of_its_progress_alive(job):
    class Owner:
        def __init__(self):
            self.stages = []
            if job == "flow":
                self.result = sw.Simulation("vortex", cells=(8, 8), progress=self.tick)
                self.result.advance(steps=1)
            else:
                self.result = sw.voxelize(cloud(), progress=self.tick)

        def tick(self, stage, _fraction):
            self.stages.append(stage)

    owner = Owner()
    assert ("advancing" if job == "flow" else "finding leaves") in owner.stages
    owner = weakref.ref(owner)
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("shards", [1, 2])
def test_a_flow_refuses_work_from_inside_its_progress(device, shards):
    def look(stage, _fraction):
        if stage == "advancing":
            steps.append(flow.steps)
            with pytest.raises(sw.InputError, match="busy"):
                flow.totals()

    steps = []
    flow = sw.Simulation("vortex", cells=(8, 8), device=device, shards=shards, progress=look)
    flow.advance(steps=3)
    assert (steps[0], flow.steps) == (0, 3)


@pytest.mark.parametrize("scheme", ["kp07", "kp07-split"])
def test_a_flow_that_is_stopped_holds_a_whole_step(device, tmp_path, scheme):
    def stop_at_the_third_report(stage, _fraction):
        reports.append(stage)
        if reports.count("advancing") == 3:
            raise StopError

    reports = []
    options = {"cells": (128, 128), "scheme": scheme, "device": device}
    flow = sw.Simulation("vortex", shards=2, progress=stop_at_the_third_report, **options)
    with pytest.raises(StopError):
        flow.advance(steps=10**9)
    assert flow.steps > 0
    flow.save(tmp_path / "flow.checkpoint")
    resumed = sw.Simulation.resume(tmp_path / "flow.checkpoint", device=device)
    resumed.advance(steps=2)
    straight = sw.Simulation("vortex", **options)
    straight.advance(steps=resumed.steps)
    assert resumed.digest == straight.digest
