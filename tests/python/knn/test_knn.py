"""The k-NN job's options, inputs and hand-offs."""

import re

import numpy as np
import pytest
import scipy.sparse
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from knn_oracle import checked_recall, clustered, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

METRICS = ["euclidean", "sqeuclidean", "cosine", "inner_product"]
SMALL, LARGE = clustered(300, 13), clustered(15_000, 24)
shapes = st.tuples(st.integers(2, 70), st.integers(1, 70))


@given(arrays(np.int8, shapes), st.sampled_from(["sqeuclidean", "inner_product"]), st.data())
def test_exact_search_takes_the_smallest_distance_and_id(device, vectors, metric, data):
    """Sums of such integers are exact in float32, so ties are real and their order is known."""
    k, shards = data.draw(st.integers(1, len(vectors) - 1)), data.draw(st.integers(1, 4))
    truth = true_distances(vectors, vectors, metric)
    np.fill_diagonal(truth, np.inf)
    graph = sw.knn_graph(vectors, k, metric=metric, device=device, shards=shards)
    assert_array_equal(graph.indices, np.argsort(truth, kind="stable")[:, :k])
    assert_array_equal(graph.distances, np.sort(truth)[:, :k])


def test_the_widest_lists_are_exact(device):
    """Their search is cut into short pieces, so that Ctrl-C can stop it."""
    vectors, queries = LARGE[:9000], LARGE[9000:12_000]
    graph = sw.knn_graph(vectors, 1024, queries=queries, device=device)
    assert checked_recall(graph, vectors, queries) == 1


@pytest.mark.parametrize("metric", METRICS)
def test_the_reported_recall_is_true_and_distances_are_symmetric(device, metric):
    graph = sw.knn_graph(LARGE, 20, metric=metric, device=device)
    recall = checked_recall(graph, LARGE, sample=1000)
    assert (graph.method, graph.sampled_rows, recall >= 0.99) == ("cells", 1024, True)
    assert graph.recall == pytest.approx(recall, abs=0.004)
    matrix = graph.to_scipy()
    mutual = matrix.multiply(matrix.T != 0)
    assert mutual.nnz > 0
    assert (mutual != mutual.T).nnz == 0


def test_a_lower_recall_takes_fewer_probes_and_the_seed_matters(device):
    vectors = clustered(20_000, 24, latent=9)
    quick, other, usual = (
        sw.knn_graph(vectors, 10, recall=recall, seed=seed, device=device)
        for recall, seed in ((0.8, 0), (0.8, 1), (0.99, 0))
    )
    assert 0.8 <= checked_recall(quick, vectors) < checked_recall(usual, vectors)
    assert quick.probes < usual.probes
    assert quick.digest != other.digest
    assert sw.knn_graph(vectors, 10, recall=1, device=device).method == "exact"


@pytest.mark.parametrize("vectors", [SMALL, LARGE], ids=["exact", "cells"])
@pytest.mark.parametrize("metric", ["cosine", "inner_product"])
def test_include_self(device, vectors, metric):
    plain, full = (
        sw.knn_graph(vectors, 6 + own, metric=metric, include_self=own, device=device) for own in (0, 1)
    )
    assert checked_recall(full, vectors) >= 0.99
    assert_array_equal(full.indices[:, 1:], plain.indices)
    assert_allclose(full.distances[:, 0], 0 if metric == "cosine" else -np.sum(vectors**2, axis=1), rtol=1e-5)
    assert_array_equal(
        sw.knn_graph(vectors, 1, include_self=True, device=device).indices[:, 0], range(len(vectors))
    )


@pytest.mark.parametrize("metric", METRICS)
def test_queries(device, metric):
    queries = 3 * clustered(70, 24, seed=5)
    graph = sw.knn_graph(LARGE, 9, metric=metric, queries=queries, device=device, shards=3)
    assert (graph.method, checked_recall(graph, LARGE, queries)) == ("exact", 1)
    assert (
        graph.digest
        == sw.knn_graph(LARGE, 9, metric=metric, queries=queries, device=device, memory="2MiB").digest
    )
    assert graph.to_scipy().shape == (70, len(LARGE))
    assert sw.knn_graph(SMALL, 2, queries=SMALL[:0], device=device).indices.shape == (0, 2)


