"""Everyday searches on the CPU, beside SciPy and FAISS on the same cores."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shardwork as sw
from inputs import FASHION, fashion_images
from scipy.spatial import cKDTree
from timing import median_seconds, peer_row, skip

SCAN = Path(os.environ.get("SHARDWORK_DATA", "../shared/data")) / "points" / "autzen_trim.laz"
K = 10


def time_scan() -> None:
    points = sw.read_points(SCAN).points
    ours = median_seconds(lambda: sw.knn_graph(points, 16, device="cpu"), 11)[0]
    theirs = median_seconds(lambda: cKDTree(points).query(points, 17, workers=-1), 11)[0]
    peer_row("16 neighbours of each point of `autzen_trim.laz`", ours, "SciPy's `cKDTree`", theirs)


def time_index(faiss: Any) -> None:
    vectors, queries = np.split(fashion_images(), [59_000])
    index = sw.VectorIndex(vectors, device="cpu")
    truth = index.search(queries, K, exact=True).indices

    def recall_of(ids: np.ndarray) -> float:
        return float(np.mean((ids[:, :, None] == truth[:, None]).any(axis=2)))

    peer = faiss.index_factory(vectors.shape[1], "IVF256,Flat")
    peer.train(vectors)
    peer.add(vectors)
    while recall_of(peer.search(queries, K)[1]) < 0.99:
        peer.nprobe += 1

    def in_calls_of(size: int, search: Callable[[np.ndarray], np.ndarray]) -> tuple[float, float]:
        calls = np.split(queries, len(queries) // size)
        seconds, found = median_seconds(lambda: [search(call) for call in calls])
        return seconds / len(calls), recall_of(np.concatenate(found))

    for name, size in ("1 query", 1), ("1,000 queries", 1000):
        ours, our_recall = in_calls_of(size, lambda asked: index.search(asked, K).indices)
        theirs, their_recall = in_calls_of(size, lambda asked: peer.search(asked, K)[1])
        peer_row(
            f"{name} of Fashion-MNIST, recall {our_recall:.4f}",
            ours,
            f"FAISS IVF, {their_recall:.4f}",
            theirs,
        )


if __name__ == "__main__":
    try:
        import faiss
    except ImportError:
        skip("FAISS is not installed")
    if not (SCAN.exists() and FASHION.exists()):
        skip("set SHARDWORK_DATA and FASHION_MNIST to the real data")
    print("| work | Shardwork, ms | peer | its ms | ratio |\n|---|---|---|---|---|")
    time_scan()
    time_index(faiss)
