"""Times the CPU path beside PyNNDescent, at its defaults and at no less than its recall, on the mixture and
on Fashion-MNIST.
"""

import importlib.util
import os
from collections.abc import Callable
from functools import partial

import numpy as np
import shardwork as sw
from inputs import FASHION, fashion_images, mixture
from timing import median_seconds, skip

K = 32


def scorer(vectors: np.ndarray) -> Callable[[np.ndarray], float]:
    """The recall of 2,000 rows against float64, with ties within 1e-5."""
    wide, scored = vectors.astype(np.float64), np.linspace(0, len(vectors) - 1, 2000, dtype=int)
    norms, limits = np.sum(wide**2, axis=1), []
    for rows in np.split(scored, 20):
        squares = wide[rows] @ wide.T
        for row, dots in zip(rows, squares, strict=True):
            limits.append(
                (np.partition(norms - 2 * dots, K)[K] + norms[row]) * (1 + 1e-5) ** 2
            )  # with the row itself
    return lambda ids: float(
        np.mean(limits >= np.sum((wide[ids[scored]] - wide[scored, None]) ** 2, axis=2).T)
    )


def compare(name: str, vectors: np.ndarray) -> None:
    from pynndescent import NNDescent

    recall = scorer(vectors)
    NNDescent(vectors[:3000], n_neighbors=K + 1)  # compiles it
    theirs, listed = median_seconds(lambda: NNDescent(vectors, n_neighbors=K + 1).neighbor_graph[0], 1, False)
    their_recall = recall(listed[:, 1:])
    # The quickest setting that is as good as theirs. Descent finds most of what the wanted recall leaves.
    for times_their_misses in 4, 3, 2.5, 2, 1.5, 1, 0:
        wanted = max(0, 1 - times_their_misses * (1 - their_recall))
        ours, graph = median_seconds(partial(sw.knn_graph, vectors, K, recall=wanted, device="cpu"), 1, False)
        if recall(graph.indices) >= their_recall:
            break
    print(f"| {name} | {ours:.2f} | {recall(graph.indices):.4f} ", end="")
    print(f"| {theirs:.2f} | {their_recall:.4f} | {theirs / ours:.1f} |")


def main() -> None:
    if importlib.util.find_spec("pynndescent") is None:
        skip("PyNNDescent is not installed")
    print(f"| {len(os.sched_getaffinity(0))} cores | s | recall | PyNNDescent, s | its recall | ratio |")
    print("|---|---|---|---|---|---|")
    compare("mixture 1M x 128", mixture(1_000_000))
    if FASHION.exists():
        compare("Fashion-MNIST", fashion_images())


if __name__ == "__main__":
    main()