def test_a_start_graph_with_junk_is_refined(device):
    rough = sw.knn_graph(LARGE, 12, recall=0.8, device=device).indices
    start = np.column_stack(
        [rough, rough[:, 0], np.arange(len(rough)), np.full((len(rough), 2), [-1, 2**40])]
    )
    graph = sw.knn_graph(LARGE, 12, start=start, device=device, shards=2)
    assert (graph.method, checked_recall(graph, LARGE) >= 0.99) == ("descent", True)
    assert graph.rounds < sw.knn_graph(LARGE, 12, start="random", device=device).rounds


@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4", "i1", "u1", "i8", "?"])
def test_ordinary_values_of_any_type_and_layout_give_the_graph_of_float32(device, dtype):
    vectors = (np.abs(SMALL) * [1e-6, *[5] * 12]).round(7).astype(dtype)
    expected = sw.knn_graph(vectors.astype(np.float32), 4, device="cpu").digest
    for given_as in vectors, np.asfortranarray(vectors), [vectors[:7].astype("f4"), vectors[7:]]:
        assert sw.knn_graph(given_as, 4, device=device).digest == expected


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"start": "random"}])
@pytest.mark.parametrize("shards", [1, 3])
def test_the_least_budget_that_a_refusal_names_is_enough(device, options, shards):
    vectors = LARGE[:9000]
    with pytest.raises(sw.BudgetError) as refusal:
        sw.knn_graph(vectors, 10, memory="100KiB", device=device, shards=shards, **options)
    least = re.search("at least (.*),", str(refusal.value))[1]
    graph = sw.knn_graph(vectors, 10, memory=least, device=device, shards=shards, **options)
    assert graph.digest == sw.knn_graph(vectors, 10, device="cpu", **options).digest


@pytest.mark.parametrize("memory", ["5MiB", "12MiB"])
def test_spilled_clusters_of_which_a_batch_reads_a_few_give_the_same_graph(device, memory):
    rng = np.random.default_rng(1)
    vectors = (
        9 * rng.normal(size=(60, 24))[rng.integers(60, size=40_000)] + rng.normal(size=(40_000, 24))
    ).astype(np.float32)
    graph = sw.knn_graph(vectors, 10, device=device, shards=1, memory=memory)
    assert (graph.method, graph.digest) == ("cells", sw.knn_graph(vectors, 10, device="cpu").digest)


def test_a_shard_is_sent_one_copy_of_the_vectors_at_most_and_less_where_cells_allow(device):
    rng = np.random.default_rng(0)
    latent = 6 * rng.normal(size=(24, 12))[rng.integers(24, size=24_000)] + rng.normal(size=(24_000, 12))
    clusters = (latent @ rng.normal(size=(12, 1024))).astype(np.float32)
    one_blob = (rng.normal(size=(24_000, 5)) @ rng.normal(size=(5, 1024))).astype(np.float32)
    # The count includes the links and the lists, which are little beside rows this long.
    for vectors, most_copies in (clusters, 0.6), (one_blob, 1.1):
        graph = sw.knn_graph(vectors, 10, device=device, shards=6)
        assert graph.method == "cells"
        assert graph.bytes_exchanged < most_copies * 6 * vectors.nbytes
        assert graph.digest == sw.knn_graph(vectors, 10, device=device, shards=1).digest


