"""MPI ranks: from Python, and from the command line."""

import ctypes.util

import numpy as np
import pytest
from support import TESTS, figures, refusal, run_python
from voxel_oracle import terrain

pytestmark = pytest.mark.usefixtures("mpi")


@pytest.mark.parametrize("ranks", [1, 2, 3, *(pytest.param(n, marks=pytest.mark.slow) for n in (4, 5))])
def test_each_rank_brings_a_slice_and_gets_a_part(device, tmp_path, ranks):
    pytest.importorskip("mpi4py")
    done = run_python("-m", "mpi4py", TESTS / "ranks_program.py", device, tmp_path, ranks=ranks)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("passed-*"))) == ranks


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("ranks", [2, 3])
def test_all_jobs_over_nccl(tmp_path, ranks):
    pytest.importorskip("mpi4py")
    if ctypes.util.find_library("nccl") is None:
        pytest.skip("NCCL is not installed")
    done = run_python("-m", "mpi4py", TESTS / "ranks_program.py", "cuda", tmp_path, "nccl", ranks=ranks)
    assert done.returncode == 0, done.stderr
    assert {path.read_text() for path in tmp_path.glob("passed-*")} == {"nccl"}


def test_ranks_write_the_files_of_one_process(tmp_path):
    np.savetxt(
        tmp_path / "scan.csv",
        np.hstack([terrain(9000), terrain(9000)[:, :1]]),
        delimiter=",",
        header="x,y,z,intensity",
    )
    for ranks in None, 3:
        outputs = [
            part for suffix in ("nvdb", "ply", "npy") for part in ("-o", tmp_path / f"{ranks}.{suffix}")
        ]
        options = "--points-per-voxel", 3, "--grid", "points", "--plot", tmp_path / f"{ranks}.png"
        figures("voxels", tmp_path / "scan.csv", *options, *outputs, ranks=ranks)
    for suffix in "nvdb", "ply", "npy", "png":
        assert (tmp_path / f"3.{suffix}").read_bytes() == (tmp_path / f"None.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("row", "cause"), [("1 two 3", "line 901: column 2 holds 'two'"), ("1 nan 3", "point 900 ")]
)
def test_a_bad_row_on_the_last_rank_ends_all_with_its_place(tmp_path, row, cause):
    (tmp_path / "good.xyz").write_text("1 2 3\n" * 50)
    (tmp_path / "bad.xyz").write_text("1 2 3\n" * 900 + row)
    files = tmp_path / "good.xyz", tmp_path / "bad.xyz"
    assert f"bad.xyz: {cause}" in refusal(
        "voxels", *files, "--voxel-size", 1, "-o", tmp_path / "grid.nvdb", ranks=3
    )
    assert sorted(tmp_path.iterdir()) == sorted(files)
