"""Digests recorded from the CPU. Every device and split must give them; changing one changes the format."""

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from support import figures
from voxel_oracle import terrain

RECORDED = {
    ("index", "float32"): "v1:0b67a9b633ad8bd7",
    ("density", "float64"): "v1:71063d7f906c43cf",
    ("points", "float32"): "v1:339426fd67bb540c",
    ("points", "float64"): "v1:22f858dc32ebad2c",
}
SIZE, ORIGIN = (0.7, 0.9, 1.1), (0.3, -20, 5)


@pytest.mark.parametrize("shards", [1, 2, 3, 8])
@pytest.mark.parametrize(("kind", "dtype"), RECORDED)
def test_on_shards(device, kind, dtype, shards):
    grid = sw.voxelize(terrain(dtype=dtype), SIZE, ORIGIN, grid=kind, device=device, shards=shards)
    assert (grid.digest, grid.shards) == (RECORDED[kind, dtype], shards)


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize(("ranks", "kind", "dtype"), [(ranks, *key) for ranks, key in enumerate(RECORDED, 1)])
def test_from_files_on_ranks(device, tmp_path, ranks, kind, dtype):
    files = [tmp_path / f"{number}.npy" for number in range(3)]
    for file, part in zip(files, np.split(terrain(dtype=dtype), [35_000, 35_000]), strict=True):
        np.save(file, part)
    options = (
        "--voxel-size",
        ",".join(map(str, SIZE)),
        "--origin",
        *ORIGIN,
        "--grid",
        kind,
        "--device",
        device,
    )
    result = figures("voxels", *files, *options, "-o", tmp_path / "grid.nvdb", ranks=ranks)
    assert (result["digest"], result["shards"]) == (RECORDED[kind, dtype], ranks)
    assert sw.load_grid(tmp_path / "grid.nvdb", device="cpu").digest == RECORDED[kind, dtype]


GRAPHS = {
    "v1:66b4378c261d7527": {},
    "v1:97e0e607f0cf12f7": {"order": "degree", "positions": True, "transpose": True},
    "v1:fd5f77cebb9de755": {"order": "degree", "symmetrize": True, "drop_loops": True, "duplicates": "sum"},
}
RMAT = "v1:3e51d2c068f1db2e"


@pytest.mark.parametrize("shards", [1, 2, 3, 8])
def test_graphs_on_shards(device, shards):
    split = {"device": device, "shards": shards}
    assert [
        sw.build_graph(*skewed_edges(), **options, **split).digest for options in GRAPHS.values()
    ] == list(GRAPHS)
    assert sw.build_graph(*sw.rmat_edges(14, **split), order="degree", **split).digest == RMAT


def test_the_digest_is_the_documented_sum():
    def mix(words):
        words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return words ^ (words >> np.uint64(31))

    grid = sw.voxelize(terrain(100), device="cpu")
    words = grid.buffer.view(np.uint32)
    keys = mix(np.ones(1, np.uint64)) + np.arange(len(words), dtype=np.uint64)
    assert grid.digest == f"v1:{mix(mix(keys) + words).sum():016x}"
