"""Radius graphs, and groups of near-duplicates."""

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from knn_oracle import clustered, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

small_tables = arrays(np.int8, st.tuples(st.integers(1, 90), st.integers(1, 12)), elements=st.integers(-3, 3))


def edges_of(graph):
    return np.repeat(graph.labels, graph.degrees), graph.neighbors


def smallest_of_components(adjacency):
    components = connected_components(adjacency, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


@given(small_tables, st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "hamming"]), st.data())
def test_a_pair_at_the_radius_is_in_and_any_beyond_it_is_out(device, vectors, metric, data):
    truth = true_distances(vectors, vectors, metric)
    radius, shards = data.draw(st.sampled_from(np.unique(truth).tolist())), data.draw(st.integers(1, 4))
    near = (truth <= radius) & ~np.eye(len(vectors), dtype=bool)
    options = {"metric": metric, "device": device, "shards": shards}
    graph = sw.radius_graph(vectors, radius, **options)
    assert graph.vertex_count == len(vectors)
    assert_array_equal(edges_of(graph), np.nonzero(near))
    assert_array_equal(graph.weights, truth[near].astype(np.float32))
    assert_array_equal(sw.duplicate_groups(vectors, radius, **options), smallest_of_components(near))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan"])
@pytest.mark.parametrize("share", [0.002, 0.6])
def test_rows_have_any_number_of_neighbours(device, metric, share):
    vectors = clustered(2500, 20)
    truth = true_distances(vectors, vectors, metric)
    np.fill_diagonal(truth, np.inf)
    radius = np.quantile(truth, share)
    graph = sw.radius_graph(vectors, radius, metric=metric, device=device)
    found = np.zeros(truth.shape, bool)
    found[edges_of(graph)] = True
    assert (found == (truth <= radius))[np.abs(truth - radius) > 1e-5 * radius].all()
    assert_allclose(graph.weights, truth[found], rtol=1e-5, atol=1e-7)
    assert (graph.max_degree > 1024) == (share > 0.5)
    assert graph.weights_are_distances


@pytest.mark.parametrize("columns", [3, 16])
def test_shards_and_a_budget_change_no_byte(device, columns):
    vectors = clustered(9000, columns, latent=3).astype(np.float64) + 1e6
    radius = 0.35 * columns**0.5
    whole = sw.radius_graph(vectors, radius, device="cpu")
    assert whole.edge_count == 2 * len(cKDTree(vectors).query_pairs(radius)) > 100_000
    groups = smallest_of_components(whole.to_scipy())
    for split in {"shards": 3}, {"memory": "3MiB"}, {"shards": 2, "memory": "3MiB"}:
        assert sw.radius_graph(vectors, radius, device=device, **split).digest == whole.digest
        assert_array_equal(sw.duplicate_groups(vectors, radius, device=device, **split), groups)


@pytest.mark.parametrize("scale", [2.0**-80, 2.0**70])
@pytest.mark.parametrize("columns", [2, 9])
def test_units_do_not_matter(device, scale, columns):
    vectors = clustered(400, columns)
    graph, scaled = (
        sw.radius_graph(vectors * np.float32(each), 1.5 * each, device=device) for each in (1, scale)
    )
    assert graph.edge_count > 0
    assert_array_equal(edges_of(scaled), edges_of(graph))
    assert_array_equal(scaled.weights, graph.weights * np.float32(scale))


@pytest.mark.parametrize("columns", [3, 32])
def test_a_huge_pile_of_copies_is_one_group(device, columns):
    """As pairs they would be twenty billion."""
    vectors = np.ones((200_000, columns), np.float32)
    vectors[[0, 7, 9], 0] = 5, 1.001, 5
    expected = np.ones(len(vectors))
    expected[[0, 9]] = 0
    assert_array_equal(sw.duplicate_groups(vectors, 0.01, device=device), expected)
    expected[7] = 7
    assert_array_equal(sw.duplicate_groups(vectors, device=device), expected)


@pytest.mark.parametrize("columns", [2, 8])
def test_a_radius_that_holds_everything_is_refused_before_the_search(device, columns):
    vectors = np.random.default_rng(0).random((2_000_000, columns), np.float32)
    with pytest.raises(sw.BudgetError, match=r"a row has about 199\d{4} others"):
        sw.radius_graph(vectors, 1000, device=device)


@pytest.mark.parametrize("job", [sw.radius_graph, sw.duplicate_groups])
@pytest.mark.parametrize(
    ("vectors", "radius", "metric", "cause"),
    [
        (np.eye(3), -1, None, "not negative"),
        (np.eye(3), np.nan, None, "must be finite"),
        (np.eye(3), np.inf, None, "must be finite"),
        (np.eye(3), 1, "inner_product", "no distance"),
        (np.empty((0, 3)), 1, None, "no vectors"),
        ([[0, 1], [np.nan, 1]], 1, None, "row 1, column 0 is NaN"),
    ],
)
def test_bad_input_is_refused(job, vectors, radius, metric, cause):
    with pytest.raises(sw.InputError, match=cause):
        job(vectors, radius, metric=metric)
