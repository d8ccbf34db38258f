"""Points of a few columns, which a tree searches."""

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from knn_oracle import checked_recall
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

METRICS = ["euclidean", "sqeuclidean", "manhattan"]


def cloud(kind, rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, columns))
    return {
        "blob": lambda: points.astype(np.float32),
        "survey": lambda: points * 30 + 5e6,
        "lattice": lambda: np.rint(points * 2).astype(np.int16),
        "piles": lambda: points[rng.integers(5, size=rows) % rows].astype(np.float32),
        "outlier": lambda: np.vstack([points[1:], np.full(columns, 1e15)]).astype(np.float32),
        "scales": lambda: points * 10.0 ** rng.integers(-15, 15, (rows, 1)),
        "tiny": lambda: (points * np.where(points > 2, 1, 1e-18)).astype(np.float32),
        "timestamps": lambda: np.rint(points * 900).astype(np.int64) + 2**61,
        "track": lambda: np.cumsum(points * 0.01 + 1, axis=0).astype(np.float32),
    }[kind]()


KINDS = ["blob", "survey", "lattice", "piles", "outlier", "scales", "tiny", "timestamps", "track"]


@pytest.mark.filterwarnings("ignore:the distances of")
@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(2, 900), st.integers(1, 6), st.sampled_from(METRICS), st.data())
def test_the_tree_gives_the_bytes_of_comparing_all_pairs(device, kind, rows, columns, metric, data):
    """Columns of zeros change no distance, but make the rows too long for the tree."""
    points = cloud(kind, rows, columns, seed=rows)
    k, shards = data.draw(st.integers(1, min(rows - 1, 70))), data.draw(st.integers(1, 3))
    queries = cloud(kind, 40, columns, seed=1) if data.draw(st.booleans()) else None
    padded = [
        None if each is None else np.pad(each, ((0, 0), (0, 8 - columns))) for each in (points, queries)
    ]
    found = sw.knn_graph(points, k, metric=metric, queries=queries, device=device, shards=shards)
    expected = sw.knn_graph(padded[0], k, metric=metric, queries=padded[1], device="cpu")
    assert_array_equal(found.indices, expected.indices)
    assert_array_equal(found.distances, expected.distances)


@pytest.mark.parametrize("kind", ["blob", "survey", "piles", "outlier", "scales", "track"])
@pytest.mark.parametrize(("columns", "k"), [(2, 5), (3, 16), (3, 100), (5, 20)])
def test_large_clouds_get_scipys_distances(device, kind, columns, k):
    points = cloud(kind, 12_000, columns)
    graph = sw.knn_graph(points, k, device=device)
    assert (graph.method, graph.recall) == ("exact", 1)
    assert_allclose(graph.distances[::7], cKDTree(points).query(points[::7], k + 1)[0][:, 1:], rtol=1e-5)
    assert checked_recall(graph, points, sample=50) == 1


def test_a_budget_changes_no_byte(device):
    points = cloud("survey", 60_000, 3)
    whole = sw.knn_graph(points, 16, device="cpu")
    for shards in 1, 3:
        graph = sw.knn_graph(points, 16, device=device, shards=shards, memory="4MiB")
        assert (graph.digest, graph.peak_bytes <= 4 << 20) == (whole.digest, True)


def test_rotation_and_row_order_change_no_distance(device):
    rng = np.random.default_rng(3)
    points, order = cloud("blob", 5000, 3).astype(np.float64), rng.permutation(5000)
    turned = (points @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + 1e6)[order]
    graph, other = (sw.knn_graph(each, 8, device=device) for each in (points, turned))
    assert_allclose(other.distances, graph.distances[order], rtol=1e-5)


def test_a_point_file_goes_straight_in(device, data):
    scan = sw.read_points(data / "points" / "autzen_trim.laz")
    graph = sw.knn_graph(scan, 16, device=device)
    assert_allclose(graph.distances, cKDTree(scan.points).query(scan.points, 17)[0][:, 1:], rtol=1e-5)
