"""Graphs of the shapes that users bring, on the GPU, each beside the plain PyTorch that it replaces."""

import shardwork as sw
import torch
from inputs import mixture
from timing import gpu_row

SCALE = 24
SIDE = 4096


def shuffled_rmat() -> tuple[torch.Tensor, ...]:
    shuffled = torch.randperm(1 << SCALE, device="cuda", generator=torch.Generator("cuda").manual_seed(0))
    return tuple(shuffled[ends] for ends in sw.rmat_edges(SCALE, scramble=False, like=shuffled))


def packed(sources: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return sources.long() << 32 | targets


def plain_pagerank(matrix: torch.Tensor) -> torch.Tensor:
    """The products alone, on a matrix that is transposed already."""
    ranks = torch.ones(matrix.shape[0], device="cuda")
    for _ in range(20):
        ranks = matrix @ ranks
    return ranks


def time_builds(sources: torch.Tensor, targets: torch.Tensor) -> None:
    narrow = sources.int(), targets.int()
    weights = torch.rand(len(sources), device="cuda")
    few = sources[:100_000], targets[:100_000]
    gpu_row("int32 ids, kept", lambda: sw.build_graph(*narrow, order="keep"), lambda: packed(*narrow).sort())
    gpu_row(
        "int64 ids, float32 weights",
        lambda: sw.build_graph(sources, targets, weights),
        lambda: weights[packed(sources, targets).sort().indices],
    )
    gpu_row(
        "symmetrized and merged, ids kept",
        lambda: sw.build_graph(*narrow, order="keep", symmetrize=True),
        lambda: torch.cat([packed(*narrow), packed(*narrow[::-1])]).unique(),
    )
    gpu_row("the first 100,000 edges", lambda: sw.build_graph(*few), lambda: packed(*few).unique())


def time_rmat_answers(sources: torch.Tensor, targets: torch.Tensor) -> None:
    graph = sw.build_graph(sources, targets)
    reverse = sw.build_graph(targets, sources)
    ones = torch.ones(reverse.edge_count, device="cuda")
    matrix = torch.sparse_csr_tensor(reverse.offsets.int(), reverse.neighbors, ones, check_invariants=False)
    gpu_row("PageRank, 20 iterations", lambda: graph.pagerank(iterations=20), lambda: plain_pagerank(matrix))
    symmetric = sw.build_graph(sources, targets, order="degree", symmetrize=True)
    hub = int(symmetric.labels[0])
    gpu_row("symmetrized, in degree order: BFS from a hub", lambda: symmetric.bfs(hub))
    gpu_row("symmetrized, in degree order: components", symmetric.weak_components)


def time_lattice() -> None:
    ids = torch.arange(SIDE * SIDE, device="cuda").view(SIDE, SIDE)
    sources = torch.cat([ids[1:].flatten(), ids[:, 1:].flatten()])
    targets = torch.cat([ids[:-1].flatten(), ids[:, :-1].flatten()])
    weights = torch.rand(len(sources), device="cuda")
    lattice = sw.build_graph(sources, targets, weights, symmetrize=True)
    gpu_row("4096² lattice: BFS from a corner", lambda: lattice.bfs(0))
    gpu_row("4096² lattice: components", lattice.weak_components)
    gpu_row("4096² lattice: shortest paths, uniform weights", lambda: lattice.shortest_paths(0))


def time_neighbours() -> None:
    graph = sw.knn_graph(torch.from_numpy(mixture(1_000_000)).cuda(), 15).to_graph(symmetrize=True)
    gpu_row(
        f"15 neighbours of the 1M mixture: Leiden, modularity {graph.leiden().modularity:.4f}", graph.leiden
    )
    gpu_row("15 neighbours of the 1M mixture: core numbers", graph.core_numbers)
    gpu_row("15 neighbours of the 1M mixture: triangles", graph.triangle_counts)


if __name__ == "__main__":
    torch.manual_seed(0)
    print("| input and result | Shardwork, ms | plain PyTorch, ms |\n|---|---|---|")
    edges = shuffled_rmat()
    time_builds(*edges)
    time_rmat_answers(*edges)
    time_lattice()
    time_neighbours()
