"""A graph from CSR arrays, against SciPy."""

import numpy as np
import pytest
import scipy.sparse
import shardwork as sw
from graph_oracle import skewed_edges
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csgraph
from support import run_python


@given(st.integers(1, 40), st.floats(0, 0.5), st.integers(0, 99), st.integers(1, 4))
def test_a_matrix_with_rows_in_any_order(device, size, density, seed, shards):
    random = np.random.default_rng(seed)
    dense = random.random((size, size)) * (random.random((size, size)) < density)
    shuffle = random.permutation(size)
    matrix = scipy.sparse.csr_array(dense)
    matrix = scipy.sparse.csr_array((matrix.data, shuffle[matrix.indices], matrix.indptr), matrix.shape)
    graph = sw.graph_from_csr(matrix.indptr, matrix.indices, matrix.data, device=device, shards=shards)

    expected = matrix.sorted_indices()
    assert_array_equal(graph.offsets, expected.indptr)
    assert_array_equal(graph.neighbors, expected.indices)
    assert_array_equal(graph.weights, expected.data)
    assert_array_equal(graph.labels, np.arange(size))
    assert graph.weak_components()[0] == csgraph.connected_components(expected, connection="weak")[0]


@pytest.mark.parametrize("as_ids", [np.asarray, lambda ids: ids.astype(str)], ids=["integers", "strings"])
def test_a_graphs_own_arrays_give_its_digest(device, as_ids):
    sources, targets, weights = skewed_edges(3000)
    graph = sw.build_graph(as_ids(sources), as_ids(targets), weights)
    stages = []
    again = sw.graph_from_csr(
        *(graph.offsets, graph.neighbors, graph.weights),
        labels=graph.labels,
        device=device,
        shards=3,
        memory="1MiB",
        progress=lambda stage, _: stages.append(stage),
    )
    assert (again.digest, again.shards, bool(stages)) == (graph.digest, 3, True)


def test_labels_keep_their_order(device):
    graph = sw.graph_from_csr([0, 1, 2, 2], [2, 0], labels=["z", "m", "a"], device=device, shards=2)
    assert (graph.labels.tolist(), graph.weights) == (["z", "m", "a"], None)
    assert graph.vertex_of(["a", "z", "b"]).tolist() == [2, 0, -1]
    assert graph.bfs("m").tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("arrays", "labels", "cause"),
    [
        (([], []), None, "no offsets"),
        (([0, 2], [0]), None, "1 neighbors"),
        (([0, 2, 1, 2], [0, 0]), None, "must not descend"),
        (([0, 1], [1]), None, "the vertex 1"),
        (([0, 1], [0.5]), None, "neighbors must be integers"),
        ((["0"], []), None, "offsets must be integers"),
        (([0, 1], [0], [1, 2]), None, "weights"),
        (([0, 1], [0], [np.nan]), None, "NaN"),
        (([0, 0, 0], []), [5, 5], "two rows have the label 5"),
        (([0, 0, 0], []), ["a", "a"], "two rows have the label"),
        (([0, 0, 0], []), [5], "2 rows but 1 labels"),
    ],
)
def test_mistakes(arrays, labels, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.graph_from_csr(*arrays, labels=labels)


@pytest.mark.usefixtures("mpi")
def test_each_rank_passes_its_rows():
    pytest.importorskip("mpi4py")
    program = """
import numpy as np, scipy.sparse, shardwork as sw
from mpi4py.MPI import COMM_WORLD as comm
whole = scipy.sparse.csr_array(np.arange(49.0).reshape(7, 7) % 3)
mine = whole[:2] if comm.rank == 0 else whole[2:]
graph = sw.graph_from_csr(mine.indptr, mine.indices, mine.data, comm=comm)
assert graph.digest == sw.graph_from_csr(whole.indptr, whole.indices, whole.data).digest
assert (graph.to_scipy() != mine).nnz == 0
"""
    done = run_python("-c", program, ranks=2)
    assert done.returncode == 0, done.stderr
