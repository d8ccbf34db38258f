"""Digests recorded from the CPU. Every device and split must give them; changing one changes the format."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import EVERY_SCHEME
from graph_oracle import skewed_edges
from knn_oracle import clustered
from support import figures, uniform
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


KNN = {
    "v1:6ea6daadaeac74d1": {},
    "v1:367410cb4f4cf11e": {"exact": True, "metric": "inner_product", "include_self": True},
    "v1:fa78d97b0ba57187": {"metric": "cosine", "start": "random", "seed": 5},
}
FLOWS = {"float32": "7452c55d8e82e51d", "float64": "88d0183abaa3d2f8"}
FLOOD = "v1:42faefd59906f193"


def every_scheme(dtype, **split):
    """One digest for all schemes, each on a case with walls, a fixed side, or gravity."""
    digests = []
    for number, (equation, scheme) in enumerate(EVERY_SCHEME):
        name = (
            ["rayleigh-taylor", "shock-bubble", "vortex"][number % 3] if equation == "euler" else "dam-break"
        )
        simulation = sw.Simulation(name, cells=(83, 38), scheme=scheme, dtype=dtype, **split)
        simulation.advance(steps=15)
        digests.append(int(simulation.digest[3:], 16))
    return f"{sum(digests) % 2**64:016x}"


def flood(part=np.s_[:, :], **split):
    bed = np.where(uniform((40, 70), 1) < 0.02, np.nan, uniform((40, 70))).astype(np.float32)
    sides = {"west": {"level": ([0, 9], [0.5, 1.5])}, "north": "open"}
    simulation = sw.Simulation(
        "shallow-water", bed=bed[part], manning=0.03, level=0.5, rain=900, boundaries=sides, **split
    )
    simulation.advance(steps=60)
    return simulation


@pytest.mark.parametrize("shards", [1, 2, 3, 7])
def test_neighbours_on_shards(device, shards):
    vectors = clustered(9000, 20)
    assert [
        sw.knn_graph(vectors, 9, **options, device=device, shards=shards).digest for options in KNN.values()
    ] == list(KNN)


@pytest.mark.parametrize("shards", range(1, 10))
def test_flows_on_shards(device, shards):
    assert {dtype: every_scheme(dtype, device=device, shards=shards) for dtype in FLOWS} == FLOWS
    assert flood(device=device, shards=shards).digest == FLOOD


def test_the_digest_is_the_documented_sum():
    def mix(words):
        words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return words ^ (words >> np.uint64(31))

    grid = sw.voxelize(terrain(100), device="cpu")
    words = grid.buffer.view(np.uint32)
    keys = mix(np.ones(1, np.uint64)) + np.arange(len(words), dtype=np.uint64)
    assert grid.digest == f"v1:{mix(mix(keys) + words).sum():016x}"
