"""The command line, as a user runs it."""

import contextlib
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shardwork import _core
from support import figures, refusal, run_python
from voxel_oracle import Voxels, indices, terrain

PNG = b"\x89PNG"


@pytest.fixture
def scan(tmp_path):
    table = np.column_stack([terrain(3000), np.arange(3000) % 256, np.arange(3000)])
    np.savetxt(tmp_path / "scan.csv", table, delimiter=",", header="x,y,z,red,range", comments="")
    return tmp_path / "scan.csv"


@pytest.mark.usefixtures("mpi")
def test_a_real_scan_gives_one_file_on_every_split(data, device, tmp_path):
    pytest.importorskip("laspy")
    pytest.importorskip("rasterio")
    job = "voxels", data / "points" / "autzen_trim.laz", "--voxel-size", 2
    first = figures(*job, "--device", device, "-o", tmp_path / "a.nvdb", "--plot", tmp_path / "scan.png")
    figures(*job, "--device", "cpu", "--shards", 7, "-o", tmp_path / "b.nvdb")
    figures(*job, "--device", device, "-o", tmp_path / "c.nvdb", ranks=3)
    assert (first["points"], first["voxels"], first["leaves"]) == (110_000, 89_327, 3_211)
    assert first["device"].startswith(device)
    assert len({path.read_bytes() for path in tmp_path.glob("*.nvdb")}) == 1
    assert (tmp_path / "scan.png").read_bytes().startswith(PNG)


def test_info_agrees_with_the_job(scan, tmp_path):
    job = figures(
        "voxels",
        scan,
        "--voxel-size",
        4,
        "--origin",
        -1,
        -2,
        3,
        "--grid",
        "points",
        "-o",
        tmp_path / "a.nvdb",
    )
    assert {"digest", "device", "shards", "seconds", "peak_bytes", "points", "voxels", "leaves"} <= job.keys()
    assert job["voxels"] == len(Voxels(indices(terrain(3000), 4, (-1, -2, 3))).coords)
    assert figures("info", tmp_path / "a.nvdb").items() <= job.items()
    assert len(figures("info")["gpus"]) == len(_core.build_info().gpus)


def test_down_sampling(scan, tmp_path):
    plyfile = pytest.importorskip("plyfile")
    table = np.loadtxt(scan, delimiter=",", skiprows=1)
    expected = Voxels(indices(table[:, :3], 9))
    means = expected.means(table)
    result = figures("voxels", scan, "--voxel-size", 9, "--attributes", "range", "-o", tmp_path / "few.npy")
    assert result["columns"] == ["x", "y", "z", "count", "range"]
    assert_allclose(
        np.load(tmp_path / "few.npy"),
        np.column_stack([means[:, :3], expected.counts, means[:, 4]]),
        rtol=1e-14,
    )

    figures("voxels", scan, "--voxel-size", 9, "-o", tmp_path / "few.ply")
    vertices = plyfile.PlyData.read(tmp_path / "few.ply")["vertex"]
    assert_allclose(vertices["y"], means[:, 1], rtol=1e-14)
    assert_array_equal(vertices["count"], expected.counts)
    assert_array_equal(vertices["red"], np.rint(means[:, 3]).astype(np.uint8), strict=True)


def test_an_empty_file_gives_every_output(tmp_path):
    (tmp_path / "none.xyz").touch()
    outputs = "-o", tmp_path / "a.ply", "-o", tmp_path / "a.npy", "--plot", tmp_path / "a.png"
    assert figures("voxels", tmp_path / "none.xyz", "--voxel-size", 1, *outputs)["voxels"] == 0
    assert np.load(tmp_path / "a.npy").shape == (0, 4)
    assert figures("voxels", tmp_path / "a.ply", "--voxel-size", 1)["points"] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "--voxel-size or --points-per-voxel"),
        ("--voxel-size 0", "must be a positive number"),
        ("--voxel-size 0,5", "not '0,5'"),
        ("--voxel-size 1 --grid sparse", "'sparse'"),
        ("--voxel-size 1 --colour", "--colour"),
        ("--voxel-size 1 missing.laz", "missing.laz: cannot read: No such file"),
        ("--voxel-size 1 missing.xyz", "missing.xyz: cannot read: No such file"),
        ("--voxel-size 1 -o grid.vdb", "grid.vdb: the name must end in"),
        ("--voxel-size 1 -o nowhere/grid.nvdb", "nowhere/grid.nvdb: cannot write"),
        ("--voxel-size 1 -o few.ply --attributes colour", "no attribute 'colour'; there are: red, range"),
        ("--voxel-size 1 --memory 1KiB", "needs at least"),
        ("--voxel-size 1e-9", "scan.csv: point 0 "),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(scan, monkeypatch, arguments, cause):
    monkeypatch.chdir(scan.parent)
    assert cause in refusal("voxels", scan, *arguments.split())
    assert list(scan.parent.iterdir()) == [scan]


def test_an_input_is_never_overwritten(tmp_path):
    np.save(tmp_path / "scan.npy", terrain(10))
    assert "this is an input" in refusal(
        "voxels", tmp_path / "scan.npy", "--voxel-size", 1, "-o", tmp_path / "scan.npy"
    )


def test_nor_is_an_input_under_another_name(scan, tmp_path):
    (tmp_path / "same.png").hardlink_to(scan)
    for job in ["graph", scan], ["voxels", scan, "--voxel-size", 1]:
        assert "this is an input" in refusal(*job, "--plot", tmp_path / "same.png")


def test_without_a_gpu_auto_is_the_cpu_and_cuda_is_an_error(scan, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert figures("voxels", scan, "--voxel-size", 1)["device"] == "cpu"
    assert "CUDA" in refusal("voxels", scan, "--voxel-size", 1, "--device", "cuda")


def test_only_a_terminal_is_shown_progress(scan, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    job = "-m", "shardwork", "voxels", scan, "--voxel-size", "1", "--json"
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen([sys.executable, *job], stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal says that its program has ended
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        printed = process.stdout.read()
    piped = run_python(*job)
    assert b"reading" in shown
    assert piped.stderr == ""
    assert json.loads(printed)["digest"] == json.loads(piped.stdout)["digest"]


def test_the_demo(tmp_path):
    done = run_python("-m", "shardwork", "demo", "-o", tmp_path)
    assert "the digests match" in done.stdout, done.stderr
    assert all(
        (tmp_path / f"{job}.png").read_bytes().startswith(PNG)
        for job in ("voxels", "graph", "knn", "clusters", "flow", "flood")
    )
    assert "it finds 12 clusters" in done.stdout


def test_the_summary_and_the_version(tmp_path):
    (tmp_path / "edges.txt").write_text("1 4000\n2 4000\n" * 600)
    lines = run_python("-m", "shardwork", "graph", tmp_path / "edges.txt", "--pagerank").stdout.splitlines()
    assert {"edges           1,200", "weighted        no", "top ranked      4000"} <= set(lines)
    assert run_python("-m", "shardwork", "--version").stdout == f"shardwork {_core.build_info().version}\n"


@pytest.mark.parametrize(("command", "advice"), [("info", "reads only .nvdb"), ("flow", "[terrain]")])
def test_a_raster_given_to_the_wrong_command_gets_advice(tmp_path, command, advice):
    (tmp_path / "ground.tif").write_bytes(b"II*\0" + bytes(range(256)) * 8)
    assert advice in refusal(command, tmp_path / "ground.tif")
