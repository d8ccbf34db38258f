"""No row spoils another, and wide input keeps its precision: at any scale and offset, by every method."""

import warnings

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from knn_oracle import clustered, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from support import hashed, uniform

METRICS = ["euclidean", "sqeuclidean", "cosine", "inner_product"]
SMALL, LARGE = clustered(200, 11), clustered(9000, 12, latent=3)
ODD_ROWS = np.arange(7, len(LARGE), 450)
UTM, OTHER_UTM = np.array([500_000, 5_400_000, 100]), np.array([300_000, 100_000, 0])


def scanned(rows, seed=0):
    return uniform((rows, 3), seed) * [5, 5, 1]


def directions(rows):
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def strict_recall(graph, vectors, rows, queries=None):
    """Checks these rows' distances, with no absolute tolerance but that of float32's own dot products."""
    others = vectors.astype(np.float64)
    own = (others if queries is None else queries.astype(np.float64))[rows]
    if graph.metric == "cosine":  # 1 - dot would cancel
        truth = true_distances(directions(own), directions(others), "sqeuclidean") / 2
    else:
        truth = true_distances(own, others, graph.metric)
    if queries is None:
        truth[np.arange(len(rows)), rows] = np.inf
    listed = np.take_along_axis(truth, graph.indices[rows], axis=1)
    slack = 1e-5 * np.abs(listed)
    if vectors.dtype == np.float32 and graph.metric == "inner_product":
        slack += 1e-6 * np.take_along_axis(np.abs(own) @ np.abs(others).T, graph.indices[rows], axis=1)
    if vectors.dtype == np.float32 and graph.metric == "cosine":
        slack += 2e-7 * np.sqrt(listed)
    assert (np.abs(graph.distances[rows] - listed) <= slack).all()
    return np.mean(listed <= np.partition(truth, graph.k - 1)[:, graph.k - 1, None] + slack)


def changed(vectors, place, factor=1, shift=0):
    vectors = vectors.copy()
    vectors[place] = vectors[place] * factor + shift
    return vectors


def test_a_huge_row_beside_three(device):
    graph = sw.knn_graph(np.float32([[0], [10], [11], [1e36]]), 1, exact=True, device=device)
    assert graph.indices[:, 0].tolist() == [1, 2, 1, 0]
    assert_array_equal(graph.distances[:, 0], np.float32([10, 1, 1, 1e36]))


def test_three_points_on_a_map(device):
    graph = sw.knn_graph(np.array([[0, 5e6], [0, 5e6 + 0.2], [0, 5e6 + 0.01]]), 1, exact=True, device=device)
    assert (graph.indices[:, 0].tolist(), graph.recall) == ([2, 2, 0], 1)
    assert_allclose(graph.distances[:, 0], [0.01, 0.19, 0.01], rtol=1e-6)


SPOILERS = {
    "one huge row": ("euclidean", changed(LARGE, 7, 1e36)),
    "huge rows": ("euclidean", changed(LARGE, ODD_ROWS, 1e30)),
    "a missing-value mark": ("euclidean", changed(LARGE, np.s_[ODD_ROWS, 5], 0, -3.4e38)),
    "tiny rows": ("euclidean", changed(LARGE, ODD_ROWS, 1e-30)),
    "a huge row among small ones, squared": ("sqeuclidean", changed(LARGE * np.float32(1e-15), 7, 1e32)),
    "huge and tiny directions": ("cosine", changed(changed(LARGE, 7, 1e36), 457, 1e-36)),
    "one huge product": ("inner_product", changed(LARGE, 7, 1e35)),
    "large and tiny products": ("inner_product", changed(changed(LARGE, ODD_ROWS[:4], 1e15), 9, 1e-30)),
}
WIDE = {
    "a map": ("euclidean", scanned(9000) + UTM),
    "a map with a stray point": ("sqeuclidean", changed(scanned(9000) + UTM, 7, 1e9)),
    "two maps": ("euclidean", changed(scanned(9000) + UTM, np.s_[::2], shift=OTHER_UTM - UTM)),
    "a map, by angle": ("cosine", scanned(9000) + UTM),
    "wide rows at 1e13": ("euclidean", LARGE.astype(float) + 1e13),
    "an offset beyond float32": ("euclidean", scanned(9000) * 1e30 + 1e40),
    "directions beyond float32": ("cosine", changed(LARGE.astype(float) * 1e300, np.s_[::2], 1e-300) * 1e-3),
    "int32 above 2^24": ("sqeuclidean", np.int32(20 * scanned(9000)) + np.int32(2**30)),
}


