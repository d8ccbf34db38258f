"""The hard cases of the k-NN job, each scored against float64, by every method that can take it."""

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import bell, checked_recall, clustered
from numpy.testing import assert_array_equal
from sklearn.datasets import make_moons
from sklearn.neighbors import NearestNeighbors
from support import uniform

MOST_SEARCHED_EXACTLY = 8192
LARGE = 12_000
SIZES = pytest.mark.parametrize("rows", [1000, LARGE])


def test_the_dedup_example(device):
    candidates = np.tile([5, 2, 7, 5, -1, 9, 7, 4], (10, 1))
    assert sw.dedup_neighbors(candidates, 4, device=device).indices[2].tolist() == [5, 7, 9, 4]


@SIZES
def test_tight_blobs_with_copied_rows(device, rows):
    vectors = (10 * bell((5, 10))[np.arange(rows) % 5] + 1e-3 * bell((rows, 10), 1)).astype(np.float32)
    vectors[100:150] = vectors[:50]
    graph = sw.knn_graph(vectors, 10, device=device)
    assert checked_recall(graph, vectors) >= 0.99
    assert graph.distances.min() == 0
    assert_array_equal(graph.indices[:50, 0], np.arange(100, 150))
    assert not graph.distances[:50, 0].any()


@SIZES
@pytest.mark.parametrize("start", [None, "random"])
def test_many_copies_of_one_row(device, rows, start):
    vectors = clustered(rows, 20)
    vectors[:1000:10] = vectors[0]
    graph = sw.knn_graph(vectors, 15, start=start, device=device)
    assert checked_recall(graph, vectors) >= 0.99
    assert not graph.distances[:1000:10].any()


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"start": "random"}, {"metric": "cosine"}])
def test_all_rows_equal(device, options):
    vectors = np.full((100_000, 8), 3, np.float32)
    graph = sw.knn_graph(vectors, 15, device=device, **options)
    assert checked_recall(graph, vectors, sample=5) == 1
    assert not graph.distances.any()


@SIZES
def test_two_moons_and_a_single_column(device, rows):
    for vectors in make_moons(rows, noise=0.05, random_state=0)[0], uniform((rows, 1)):
        graph = sw.knn_graph(vectors, 16, device=device)
        assert checked_recall(graph, vectors) >= 0.99


@pytest.mark.parametrize(("shift", "factor"), [(100, 1), (0, 1e5), (0, 1e-5), (0, 1e30), (0, 1e-30)])
def test_shifted_and_scaled_sets(device, shift, factor):
    plain = clustered(LARGE, 32)
    vectors = (plain + np.float32(shift)) * np.float32(factor)
    graph = sw.knn_graph(vectors, 16, device=device)
    assert graph.method == "cells"
    expected = checked_recall(sw.knn_graph(plain, 16, device=device), plain)
    assert checked_recall(graph, vectors) == pytest.approx(expected, abs=0.002)
    assert expected >= 0.99


@pytest.mark.parametrize("options", [{}, {"exact": True}])
def test_groups_far_apart(device, options):
    groups = np.arange(10_000) // 10
    vectors = (uniform((10_000, 12)) + 1000 * groups[:, None]).astype(np.float32)
    graph = sw.knn_graph(vectors, 3, device=device, **options)
    assert (groups[graph.indices] == groups[:, None]).all()
    assert checked_recall(graph, vectors) >= 0.99


@pytest.mark.parametrize(("place", "factor"), [(np.s_[17], 100), (np.s_[:, 5], 50)])
def test_one_outlying_row_or_dominant_column(device, place, factor):
    vectors = clustered(LARGE, 64)
    vectors[place] *= factor
    assert checked_recall(sw.knn_graph(vectors, 32, device=device), vectors) >= 0.99


