"""Rows that a start graph serves badly get neighbours as good as the others'."""

import re
from functools import cache

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import clustered, true_distances
from support import uniform

K = 20
VECTORS = clustered(9000, 24, clusters=200)


@cache
def graph_of(first, last):
    return first + sw.knn_graph(VECTORS[first:last], K, exact=True, device="cpu").indices


def start_with(new_rows):
    return np.vstack([graph_of(0, len(VECTORS) - len(new_rows)), new_rows])


def recall_of(graph, rows):
    truth = true_distances(VECTORS[rows], VECTORS)
    truth[np.arange(len(rows)), rows] = np.inf
    listed = np.take_along_axis(truth, graph.indices[rows], axis=1)
    return np.mean(listed <= np.partition(truth, K - 1)[:, K - 1, None] * (1 + 1e-5))


NEW_ROWS = {
    "nothing": lambda: np.full((30, K), -1),
    "invalid ids": lambda: np.full((30, K), 2**40),
    "zeros": lambda: np.zeros((30, K), int),
    "random ids": lambda: np.int64(9000 * uniform((30, K))),
    "other rows' neighbours": lambda: graph_of(0, 8970)[:30],
    "only each other": lambda: graph_of(8970, 9000),
    "two neighbours": lambda: np.where(np.arange(K) < 2, graph_of(0, 9000)[-30:], -1),
    "most neighbours": lambda: np.where(np.arange(K) < 12, graph_of(0, 9000)[-30:], -1),
}


@pytest.mark.parametrize("given", NEW_ROWS)
def test_a_few_new_rows(device, given):
    graph = sw.knn_graph(VECTORS, K, start=start_with(NEW_ROWS[given]()), device=device)
    assert graph.method == "descent"
    assert recall_of(graph, np.arange(8970, 9000)) >= 0.995
    old_rows_that_need_them = np.flatnonzero((graph_of(0, 9000)[:8970] >= 8970).any(axis=1))
    assert recall_of(graph, old_rows_that_need_them) >= 0.998


@pytest.mark.parametrize(("count", "method"), [(1000, "descent"), (3000, "cells")])
def test_many_new_rows(device, count, method):
    graph = sw.knn_graph(VECTORS, K, start=start_with(np.full((count, K), -1)), device=device)
    assert graph.method == method
    assert recall_of(graph, np.arange(9000 - count, 9000, 10)) >= 0.99
    assert graph.recall == pytest.approx(recall_of(graph, np.arange(0, 9000, 20)), abs=0.004)


def test_the_bytes_are_the_same_on_shards_and_under_the_least_budget(device):
    start = graph_of(0, 9000).copy()
    start[5:6000:20] = -1
    expected = sw.knn_graph(VECTORS, K, start=start, device="cpu").digest
    assert sw.knn_graph(VECTORS, K, start=start, device=device, shards=3).digest == expected
    with pytest.raises(sw.BudgetError) as refusal:
        sw.knn_graph(VECTORS, K, start=start, device=device, shards=2, memory="100KiB")
    least = re.search("at least (.*),", str(refusal.value))[1]
    assert sw.knn_graph(VECTORS, K, start=start, device=device, shards=2, memory=least).digest == expected
