"""Inputs that take ways of their own: many equal rows, and rows in the order of a track."""

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import checked_recall, clustered
from numpy.testing import assert_array_equal

BASE = clustered(20_000, 24)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("include_self", [False, True])
def test_a_pile_of_equal_rows_leaves_the_cells_working(device, metric, include_self):
    vectors = BASE.copy()
    pile = np.flatnonzero(np.arange(len(vectors)) % 5 < 2)
    vectors[pile] = vectors[0]
    options = {"metric": metric, "include_self": include_self}
    graph = sw.knn_graph(vectors, 10, device=device, **options)
    assert graph.method == "cells"
    assert checked_recall(graph, vectors) >= 0.99
    exact = sw.knn_graph(vectors, 10, exact=True, device=device, **options)
    assert_array_equal(graph.indices[pile], exact.indices[pile])
    split = sw.knn_graph(vectors, 10, device="cpu", shards=3, memory="6MiB", **options)
    assert (split.digest, split.peak_bytes <= 6 << 20) == (graph.digest, True)


@pytest.mark.parametrize("distinct", [1, 7, 300])
@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
def test_few_distinct_rows_get_the_exact_graph(device, distinct, metric):
    vectors = BASE[np.random.default_rng(0).integers(distinct, size=12_000)]
    graph = sw.knn_graph(vectors, 10, metric=metric, device=device, shards=2)
    assert graph.digest == sw.knn_graph(vectors, 10, metric=metric, exact=True, device="cpu").digest


@pytest.mark.parametrize("k", [3, 40])
def test_a_track_gets_the_distances_of_its_shuffled_rows(device, k):
    rng = np.random.default_rng(0)
    track = np.cumsum(rng.normal(size=(5000, 12)) * 0.01 + np.eye(12)[0], axis=0).astype(np.float32)
    order = rng.permutation(len(track))
    graph = sw.knn_graph(track, k, device=device)
    assert checked_recall(graph, track) == 1
    assert_array_equal(sw.knn_graph(track[order], k, device=device).distances, graph.distances[order])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_rows_near_a_subspace_get_the_graph_of_their_full_codes(device, metric):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(33_000, 4)) @ rng.normal(size=(4, 70))).astype(np.float32)
    vectors[::3000] += rng.normal(size=vectors[::3000].shape)
    vectors[1] = 0
    graph = sw.knn_graph(vectors, 5, metric=metric, device=device)
    assert checked_recall(graph, vectors) >= 0.99
    # Each of two shards has too few rows to look for a subspace.
    assert sw.knn_graph(vectors, 5, metric=metric, device=device, shards=2).digest == graph.digest