@pytest.mark.parametrize(
    ("vectors", "options", "cause"),
    [
        (SMALL, {"k": 0}, "between 1 and 1024"),
        (SMALL, {"k": 2.5}, "whole number"),
        (SMALL, {"metric": "canberra"}, "euclidean, sqeuclidean, cosine, inner_product, manhattan"),
        (SMALL, {"recall": 99}, "between 0 and 1"),
        (SMALL, {"queries": SMALL[:, :4]}, "queries are 4 long, and the vectors 13"),
        (SMALL, {"queries": SMALL, "include_self": True}, "include_self"),
        (SMALL, {"queries": SMALL * np.nan}, "query 0, column 0 is NaN"),
        (SMALL, {"start": SMALL}, "must be integers"),
        (SMALL, {"start": np.zeros((5, 2), int)}, "5 rows, for 300 vectors"),
        (SMALL, {"start": "random", "exact": True}, "takes no start"),
        (SMALL * np.float32(1e25), {"metric": "sqeuclidean"}, "row 0 are too large for float32"),
        (SMALL[0], {}, r"shape \(rows, columns\)"),
        (SMALL[:0], {}, "no vectors"),
        (scipy.sparse.eye_array(30), {}, "dense"),
    ],
)
def test_mistakes(vectors, options, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.knn_graph(vectors, **options)


@given(arrays(np.int64, shapes, elements=st.integers(-2, 75)), st.sampled_from(["i4", "u4", "i8"]), st.data())
def test_dedup_keeps_the_first_valid_ids(device, candidates, dtype, data):
    k, rows = data.draw(st.integers(1, len(candidates) - 1)), len(candidates)
    places = np.broadcast_to(np.arange(candidates.shape[1], dtype=float), candidates.shape)
    lists = sw.dedup_neighbors(candidates.astype(dtype), k, distances=places, seed=1, device=device)
    assert (lists.indices.dtype, lists.distances.dtype, lists.filled) == (
        dtype,
        "f8",
        np.isinf(lists.distances).sum(),
    )
    for row, given_ids in enumerate(candidates.tolist()):
        kept = [each for each in dict.fromkeys(given_ids) if 0 <= each < rows and each != row][:k]
        assert lists.indices[row, : len(kept)].tolist() == kept
        assert lists.distances[row].tolist() == [*map(given_ids.index, kept), *[np.inf] * (k - len(kept))]
        assert len(set(lists.indices[row].tolist()) & (set(range(rows)) - {row})) == k
    assert_array_equal(sw.dedup_neighbors(candidates, k, seed=1, device="cpu", shards=3), lists.indices)


def test_dedup_streams_within_its_budget(device):
    candidates = (np.abs(LARGE) * 3).astype(np.int32)
    lists = sw.dedup_neighbors(candidates[:, ::-1], 20, device=device, memory="64KiB")
    assert lists.peak_bytes <= 65536
    assert lists.digest == sw.dedup_neighbors(candidates[:, ::-1].copy(), 20, device="cpu").digest
    assert lists.digest != sw.dedup_neighbors(candidates[:, ::-1], 20, seed=1).digest


def test_hand_offs(device):
    graph = sw.knn_graph(SMALL, 5, device=device, shards=2)
    expected = neighbors.kneighbors_graph(SMALL.astype(float), 5, mode="distance").toarray()
    assert_allclose(graph.to_scipy().toarray(), expected, rtol=1e-5)
    assert_allclose(graph.to_graph().to_scipy().toarray(), expected, rtol=1e-5)
    assert_allclose(
        graph.to_graph(symmetrize=True).to_scipy().toarray(), np.maximum(expected, expected.T), rtol=1e-5
    )
    with_self = sw.knn_graph(SMALL, 6, include_self=True, device=device)
    for ours, theirs in zip(graph.to_umap(), with_self.to_umap(), strict=True):
        assert_array_equal(ours, theirs, strict=True)
        assert theirs.flags.writeable


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_transformer_gives_what_scikit_learns_does(device, mode):
    vectors, new = SMALL.astype(float), clustered(20, 13, seed=3).astype(float)
    ours = sw.KNeighborsTransformer(mode=mode, n_neighbors=7, device=device)
    theirs = neighbors.KNeighborsTransformer(mode=mode, n_neighbors=7)
    for call in lambda each: each.fit_transform(vectors), lambda each: each.transform(new):
        got, expected = call(ours), call(theirs)
        assert (got.format, got.shape) == ("csr", expected.shape)
        assert_array_equal(got.indptr, expected.indptr)
        assert_array_equal(got.indices, expected.indices)
        assert_allclose(got.data, expected.data, rtol=1e-5, atol=1e-6)


def test_the_transformer_in_scikit_learn():
    check_estimator(sw.KNeighborsTransformer(n_neighbors=2), on_skip=None)
    steps = sw.KNeighborsTransformer(n_neighbors=30), Isomap(n_neighbors=30, metric="precomputed")
    expected = Isomap(n_neighbors=30).fit_transform(SMALL.astype(float))
    assert_allclose(np.abs(make_pipeline(*steps).fit_transform(SMALL)), np.abs(expected), atol=1e-3)
