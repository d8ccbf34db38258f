"""What splitting costs: the bytes that shards exchange, and the largest shard's share of the work."""

import numpy as np
import shardwork as sw
from inputs import mixture, torus


def main() -> None:
    points, edges, vectors = torus(100_000_000), sw.rmat_edges(24), mixture(1_000_000)
    print(
        "| shards | torus, 100M | share | graph, scale 24 | share | mixture, 1M x 128 | flow, 8192², a step |"
    )
    print("|---|---|---|---|---|---|---|")
    for shards in 2, 4, 8, 16:
        grid = sw.voxelize(points, shards=shards)
        graph = sw.build_graph(*edges, order="degree", shards=shards)
        knn = sw.knn_graph(vectors, 32, shards=shards)
        flow = sw.Simulation("kelvin-helmholtz", cells=(8192, 8192), shards=shards)
        before = flow.bytes_exchanged
        flow.advance(steps=10)
        print(
            f"| {shards} | {grid.bytes_exchanged / 1e6:,.0f} | "
            f"{max(grid.shard_leaves) / grid.leaf_count:.2%} "
            f"| {graph.bytes_exchanged / 1e6:,.0f} | "
            f"{np.diff(graph.shard_edges).max() / graph.edge_count:.2%} "
            f"| {knn.bytes_exchanged / 1e6:,.0f} | {(flow.bytes_exchanged - before) / 1e7:.2f} |"
        )


if __name__ == "__main__":
    main()
