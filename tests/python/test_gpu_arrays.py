"""Arrays that are already on the GPU."""

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import clustered
from numpy.testing import assert_array_equal
from voxel_oracle import Voxels, indices, terrain

pytestmark = pytest.mark.usefixtures("gpu")
POINTS = terrain(dtype=np.float32)


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("library", ["torch", "cupy", "jax.numpy"])
def test_results_stay_on_the_gpu_in_the_same_library(monkeypatch, library, shards):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(library)
    points = module.asarray(POINTS, device="cuda") if library == "torch" else module.asarray(POINTS)
    grid = sw.voxelize(points, shards=shards)
    assert grid.device == "cuda:0"
    for result in grid.coords, grid.buffer, grid.index_of(points):
        assert type(result) is type(points)
        assert result.__dlpack_device__() == points.__dlpack_device__()
    assert_array_equal(grid.coords[grid.index_of(points)].tolist(), indices(POINTS))
    assert sw.voxelize(points, device="cpu").digest == grid.digest


def test_a_strided_tensor_is_awaited_on_its_own_stream():
    torch = pytest.importorskip("torch")
    source = torch.asarray(POINTS, device="cuda")
    wide = torch.zeros((len(POINTS), 7), device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(400_000_000)
        wide[:, 1::2] = source
        grid = sw.voxelize(wide[:, 1::2].requires_grad_(), shards=2)
    assert_array_equal(grid.coords.cpu(), Voxels(indices(POINTS)).coords)


def test_an_empty_tensor():
    torch = pytest.importorskip("torch")
    assert sw.voxelize(torch.empty((0, 3), device="cuda")).coords.shape == (0, 3)


@pytest.mark.parametrize("library", ["torch", "cupy", "jax.numpy"])
def test_neighbours_and_flows_stay_on_the_gpu(monkeypatch, library):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(library)

    def on_gpu(array):
        return module.asarray(array, device="cuda") if library == "torch" else module.asarray(array)

    vectors = clustered(9000, 20).astype(np.float16)
    knn = sw.knn_graph(on_gpu(vectors)[:, ::2], 5, shards=2)
    assert knn.digest == sw.knn_graph(vectors[:, ::2], 5, device="cpu").digest
    lists = sw.dedup_neighbors(knn.indices, 3, distances=knn.distances)
    assert lists.indices.tolist() == knn.indices[:, :3].tolist()

    state = sw.Simulation("dam-break", cells=(60, 80), device="cpu").state
    flows = [
        sw.Simulation("shallow-water", each[:, ::2], bed=each[0, 1::2], shards=2)
        for each in (on_gpu(state), state)
    ]
    for flow in flows:
        flow.advance(steps=10)
    assert flows[0].state.tolist() == flows[1].state.tolist()
    for result in (
        knn.distances,
        lists.distances,
        knn.to_graph().neighbors,
        flows[0].state,
        flows[0].field("bed"),
    ):
        assert type(result) is type(on_gpu(state))
        assert result.__dlpack_device__() == (2, 0)
