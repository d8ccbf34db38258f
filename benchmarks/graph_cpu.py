"""Times the CPU path beside NumPy with SciPy on a scale-20 R-MAT graph, and the text reader."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse
import shardwork as sw
from pyarrow import csv
from timing import median_seconds


def with_numpy_and_scipy(sources: np.ndarray, targets: np.ndarray) -> int:
    """In id order, which spares it the degree order that Shardwork is asked for."""
    labels, numbers = np.unique(np.concatenate([sources, targets]), return_inverse=True)
    ends = np.split(numbers, 2)
    return scipy.sparse.coo_array((np.ones(len(sources), np.int8), ends), (len(labels),) * 2).tocsr().shape[0]


def main() -> None:
    edges = sw.rmat_edges(20, device="cpu")
    ours, vertices = median_seconds(lambda: sw.build_graph(*edges, order="degree", device="cpu").vertex_count)
    theirs, their_vertices = median_seconds(lambda: with_numpy_and_scipy(*edges), 1, warm_up=False)
    print(f"| {len(os.sched_getaffinity(0))} cores | vertices | ms | times Shardwork's |\n|---|---|---|---|")
    print(f"| Shardwork | {vertices} | {1000 * ours:.0f} | 1 |")
    print(f"| NumPy and SciPy | {their_vertices} | {1000 * theirs:.0f} | {theirs / ours:.1f} |")

    print("\n| `read_edges` on cached text | GB/s |\n|---|---|")
    for name, ids in (
        ("63-bit ids", edges),
        ("ids below 2^20", sw.rmat_edges(20, scramble=False, device="cpu")),
    ):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "edges.txt")
            csv.write_csv(
                pa.table(list(ids), ["a", "b"]), path, csv.WriteOptions(include_header=False, delimiter="\t")
            )
            seconds, _ = median_seconds(lambda path=path: sw.read_edges(path), 3)
            print(f"| {name} | {path.stat().st_size / seconds / 1e9:.2f} |")


if __name__ == "__main__":
    main()
