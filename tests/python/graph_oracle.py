"""The canonical graph by plain Python, and inputs to try."""

import itertools
from collections import Counter

import numpy as np
from numpy.testing import assert_array_equal
from support import hashed, uniform


def canonical(
    sources,
    targets,
    weights=None,
    *,
    vertices=(),
    order="id",
    symmetrize=False,
    drop_loops=False,
    duplicates=None,
    transpose=False,
):
    """The labels, and the stored edges as (row, neighbour, position, weight)."""
    sources, targets = (
        np.asarray(ids).tolist() for ids in ((targets, sources) if transpose else (sources, targets))
    )
    weights = [0.0] * len(sources) if weights is None else np.asarray(weights, float).tolist()
    edges = []
    for position, (source, target, weight) in enumerate(zip(sources, targets, weights, strict=True)):
        if source != target or not drop_loops:
            edges.append((source, target, position, weight))
        if source != target and symmetrize:
            edges.append((target, source, position, weight))

    rule = duplicates or ("min" if symmetrize else "keep")
    if rule != "keep":
        merge = {
            "first": lambda run: run[0],
            "min": lambda run: min(run, key=lambda edge: edge[3]),
            "max": lambda run: max(run, key=lambda edge: edge[3]),
            "sum": lambda run: (*run[0][:3], list(itertools.accumulate(edge[3] for edge in run))[-1]),
        }[rule]
        edges = [merge(list(run)) for _, run in itertools.groupby(sorted(edges), lambda edge: edge[:2])]

    labels = sorted({*sources, *targets, *vertices})
    if order == "keep":
        labels = list(range(max(labels, default=-1) + 1))
    if order == "degree":
        degrees = Counter(edge[0] for edge in edges)
        labels.sort(key=lambda label: -degrees[label])
    numbers = {label: number for number, label in enumerate(labels)}
    return labels, sorted((numbers[source], numbers[target], *rest) for source, target, *rest in edges)


def rows_of(graph):
    return np.repeat(np.arange(graph.vertex_count), np.diff(graph.offsets))


def assert_canonical(graph, labels, edges):
    assert graph.labels.tolist() == labels
    assert (graph.offsets[0], graph.offsets.dtype, graph.neighbors.dtype) == (0, np.int64, np.int32)
    rows, neighbors, positions, weights = zip(*edges, strict=True) if edges else ((),) * 4
    assert_array_equal(rows_of(graph), rows)
    assert_array_equal(graph.neighbors, neighbors)
    if graph.positions is not None:
        assert_array_equal(graph.positions, positions)
    if graph.weights is not None:
        assert_array_equal(graph.weights, np.array(weights, graph.weights.dtype))
    degrees = np.diff(graph.offsets)
    assert (graph.loop_count, graph.max_degree) == (np.equal(rows, neighbors).sum(), degrees.max(initial=0))
    assert graph.degree_segments in (None, tuple((degrees >= least).sum() for least in (1024, 32, 1)))


def skewed_edges(count=30_000):
    """Sources, targets and weights, with hubs, loops, repeats, and ids all over int64."""
    ids = hashed(4096, 1).view(np.int64)
    ends = [
        ids[hashed(count, seed) % np.uint64(4096) >> hashed(count, seed + 1) % np.uint64(9)]
        for seed in (2, 4)
    ]
    return *ends, (hashed(count, 6) % np.uint64(1000)) / 7


def lattice_edges(side):
    ids = np.arange(side * side).reshape(side, side)
    return np.append(ids[:-1], ids[:, :-1]), np.append(ids[1:], ids[:, 1:])


def planted_edges(vertices, communities, mixing):
    """Ten edges leave each vertex. But for the share `mixing`, they keep its number modulo `communities`."""
    sources = np.arange(vertices).repeat(10)
    targets = (vertices * uniform(len(sources), 1)).astype(np.int64)
    inside = targets - targets % communities + sources % communities
    return sources, np.where(uniform(len(sources), 2) < mixing, targets, inside)
