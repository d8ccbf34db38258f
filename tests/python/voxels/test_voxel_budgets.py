"""Grids under budgets of every size: refused with a figure that works, or built in as few passes as fit."""

import re

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import uniform
from voxel_oracle import Voxels, indices, terrain


def named_budget(refusal):
    return re.search(r"at least (.*?B),", str(refusal))[1]


@settings(max_examples=40)
@given(
    st.sampled_from(["index", "density", "points"]),
    st.sampled_from([0, 1, 300, 20_000]),
    st.sampled_from([6, 150, 900]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
    st.integers(1, 4),
    st.floats(16.5, 24).map(lambda bits: int(2**bits)),
)
def test_any_budget_holds_or_names_one_that_does(device, kind, count, side, dtype, is_sorted, shards, memory):
    points = ((uniform((count, 3)) - 0.3) * side).astype(dtype)
    if is_sorted:  # so that shards touch different nodes, and unequally many
        points = points[np.argsort(np.abs(points).max(axis=1))]
    points[7::5000] = np.nan
    options = {"grid": kind, "skip_invalid": True, "device": device}
    try:
        grid = sw.voxelize(points, shards=shards, memory=memory, **options)
        assert grid.peak_bytes <= memory
    except sw.BudgetError as refusal:
        assert memory < 8 << 20
        grid = sw.voxelize(points, shards=shards, memory=named_budget(refusal), **options)
    assert grid.digest == sw.voxelize(points, **options).digest
    assert_array_equal(grid.coords, Voxels(indices(points[~np.isnan(points[:, 0])])).coords)


@pytest.mark.parametrize("kind", ["index", "density", "points"])
@pytest.mark.parametrize(("count", "shards"), [(0, 1), (0, 2), (300, 3)])
def test_a_shard_with_no_leaves_has_no_voxels_under_a_budget(device, kind, count, shards):
    points = 3 * uniform((count, 3))  # in one leaf
    grid = sw.voxelize(points, grid=kind, device=device, shards=shards, memory="144KiB")
    assert grid.voxel_count == len(np.unique(indices(points), axis=0))
    assert grid.digest == sw.voxelize(points, grid=kind, device="cpu").digest


def test_more_nodes_than_the_budget_can_count_are_estimated(device):
    points = np.stack(np.mgrid[:20, :20, :10], axis=-1).reshape(-1, 3).astype(np.int32) * 128
    with pytest.raises(sw.BudgetError) as refusal:
        sw.voxelize(points, memory="1KiB", device=device)
    grid = sw.voxelize(points, memory=named_budget(refusal.value), device=device)
    assert grid.lower_count == len(points)
    assert_array_equal(grid.coords[grid.index_of(points)], points)
    with pytest.raises(sw.BudgetError):
        sw.voxelize(points, memory=256 * len(points), with_buffer=True, device=device)


@pytest.mark.parametrize("memory", [None, "1MiB"])
def test_a_build_never_starts_again(device, memory):
    stages = []
    points = uniform((50_000, 3)) * 400
    sw.voxelize(points, memory=memory, device=device, progress=lambda *report: stages.append(report))
    order = ["finding leaves", "finding voxels", "writing nodes"]
    reports = [(order.index(stage), fraction) for stage, fraction in stages if stage != order[0]]
    assert reports == sorted(reports)
    assert [stage for stage, _ in stages] == sorted((stage for stage, _ in stages), key=order.index)


def test_a_voxel_size_is_chosen_in_passes(device):
    points = uniform((30_000, 3)) * 100
    tight = sw.choose_voxel_size(points, 1.5, device=device, shards=2, memory="200KiB")
    assert tight == sw.choose_voxel_size(points, 1.5, device=device)


def test_a_crowded_leaf_is_refused_with_a_budget_that_holds_it(device):
    points = np.vstack([terrain(2000), uniform((30_000, 3))])
    with pytest.raises(sw.BudgetError) as refusal:
        sw.voxelize(points, grid="points", memory="1MiB", device=device, shards=2)
    grid = sw.voxelize(points, grid="points", memory=named_budget(refusal.value), device=device, shards=2)
    assert grid.digest == sw.voxelize(points, grid="points", device=device).digest
