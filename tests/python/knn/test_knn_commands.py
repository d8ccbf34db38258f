"""`shardwork cluster`, and the tables of `shardwork knn`."""

import h5py
import numpy as np
import pandas as pd
import pytest
import shardwork as sw
from knn_oracle import clustered, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from support import figures, refusal, run_python, summary, write_anndata

VECTORS, QUERIES = np.split(clustered(530, 12), [500])
NAMES = [f"cell, no. {row}" for row in range(500)]


@pytest.fixture(autouse=True)
def inputs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    np.save("vectors.npy", VECTORS)
    np.save("queries.npy", QUERIES)
    write_anndata("cells.h5ad", VECTORS, NAMES)


@pytest.mark.parametrize("ranks", [None, 3])
def test_cells_get_their_clusters_by_name(device, ranks, request, tmp_path):
    if ranks:
        request.getfixturevalue("mpi")
    options = "--dataset", "obsm/X_pca", "-k", 12, "--resolution", 0.7, "--device", device
    shown = figures("cluster", "cells.h5ad", *options, "-o", "clusters.csv", "--plot", "c.png", ranks=ranks)
    expected = sw.cluster(VECTORS, 12, 0.7, device="cpu")
    assert (shown["clusters"], shown["digest"]) == (expected.count, expected.digest)
    assert pd.read_csv("clusters.csv").to_dict("list") == {
        "row": list(range(500)),
        "name": NAMES,
        "cluster": expected.membership.tolist(),
    }
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_rows_that_are_not_all_cells_get_no_names():
    with h5py.File("cells.h5ad", "a") as file:
        file["varm/PCs"] = VECTORS
    for files in ["vectors.npy"], ["cells.h5ad"], ["cells.h5ad", "vectors.npy"]:
        summary("cluster", *files, "--dataset", "varm/PCs", "-o", "clusters.csv")
        assert list(pd.read_csv("clusters.csv")) == ["row", "cluster"]


def test_cluster_refuses_mistakes_in_one_line():
    assert "must end in .csv" in refusal("cluster", "vectors.npy", "-o", "clusters.npz")
    assert "obsm/X_pca" in refusal("cluster", "cells.h5ad")


@pytest.mark.parametrize("ranks", [None, 2])
def test_the_neighbours_of_queries_are_printed_or_written(ranks, request):
    if ranks:
        request.getfixturevalue("mpi")
    truth = true_distances(QUERIES, VECTORS)
    command = "knn", "vectors.npy", "-k", 8, "--queries", "queries.npy"
    figures(*command, "-o", "hits.csv", ranks=ranks)
    table = pd.read_csv("hits.csv")
    assert list(table) == ["query", "rank", "neighbor", "distance"]
    assert_array_equal(table[["query", "rank"]], np.argwhere(np.ones((30, 8))) + np.array([0, 1]))
    assert_array_equal(table.neighbor, np.argsort(truth)[:, :8].ravel())
    assert_allclose(table.distance, np.sort(truth)[:, :8].ravel(), rtol=1e-5)

    heading, *lines, rest = (
        run_python("-m", "shardwork", *command, ranks=ranks).stdout.split("\n\n")[1].splitlines()
    )
    assert heading.split() == list(table)
    assert_allclose(np.loadtxt(lines), table[:200], rtol=1e-6)
    assert rest.startswith("and 5 more queries")


def test_info_describes_an_index():
    index = sw.VectorIndex(VECTORS, metric="cosine")
    index.save("index.npz")
    assert summary("info", "index.npz").items() >= (index.figures() | {"digest": index.digest}).items()
