"""Graphs under any budget: refused at once with a figure that works, or built within it."""

import re

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import rows_of, skewed_edges
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import hashed


def named_budget(refusal):
    """As text, and in bytes."""
    amount, unit = re.search(r"at least ([\d.]+) (\w+),", str(refusal)).groups()
    return f"{amount} {unit}", float(amount) * 1024 ** ["B", "KiB", "MiB", "GiB"].index(unit)


def by_numpy(sources, targets, weights, order, duplicates, symmetrize, drop_loops):
    """The labels, and each stored edge's row, neighbour, position and weight. Sums must be exact."""
    labels = np.unique([sources, targets])
    if order == "keep":
        labels = np.arange(labels.max(initial=-1) + 1)
    ends = np.searchsorted(labels, [sources, targets])
    is_loop = sources == targets
    own, mirrored = np.flatnonzero(~(is_loop & drop_loops)), np.flatnonzero(~is_loop & symmetrize)
    rows, columns = np.hstack([ends[:, own], ends[::-1, mirrored]])
    positions = np.concatenate([own, mirrored])
    weights = weights[positions]
    if duplicates != "keep":
        preference = weights * {"min": 1, "max": -1}.get(duplicates, 0)
        ranked = np.lexsort((positions, preference, columns, rows))
        _, starts = np.unique((rows * len(labels) + columns)[ranked], return_index=True)
        chosen = ranked[starts]
        weights = np.add.reduceat(weights[ranked], starts) if duplicates == "sum" else weights[chosen]
        rows, columns, positions = rows[chosen], columns[chosen], positions[chosen]
    if order == "degree":
        by_degree = np.argsort(-np.bincount(rows, minlength=len(labels)), kind="stable")
        numbers = np.argsort(by_degree)
        labels, rows, columns = labels[by_degree], numbers[rows], numbers[columns]
    stored = np.lexsort((positions, columns, rows))
    return labels, rows[stored], columns[stored], positions[stored], weights[stored]


def random_edges(count, ids, shape, seed):
    sources, targets, weights = (
        (hashed(count, seed + column) % np.uint64(bound)).astype(np.int64)
        for column, bound in enumerate((ids, ids, 50))
    )
    if shape == "hub":
        sources[: count // 2] = ids // 2
    if shape == "sorted":  # so that all of a batch has one owner
        sources, targets = np.sort(sources), np.sort(targets)
    return sources, targets, weights.astype(float)


OPTIONS = st.fixed_dictionaries(
    {
        "order": st.sampled_from(["id", "degree", "keep"]),
        "duplicates": st.sampled_from(["keep", "first", "min", "max", "sum"]),
        "symmetrize": st.booleans(),
        "drop_loops": st.booleans(),
    }
)
EDGES = st.builds(
    random_edges,
    st.sampled_from([40_000, 6000, 300, 1, 0]),
    st.sampled_from([100_000, 3000, 60, 2]),
    st.sampled_from(["even", "hub", "sorted"]),
    st.integers(0, 1000),
)
BUDGETS = st.just(1) | st.floats(18, 24).map(lambda bits: int(2**bits))


@settings(max_examples=80)
@given(EDGES, OPTIONS, st.booleans(), st.booleans(), st.integers(1, 5), BUDGETS)
def test_any_budget_holds_or_names_one_that_does(device, edges, options, weighted, positions, shards, memory):
    sources, targets, weights = edges
    if options["order"] != "keep":
        sources, targets = (sources - 30) << 44, (targets - 30) << 44

    def build(memory):
        given = sources, targets, weights if weighted else None
        return sw.build_graph(
            *given, **options, positions=positions, device=device, shards=shards, memory=memory
        )

    try:
        graph = build(memory)
    except sw.BudgetError as refusal:
        assert memory < 400 << 10
        text, memory = named_budget(refusal)
        graph = build(text)
    assert graph.peak_bytes <= memory
    expected = by_numpy(sources, targets, weights * weighted, **options)
    found = graph.labels, rows_of(graph), graph.neighbors, graph.positions, graph.weights
    for array, wanted in zip(found, expected, strict=True):
        if array is not None:
            assert_array_equal(array, wanted)


@pytest.mark.parametrize("shards", [1, 3])
def test_copies_of_an_edge_beyond_the_budget_sum_to_the_same_bits(device, shards):
    sources, targets, weights = random_edges(300_000, 2, "hub", 0)
    edges, options = (sources, targets, weights / 7), {"symmetrize": True, "duplicates": "sum"}
    with pytest.raises(sw.BudgetError) as refusal:
        sw.build_graph(*edges, **options, device=device, shards=shards, memory=1)
    graph = sw.build_graph(
        *edges, **options, device=device, shards=shards, memory=named_budget(refusal.value)[0]
    )
    assert graph.digest == sw.build_graph(*edges, **options, device="cpu").digest
    assert graph.weights[-1] == pytest.approx(weights[(sources == 1) & (targets == 1)].sum() / 7)


def test_the_refusal_comes_before_the_edges_are_read(device):
    sources, targets, weights = skewed_edges()
    weights[0] = np.nan
    stages = []
    with pytest.raises(sw.BudgetError):
        sw.build_graph(
            sources,
            targets,
            weights,
            device=device,
            memory="200KiB",
            progress=lambda stage, _: stages.append(stage),
        )
    assert set(stages) <= {"starting"}


OPERATIONS = {
    "pagerank": lambda graph: graph.pagerank(iterations=3),
    "bfs": lambda graph: graph.bfs(graph.labels[0]),
    "components": lambda graph: graph.weak_components()[1],
    "weighted_pagerank": lambda graph: graph.pagerank(iterations=3, weighted=True),
    "shortest_paths": lambda graph: graph.shortest_paths(graph.labels[0]),
    "leiden": lambda graph: graph.leiden().membership,
    "cores": lambda graph: graph.core_numbers(),
    "triangles": lambda graph: graph.triangle_counts(),
    "neighbors_of": lambda graph: graph.neighbors_of(graph.labels[graph.degrees.argmax()]),
    "subgraph": lambda graph: graph.subgraph(graph.labels[1:]).neighbors,
    "vertex_of": lambda graph: graph.vertex_of(np.arange(50_000)),
    "label_of": lambda graph: graph.label_of(np.arange(50_000) % graph.vertex_count),
    "blocks": lambda graph: np.concatenate([block.neighbors for block in graph.blocks(3, 2)]),
}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("shards", [1, 4])
@pytest.mark.parametrize(("ids", "shape"), [(5, "even"), (20_000, "hub"), (10**6, "sorted")])
def test_an_operation_works_in_the_budget_that_it_names(device, operation, shards, ids, shape):
    sources, targets, weights = random_edges(60_000, ids, shape, 0)
    options = {"symmetrize": shape == "hub", "device": device, "shards": shards}

    def run(memory):
        return OPERATIONS[operation](sw.build_graph(sources, targets, abs(weights), **options, memory=memory))

    expected = run(None)
    try:
        found = run("300KiB")
    except sw.BudgetError as refusal:
        found = run(named_budget(refusal)[0])
    assert_array_equal(found, expected)


def test_a_tmpdir_that_does_not_exist_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(sw.FileError, match=re.escape(str(tmp_path / "missing"))):
        sw.build_graph(*skewed_edges(), device="cpu", memory="300KiB")
    with pytest.raises(sw.FileError, match=re.escape(str(tmp_path / "missing"))):
        sw.Builder(sw.build_graph).add([1], [2])
    assert not list(tmp_path.iterdir())
    assert sw.build_graph(*skewed_edges(), device="cpu").edge_count == 30_000
