"""Graphs and neighbours that are saved or pickled, and used again."""

import json
import pickle

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from knn_oracle import clustered
from numpy.testing import assert_array_equal
from support import figures, refusal, rewritten, run_python

SOURCES, TARGETS, WEIGHTS = skewed_edges(3000)
GRAPHS = {
    "parallel edges": lambda: sw.build_graph(SOURCES, TARGETS, WEIGHTS, vertices=[-77]),
    "merged, by degree": lambda: sw.build_graph(SOURCES, TARGETS, order="degree", symmetrize=True),
    "kept ids": lambda: sw.build_graph([9, 2], [2, 5], np.float32([1, 2]), order="keep"),
    "positions": lambda: sw.build_graph(SOURCES, TARGETS, positions=True, drop_loops=True),
    "strings": lambda: sw.build_graph(["é", "b", "b"], ["b", "10", "9"], vertices=["z"], order="degree"),
    "not UTF-8": lambda: sw.build_graph([b"M\xfcnchen", b"Bonn"], [b"K\xf6ln", b"K\xf6ln"]),
    "ends in NUL": lambda: sw.build_graph(["a\0", "", "é"], ["a", "a\0\0", ""]),
    "one long label": lambda: sw.build_graph(SOURCES.astype(str), TARGETS.astype(str), vertices=["x" * 9000]),
    "opposite infinities": lambda: sw.build_graph(
        [1, 1], [2, 2], np.float32([np.inf, -np.inf]), duplicates="sum"
    ),
    "no edges, but columns": lambda: sw.build_graph([1], [1], [2.0], drop_loops=True, positions=True),
    "no edges": lambda: sw.build_graph([], [], vertices=["a"]),
    "empty": lambda: sw.build_graph([], []),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_loaded_graph_is_the_saved_one(device, name, tmp_path):
    graph = GRAPHS[name]()
    graph.save(tmp_path / "first.npz")
    loaded = sw.load_graph(tmp_path / "first.npz", device=device, shards=3)
    assert_array_equal(loaded.weak_components()[1], graph.weak_components()[1])
    loaded.save(tmp_path / "again.npz")
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "first.npz").read_bytes()


@pytest.mark.usefixtures("mpi")
def test_ranks_load_a_graph(monkeypatch, tmp_path):
    pytest.importorskip("mpi4py")
    monkeypatch.chdir(tmp_path)
    ends = SOURCES.astype(str), TARGETS.astype(str)
    sw.build_graph(*ends, WEIGHTS, vertices=["x" * 9000], positions=True).save("first.npz")
    program = "import shardwork as sw; from mpi4py.MPI import COMM_WORLD as comm\n"
    done = run_python("-c", program + "sw.load_graph('first.npz', comm=comm).save('again.npz')", ranks=2)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "first.npz").read_bytes()


def test_the_command_takes_a_saved_graph_as_its_edges(tmp_path):
    GRAPHS["parallel edges"]().save(tmp_path / "graph.npz")
    expected = sw.build_graph(SOURCES, TARGETS, vertices=[-77], order="degree")
    result = figures("graph", tmp_path / "graph.npz", "--order", "degree", "--no-weights")
    assert result["digest"] == expected.digest
    other = rewritten(tmp_path / "graph.npz", shardwork=json.dumps({"job": "flow", "version": 1}))
    assert "graph.npz: this is a result of flow, not of graph or knn" in refusal("graph", other)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"neighbors": np.int32([5, 77])}, "do not make a graph"),
        ({"offsets": np.int64([0, 2])}, "do not make a graph"),
        ({"weights": np.float32([2, 2])}, "do not match its digest"),
        ({"shardwork": json.dumps({"job": "graph", "version": 3})}, "version 3"),
    ],
)
def test_a_graph_that_was_changed_is_refused(tmp_path, members, cause):
    GRAPHS["kept ids"]().save(tmp_path / "graph.npz")
    with pytest.raises(sw.InputError, match=rf"graph\.npz: .*{cause}"):
        sw.load_graph(rewritten(tmp_path / "graph.npz", **members))


@pytest.mark.parametrize("member", ["neighbors", "positions", "labels"])
def test_a_graph_with_positions_is_checked_against_its_digest(tmp_path, member):
    graph = sw.build_graph([1, 2, 3], [2, 3, 1], positions=True)
    graph.save(tmp_path / "graph.npz")
    edited = getattr(graph, member).copy()
    edited[-1] += 1
    with pytest.raises(sw.InputError, match="do not match its digest"):
        sw.load_graph(rewritten(tmp_path / "graph.npz", **{member: edited}))


