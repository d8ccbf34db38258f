"""Sentences through all-MiniLM-L6-v2. It downloads the model, so it runs only with `-m embeddings`."""

import re
from pydoc_data.topics import topics

import numpy as np
import pytest
import shardwork as sw
import sklearn.utils
from knn_oracle import checked_recall, true_distances
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components

pytestmark = pytest.mark.embeddings
MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX form of sentence-transformers/all-MiniLM-L6-v2


def sentences_in(texts):
    found = (" ".join(each.split()) for text in texts for each in re.split(r"(?<=\.)\s+", text or ""))
    return list(dict.fromkeys(each for each in found if 30 < len(each) < 250))


@pytest.fixture(scope="module")
def corpus():
    """The embeddings of sentences from Python's and scikit-learn's manuals, and which is from which."""
    onnxruntime, tokenizers, hub = map(pytest.importorskip, ("onnxruntime", "tokenizers", "huggingface_hub"))
    documented = sklearn.utils.all_estimators() + sklearn.utils.discovery.all_functions()
    sources = sentences_in(topics.values()), sentences_in(each.__doc__ for _, each in documented)
    tokenizer = tokenizers.Tokenizer.from_file(hub.hf_hub_download(MODEL, "tokenizer.json"))
    model = onnxruntime.InferenceSession(hub.hf_hub_download(MODEL, "onnx/model.onnx"))

    def embedded(sentence):
        tokens = tokenizer.encode(sentence)
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return model.run(None, inputs)[0][0].mean(axis=0)

    vectors = np.array([embedded(sentence) for source in sources for sentence in source])
    assert len(vectors) > 8600, "too few for the approximate methods"
    return vectors, np.repeat([0, 1], list(map(len, sources)))


@pytest.mark.parametrize("metric", ["cosine", "correlation", "manhattan"])
def test_the_graph_has_its_recall(device, corpus, metric):
    graph = sw.knn_graph(corpus[0], 15, metric=metric, recall=0.95, device=device)
    assert graph.method == "cells"
    assert 0.95 <= checked_recall(graph, corpus[0], sample=2000) == pytest.approx(graph.recall, abs=0.01)


def test_the_signs_are_searched_by_hamming_distance(device, corpus):
    signs = corpus[0] > 0
    assert checked_recall(sw.knn_graph(signs, 15, metric="hamming", device=device), signs) >= 0.99


@pytest.mark.parametrize("wanted", [0.9, 0.99])
def test_the_index_has_its_recall(device, corpus, wanted):
    queries, vectors = np.split(np.random.default_rng(0).permutation(corpus[0]), [400])
    hits = sw.VectorIndex(vectors, metric="cosine", device=device).search(queries, 10, recall=wanted)
    assert wanted - 0.005 <= checked_recall(hits, vectors, queries) == pytest.approx(hits.recall, abs=0.03)


def test_near_duplicates_are_scipys_components(device, corpus):
    vectors = corpus[0][-4000:]
    components = connected_components(true_distances(vectors, vectors, "cosine") <= 0.05)[1]
    groups = sw.duplicate_groups(vectors, 0.05, metric="cosine", device=device)
    assert_array_equal(groups, np.unique(components, return_index=True)[1][components])
    assert len(np.unique(groups)) < len(vectors)


def test_clusters_keep_the_two_manuals_apart(device, corpus):
    vectors, manual = corpus
    found = sw.cluster(vectors, metric="cosine", device=device)
    from_second = np.bincount(found.membership, manual)
    assert np.maximum(from_second, found.sizes - from_second).sum() > 0.93 * len(vectors)
    assert found.digest == sw.cluster(vectors, metric="cosine", device="cpu", shards=3).digest