@pytest.mark.parametrize("name", SPOILERS | WIDE)
def test_every_method_is_right_for_ordinary_rows_and_odd_ones(device, name):
    metric, vectors = (SPOILERS | WIDE)[name]
    graph = sw.knn_graph(vectors, 10, metric=metric, device=device)
    if graph.method == "exact":  # by the tree: longer rows then reach the cells
        assert strict_recall(graph, vectors, np.arange(0, len(vectors), 60)) == 1
        vectors = np.pad(vectors, ((0, 0), (0, 7 - vectors.shape[1])))
        graph = sw.knn_graph(vectors, 10, metric=metric, device=device)
    recall = strict_recall(graph, vectors, np.arange(0, len(vectors), 60))
    assert graph.method == "cells"
    assert graph.recall == pytest.approx(recall, abs=0.01)
    assert min(recall, strict_recall(graph, vectors, ODD_ROWS)) >= 0.98

    few, rows = vectors[:1000], np.arange(7, 1000, 10)
    assert strict_recall(sw.knn_graph(few, 10, metric=metric, device=device), few, rows) == 1
    assert (
        strict_recall(sw.knn_graph(few, 10, metric=metric, start="random", device=device), few, rows) >= 0.98
    )
    answers = sw.knn_graph(vectors[1000:], 10, metric=metric, queries=few, device=device)
    assert strict_recall(answers, vectors[1000:], rows, few) == 1


