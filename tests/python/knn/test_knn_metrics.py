"""The Manhattan, Hamming and correlation distances."""

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from knn_oracle import checked_recall, clustered, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

LARGE = clustered(12_000, 40)
shapes = st.tuples(st.integers(2, 70), st.integers(1, 70))


def vectors_for(metric):
    return LARGE > 0 if metric == "hamming" else LARGE


@given(
    arrays(np.int8, shapes),
    st.sampled_from(["manhattan", "hamming"]),
    st.sampled_from([np.int8, np.float32, np.int64]),
    st.data(),
)
def test_exact_search_takes_the_smallest_distance_and_id(device, vectors, metric, dtype, data):
    k, shards = data.draw(st.integers(1, len(vectors) - 1)), data.draw(st.integers(1, 4))
    truth = true_distances(vectors, vectors, metric).astype(np.float32)
    np.fill_diagonal(truth, np.inf)
    graph = sw.knn_graph(vectors.astype(dtype), k, metric=metric, device=device, shards=shards)
    assert_array_equal(graph.indices, np.argsort(truth, kind="stable")[:, :k])
    assert_array_equal(graph.distances, np.sort(truth)[:, :k])


@pytest.mark.parametrize("metric", ["manhattan", "hamming", "correlation"])
def test_the_approximate_graph_has_its_recall_on_any_split(device, metric):
    vectors = vectors_for(metric)
    graph = sw.knn_graph(vectors, 12, metric=metric, device=device)
    assert (graph.method, graph.metric) == ("cells", metric)
    assert checked_recall(graph, vectors) >= 0.985
    assert graph.digest == sw.knn_graph(vectors, 12, metric=metric, device="cpu", shards=3).digest


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (-1e30, 1e-30, 5), (2**60, 2**60 + 1), (1, 1 + 1e-12)])
def test_hamming_counts_any_difference_once(device, values):
    choices = np.random.default_rng(0).integers(len(values), size=(500, 70))
    graph = sw.knn_graph(np.array(values)[choices], 9, metric="hamming", device=device)
    assert graph.digest == sw.knn_graph(choices.astype(np.uint8), 9, metric="hamming", device="cpu").digest
    assert checked_recall(graph, choices) == 1


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_manhattan_holds_at_any_scale_and_offset(device, scale, offset):
    vectors = LARGE[:600].astype(np.float64) * scale + offset
    assert checked_recall(sw.knn_graph(vectors, 7, metric="l1", device=device), vectors) == 1


def test_correlation_ignores_each_rows_offset_and_scale(device):
    rng = np.random.default_rng(1)
    plain = LARGE[:600].astype(np.float64)
    moved = plain * 10.0 ** rng.integers(-3, 30, (600, 1))
    moved += 1e6 * np.abs(moved).max(axis=1, keepdims=True)
    graph = sw.knn_graph(moved, 8, metric="correlation", device=device)
    assert_allclose(graph.distances, np.sort(cdist(plain, plain, "correlation"))[:, 1:9], atol=2e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_rows_correlate_with_nothing_but_each_other(device, dtype):
    vectors = np.array([[0.1] * 7, [3e9] * 7, range(7), range(7, 0, -1)], dtype)
    graph = sw.knn_graph(vectors, 3, metric="correlation", device=device)
    assert_allclose(graph.distances, [[0, 1, 1], [0, 1, 1], [1, 1, 2], [1, 1, 2]], atol=1e-6)


def test_a_saved_graph_keeps_its_metric(tmp_path):
    for metric in "manhattan", "hamming", "correlation":
        sw.knn_graph(LARGE[:50], 3, metric=metric).save(tmp_path / "graph.npz")
        assert sw.load_knn(tmp_path / "graph.npz").metric == metric
