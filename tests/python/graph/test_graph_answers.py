"""Paths, weighted ranks, cores, triangles and subgraphs, against SciPy and NetworkX."""

import networkx as nx
import numpy as np
import pytest
import shardwork as sw
from graph_oracle import lattice_edges, rows_of, skewed_edges
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph
from support import uniform

SMALL_EDGES = st.lists(
    st.tuples(st.integers(-6, 6), st.integers(-6, 6), st.sampled_from([0, 0.1, 0.7, 1, 3e9])),
    min_size=1,
    max_size=45,
)
FORMS = {"order": st.sampled_from(["id", "degree"]), "symmetrize": st.booleans(), "shards": st.integers(1, 4)}


def simple(graph):
    result = graph.to_networkx(nx.Graph)
    result.remove_edges_from(list(nx.selfloop_edges(result)))
    return result


def assert_by_label(graph, found, expected, otherwise=None):
    assert found.tolist() == [expected.get(label, otherwise) for label in graph.labels.tolist()]


@given(edges=SMALL_EDGES, convert=st.sampled_from([int, str]), **FORMS)
def test_small_graphs(device, edges, convert, order, symmetrize, shards):
    edges = [(convert(source), convert(target), weight) for source, target, weight in edges]
    graph = sw.build_graph(
        *zip(*edges, strict=True),
        order=order,
        symmetrize=symmetrize,
        duplicates="keep",
        device=device,
        shards=shards,
    )
    reference, source = nx.MultiDiGraph(), edges[0][0]
    reference.add_weighted_edges_from(edges)
    if symmetrize:
        reference.add_weighted_edges_from((v, u, weight) for u, v, weight in edges if u != v)

    assert_by_label(graph, graph.degrees, dict(reference.out_degree))
    assert sorted(graph.neighbors_of(source)) == sorted(target for _, target in reference.out_edges(source))
    distances = nx.single_source_dijkstra_path_length(reference, source)
    assert_by_label(graph, graph.shortest_paths(source), distances, np.inf)
    assert_by_label(graph, graph.bfs(source), nx.shortest_path_length(reference, source), sw.UNREACHABLE)
    assert graph.weak_components()[0] == nx.number_weakly_connected_components(reference)
    assert_by_label(graph, graph.core_numbers(), nx.core_number(simple(graph)))
    assert_by_label(graph, graph.triangle_counts(), nx.triangles(simple(graph)))
    ranks = nx.pagerank(reference, max_iter=500, tol=1e-14)
    assert_allclose(graph.pagerank(weighted=True), [ranks[label] for label in graph.labels], atol=1e-9)


def shaped_edges(shape):
    if shape == "lattice":
        return lattice_edges(70)
    if shape == "hubs":  # two stars that are apart, with rows of many pieces
        leaves = np.arange(2, 9000)
        return np.append(leaves % 2, leaves[:500]), np.append(leaves, leaves[:500] + 2)
    if shape == "gaps":  # thousands of empty rows between the others
        return tuple(3000 * (ends % 9) for ends in skewed_edges(200)[:2])
    return sw.rmat_edges(12, scramble=False, device="cpu")


@pytest.mark.parametrize("symmetrize", [False, True])
@pytest.mark.parametrize("shape", ["rmat", "lattice", "hubs", "gaps"])
def test_larger_graphs_on_any_split(device, shape, symmetrize):
    sources, targets = shaped_edges(shape)
    edges = sources, targets, np.float32(uniform(len(sources)) + 0.01)
    options = {"order": "keep", "symmetrize": symmetrize, "duplicates": "min"}
    alone, source = sw.build_graph(*edges, **options, device="cpu"), int(sources[0])
    matrix = alone.to_scipy().astype(np.float64)
    hops = csgraph.dijkstra(matrix, indices=source, unweighted=True)
    count, components = csgraph.connected_components(matrix, connection="weak")
    ranks = nx.pagerank(nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph), max_iter=500, tol=1e-15)
    cores, triangles = nx.core_number(simple(alone)), nx.triangles(simple(alone))
    for shards in 1, 3:
        graph = sw.build_graph(*edges, **options, device=device, shards=shards)
        assert_array_equal(graph.shortest_paths(source), csgraph.dijkstra(matrix, indices=source))
        depths = graph.bfs(source)
        assert_array_equal(np.where(depths == sw.UNREACHABLE, np.inf, depths), hops)
        assert graph.weak_components()[0] == count
        assert_array_equal(
            graph.weak_components()[1], np.unique(components, return_index=True)[1][components]
        )
        assert_by_label(graph, graph.core_numbers(), cores)
        assert_by_label(graph, graph.triangle_counts(), triangles)
        assert_allclose(graph.pagerank(weighted=True), list(ranks.values()), atol=1e-9)
        for weighted in False, True:
            assert graph.pagerank(weighted=weighted).tobytes() == alone.pagerank(weighted=weighted).tobytes()


