"""Vectors to clusters: nearest neighbours, UMAP's fuzzy weights, and Leiden's method."""

from typing import Any

from . import _core
from ._arrays import Array, Home, source_of
from ._execution import Progress, count_from, make_execution, number, seed_from
from ._ranks import Comm, ranks_of, together
from ._vectors import Metric, metric_for, table_chunks
from .context import Context
from .formats.vectors import VectorSet
from .graph import Communities, Graph
from .knn import KnnGraph, warn_of_underflow

CLUSTER_DEFAULTS = _core.ClusterOptions()


class Clusters(Communities):
    """`membership` has each row's cluster; under MPI, for the rows that this rank passed."""

    def __init__(self, found: _core.Clusters, home: Home, ranks: _core.Ranks | None) -> None:
        super().__init__(found.communities, home)
        self.neighbors = KnnGraph(found.neighbors, home, ranks)
        self.graph = Graph(found.graph, home, ranks)
        """Of the fuzzy weights."""

    def __repr__(self) -> str:
        return f"<Clusters: {self.count:,}, modularity {self.modularity:.4f}>"

    def figures(self) -> dict[str, Any]:
        """What the command line prints."""
        searched = self.neighbors
        return {
            "rows": searched.row_count,
            "length": searched.length,
            "metric": searched.metric,
            "k": searched.k,
            "recall": searched.recall,
            "clusters": self.count,
            "modularity": self.modularity,
            "digest": self.digest,
        }


def cluster(
    vectors: Array | VectorSet,
    k: int = CLUSTER_DEFAULTS.k,
    resolution: float = CLUSTER_DEFAULTS.resolution,
    *,
    metric: Metric | str | None = None,
    exact: bool = CLUSTER_DEFAULTS.exact,
    recall: float = CLUSTER_DEFAULTS.recall,
    seed: int = CLUSTER_DEFAULTS.seed,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Clusters:
    """Cluster the rows as scanpy's `neighbors` and `leiden` do, with the same result on any hardware.

    k counts the row itself, as scanpy's `n_neighbors` does. A higher `resolution` gives more and smaller
    clusters. They are numbered from 0 by descending size.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        options = _core.ClusterOptions()
        options.k, options.seed, options.exact = count_from(k, "k"), seed_from(seed), bool(exact)
        options.recall, options.resolution = number(recall, "recall"), number(resolution, "resolution")
        options.metric = metric_for(vectors, metric)
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
        rows = table_chunks(vectors, "vectors")
        source = source_of(rows)
    found = _core.cluster(source, options)
    warn_of_underflow(found.neighbors, ranks)
    return Clusters(found, Home.of(rows[0].array), ranks)
