"""Graphs from and to pandas, SciPy, NetworkX, PyTorch and pickles."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import shardwork as sw
from graph_oracle import planted_edges, skewed_edges
from knn_oracle import clustered
from numpy.testing import assert_array_equal
from sklearn.cluster import SpectralClustering

COLUMNS = {"year": [2001, 2002, 2003], "dst": ["b", "c", "a"], "src": ["a", "b", "b"], "weight": [0.5, 1, 2]}
EXPECTED = sw.build_graph(COLUMNS["src"], COLUMNS["dst"], COLUMNS["weight"], device="cpu")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_from_a_data_frame(library):
    make = pa.table if library == "pyarrow" else pytest.importorskip(library).DataFrame
    assert sw.build_graph(make(COLUMNS)).digest == EXPECTED.digest


def test_from_a_frame_without_names():
    assert sw.build_graph(pd.DataFrame([[1, 2], [2, 3]])).digest == sw.build_graph([1, 2], [2, 3]).digest


def test_from_a_path(tmp_path):
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "edges.csv", index=False)
    EXPECTED.save(tmp_path / "graph.npz")
    for path in tmp_path / "edges.csv", str(tmp_path / "graph.npz"):
        assert sw.build_graph(path).digest == EXPECTED.digest
    knn = sw.knn_graph(clustered(50, 4), 3)
    knn.save(tmp_path / "knn.npz")
    graph = sw.build_graph(tmp_path / "knn.npz")
    assert (graph.digest, graph.weights_are_distances) == (knn.to_graph().digest, True)


@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.csc_matrix, scipy.sparse.lil_array])
@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32])
def test_from_a_sparse_matrix(kind, dtype):
    dense = np.array([[0, 2, 0, 0], [0, 3, 1, 0], [5, 0, 0, 0], [0, 0, 0, 0]], dtype)
    assert_array_equal(sw.build_graph(kind(dense)).to_scipy().toarray(), dense)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_from_networkx(kind):
    given = kind([("a", "b", {"weight": 3}), ("b", "c", {}), ("c", "c", {"weight": 2})])
    given.add_node("alone")
    graph = sw.build_graph(given)
    assert_array_equal(graph.to_scipy().toarray(), nx.to_numpy_array(given, sorted(given)))
    assert not sw.build_graph(nx.path_graph(3, kind)).is_weighted


def test_what_is_no_graph_is_refused_with_advice():
    for given, cause in [
        (
            pd.DataFrame(np.eye(4, dtype=int), columns=list("abcd")),
            r"which of a, b, c, d .* build_graph\(sources",
        ),
        (scipy.sparse.eye_array(2, 3), "is square"),
        (nx.grid_2d_graph(2, 2), "sources must be"),
        (np.eye(2, dtype=int), r"\*array.T"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            sw.build_graph(given)


def test_scikit_learn_takes_the_matrix():
    matrix = sw.build_graph(*planted_edges(120, 2, 0.05), symmetrize=True).to_scipy()
    found = SpectralClustering(2, affinity="precomputed", random_state=0).fit_predict(matrix)
    assert_array_equal(found == found[0], np.arange(120) % 2 == 0)


def test_networkx_takes_an_undirected_graph():
    graph = sw.build_graph([1, 2, 3, 3], [2, 3, 1, 4], symmetrize=True)
    assert nx.triangles(graph.to_networkx(nx.Graph)) == {1: 1, 2: 1, 3: 1, 4: 0}
    assert type(graph.to_networkx()) is nx.MultiDiGraph


def test_torch_gets_float32_and_incoming_edges():
    torch = pytest.importorskip("torch")
    assert (EXPECTED.to_torch().dtype, EXPECTED.to_torch(torch.float32).dtype) == (
        torch.float64,
        torch.float32,
    )
    knn = sw.knn_graph(clustered(40, 4), 3)
    senders, receivers = knn.to_graph().edge_index(transpose=True)
    assert_array_equal(receivers, np.arange(40).repeat(3))
    assert_array_equal(senders.reshape(40, 3), np.sort(knn.indices))


def test_a_table_of_results():
    table = EXPECTED.to_pandas(depth=EXPECTED.bfs("a"))
    assert table.index.name == "label"
    assert table.to_dict() == {"degree": {"a": 1, "b": 2, "c": 0}, "depth": {"a": 0, "b": 1, "c": 2}}
    with pytest.raises(sw.InputError, match="one value for each vertex"):
        EXPECTED.to_pandas(depth=[1])


@pytest.mark.parametrize("kind", [np.int64, str])
def test_a_pickle_keeps_everything(device, kind):
    sources, targets, weights = skewed_edges(500)
    ends = sources.astype(kind), targets.astype(kind)
    graph = sw.build_graph(*ends, weights, order="degree", positions=True, device=device, shards=2)
    for each in graph, graph.subgraph(graph.labels[:0]):
        again = pickle.loads(pickle.dumps(each))
        assert (again.figures(), again.device) == (each.figures(), "cpu")


@pytest.mark.usefixtures("gpu")
def test_pytorch_geometric_takes_the_tensor():
    torch, layers = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")
    graph = sw.build_graph([0, 1], [1, 2], [1.0, 2.0], symmetrize=True)
    layer, features = layers.GCNConv(3, 2), torch.eye(3)
    from_edges = layer(features, graph.edge_index(), torch.tensor(graph.weights, dtype=torch.float32))
    assert torch.allclose(layer(features, graph.to_torch(torch.float32)), from_edges, atol=1e-6)
