"""Inputs that broke other graph builders. Those about files are in test_edge_files.py, and those past 2^31
in tests/cpp/huge_graph_test.cu."""

import itertools

import numpy as np
import pytest
import shardwork as sw
from graph_oracle import assert_canonical, canonical
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform

LOWEST, HIGHEST = -(2**63), 2**63 - 1


@pytest.mark.parametrize("shards", [1, 3])
def test_no_id_is_a_marker(device, shards):
    ends = [-1, LOWEST, HIGHEST, 0], [-1, -1, LOWEST, 0]
    graph = sw.build_graph(*ends, device=device, shards=shards)
    assert (graph.labels.tolist(), graph.edge_count, graph.loop_count) == ([LOWEST, -1, 0, HIGHEST], 4, 2)
    assert_canonical(graph, *canonical(*ends))
    assert graph.weak_components()[1].tolist() == [LOWEST, LOWEST, 0, LOWEST]


def test_vertices_without_edges(device):
    graph = sw.build_graph([0, 1], [1, 0], vertices=range(10), device=device, shards=3)
    assert (graph.vertex_count, graph.weak_components()[0]) == (10, 9)


@pytest.mark.parametrize("order", ["id", "degree", "keep"])
@pytest.mark.parametrize(("ends", "vertices"), [(([], []), []), (([], []), [0]), (([2], [0]), [])])
def test_no_edges_one_vertex_and_more_shards_than_edges(device, tmp_path, order, ends, vertices):
    options = {"vertices": vertices, "order": order, "symmetrize": True}
    graph = sw.build_graph(*ends, **options, device=device, shards=8)
    assert_canonical(graph, *canonical(*ends, **options))
    assert graph.pagerank().sum() == pytest.approx(min(1, graph.vertex_count))
    assert graph.weak_components()[0] == graph.vertex_count - len(ends[0])
    assert sum(len(block.neighbors) for block in graph.blocks(2, 2)) == graph.edge_count
    graph.save(tmp_path / "graph.npz")
    assert_array_equal(np.load(tmp_path / "graph.npz")["offsets"], graph.offsets)


def test_a_ring_symmetrizes_alike_whichever_way_it_is_written(device):
    ring = np.array([[0, 1], [1, 2], [2, 3], [3, 0]])
    written = (
        np.where(np.c_[list(flips)], ring[:, ::-1], ring) for flips in itertools.product([0, 1], repeat=4)
    )
    graphs = [sw.build_graph(*edges.T, symmetrize=True, device=device) for edges in written]
    assert {(graph.edge_count, graph.digest) for graph in graphs} == {(8, graphs[0].digest)}


def test_the_least_weight_wins_both_ways(device):
    graph = sw.build_graph(
        [0, 0, 1, 1], [1, 1, 0, 0], [5, 2, 2, 5], symmetrize=True, duplicates="min", device=device, shards=2
    )
    assert graph.weights.tolist() == [2, 2]


@pytest.mark.parametrize("count", [1000, 1025, 1_100_000])
def test_a_long_sum_has_the_same_bits_on_any_split_and_both_ways(device, count):
    weights = (uniform(count) - 0.3) * 1e6
    sources = (uniform(count, 1) < 0.5).astype(np.int32)
    options = {"symmetrize": True, "duplicates": "sum", "device": device}
    sums = np.concatenate(
        [
            sw.build_graph(sources, 1 - sources, weights, **options, shards=shards).weights
            for shards in (1, 2, 7)
        ]
    )
    while len(weights) > 1:
        weights = np.array(
            [np.cumsum(weights[first : first + 1024])[-1] for first in range(0, len(weights), 1024)]
        )
    assert sums.tolist() == [weights[0]] * 6


def test_signed_zeros_and_infinities(device):
    def merged(weights, rule):
        return sw.build_graph([0, 0], [1, 1], weights, duplicates=rule, device=device).weights.tobytes()

    assert merged([0.0, -0.0], "min") == np.float64(-0.0).tobytes()
    assert merged([-0.0, 0.0], "max") == np.float64(0.0).tobytes()
    assert merged([np.inf, -np.inf], "sum") == np.float64(np.nan).tobytes()


def test_memory_follows_the_ids_in_use(device):
    graph = sw.build_graph([400_000_000, 7], [7, 9001], device=device)
    assert graph.labels.tolist() == [7, 9001, 400_000_000]
    assert graph.peak_bytes < 8192


def test_a_star_and_ids_that_are_multiples_of_2_to_32(device):
    """Their times are rows of the benchmark."""
    sources, targets = sw.rmat_edges(15, scramble=False, device="cpu")
    plain = sw.build_graph(sources, targets, order="degree", device=device, shards=2)
    multiples = sw.build_graph(sources << 32, targets << 32, order="degree", device=device, shards=2)
    assert_array_equal(multiples.neighbors, plain.neighbors)
    star = sw.build_graph(
        np.where(np.arange(len(sources)) % 2, sources, 77), targets, order="degree", device=device, shards=2
    )
    assert star.labels[0] == 77
    assert star.max_degree >= len(sources) / 2
    assert star.peak_bytes < 1.2 * plain.peak_bytes
    scrambled = sw.build_graph(*sw.rmat_edges(15, device="cpu"), order="degree", device=device, shards=2)
    assert multiples.peak_bytes < 1.2 * scrambled.peak_bytes


@pytest.mark.parametrize("scale", [32, 33, 37, 40])
def test_every_bit_of_rmat_ids_has_the_right_frequency(device, scale):
    sources, targets = sw.rmat_edges(
        scale, 100_000, quadrants=(0.57, 0.25, 0.13), scramble=False, device=device, shards=3
    )
    assert max(sources.max(), targets.max()) < 2**scale
    for bit in range(scale):
        quadrants = 2 * (sources >> bit & 1) + (targets >> bit & 1)
        assert_allclose(np.bincount(quadrants) / len(sources), [0.57, 0.25, 0.13, 0.05], atol=0.007)
        if bit:
            assert np.mean(sources >> bit & sources >> (bit - 1) & 1) == pytest.approx(0.18**2, abs=0.003)


def test_scrambling_keeps_the_graph():
    plain, scrambled = (
        np.concatenate(sw.rmat_edges(12, scramble=scramble, seed=3)) for scramble in (False, True)
    )
    assert len(set(zip(plain, scrambled, strict=True))) == len(set(plain)) == len(set(scrambled))
    assert scrambled.min() >= 0
    assert scrambled.max() > 2**62
