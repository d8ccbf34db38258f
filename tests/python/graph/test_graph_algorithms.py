"""Components, BFS and PageRank against NetworkX, and against LDBC's reference outputs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shardwork as sw
from graph_oracle import skewed_edges
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal


def check_against_networkx(graph, reference, source):
    labels = graph.labels.tolist()
    smallest = {
        label: min(component)
        for component in nx.weakly_connected_components(reference)
        for label in component
    }
    count, components = graph.weak_components()
    assert (count, components.tolist()) == (
        len(set(smallest.values())),
        [smallest[label] for label in labels],
    )
    depths = nx.single_source_shortest_path_length(reference, source)
    assert graph.bfs(source).tolist() == [depths.get(label, sw.UNREACHABLE) for label in labels]
    for restarts in None, {source: 3, labels[-1]: 1}:
        ranks = nx.pagerank(reference, 0.8, restarts, max_iter=500, tol=1e-14)
        assert_allclose(
            graph.pagerank(0.8, personalization=restarts), [ranks[label] for label in labels], atol=1e-9
        )


@given(
    edges=st.lists(st.tuples(*[st.integers(-12, 12)] * 2), min_size=1, max_size=25),
    order=st.sampled_from(["id", "degree"]),
    convert=st.sampled_from([int, str]),
    shards=st.integers(1, 3),
)
def test_small_graphs(device, edges, order, convert, shards):
    edges = [(convert(source), convert(target)) for source, target in edges]
    graph = sw.build_graph(*zip(*edges, strict=True), order=order, device=device, shards=shards)
    check_against_networkx(graph, nx.MultiDiGraph(edges), edges[0][0])


def test_a_skewed_graph_gives_the_same_bytes_on_any_split(device):
    sources, targets, _ = skewed_edges(4000)
    alone = sw.build_graph(sources, targets, order="degree", device="cpu")
    check_against_networkx(
        alone, nx.MultiDiGraph(zip(sources.tolist(), targets.tolist(), strict=True)), sources[0]
    )
    for shards in 1, 2, 5:
        graph = sw.build_graph(sources, targets, order="degree", device=device, shards=shards)
        assert graph.pagerank().tobytes() == alone.pagerank().tobytes()
        assert_array_equal(graph.bfs(sources[0]), alone.bfs(sources[0]))
        assert_array_equal(graph.weak_components()[1], alone.weak_components()[1])


def test_a_long_path_is_one_component(device):
    path = np.random.default_rng(0).permutation(50_000)
    count, smallest = sw.build_graph(path[:-1], path[1:], device=device, shards=3).weak_components()
    assert (count, smallest.max()) == (1, 0)


def test_every_spelling_of_a_personalization():
    graph = sw.build_graph(["a", "b", "ab"], ["b", "ab", "a"])
    for spelling in "ab", ["ab"], {"ab"}, np.array(["ab"]), pd.Series({"ab": 3}):
        assert_array_equal(
            graph.pagerank(personalization=spelling), graph.pagerank(personalization={"ab": 1})
        )


def test_mistakes_are_named():
    graph = sw.build_graph([1], [2])
    for call, cause in [
        (lambda: graph.bfs(3), "no vertex with the label 3"),
        (lambda: graph.bfs("a"), "labels are integers"),
        (lambda: sw.build_graph(["a"], ["b"]).bfs("c"), "no vertex with the label c"),
        (lambda: graph.pagerank(1.5), "damping"),
        (lambda: graph.pagerank(personalization={1: 0}), "positive, finite sum"),
        (lambda: graph.blocks(0, 2), "parts"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            call()


@pytest.mark.parametrize(("name", "source"), [("directed", 1), ("undirected", 2)])
def test_ldbc_reference_outputs(data, device, name, source):
    stem = data / "graphs" / "ldbc" / f"example-{name}"
    table = sw.read_edges(f"{stem}.e", vertices=f"{stem}.v")
    graph = sw.build_graph(table, symmetrize=name == "undirected", device=device, shards=3)
    assert_array_equal(
        np.column_stack([graph.labels, graph.bfs(source)]), np.loadtxt(f"{stem}-BFS", np.int64)
    )
    assert_array_equal(graph.weak_components()[1], np.loadtxt(f"{stem}-WCC", np.int64)[:, 1])
    assert_allclose(graph.pagerank(iterations=2), np.loadtxt(f"{stem}-PR")[:, 1], rtol=1e-12)