@pytest.mark.parametrize("name", ["huge rows", "large and tiny products", "two maps", "a map, by angle"])
def test_the_bytes_are_the_same_on_shards_and_under_a_small_budget(device, name):
    metric, vectors = (SPOILERS | WIDE)[name]
    expected = sw.knn_graph(vectors, 6, metric=metric, device="cpu").digest
    assert sw.knn_graph(vectors, 6, metric=metric, device=device, shards=3).digest == expected
    tight = sw.knn_graph(vectors, 6, metric=metric, device=device, shards=2, memory="4MiB")
    assert (tight.digest, tight.peak_bytes <= 4 << 20) == (expected, True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@given(metric=st.sampled_from(METRICS), size=st.integers(-60, 10), other_size=st.integers(-100, 100))
def test_a_query_does_not_depend_on_the_others(device, dtype, metric, size, other_size):
    other_size = min(other_size, 55) if metric == "sqeuclidean" else other_size
    rows = np.ldexp(SMALL + 1e-9 * uniform(SMALL.shape), size).astype(dtype)
    vectors, queries = rows[20:], rows[:20]
    other = np.ldexp(SMALL[:1], other_size).astype(dtype)
    alone = sw.knn_graph(vectors, 5, metric=metric, queries=queries, device=device)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the other's own distances may underflow
        among = sw.knn_graph(vectors, 5, metric=metric, queries=[queries, other], device=device)
    assert_array_equal(among.indices[:20], alone.indices)
    assert_array_equal(among.distances[:20], alone.distances)


@given(size=st.integers(-100, 60), distance=st.integers(10, 65), dtype=st.sampled_from(["f4", "f8"]))
def test_a_far_row_changes_no_other(device, size, distance, dtype):
    vectors = np.ldexp(SMALL, size).astype(dtype)
    far = np.ldexp(SMALL[:1], min(size + 3 * distance, 120)).astype(dtype)
    alone, beside = (sw.knn_graph(rows, 5, device=device) for rows in (vectors, [vectors, far]))
    assert_array_equal(beside.indices[:-1], alone.indices)
    assert_array_equal(beside.distances[:-1], alone.distances)


@given(metric=st.sampled_from(METRICS), size=st.integers(-55, 55), dtype=st.sampled_from(["f4", "f8"]))
def test_a_power_of_two_scales_the_distances_and_nothing_else(device, metric, size, dtype):
    degree = {"euclidean": 1, "cosine": 0}.get(metric, 2)
    size *= 1 if degree == 2 else 2
    vectors = (SMALL + 1e-9 * uniform(SMALL.shape)).astype(dtype)
    plain, scaled = (sw.knn_graph(np.ldexp(vectors, by), 5, metric=metric, device=device) for by in (0, size))
    assert_array_equal(scaled.indices, plain.indices)
    assert_array_equal(scaled.distances, np.ldexp(plain.distances, degree * size))


@given(
    bits=st.integers(0, 62), dtype=st.sampled_from(["i4", "u4", "i8", "u8", "f8"]), seed=st.integers(0, 99)
)
def test_an_offset_and_the_order_of_the_rows_change_nothing(device, bits, dtype, seed):
    """The squares of such differences add up exactly, so the distances are equal to the bit."""
    steps = np.int64(1000 * uniform((150, 3), seed))
    offset = 2 ** min(bits, {"i4": 30, "u4": 31, "f8": 52}.get(dtype, 62)) + 12345
    offset = {"i": -offset, "u": offset * (2 if dtype == "u8" else 1)}.get(dtype[0], offset)
    order = hashed(len(steps), seed).argsort()
    graph = sw.knn_graph(steps[order].astype(dtype) + offset, 4, metric="sqeuclidean", device=device)
    truth = true_distances(steps[order], steps[order], "sqeuclidean") + np.diag(np.full(len(steps), np.inf))
    assert_array_equal(graph.indices, np.argsort(truth, kind="stable")[:, :4])
    assert_array_equal(graph.distances, np.sort(truth)[:, :4])


@given(metric=st.sampled_from(METRICS), dtype=st.sampled_from(["f4", "f8"]), seed=st.integers(0, 999))
def test_the_filter_drops_no_neighbour_among_rows_of_all_sizes(device, metric, dtype, seed):
    """A list of all rows is never full, so nothing is filtered out of it."""
    sizes = np.int64(110 * uniform(4, seed) - 55)[np.int64(4 * uniform((100, 1), seed + 1) ** 3)]
    vectors = np.ldexp(SMALL[:100] + 10.0 ** (seed % 9) * (seed % 2), sizes - 30 * (seed % 2)).astype(dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some distances underflow
        few, every = (sw.knn_graph(vectors, k, metric=metric, device=device) for k in (4, 99))
    assert_array_equal(few.distances, every.distances[:, :4])


def test_products_that_cancel_keep_their_precision(device):
    vectors, queries = scanned(500) + 5e6, np.array([[1.0, -1, 0], [2, -1, -1]])
    graph = sw.knn_graph(vectors, 5, metric="inner_product", queries=queries, device=device)
    assert strict_recall(graph, vectors, [0, 1], queries) == 1


def test_nothing_narrows_on_the_way_in(device):
    pandas = pytest.importorskip("pandas")
    times = 2**60 + np.array([[0], [20], [1]])
    forms = times.tolist(), pandas.DataFrame(times, dtype="Int64"), [times[:1], times[1:], np.int8([[0]])]
    for given_as in forms:
        assert sw.knn_graph(given_as, 1, device=device).distances[:3, 0].tolist() == [1, 19, 1]

    points = scanned(300) + UTM
    narrow = points[:100].astype(np.float32)
    mixed = sw.knn_graph([narrow, points[100:]], 3, device=device)
    assert strict_recall(mixed, np.vstack([narrow, points[100:]]), np.arange(300)) == 1
    assert (
        strict_recall(sw.knn_graph(narrow, 3, queries=points, device=device), narrow, np.arange(300), points)
        == 1
    )
    matrix = sw.KNeighborsTransformer(n_neighbors=3, device=device).fit(points[:200]).transform(points[200:])
    assert_allclose(
        matrix.data, np.sort(true_distances(points[200:], points[:200]))[:, :4].ravel(), rtol=1e-5
    )


def test_distances_below_float32_are_not_silent(device):
    with pytest.warns(RuntimeWarning, match="200 rows are too small for float32"):
        small = sw.knn_graph(SMALL.astype(float) * 2.0**-300, 5, device=device, shards=2)
    assert_array_equal(np.sort(small.indices), np.sort(sw.knn_graph(SMALL, 5).indices))
    assert small.recall == 1

    with pytest.warns(RuntimeWarning, match="50 rows are too small for float32"):
        mixed = sw.knn_graph(changed(SMALL.astype(float), np.s_[:50], 1e-200), 5, device=device, shards=2)
    assert (mixed.recall, "exact" in repr(mixed)) == (0.75, False)


@pytest.mark.parametrize(("metric", "size"), [("sqeuclidean", 1e36), ("euclidean", 1e100)])
def test_distances_beyond_float32_are_refused_with_their_row(device, metric, size):
    vectors = changed(SMALL.astype(float), np.s_[77::60], size)
    with pytest.raises(sw.InputError, match="distances of row 77 are too large for float32"):
        sw.knn_graph(vectors, 3, metric=metric, device=device, shards=3)
    with pytest.raises(sw.InputError, match="distances of query 77 are too large for float32"):
        sw.knn_graph(SMALL, 3, metric=metric, queries=vectors, device=device)
    answers = sw.knn_graph(vectors, 3, metric=metric, queries=SMALL, device=device)
    assert strict_recall(answers, vectors, np.arange(len(SMALL)), SMALL) == 1
