"""Leiden's communities: connected, canonical, the same on any split, and as good as igraph's."""

import random

import networkx as nx
import numpy as np
import pytest
import shardwork as sw
from graph_oracle import lattice_edges, planted_edges, rows_of
from hypothesis import given
from hypothesis import strategies as st
from knn_oracle import clustered
from numpy.testing import assert_array_equal
from recorded_digests import LEIDEN, leiden_graph
from scipy.sparse import coo_array, csgraph
from support import uniform


def assert_connected_and_canonical(graph, found):
    membership, rows = found.membership, rows_of(graph)
    inside = membership[rows] == membership[graph.neighbors]
    links = coo_array(
        (np.ones(inside.sum()), (rows[inside], graph.neighbors[inside])), (graph.vertex_count,) * 2
    )
    assert csgraph.connected_components(links, connection="weak")[0] == found.count
    assert_array_equal(found.sizes, np.bincount(membership))
    smallest = np.full(found.count, graph.labels.max())
    np.minimum.at(smallest, membership, graph.labels)
    assert_array_equal(np.lexsort((smallest, -found.sizes)), np.arange(found.count))


@given(
    edges=st.lists(
        st.tuples(*[st.integers(-9, 9)] * 2, st.sampled_from([0.1, 1, 2.5, 40])), min_size=1, max_size=40
    ),
    resolution=st.sampled_from([0, 0.5, 1, 3]),
    order=st.sampled_from(["id", "degree"]),
    symmetrize=st.booleans(),
    weighted=st.booleans(),
    shards=st.integers(1, 4),
)
def test_small_graphs(device, edges, resolution, order, symmetrize, weighted, shards):
    columns = list(zip(*edges, strict=True))
    options = {"vertices": [50], "order": order, "symmetrize": symmetrize, "duplicates": "keep"}
    graph = sw.build_graph(*columns, **options, device=device, shards=shards)
    found = graph.leiden(resolution, weighted=weighted)
    assert_connected_and_canonical(graph, found)
    assert (
        found.digest
        == sw.build_graph(*columns, **options, device="cpu").leiden(resolution, weighted=weighted).digest
    )

    reference = nx.MultiGraph()
    reference.add_nodes_from(graph.labels.tolist())
    edges = [(u, v, weight if weighted else 1) for u, v, weight in edges]
    stored = sorted(edges)
    if not symmetrize and stored == sorted((v, u, weight) for u, v, weight in edges):
        edges = [edge for edge in edges if edge[0] <= edge[1]]  # it is symmetric as it stands
    reference.add_weighted_edges_from(edges)
    communities = [graph.labels[found.membership == number].tolist() for number in range(found.count)]
    assert found.modularity == pytest.approx(
        nx.community.modularity(reference, communities, resolution=resolution), abs=1e-12
    )
    if resolution == 0:
        assert found.count == graph.weak_components()[0]


@pytest.mark.parametrize("shards", [1, 2, 3, 8])
def test_recorded_digests(device, shards):
    for (kind, modularity), digest in LEIDEN.items():
        found = leiden_graph(kind, device=device, shards=shards).leiden(seed=3)
        assert (found.digest, found.modularity, found.shards) == (digest, modularity, shards)


def assert_as_good_as_igraph(graph, resolution=1):
    """Within half a percent in the median of some seeds, and never much below igraph's worst."""
    igraph = pytest.importorskip("igraph")
    rows = rows_of(graph)
    upper = rows <= graph.neighbors
    peer = igraph.Graph(graph.vertex_count, np.column_stack([rows, graph.neighbors])[upper])
    weights = graph.weights[upper] if graph.is_weighted and not graph.weights_are_distances else None
    random.seed(0)
    runs = [peer.community_leiden("modularity", weights, resolution).membership for _ in range(15)]
    theirs = [peer.modularity(membership, weights, resolution) for membership in runs]
    ours = [graph.leiden(resolution, seed) for seed in range(7)]
    assert_connected_and_canonical(graph, ours[0])
    assert ours[0].modularity == pytest.approx(
        peer.modularity(ours[0].membership, weights, resolution), abs=1e-12
    )
    assert ours[0].modularity >= 0.995 * min(theirs)
    assert np.median([found.modularity for found in ours]) >= 0.995 * np.quantile(theirs, 0.25)


@pytest.mark.parametrize("resolution", [0.5, 1, 4])
def test_nearest_neighbours(device, resolution):
    assert_as_good_as_igraph(
        sw.knn_graph(clustered(2000, 8), 10, device=device).to_graph(symmetrize=True), resolution
    )


@pytest.mark.parametrize("edges", [planted_edges(3000, 20, 0.6), lattice_edges(50)], ids=["weak", "lattice"])
def test_graphs_without_clear_communities(device, edges):
    assert_as_good_as_igraph(sw.build_graph(*edges, symmetrize=True, device=device))


@pytest.mark.parametrize("name", ["karate.mtx", "west0067.mtx", "wiki-Vote.txt", "flights-airport.csv"])
def test_real_graphs(data, device, name):
    table = sw.read_edges(data / "graphs" / name, weights=name != "west0067.mtx")  # whose weights have signs
    assert_as_good_as_igraph(sw.build_graph(table, symmetrize=True, device=device))


def test_planted_communities_are_found_whatever_the_unit_or_the_order_of_the_edges(device):
    sources, targets = planted_edges(1200, 12, 0.15)
    weights = 1 + uniform(len(sources))
    for unit, order in (1, np.s_[:]), (1e-200, np.s_[::-1]), (7e150, np.s_[:]):
        found = sw.build_graph(sources[order], targets[order], unit * weights[order], device=device).leiden()
        assert_array_equal(found.membership, np.arange(1200) % 12)


def test_weights_decide_unless_they_are_distances(device):
    ring = np.arange(12)
    graph = sw.build_graph(ring, np.roll(ring, -1), np.where(ring % 2, 1, 50), symmetrize=True, device=device)
    assert_array_equal(graph.leiden().membership, ring // 2)
    assert graph.leiden(weighted=False).count < 6

    near = sw.knn_graph(clustered(500, 4), 5, device=device).to_graph(symmetrize=True)
    assert near.leiden().digest == near.leiden(weighted=False).digest != near.leiden(weighted=True).digest


def test_equal_weights_are_no_weights(device):
    edges = planted_edges(500, 5, 0.5)
    weighted = sw.build_graph(*edges, np.full(len(edges[0]), 0.3), symmetrize=True, device=device)
    assert weighted.leiden().digest == weighted.leiden(weighted=False).digest


def test_graphs_with_nothing_to_find(device):
    lone = sw.build_graph([1], [2], [0.0], vertices=[3], device=device).leiden()
    assert (lone.membership.tolist(), lone.modularity) == ([0, 1, 2], 0)
    leaves = np.arange(1, 5000)
    assert sw.build_graph(0 * leaves, leaves, device=device, shards=2).leiden().count == 1
    for seed in range(20):
        assert sw.build_graph([1], [2], device=device).leiden(seed=seed).count == 1


def test_mistakes_are_named():
    graph = sw.build_graph([1], [2])
    for options, cause in [
        ({"resolution": -1}, "resolution must be between 0"),
        ({"resolution": float("nan")}, "resolution must be between 0"),
        ({"resolution": "high"}, "resolution must be a number"),
        ({"iterations": 0}, "at least 1 iteration"),
        ({"seed": 0.5}, "seed must be a whole number"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            graph.leiden(**options)