@SIZES
def test_sparse_rows_under_cosine(device, rows):
    vectors = (uniform((rows, 40)) < 0.08).astype(np.uint8)
    vectors[::250] = 0
    graph = sw.knn_graph(vectors, 12, metric="cosine", device=device)
    assert checked_recall(graph, vectors, sample=1000) >= 0.99
    others_zero = min(12, np.sum(~vectors.any(axis=1)) - 1)
    assert graph.distances[0].tolist() == [0] * others_zero + [1] * (12 - others_zero)


def test_a_lone_zero_vector_is_at_1_from_all(device):
    graph = sw.knn_graph([[0, 0], [1, 2], [-3, 1], [5, 5]], 3, metric="cosine", device=device)
    assert (graph.indices[0].tolist(), graph.distances[0].tolist()) == ([1, 2, 3], [1, 1, 1])


@pytest.mark.parametrize("start", [None, "random"])
def test_nearly_parallel_rows_under_cosine(device, start):
    vectors = (100 + uniform((32, 2))).astype(np.float32)
    assert checked_recall(sw.knn_graph(vectors, 5, metric="cosine", start=start, device=device), vectors) == 1


@pytest.mark.parametrize("start", [None, "random"])
def test_k_near_the_row_count(device, start):
    vectors = clustered(101, 7)
    for k in 64, 65, 100:
        assert checked_recall(sw.knn_graph(vectors, k, start=start, device=device), vectors) == 1
    with pytest.raises(sw.InputError, match="k is 101, but 101 vectors allow at most 100"):
        sw.knn_graph(vectors, 101, device=device)


@pytest.mark.parametrize(
    ("k", "length"), [(1, 7), (2, 50), (16, 100), (17, 784), (33, 1536), (100, 7), (256, 50), (8, 4096)]
)
def test_either_side_of_the_change_of_method(device, k, length):
    vectors = clustered(MOST_SEARCHED_EXACTLY + 1, length, latent=3)
    below, above = sw.knn_graph(vectors[:-1], k, device=device), sw.knn_graph(vectors, k, device=device)
    assert (below.method, above.method) == ("exact", "cells")
    assert checked_recall(below, vectors[:-1], sample=40) == 1
    assert checked_recall(above, vectors, sample=100) >= 0.99


def test_unclustered_rows_end_in_exact_search(device):
    vectors = bell((LARGE, 100)).astype(np.float32)
    graph = sw.knn_graph(vectors, 10, device=device)
    assert (graph.method, graph.recall, checked_recall(graph, vectors)) == ("exact", 1, 1)


def test_a_start_that_stalls_is_followed_by_harder_work(device):
    vectors = bell((3000, 200)).astype(np.float32)
    graph = sw.knn_graph(vectors, 10, start="random", device=device)
    assert (graph.method, checked_recall(graph, vectors)) == ("exact", 1)
    assert graph.rounds > 1


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_value_that_is_not_finite_is_named(device, value):
    vectors = uniform((5000, 9))
    vectors[7, 3] = vectors[7, 8] = vectors[4000, 0] = value
    with pytest.raises(
        sw.InputError, match=r"^row 7, column 3 is " + ("NaN" if np.isnan(value) else "infinite")
    ):
        sw.knn_graph(vectors, 3, device=device, shards=3)


@pytest.mark.parametrize("name", ["sift5k.bvecs", "digits.fvecs", "fashion2k.u8bin"])
def test_real_vectors(device, data, name):
    source = sw.read_vectors(data / "vectors" / name)
    vectors = source.vectors.astype(np.float64)
    for metric in "euclidean", "cosine":
        distances, _ = (
            NearestNeighbors(n_neighbors=32, metric=metric, algorithm="brute").fit(vectors).kneighbors()
        )
        graph = sw.knn_graph(source, 32, metric=metric, exact=True, device=device)
        np.testing.assert_allclose(graph.distances, distances, rtol=1e-5)
        assert checked_recall(graph, vectors) == 1
    for k in 10, 32:
        alone = sw.knn_graph(source, k, start="random", recall=0, device=device)
        assert alone.method == "descent"
        assert checked_recall(alone, vectors, sample=1000) >= 0.95