def test_positions_load_in_passes_and_reach_the_blocks(device, tmp_path):
    graph = sw.build_graph(*skewed_edges(20_000), positions=True, symmetrize=True)
    graph.save(tmp_path / "graph.npz")
    loaded = sw.load_graph(tmp_path / "graph.npz", device=device, shards=2, memory="400KiB")
    assert_array_equal(loaded.positions, graph.positions)
    (block,) = sw.load_graph(tmp_path / "graph.npz", device=device).blocks(1, 1)
    assert_array_equal(block.positions, graph.positions)


def test_labels_are_padded_only_where_that_wastes_little(tmp_path):
    ids = [f"v{number}" for number in range(5000)]
    sizes = []
    for last in "x" * 30, "x" * 3000:
        graph = sw.build_graph(ids, [*ids[1:], last])
        graph.save(tmp_path / "graph.npz", component=graph.weak_components()[1])
        sizes.append((tmp_path / "graph.npz").stat().st_size)
        with np.load(tmp_path / "graph.npz") as arrays:
            version = json.loads(arrays["shardwork"].item())["version"]
            if len(last) == 30:
                assert (version, arrays["labels"].tolist()) == (1, graph.labels.tolist())
            else:
                pieces = np.split(arrays["labels.bytes"], arrays["labels.offsets"][1:-1])
                assert (version, [bytes(each).decode() for each in pieces]) == (2, graph.labels.tolist())
    assert sizes[1] < sizes[0]


def test_labels_that_are_not_utf8_can_be_looked_up():
    graph = GRAPHS["not UTF-8"]()
    assert graph.vertex_of(graph.labels).tolist() == [0, 1, 2]


def test_values_keep_their_names_or_are_refused(tmp_path):
    graph, path = sw.build_graph([1], [2]), tmp_path / "graph.npz"
    graph.save(path, größe=[3, 4])
    assert np.load(path)["größe"].tolist() == [3, 4]
    for values in (
        {"a\0b": [1, 2]},
        {"labels.bytes": [1, 2]},
        {"mixed": [None, 1]},
        {"pairs": np.zeros(2, "i4,f4")},
    ):
        with pytest.raises(sw.InputError, match=r"name|all numbers or all strings"):
            graph.save(path, **values)


def test_matrix_market_holds_infinity_but_is_refused_nan(tmp_path):
    graph = sw.build_graph([1, 2], [2, 1], [np.inf, -np.inf])
    graph.save(tmp_path / "a.mtx")
    assert sw.build_graph(sw.read_edges(tmp_path / "a.mtx")).digest == graph.digest
    with pytest.raises(sw.InputError, match=r"NaN, which only \.npz can keep"):
        GRAPHS["opposite infinities"]().save(tmp_path / "a.mtx")


def test_neighbours_that_are_loaded_or_unpickled_work_as_before(device, tmp_path):
    vectors = clustered(300, 6)
    knn = sw.knn_graph(vectors, 4, metric="cosine", device=device, shards=2)
    knn.save(tmp_path / "first.npz")
    for again in sw.load_knn(tmp_path / "first.npz"), pickle.loads(pickle.dumps(knn)):
        assert again.to_graph(symmetrize=True).digest == knn.to_graph(symmetrize=True).digest
        assert_array_equal(again.to_umap(), knn.to_umap())
        assert (again.to_scipy() != knn.to_scipy()).nnz == 0
        assert not again.indices.flags.writeable
        pickle.loads(pickle.dumps(again)).save(tmp_path / "again.npz")
        assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "first.npz").read_bytes()


def test_answers_to_queries_are_known_as_such(tmp_path):
    path, vectors = tmp_path / "knn.npz", clustered(30, 6)
    sw.knn_graph(vectors, 4, queries=vectors + 1).save(path)
    assert sw.load_knn(path).answers_queries

    answers = sw.knn_graph(vectors, 4, queries=vectors[:5])
    answers.save(path)
    as_first_released = json.dumps({"job": "knn", "version": 1} | answers.figures())
    assert sw.load_knn(rewritten(path, shardwork=as_first_released)).answers_queries


def test_a_fitted_transformer_survives_pickling():
    pytest.importorskip("sklearn")
    vectors = clustered(100, 6)
    fitted = sw.KNeighborsTransformer(n_neighbors=3).fit(vectors)
    assert (pickle.loads(pickle.dumps(fitted)).transform(vectors) != fitted.transform(vectors)).nnz == 0
