"""Everyday work on graphs on the CPU, beside SciPy and igraph on the same cores."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import shardwork as sw
from inputs import mixture
from scipy.sparse import coo_array, csgraph
from timing import median_seconds, peer_row, skip

SCALE = 20


def beside_scipy(name: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> None:
    peer_row(name, median_seconds(ours)[0], "SciPy", median_seconds(theirs)[0])


def plain_pagerank(matrix: Any) -> Any:
    degrees, ranks = np.diff(matrix.indptr), np.full(matrix.shape[0], 1 / matrix.shape[0])
    shares, is_stranded = 1 / np.maximum(degrees, 1), degrees == 0
    for _ in range(20):
        ranks = 0.85 * (matrix.T @ (ranks * shares)) + (0.15 + 0.85 * ranks[is_stranded].sum()) / len(ranks)
    return ranks


def time_rmat() -> None:
    shuffled = np.random.default_rng(0).permutation(1 << SCALE).astype(np.int32)
    edges = tuple(shuffled[ends] for ends in sw.rmat_edges(SCALE, scramble=False, device="cpu"))
    entries = coo_array((np.ones(len(edges[0]), np.float32), edges), (1 << SCALE,) * 2)
    beside_scipy(
        "dense ids to CSR", lambda: sw.build_graph(*edges, order="keep", device="cpu"), entries.tocsr
    )
    for name, symmetrize in ("directed", False), ("symmetrized", True):
        graph = sw.build_graph(*edges, order="keep", symmetrize=symmetrize, device="cpu")
        time_answers(name, graph, graph.to_scipy().astype(np.float64))


def time_answers(name: str, graph: sw.Graph, matrix: Any) -> None:
    hub = int(graph.degrees.argmax())
    beside_scipy(f"{name}: components", graph.weak_components, lambda: csgraph.connected_components(matrix))
    beside_scipy(f"{name}: BFS", lambda: graph.bfs(hub), lambda: csgraph.breadth_first_order(matrix, hub))
    beside_scipy(
        f"{name}: PageRank, 20 iterations",
        lambda: graph.pagerank(iterations=20),
        lambda: plain_pagerank(matrix),
    )


def time_leiden(igraph: Any) -> None:
    graph = sw.knn_graph(mixture(1_000_000), 15, device="cpu").to_graph(symmetrize=True)
    ends = np.column_stack([np.arange(graph.vertex_count).repeat(graph.degrees), graph.neighbors])
    peer = igraph.Graph(graph.vertex_count, ends[ends[:, 0] < ends[:, 1]])
    random.seed(0)
    ours, found = median_seconds(graph.leiden, 1, warm_up=False)
    theirs, clusters = median_seconds(lambda: peer.community_leiden("modularity"), 1, warm_up=False)
    peer_row(f"Leiden, modularity {found.modularity:.4f}", ours, f"igraph, {clusters.modularity:.4f}", theirs)


if __name__ == "__main__":
    try:
        import igraph
    except ImportError:
        skip("igraph is not installed")
    print("| work | Shardwork, ms | peer | its ms | ratio |\n|---|---|---|---|---|")
    time_rmat()
    time_leiden(igraph)
