"""Every device and split gives the recorded digests."""

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from knn_oracle import clustered
from recorded_digests import (
    FLOOD,
    FLOWS,
    GRAPHS,
    KNN,
    ORIGIN,
    RECORDED,
    RMAT,
    SEARCHES,
    SIZE,
    every_scheme,
    flood,
    searches,
)
from support import figures
from voxel_oracle import terrain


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


@pytest.mark.parametrize("shards", [1, 2, 3, 8])
def test_graphs_on_shards(device, shards):
    split = {"device": device, "shards": shards}
    assert [
        sw.build_graph(*skewed_edges(), **options, **split).digest for options in GRAPHS.values()
    ] == list(GRAPHS)
    assert sw.build_graph(*sw.rmat_edges(14, **split), order="degree", **split).digest == RMAT


@pytest.mark.parametrize("shards", [1, 2, 3, 7])
def test_neighbours_on_shards(device, shards):
    vectors = clustered(9000, 20)
    assert [
        sw.knn_graph(vectors, 9, **options, device=device, shards=shards).digest for options in KNN.values()
    ] == list(KNN)


@pytest.mark.parametrize("shards", [1, 2, 5])
def test_searches_on_shards(device, shards):
    assert searches(device=device, shards=shards) == SEARCHES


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
