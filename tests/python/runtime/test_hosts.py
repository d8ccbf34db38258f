"""Every job across three hosts, which are network namespaces on this machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from knn_oracle import clustered
from support import figures, hashed, uniform

pytestmark = [pytest.mark.hosts, pytest.mark.usefixtures("mpi")]
SHARDWORK = sys.executable, "-m", "shardwork"


def on_hosts(*command, **environment):
    words = [str(each) for each in (Path(__file__).with_name("on-hosts"), *command)]
    return subprocess.run(
        words, capture_output=True, text=True, timeout=120, env=os.environ | environment, check=False
    )


def test_each_rank_has_a_host_of_its_own():
    done = on_hosts("hostname")
    assert sorted(done.stdout.split()) == ["host1", "host2", "host3"], done.stderr


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        (("voxels", "points.npy", "--voxel-size", 0.02), "grid.nvdb"),
        (("graph", "edges.npy", "--order", "degree"), "graph.npz"),
        (("graph", "edges.npy", "--symmetrize", "--leiden", "--pagerank"), "vertices.csv"),
        (("knn", "vectors.npy", "-k", 8), "knn.npz"),
        (("flow", "dam-break", "--cells", 60, 40, "--until", 0.5), "dam.nc"),
    ],
    ids=["voxels", "graph", "leiden", "knn", "flow"],
)
def test_a_job_writes_the_bytes_of_one_process(monkeypatch, tmp_path, arguments, output):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", uniform((50_000, 3)))
    np.save("edges.npy", (hashed(8000) % np.uint64(900)).astype(np.int64).reshape(-1, 2))
    np.save("vectors.npy", clustered(9000, 16))
    alone = figures(*arguments, "--device", "cpu", "-o", f"alone-{output}")
    done = on_hosts(*SHARDWORK, *arguments, "--device", "cpu", "-o", output, "--json")
    assert done.returncode == 0, done.stderr
    spread = json.loads(done.stdout)
    assert (spread["shards"], spread["digest"]) == (3, alone["digest"])
    assert Path(output).read_bytes() == Path(f"alone-{output}").read_bytes()


def test_a_host_that_loses_its_link_ends_the_job_with_a_message(tmp_path):
    endless = "flow", "vortex", "--until", 1e9, "--device", "cpu", "-o", tmp_path / "vortex.nc"
    done = on_hosts(*SHARDWORK, *endless, CUT_LINK_WHEN=str(tmp_path / "vortex.nc"))
    assert done.returncode != 0
    assert "lost communication" in done.stderr
    assert "10.77.0.3" in done.stderr
    assert figures("info", tmp_path / "vortex.nc")["frames"] == 1