def test_weights_of_every_magnitude_take_few_rounds(device):
    leaves, stages = np.arange(1, 20_000), []
    weights = 10.0 ** (200 * uniform(len(leaves)) - 100)
    graph = sw.build_graph(0 * leaves, leaves, weights, device=device)
    with sw.on_progress(lambda stage, _: stages.append(stage)):
        assert_array_equal(graph.shortest_paths(0)[1:], weights)
    assert stages.count("finding paths") < 1000


def test_the_unit_of_the_weights_does_not_matter(device):
    sources, targets, weights = skewed_edges(3000)
    ranks = sw.build_graph(sources, targets, abs(weights), device=device).pagerank(weighted=True)
    for unit in 1e-300, 3.7, 1e290:
        scaled = sw.build_graph(sources, targets, unit * np.float64(abs(weights)), device=device)
        assert_allclose(scaled.pagerank(weighted=True), ranks, rtol=1e-10)


def test_without_weights_every_edge_weighs_one(device):
    graph = sw.build_graph([1, 2, 2, 4], [2, 3, 1, 1], device=device)
    assert graph.shortest_paths(1).tolist() == [0, 1, 2, np.inf]
    assert_array_equal(graph.pagerank(weighted=True), graph.pagerank())


def test_an_infinite_weight_is_no_way(device):
    assert sw.build_graph([1, 1], [2, 3], [np.inf, 2], device=device).shortest_paths(1).tolist() == [
        0,
        np.inf,
        2,
    ]


@given(edges=SMALL_EDGES, convert=st.sampled_from([int, str]), chosen=st.lists(st.integers(0, 99)), **FORMS)
def test_subgraphs(device, edges, convert, chosen, order, symmetrize, shards):
    sources, targets, weights = zip(*edges, strict=True)
    ends = [list(map(convert, column)) for column in (sources, targets)]
    graph = sw.build_graph(
        *ends, weights, order=order, symmetrize=symmetrize, positions=True, device=device, shards=shards
    )
    vertices = np.array(chosen, np.int64) % graph.vertex_count
    part = graph.subgraph(graph.labels[vertices])
    kept = np.isin(rows_of(graph), vertices) & np.isin(graph.neighbors, vertices)
    assert_array_equal(part.labels, graph.labels[np.unique(vertices)])
    assert_array_equal(part.labels[rows_of(part)], graph.labels[rows_of(graph)[kept]])
    assert_array_equal(part.labels[part.neighbors], graph.labels[graph.neighbors[kept]])
    assert_array_equal(part.weights, graph.weights[kept])
    assert_array_equal(part.positions, graph.positions[kept])
    assert part.context == graph.context


def test_a_subgraph_has_the_digest_of_a_graph_that_is_built_from_its_edges(device):
    whole = sw.build_graph(list("abcd"), list("bcda"), device=device, shards=2)
    assert whole.subgraph(["d", "a", "c"]).digest == sw.build_graph(["c", "d"], ["d", "a"]).digest


@pytest.mark.parametrize("shards", [1, 3])
def test_a_graph_without_vertices(device, shards):
    graph = sw.build_graph([], [], device=device, shards=shards)
    arrays = (
        graph.degrees,
        graph.core_numbers(),
        graph.triangle_counts(),
        graph.pagerank(),
        graph.weak_components()[1],
    )
    assert [len(array) for array in arrays] == [0] * 5
    assert graph.subgraph([]).vertex_count == graph.leiden().count == 0


def test_mistakes_are_named(device):
    graph = sw.build_graph([1, 2], [2, 3], [np.inf, -2.5], device=device, shards=2)
    for call, cause in [
        (lambda: graph.shortest_paths(1), "not negative, but stored edge 1 has -2.5"),
        (lambda: graph.pagerank(weighted=True), "finite and not negative, but stored edge 0 has inf"),
        (graph.leiden, "Leiden needs weights that are finite"),
        (lambda: graph.shortest_paths(9), "no vertex with the label 9"),
        (lambda: graph.neighbors_of(9), "no vertex with the label 9"),
        (lambda: graph.subgraph([1, 2, 9]), "no vertex with the label 9"),
        (lambda: sw.build_graph(["a"], ["b"]).subgraph(["a", "c"]), "no vertex with the label c"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            call()


@pytest.mark.parametrize(("name", "source"), [("directed", 1), ("undirected", 2)])
def test_ldbc_shortest_paths(data, device, name, source):
    stem = data / "graphs" / "ldbc" / f"example-{name}"
    table = sw.read_edges(f"{stem}.e", vertices=f"{stem}.v")
    graph = sw.build_graph(table, symmetrize=name == "undirected", device=device, shards=3)
    assert_allclose(graph.shortest_paths(source), np.loadtxt(f"{stem}-SSSP")[:, 1], rtol=1e-15)
