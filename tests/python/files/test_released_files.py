"""Files that earlier releases wrote must open whole. The archives in tests/released are never rewritten."""

import shutil

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from support import ROOT, figures


@pytest.fixture
def stored(tmp_path):
    for archive in (ROOT / "tests" / "released").glob("*.tar.xz"):
        shutil.unpack_archive(archive, tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def stored_flows(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "released" / "version-1-flows.tar.xz", tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("kind", ["index", "density", "points"])
def test_a_grid(stored, device, kind):
    grid = sw.load_grid(stored / f"{kind}.nvdb", device=device)
    assert grid.coords.tolist() == [[18, -6, 5], [0, 0, 0], [1, 0, 0]]
    assert (
        grid.digest == sw.voxelize(np.float32([[0, 0, 0], [0.25, 0, 0], [9, -3, 2.5]]), 0.5, grid=kind).digest
    )


def test_a_graph(stored):
    graph = sw.load_graph(stored / "graph.npz")
    assert (graph.labels.tolist(), graph.offsets.tolist()) == (["a", "b", "c"], [0, 2, 3, 3])
    assert_array_equal([graph.neighbors, graph.weights, graph.positions], [[1, 2, 0], [3, 2, 1.5], [2, 1, 0]])


def test_graphs_with_odd_labels_and_weights(stored):
    labels = sw.load_graph(stored / "latin-1.npz").labels
    names = [label.encode(errors="surrogateescape").decode("latin-1") for label in labels]
    assert names == ["Bonn", "Köln", "München"]
    summed = sw.load_graph(stored / "nan.npz")
    assert_array_equal([summed.weights, summed.positions], [[np.nan, 5], [0, 2]])
    assert sw.load_graph(stored / "long-label.npz").labels[-2:].tolist() == ["v9", "x" * 2000]


def test_neighbours(stored):
    knn = sw.load_knn(stored / "knn.npz")
    assert_array_equal([knn.indices[:, 0], knn.distances[:, 0]], [[1, 0, 1, 2], [1, 1, 2, 4]])
    assert knn.to_graph().neighbors.tolist() == [1, 0, 1, 2]


def test_a_gas_carries_on_from_its_checkpoint(stored_flows, device):
    gas = sw.Simulation.resume(stored_flows / "gas.ckpt", device=device)
    assert (gas.digest, gas.scheme, gas.steps) == ("v1:98f856926763aed9", "hll2", 7)
    gas.advance(steps=5)
    assert gas.digest == "v1:23b72527a80aae34"


def test_a_flood_carries_on_with_its_forcing_and_its_records(stored_flows, device):
    pytest.importorskip("rasterio")
    checkpoint, output = stored_flows / "flood.ckpt", stored_flows / "flood.nc"
    assert sw.Simulation.resume(checkpoint, device=device).digest == "v1:dfd00d5ee984f858"
    case = "flow", stored_flows / "flood.toml", "--until", 50, "--scheme", "kp07-split"
    resumed, straight = figures(*case, "--resume", checkpoint, "-o", output), figures(*case)
    assert resumed["ledger"] == pytest.approx(straight["ledger"], rel=0.02, abs=2)
    assert abs(resumed["ledger"]["error"]) < 1e-4
    assert figures("info", output)["frames"] == 6
    assert np.loadtxt(stored_flows / "flood_gauges.csv", delimiter=",", skiprows=1)[:, 0].tolist() == [
        *range(0, 51, 5)
    ]


def test_a_flow_carries_on_from_its_checkpoint_into_its_output(stored):
    pytest.importorskip("netCDF4")
    expected = sw.Simulation("dam-break", cells=(12, 10))
    for until in 0.5, 1:
        expected.advance(until)
    resumed = figures("flow", "--resume", stored / "flow.ckpt", "--until", 1, "-o", stored / "flow.nc")
    assert resumed["digest"] == expected.digest
    assert figures("info", stored / "flow.nc")["frames"] == 3
