"""build_graph against plain Python, SciPy and NetworkX."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import shardwork as sw
from graph_oracle import assert_canonical, canonical, rows_of, skewed_edges
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

RULES = ["keep", "first", "min", "max", "sum"]
FLAGS = ["symmetrize", "drop_loops", "transpose"]
IDS = st.sampled_from([0, 1, 2, 3, -1, 2**32, 2**63 - 1, -(2**63)])


@pytest.mark.parametrize("order", ["id", "degree", "keep"])
@pytest.mark.parametrize("rule", RULES)
def test_every_combination_of_options(device, order, rule):
    random = np.random.default_rng(RULES.index(rule))
    for *flags, weighted, positions in itertools.product([False, True], repeat=5):
        sources, targets = random.integers(0, 9, (2, 50)) ** 2
        weights = random.integers(1, 4, 50) / 10 if weighted else None
        options = dict(zip(FLAGS, flags, strict=True), order=order, duplicates=rule, vertices=[5])
        graph = sw.build_graph(
            sources,
            targets,
            weights,
            **options,
            positions=positions,
            device=device,
            shards=random.integers(1, 5),
        )
        assert_canonical(graph, *canonical(sources, targets, weights, **options))

        # SciPy adds parallel edges up, and NetworkX knows which pairs there are.
        ends = (targets, sources) if options["transpose"] else (sources, targets)
        pairs = nx.DiGraph(zip(*ends, strict=True))
        pairs = pairs.to_undirected().to_directed() if options["symmetrize"] else pairs
        pairs.remove_edges_from(list(nx.selfloop_edges(pairs)) if options["drop_loops"] else [])
        assert set(graph.to_networkx().edges()) == set(pairs.edges())
        if rule == "keep" or (rule == "sum" and weighted):
            matrix = scipy.sparse.coo_array((weights if weighted else np.ones(50), ends), (65, 65)).toarray()
            loops = np.diag(np.diag(matrix))
            matrix = matrix + (matrix.T - loops) * options["symmetrize"] - loops * options["drop_loops"]
            assert_allclose(
                graph.to_scipy().toarray(), matrix[np.ix_(graph.labels, graph.labels)], atol=1e-12
            )


@given(
    edges=st.lists(st.tuples(IDS, IDS, st.floats(-9, 9, width=32).filter(bool)), max_size=25),
    options=st.fixed_dictionaries(
        {"order": st.sampled_from(["id", "degree"]), "duplicates": st.sampled_from([None, *RULES])}
        | dict.fromkeys(FLAGS, st.booleans())
    ),
    as_strings=st.booleans(),
    shards=st.integers(1, 7),
)
def test_any_edges_on_any_split(device, edges, options, as_strings, shards):
    sources, targets = ([str(edge[end]) if as_strings else edge[end] for edge in edges] for end in (0, 1))
    weights = np.array([edge[2] for edge in edges], np.float32)
    graph = sw.build_graph(sources, targets, weights, **options, positions=True, device=device, shards=shards)
    assert_canonical(graph, *canonical(sources, targets, weights, **options))
    assert graph.weights.dtype == np.float32
    assert (
        graph.digest
        == sw.build_graph(sources, targets, weights, **options, positions=True, device="cpu").digest
    )


@pytest.mark.parametrize(
    "options", [{}, {"order": "degree"}, {"order": "degree", "symmetrize": True}, {"duplicates": "max"}]
)
def test_shards_are_balanced_by_edges(device, options):
    graph = sw.build_graph(*skewed_edges(), **options, device=device, shards=5)
    assert_canonical(graph, *canonical(*skewed_edges(), **options))
    assert_array_equal(graph.offsets[list(graph.shard_rows)], graph.shard_edges)
    assert np.diff(graph.shard_edges).max() <= 1.05 * graph.edge_count / 5 + graph.max_degree
    assert graph.row_ranges(7) == [
        *np.searchsorted(graph.offsets, np.cumsum([0, *map(len, np.array_split(graph.neighbors, 7))])[:7]),
        graph.vertex_count,
    ]


def test_more_vertices_than_the_first_table_holds(device):
    sources, targets = np.random.default_rng(0).integers(-(2**62), 2**62, (2, 600_000))
    graph = sw.build_graph(sources, targets, positions=True, device=device)
    assert_array_equal(graph.labels, np.sort(np.concatenate([sources, targets])))
    assert_array_equal(graph.labels[rows_of(graph)], sources[graph.positions])
    assert_array_equal(graph.labels[graph.neighbors], targets[graph.positions])


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (16, 16)])
def test_blocks_tile_the_graph(device, shape):
    graph = sw.build_graph(*skewed_edges(), order="degree", positions=True, device=device, shards=3)
    row_starts, column_starts = map(graph.row_ranges, shape)
    blocks, all_rows = graph.blocks(*shape), rows_of(graph)
    assert [block.place for block in blocks] == list(np.ndindex(shape))
    for block in blocks:
        (row, column), (first, end), (left, right) = block.place, block.row_range, block.column_range
        assert [first, end, left, right] == row_starts[row : row + 2] + column_starts[column : column + 2]
        inside = (
            (first <= all_rows) & (all_rows < end) & (left <= graph.neighbors) & (graph.neighbors < right)
        )
        assert (block.rows is not None) == (inside.sum() < end - first)
        assert block.rows is None or np.diff(block.offsets).all()
        assert_array_equal(
            np.repeat(np.arange(first, end) if block.rows is None else block.rows, np.diff(block.offsets)),
            all_rows[inside],
        )
        for name in "neighbors", "weights", "positions":
            assert_array_equal(getattr(block, name), getattr(graph, name)[inside], strict=True)
    assert shape != (16, 16) or {block.rows is None for block in blocks} == {False, True}


@pytest.mark.parametrize("shards", [1, 3])
def test_ids_translate_both_ways(device, shards):
    sources, targets, _ = skewed_edges()
    graph = sw.build_graph(sources, targets, order="degree", device=device, shards=shards)
    assert_array_equal(graph.labels[graph.vertex_of(targets)], targets)
    assert_array_equal(graph.label_of(graph.neighbors), graph.labels[graph.neighbors])
    assert graph.vertex_of([12345, graph.labels[7], 0]).tolist() == [-1, 7, -1]
    with pytest.raises(sw.InputError, match="no vertex -1"):
        graph.label_of([0, -1])

    names = sw.build_graph(["b", "é", "B"], ["b", "", "b"], device=device, shards=shards)
    assert names.labels.tolist() == ["", "B", "b", "é"]
    assert names.vertex_of(["é", "a", ""]).tolist() == [3, -1, 0]
    assert names.label_of([2, 2, 1]).tolist() == ["b", "b", "B"]
    assert names.digest != sw.build_graph(["b", "f", "B"], ["b", "", "b"]).digest


@pytest.mark.parametrize("dtype", ["int8", "uint32", "uint64", "Int64", "category", "int64[pyarrow]"])
def test_integer_columns_of_any_kind(dtype):
    frame = pd.DataFrame({"a": [3, 1, 3], "b": [1, 100, 2]}).astype(dtype)
    assert_canonical(sw.build_graph(frame.a, frame.b), *canonical([3, 1, 3], [1, 100, 2]))


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        pd.Series,
        pd.Categorical,
        lambda ids: pa.array(["", *ids])[1:],
        lambda ids: np.array(ids, "S"),
    ],
)
def test_string_columns_of_any_kind(convert):
    assert_canonical(
        sw.build_graph(convert(["x", "yy"]), convert(["z", "x"])), *canonical(["x", "yy"], ["z", "x"])
    )


def test_the_columns_of_one_array(device):
    table = np.array([[5, 6, 2], [7, 5, 3]], np.int32)
    assert_canonical(sw.build_graph(*table.T, device=device, shards=2), *canonical(*table.T))


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([1, 2], [3]), {}, "2 sources but 1 targets"),
        (([1, 2], [3, 4], [1.0]), {}, "2 edges but 1 weights"),
        (([1, 2], [3, 4], [1.0, np.nan]), {"shards": 2}, "edge 1 has the weight NaN"),
        (([1.5], [3]), {}, "sources must be integers within int64, or strings, not float64"),
        ((np.array([2**63], np.uint64), [3]), {}, "within int64"),
        (([2**70], [3]), {}, "all int64 or all strings"),
        ((["a", None], ["b", "c"]), {}, "row 1 has no id"),
        ((np.eye(2, dtype=int), [3, 4]), {}, "one column"),
        (([1],), {}, "give sources and targets"),
        (([-4], [3]), {"order": "keep"}, "cannot be negative, as -4 is"),
        (([2**63 - 1], [3]), {"order": "keep"}, "too many vertices"),
        ((["a"], ["b"]), {"order": "keep"}, "string ids cannot be kept"),
        (([1], [3]), {"duplicates": "mean"}, "keep, first, min, max or sum"),
    ],
)
def test_mistakes_are_named(device, arguments, options, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.build_graph(*arguments, **options, device=device)


def test_hand_offs_to_pytorch(device):
    torch = pytest.importorskip("torch")
    edges = [torch.as_tensor(column, device=device) for column in skewed_edges(500)]
    graph = sw.build_graph(*edges, duplicates="sum", device=device, shards=2)
    matrix, index, host = graph.to_torch(), graph.edge_index(), graph.on_host()
    assert (matrix.device.type, index.device.type, index.dtype) == (device, device, torch.int64)
    assert_array_equal(matrix.to_dense().cpu(), graph.to_scipy().toarray())
    assert_array_equal(index.cpu(), [rows_of(host), host.neighbors])
    assert_canonical(host, *canonical(*skewed_edges(500), duplicates="sum"))
    assert device == "cpu" or (graph.offsets.is_cuda and graph.pagerank().is_cuda)
