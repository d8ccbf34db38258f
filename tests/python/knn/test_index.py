"""VectorIndex: searching, adding, masks and its file."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from knn_oracle import bell, checked_recall, clustered, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from support import rewritten

METRICS = ["euclidean", "sqeuclidean", "cosine", "inner_product", "manhattan", "hamming", "correlation"]
ALL = clustered(21_000, 24)
VECTORS, QUERIES = ALL[:20_000], ALL[20_000:]
small_tables = arrays(np.int8, st.tuples(st.integers(2, 80), st.integers(1, 12)), elements=st.integers(-2, 2))


@pytest.fixture(scope="module")
def index(device):
    return sw.VectorIndex(VECTORS, device=device)


def grown(vectors, ends, **options):
    parts = np.split(vectors, ends)
    index = sw.VectorIndex(parts[0], **options)
    for part in parts[1:]:
        index.add(part)
    return index


@given(small_tables, st.sampled_from(["sqeuclidean", "inner_product", "manhattan"]), st.data())
def test_any_history_and_mask_give_the_smallest_distance_and_id(device, vectors, metric, data):
    rows = len(vectors)
    ends = sorted(data.draw(st.lists(st.integers(1, rows), max_size=5)))
    mask = data.draw(arrays(bool, rows).filter(np.any))
    k = data.draw(st.integers(1, int(mask.sum())))
    index = grown(vectors, ends, metric=metric, device=device, shards=data.draw(st.integers(1, 3)))
    hits = index.search(vectors[::-2], k, mask=mask)
    truth = np.where(mask, true_distances(vectors[::-2], vectors, metric), np.inf)
    assert (len(index), hits.method, hits.recall) == (rows, "exact", 1)
    assert_array_equal(hits.indices, np.argsort(truth, kind="stable")[:, :k])
    assert_array_equal(hits.distances, np.sort(truth)[:, :k])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_metric_is_exact_on_demand_and_else_has_its_recall(device, metric, dtype, tmp_path):
    table = (ALL > 0 if metric == "hamming" else ALL * (1 + 1e-9 * bell(ALL.shape))).astype(dtype)
    vectors, queries = table[:20_000], table[20_000:]
    index = sw.VectorIndex(vectors, metric=metric, device=device)
    exact = index.search(queries, 10, exact=True)
    assert exact.digest == sw.knn_graph(vectors, 10, metric=metric, queries=queries, device="cpu").digest
    assert checked_recall(exact, vectors, queries) == 1
    hits = index.search(queries, 10)
    recall = checked_recall(hits, vectors, queries, sample=1000)
    assert hits.method == "cells"
    assert recall >= 0.99
    assert hits.recall == pytest.approx(recall, abs=0.01)
    index.save(tmp_path / "index.npz")
    assert (
        sw.load_index(tmp_path / "index.npz", device="cpu", shards=2).search(queries, 10).digest
        == hits.digest
    )


def test_a_lower_recall_takes_fewer_probes(index):
    quick, usual = (index.search(QUERIES, 20, recall=recall) for recall in (0.7, 0.99))
    assert quick.probes < usual.probes
    assert 0.7 <= checked_recall(quick, VECTORS, QUERIES) < checked_recall(usual, VECTORS, QUERIES)
    assert index.search(QUERIES, 20, recall=1).method == "exact"


def test_a_query_gets_the_same_answer_alone_and_in_any_form(index):
    together = index.search(QUERIES[:200], 10)
    for query in QUERIES[5], QUERIES[5:6], QUERIES[5].tolist(), pd.Series(QUERIES[5], range(1, 25), float):
        alone = index.search(query, 10)
        assert_array_equal(alone.indices, together.indices[5:6])
        assert_array_equal(alone.distances, together.distances[5:6])
    assert index.search(QUERIES[:0], 10).indices.shape == (0, 10)


def test_queries_unlike_the_vectors_still_get_their_recall(index):
    strangers = (4 * bell((1000, 24), 9)).astype(np.float32)
    hits = index.search(strangers, 10, recall=0.95)
    assert hits.probes != index.search(QUERIES, 10, recall=0.95).probes
    assert checked_recall(hits, VECTORS, strangers, sample=1000) >= 0.95


@pytest.mark.parametrize("k", [1, 100, 1024])
def test_any_k_has_its_recall_even_where_the_cells_hold_too_few(index, k):
    assert checked_recall(index.search(QUERIES[:200], k), VECTORS, QUERIES[:200]) >= 0.98
    assert checked_recall(index.search(QUERIES[:200], k, recall=0), VECTORS, QUERIES[:200]) > 0.2


@pytest.mark.parametrize("share", [0.001, 0.2, 0.5, 0.99])
@pytest.mark.parametrize("count", [3, 1000])
def test_a_mask_finds_the_nearest_of_the_allowed(index, share, count):
    mask = np.random.default_rng(0).random(len(VECTORS)) < share
    hits = index.search(QUERIES[:count], 10, mask=mask)
    truth = np.where(mask, true_distances(QUERIES[:count], VECTORS), np.inf)
    listed = np.take_along_axis(truth, hits.indices, axis=1)
    assert_allclose(hits.distances, listed, rtol=1e-5)
    recall = np.mean(listed <= np.partition(truth, 9)[:, 9:10])
    assert recall >= (1 if hits.method == "exact" else 0.985)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [3, 24])
def test_a_grown_index_is_the_same_on_any_split_and_after_saving(device, columns, dtype, tmp_path):
    vectors, queries = VECTORS[:, :columns].astype(dtype) / 3, QUERIES[:300, :columns] / 3
    ends = [10, 9000, 9001, 9500, 17_000, 19_000, 19_900]
    index = grown(vectors, ends, device="cpu")
    hits = index.search(queries, 10)
    assert checked_recall(hits, vectors, queries) >= 0.99
    index.save(tmp_path / "whole.npz")
    for split in {"shards": 3}, {"memory": "5MiB"}, {"shards": 2, "memory": "5MiB"}:
        other = grown(vectors, ends, device=device, **split)
        other.save(tmp_path / "split.npz")
        assert (tmp_path / "split.npz").read_bytes() == (tmp_path / "whole.npz").read_bytes()
        loaded = sw.load_index(tmp_path / "whole.npz", device=device, **split)
        assert other.search(queries, 10).digest == loaded.search(queries, 10).digest == hits.digest
        assert other.search(queries[:2], 10).digest == index.search(queries[:2], 10).digest
    for each in index, loaded:
        each.add(vectors[:6000] * 3)
    assert loaded.digest == index.digest


def test_a_precise_index_tells_apart_what_float32_cannot(device):
    places = 1e9 + np.arange(50.0)[:, None] * np.full(9, 1e-3)
    hits = sw.VectorIndex(places, device=device).search(places[20] + 1e-4, 3)
    assert hits.indices.tolist() == [[20, 21, 19]]


def test_a_refused_addition_leaves_the_index_as_it_was(device):
    index = sw.VectorIndex(VECTORS[:100], device=device)
    before = index.digest
    for bad, cause in (
        (np.full((90, 24), np.nan), "NaN"),
        (np.ones((2, 5)), "5 long"),
        (VECTORS * 1e35, "too large"),
    ):
        with pytest.raises(sw.InputError, match=cause):
            index.add(bad)
    assert (len(index), index.digest) == (100, before)


def test_the_index_keeps_its_own_copy(device):
    vectors = VECTORS[:100].copy()
    index = sw.VectorIndex(vectors, device=device)
    vectors[:] = 0
    assert index.search(VECTORS[7], 1).indices.tolist() == [[7]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"queries": np.ones((2, 5))}, "queries are 5 long"),
        ({"queries": np.full((1, 24), 1e300)}, "too large"),
        ({"k": 0}, "k must be"),
        ({"recall": 1.5}, "between 0 and 1"),
        ({"mask": np.ones(7, bool)}, "7 entries, for 20000"),
        ({"mask": np.arange(20_000)}, "one boolean"),
        ({"mask": np.arange(20_000) < 4}, "mask's 4 vectors allow at most 4"),
    ],
)
def test_a_bad_search_is_refused(index, arguments, cause):
    with pytest.raises(sw.InputError, match=cause):
        index.search(**{"queries": QUERIES} | arguments)


def test_threads_may_search_while_another_adds(device):
    index = sw.VectorIndex(VECTORS[:500], device=device)
    with ThreadPoolExecutor(4) as pool:
        added = pool.submit(lambda: [index.add(part) for part in np.split(VECTORS[500:2500], 20)])
        found = list(pool.map(lambda row: index.search(VECTORS[row], 1).indices.item(), range(60)))
    added.result()
    assert (found, len(index)) == (list(range(60)), 2500)


def test_torch_tensors_go_in_and_results_come_back_where_they_lie(device, index):
    torch = pytest.importorskip("torch")
    vectors, queries = (torch.tensor(each, device=device) for each in (VECTORS, QUERIES))
    hits = sw.VectorIndex(vectors, device=device).search(queries[3], 5, mask=vectors[:, 0] > 0)
    assert hits.digest == index.search(QUERIES[3], 5, mask=VECTORS[:, 0] > 0).digest
    few = vectors[:500]
    results = hits.indices, sw.duplicate_groups(few, device=device), sw.cluster(few, device=device).membership
    assert all(str(result.device).startswith(device) for result in results)


def test_a_pickle_gives_the_same_answers(index):
    assert pickle.loads(pickle.dumps(index)).search(QUERIES, 5).digest == index.search(QUERIES, 5).digest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer|version"),
        ({"segments": [5, 5]}, "segments"),
        ({"metric": "taxi"}, "metric"),
        ({"length": 9}, "shape"),
        ({"factor": 0}, "factor"),
        ("rows", "digest"),
        ("cells", "cell that it does not have"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, change, cause):
    path = tmp_path / "index.npz"
    sw.VectorIndex(VECTORS[:40]).save(path)
    members = dict(np.load(path))
    if isinstance(change, str):
        rewritten(path, **{change: members[change] + 1024})
    else:
        rewritten(path, shardwork=json.dumps(json.loads(members["shardwork"].item()) | change))
    with pytest.raises(sw.InputError, match=cause):
        sw.load_index(path)


def test_a_graphs_file_is_no_index(tmp_path):
    sw.knn_graph(VECTORS[:40], 3).save(tmp_path / "graph.npz")
    with pytest.raises(sw.InputError, match=r"graph\.npz"):
        sw.load_index(tmp_path / "graph.npz")


@pytest.mark.parametrize("options", [{"metric": "minkowski", "n_jobs": -1}, {"metric": "minkowski", "p": 1}])
def test_the_transformer_answers_as_scikit_learns_does(device, options):
    vectors, queries = VECTORS[:700], QUERIES[:50]
    theirs = neighbors.KNeighborsTransformer(**options).fit(vectors)
    ours = sw.KNeighborsTransformer(device=device, **options).fit(vectors)
    for asked in queries, queries.astype(np.float64), None:
        for found, expected in zip(ours.kneighbors(asked, 4), theirs.kneighbors(asked, 4), strict=True):
            assert_allclose(found, expected, rtol=1e-5)
    again = pickle.loads(pickle.dumps(ours))
    assert_array_equal(again.kneighbors(queries, return_distance=False), theirs.kneighbors(queries)[1])
    assert_allclose(ours.transform(queries).toarray(), theirs.transform(queries).toarray(), rtol=1e-5)


def test_the_transformer_builds_its_index_once():
    transformer = sw.KNeighborsTransformer().fit(VECTORS)
    stages = [set(), set()]
    for seen in stages:
        with sw.on_progress(lambda stage, _, seen=seen: seen.add(stage)):
            transformer.transform(QUERIES[:5])
    assert "finding cells" in stages[0] - stages[1]
