"""A full disk, Ctrl-C and a killed rank end a job soon, and leave an earlier output as it was."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import bell, clustered
from support import ROOT, figures, hashed, refusal
from voxel_oracle import terrain

PATIENCE = 30  # only a hang comes near


@pytest.fixture
def commands(tmp_path):
    """For each job, a command and its output, which exists already."""
    np.save(tmp_path / "points.npy", terrain())
    np.save(tmp_path / "vectors.npy", clustered(4000, 8))
    made = {
        "voxels": (["voxels", tmp_path / "points.npy", "--voxel-size", 1], "grid.nvdb"),
        "graph": (["graph", "--rmat", 13], "graph.npz"),
        "knn": (["knn", tmp_path / "vectors.npy"], "knn.npz"),
        "flow": (["flow", "bump", "--steps", 1], "flow.nc"),
    }
    (tmp_path / "out").mkdir()
    for _, name in made.values():
        (tmp_path / "out" / name).write_text("earlier")
    return {job: [*arguments, "-o", tmp_path / "out" / name] for job, (arguments, name) in made.items()}


def outputs_are_as_before(folder):
    return {path.read_text() for path in (folder / "out").iterdir()} == {"earlier"}


def launch(arguments, ranks=None, file_bytes=None, **options):
    """A limit on the size of files fails a write just as a full disk does."""
    program = "import resource; from shardwork import cli, _launchers; _launchers.launched_ranks(); "
    program += (
        f"resource.setrlimit({resource.RLIMIT_FSIZE}, [{file_bytes}] * 2); " * bool(file_bytes) + "cli.main()"
    )
    launcher = [] if ranks is None else [ROOT / "scripts" / "on-ranks", ranks]
    command = [str(each) for each in (*launcher, sys.executable, "-c", program, *arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("job", "ranks"), [("voxels", 2), ("graph", 3), ("knn", None), ("flow", None), ("flow", 2)]
)
def test_a_full_disk(request, tmp_path, commands, job, ranks):
    if ranks:
        request.getfixturevalue("mpi")
    with launch(commands[job], ranks, 100_000) as run:
        # From PTX, on a GPU that other tests share, a sound run can take longer than PATIENCE.
        said = run.communicate(timeout=6 * PATIENCE)[1]
    assert (run.returncode, "cannot write: File too large" in said) == (2, True), said
    assert outputs_are_as_before(tmp_path)


def test_a_full_disk_under_the_spill(tmp_path, commands):
    with launch(
        [*commands["graph"], "--device", "cpu", "--memory", "400KiB", "--shards", 2], None, 100_000
    ) as run:
        assert "cannot write the temporary file" in run.communicate(timeout=PATIENCE)[1]
    assert outputs_are_as_before(tmp_path)


def ranks_of(launcher):
    children = [
        int(child)
        for task in Path(f"/proc/{launcher}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return [child for child in children if float(Path(f"/proc/{child}/stat").read_text().split()[13]) > 150]


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize("stop", ["a rank is killed", "Ctrl-C"])
def test_a_job_on_ranks_is_stopped(tmp_path, commands, stop):
    if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
        pytest.skip("this kernel does not list a process's children")
    np.save(tmp_path / "vectors.npy", hashed(8_000_000).view(np.int8).reshape(-1, 64))
    with launch([*commands["knn"], "--exact", "--device", "cpu"], 2) as run:
        while run.poll() is None and len(busy := ranks_of(run.pid)) < 2:
            time.sleep(0.1)
        os.kill(*((busy[1], signal.SIGKILL) if stop != "Ctrl-C" else (run.pid, signal.SIGINT)))
        said = run.communicate(timeout=PATIENCE)[1]
    assert run.returncode != 0
    assert stop == "Ctrl-C" or "signal 9" in said
    assert outputs_are_as_before(tmp_path)


@pytest.mark.usefixtures("mpi")
def test_bad_input_on_one_rank(tmp_path, commands):
    vectors = clustered(4000, 8)
    vectors[3999, 2] = np.inf
    np.save(tmp_path / "vectors.npy", vectors)
    assert "vectors.npy: row 3999, column 2 is infinite" in refusal(*commands["knn"], ranks=3)
    assert "needs at least" in refusal(*commands["graph"], "--memory", "10KiB", ranks=3)
    assert outputs_are_as_before(tmp_path)
    assert (
        figures(*commands["graph"], "--memory", "300KiB", ranks=3)["digest"]
        == figures(*commands["graph"])["digest"]
    )


def endless(job, **split):
    """Each would take minutes."""
    if job == "flow":
        return sw.Simulation("vortex", **split).advance(steps=10**9)
    if job == "knn":
        return sw.knn_graph(
            np.tile(bell((1000, 512)).astype(np.float32), (100, 1)),
            50,
            recall=0.999,
            start="random",
            memory="40MiB",
            **split,
        )
    if job == "graph":
        return sw.build_graph(*np.broadcast_to(np.int32(1), (2, 10**10)), memory="2GiB", **split)
    return sw.voxelize(np.broadcast_to(np.float32(1), (10**12, 3)), memory="64MiB", **split)


@pytest.mark.parametrize("job", ["voxels", "graph", "knn", "flow"])
def test_ctrl_c_ends_every_shard_and_the_next_call_works(device, job):
    def interrupt_once(_stage, _fraction):
        if not timers:
            timers.append(threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)))
            timers[0].start()

    timers = []
    with pytest.raises(KeyboardInterrupt):
        endless(job, device=device, shards=2, progress=interrupt_once)
    assert sw.voxelize(np.eye(3), device=device, shards=2).voxel_count == 3
