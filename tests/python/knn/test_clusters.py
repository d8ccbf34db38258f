"""UMAP's fuzzy weights, and clusters from them."""

import re

import igraph
import numpy as np
import pytest
import shardwork as sw
from knn_oracle import bell, clustered
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score, silhouette_score
from support import blocks_of, summary

VECTORS = clustered(600, 10)


def umap_weights(indices, distances):
    """By their definition, with UMAP's floor on sigma. Rows list themselves first."""
    rows, k = indices.shape
    directed = np.zeros((rows, rows))
    for row, lengths in enumerate(distances.astype(np.float64)):
        excess = np.maximum(lengths[1:] - min(lengths[lengths > 0], default=0), 0)

        def surplus(sigma, excess=excess):
            return np.exp(-excess / sigma).sum() - np.log2(k)

        least = 1e-3 * lengths.mean() or 1
        sigma = least if surplus(least) >= 0 else brentq(surplus, least, 1e6 * least, xtol=1e-12 * least)
        directed[row, indices[row, 1:]] = np.exp(-excess / sigma)
    return directed + directed.T - directed * directed.T


def blobs(rows, count):
    truth = np.random.default_rng(0).integers(count, size=rows)
    return (8 * bell((count, 30), 1)[truth] + bell((rows, 30))).astype(np.float32), truth


@pytest.mark.parametrize("k", [2, 3, 15, 60])
@pytest.mark.parametrize("vectors", [VECTORS, np.rint(VECTORS[:, :2]), VECTORS[np.arange(600) // 3]])
def test_the_weights_are_umaps(device, vectors, k):
    neighbors = sw.knn_graph(vectors, k, include_self=True, device=device, shards=2)
    graph = neighbors.fuzzy_graph()
    assert (graph.weights.dtype, graph.loop_count, graph.weights_are_distances) == (np.float32, 0, False)
    assert_allclose(graph.to_scipy().toarray(), umap_weights(*neighbors.to_umap()), rtol=1e-5, atol=1e-30)
    assert sw.knn_graph(vectors, k - 1, device="cpu").fuzzy_graph().digest == graph.digest


@pytest.mark.embeddings
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_weights_are_scanpys_connectivities(metric):
    scanpy = pytest.importorskip("scanpy")
    cells = scanpy.AnnData(VECTORS)
    scanpy.pp.neighbors(cells, 15, use_rep="X", metric=metric)
    ours = sw.cluster(VECTORS, 15, metric=metric).graph.to_scipy()
    assert_allclose(ours.toarray(), cells.obsp["connectivities"].toarray(), atol=2e-4)


@pytest.mark.embeddings
@pytest.mark.filterwarnings("ignore")
def test_the_manuals_recipe_serves_a_scanpy_analysis():
    scanpy = pytest.importorskip("scanpy")
    exec(blocks_of("docs/clusters.md")[-1].text, recipe := {})
    cells, theirs = scanpy.datasets.pbmc68k_reduced(), scanpy.datasets.pbmc68k_reduced()
    recipe["add_clusters"](cells)
    scanpy.tl.umap(cells)
    scanpy.tl.paga(cells)
    scanpy.tl.rank_genes_groups(cells, "leiden")
    assert silhouette_score(cells.obsm["X_umap"], cells.obs["leiden"]) > 0.3

    scanpy.pp.neighbors(theirs, 15, use_rep="X_pca")
    scanpy.tl.leiden(theirs, flavor="igraph", n_iterations=2)
    assert adjusted_rand_score(theirs.obs["leiden"], cells.obs["leiden"]) > 0.8
    graph = igraph.Graph.Weighted_Adjacency(theirs.obsp["connectivities"].toarray(), "max")
    ours, reference = (graph.modularity(each.obs["leiden"].cat.codes, "weight") for each in (cells, theirs))
    assert ours > reference - 0.005


def test_separate_blobs_are_the_clusters_on_any_split(device):
    vectors, truth = blobs(12_000, 9)
    found = sw.cluster(vectors, resolution=0.3, device="cpu")
    assert (found.count, adjusted_rand_score(truth, found.membership)) == (9, 1)
    assert_array_equal(found.sizes, np.sort(np.bincount(truth))[::-1])
    for split in {}, {"shards": 3}, {"shards": 2, "memory": "24MiB"}:
        other = sw.cluster(vectors, resolution=0.3, device=device, **split)
        assert (other.digest, other.graph.digest) == (found.digest, found.graph.digest)
        assert_array_equal(other.membership, found.membership)
    assert other.peak_bytes <= 24 << 20


def test_handwritten_digits_fall_into_their_classes(device):
    digits = load_digits()
    found = sw.cluster(digits.data, device=device)
    assert adjusted_rand_score(digits.target, found.membership) > 0.75
    assert found.count < sw.cluster(digits.data, resolution=4, device=device).count


def test_units_and_offset_change_no_cluster(device):
    vectors = np.rint(VECTORS * 1000).astype(np.float64)
    found = sw.cluster(vectors, device=device)
    assert sw.cluster(vectors * 2.0**-40, device=device).digest == found.digest
    assert sw.cluster(vectors + 2.0**22, device=device).digest == found.digest


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 1}, "at least 2"),
        ({"k": 601}, "at most 600"),
        ({"resolution": -1}, "resolution"),
        ({"metric": "inner_product"}, "no distance"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.cluster(VECTORS, **options)


def test_queries_have_no_fuzzy_graph():
    with pytest.raises(sw.InputError, match="own graph"):
        sw.knn_graph(VECTORS, 5, queries=VECTORS).fuzzy_graph()


def test_a_refusal_of_the_search_says_that_later_steps_may_need_more():
    with pytest.raises(sw.BudgetError, match=r"at least .*later steps"):
        sw.cluster(VECTORS, memory="100KiB", device="cpu")


def test_the_picture_passes_over_constant_columns(tmp_path):
    np.save(tmp_path / "digits.npy", load_digits().data[:300])  # the first pixel is always blank
    summary("cluster", tmp_path / "digits.npy", "--device", "cpu", "--plot", tmp_path / "digits.svg")
    assert re.findall(r"column (\d+)", (tmp_path / "digits.svg").read_text()) == ["2", "3"]
