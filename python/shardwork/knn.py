"""Vectors to their k-nearest-neighbour graph."""

import operator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, Chunk, Home, chunks_of, read_only, source_of
from ._core import InputError
from ._execution import Progress, Result, choice, make_execution, number, seed_from
from ._ranks import Comm, ranks_of, together
from .formats.npz import write_result
from .formats.vectors import VectorSet, check_same_order
from .graph import Graph, build_graph

Metric: TypeAlias = Literal["euclidean", "sqeuclidean", "cosine", "inner_product"]
_FILE_VERSION = 1
_METRIC_SPELLINGS = {"l2": "euclidean", "angular": "cosine", "dot": "inner_product", "ip": "inner_product"}


def metric_named(name: str) -> _core.Metric:
    spelled = str(name).lower().replace("-", "_")
    return choice("metric", _METRIC_SPELLINGS.get(spelled, spelled), _core.Metric)


class KnnGraph(Result):
    """Each row's k nearest neighbours, ascending by (distance, id).

    `recall` is measured on `sampled_rows` rows, and is 1 if `method` is "exact". Under MPI the counts
    describe the whole graph, arrays hold this rank's rows, and `digest`, `to_graph` and `save` are
    collective.
    """

    def __init__(
        self,
        graph: _core.KnnGraph,
        home: Home,
        ranks: _core.Ranks | None,
        options: _core.KnnOptions,
        answers_queries: bool,
    ) -> None:
        super().__init__(graph.report)
        self._graph, self._home, self._ranks, self._options = graph, home, ranks, options
        info = graph.info
        self.row_count, self.vector_count, self.length, self.k = info.rows, info.vectors, info.length, info.k
        self.metric, self.include_self = options.metric.name, options.include_self
        self.answers_queries = answers_queries
        self.method = info.method.name
        self.recall, self.sampled_rows = info.recall, info.sampled_rows
        self.probes, self.rounds = info.probes, info.rounds

    def __repr__(self) -> str:
        quality = "exact" if self.method == "exact" else f"recall {self.recall:.4f}"
        return f"<KnnGraph: {self.row_count:,} rows, k {self.k}, {quality}, on {self.device}>"

    def on_host(self) -> "KnnGraph":
        """The same graph, giving NumPy arrays."""
        if self._home.gpu < 0:
            return self
        return KnnGraph(self._graph, Home(), self._ranks, self._options, self.answers_queries)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of both arrays: the same on any device and split."""
        return self._graph.digest()

    @cached_property
    def indices(self) -> Array:
        """int32, (rows, k)."""
        return read_only(self._home.take_where_it_fits(self._graph.indices()))

    @cached_property
    def distances(self) -> Array:
        """float32, (rows, k)."""
        return read_only(self._home.take_where_it_fits(self._graph.distances()))

    def figures(self) -> dict[str, Any]:
        """What the command line prints, and a saved file records."""
        names = (
            "k",
            "length",
            "metric",
            "include_self",
            "method",
            "recall",
            "sampled_rows",
            "probes",
            "rounds",
            "digest",
        )
        return {"rows": self.row_count, "vectors": self.vector_count} | {
            name: getattr(self, name) for name in names
        }

    def to_scipy(self) -> Any:
        """A CSR array of the distances, each row nearest first. A distance of 0 is stored too."""
        import scipy.sparse

        host = self.on_host()
        starts = np.arange(len(host.indices) + 1) * self.k
        narrow = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        return scipy.sparse.csr_array(
            (host.distances.flatten(), host.indices.flatten(), narrow), (len(host.indices), self.vector_count)
        )

    def to_umap(self) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """For UMAP's `precomputed_knn`, which counts the row itself: it is added if it is missing."""
        if self.answers_queries or self.metric == "inner_product":
            raise InputError("UMAP takes the vectors' own graph, with distances that are not negative")
        host = self.on_host()
        if self.include_self:
            return host.indices.copy(), host.distances.copy()
        first = self._graph.indices().joined(-1).offset
        own = np.arange(first, first + len(host.indices), dtype=np.int32)
        return np.column_stack([own, host.indices]), np.pad(host.distances, ((0, 0), (1, 0)))

    def to_graph(self, **options: Any) -> Graph:
        """The edges from each row to its neighbours, weighted by distance. Options are `build_graph`'s."""
        if self.answers_queries:
            raise InputError("queries are not vertices: only the vectors' own neighbours make a graph")
        sources = self._home.take(self._graph.edge_sources(), flat=True)
        defaults: dict[str, Any] = {"order": "keep", "device": self.device, "comm": self._ranks}
        return build_graph(
            sources, self.indices.reshape(-1), self.distances.reshape(-1), **defaults | options
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write `indices` and `distances` to a .npz file, atomically."""
        with together(self._ranks):
            if Path(path).suffix.lower() != ".npz":
                raise InputError(f"{path}: the name must end in .npz")
        host = self.on_host()
        arrays = {"indices": host.indices, "distances": host.distances}
        write_result(
            Path(path), {"job": "knn", "version": _FILE_VERSION} | self.figures(), arrays, {}, self._ranks
        )


class NeighborLists(Result):
    """From `dedup_neighbors`: `indices`, `distances` if any were given, and how many slots were `filled`."""

    def __init__(self, lists: _core.NeighborLists, home: Home) -> None:
        super().__init__(lists.report)
        self._lists = lists
        self.filled = lists.filled
        self.indices = home.take_where_it_fits(lists.indices())
        distances = lists.distances()
        self.distances = None if distances is None else home.take_where_it_fits(distances)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._lists.indices().joined(-1).numpy(False), dtype, copy=bool(copy or dtype))

    @cached_property
    def digest(self) -> str:
        return self._lists.digest()


def _table_chunks(data: Array, name: str) -> list[Chunk]:
    if hasattr(data, "tocsr"):
        raise InputError(f"{name} must be dense: call .toarray() on a sparse matrix")
    chunks = data.chunks if isinstance(data, VectorSet) else chunks_of(data)
    for chunk in chunks:
        if len(shape := np.shape(chunk.array)) != 2:
            raise InputError(f"{name} must have the shape (rows, columns), not {tuple(shape)}")
    return chunks


def _id_chunks(ids: Array, name: str) -> list[Chunk]:
    if isinstance(ids, KnnGraph | NeighborLists):
        return [Chunk(ids.indices)]
    if hasattr(ids, "tocsr"):
        raise InputError(
            f"{name} must be a table of ids, such as matrix.indices.reshape(rows, -1), not a sparse matrix"
        )
    if isinstance(ids, list | tuple) and ids and not hasattr(ids[0], "ndim"):
        if len({np.shape(row) for row in ids}) > 1:
            raise InputError(f"the rows of {name} differ in length: pad them with -1")
        ids = np.array(ids)
    return _table_chunks(ids, name)


def _checked_k(k: int) -> int:
    try:
        return max(-(2**62), min(operator.index(k), 2**62))
    except TypeError:
        raise InputError(f"k must be a whole number, not {k!r}") from None


def knn_graph(
    vectors: Array | VectorSet,
    k: int = 15,
    *,
    metric: Metric | str | None = None,
    exact: bool = False,
    include_self: bool = False,
    seed: int = 0,
    recall: float = 0.99,
    start: Array | KnnGraph | Literal["random"] | None = None,
    queries: Array | VectorSet | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    progress: Progress | None = None,
) -> KnnGraph:
    """Find each row's k nearest rows; with `queries`, those of each query, exactly.

    The metric is Euclidean, unless the vectors' file names another. Unless the search is exact, it goes on
    until a sample shows the wanted `recall`; a lower one is faster. `start` begins NN-descent from a graph of
    yours, or from a "random" one, in place of the scan of k-means cells. With `include_self` each row comes
    first in its own list, and counts towards k.
    """
    ranks = ranks_of(comm)
    with together(ranks):
        if isinstance(start, str) and start != "random":
            raise InputError(f"start must be 'random' or a graph, not {start!r}")
        check_same_order(getattr(vectors, "columns", ()), getattr(queries, "columns", ()), "the queries")
        metric = metric or (vectors.metric if isinstance(vectors, VectorSet) else None) or "euclidean"
        options = _core.KnnOptions()
        options.k, options.metric, options.seed = _checked_k(k), metric_named(metric), seed_from(seed)
        options.exact, options.include_self, options.recall = (
            bool(exact),
            bool(include_self),
            number(recall, "recall"),
        )
        options.random_start = isinstance(start, str)
        options.execution = make_execution(device, shards, memory, ranks, progress)
        rows = _table_chunks(vectors, "vectors")
        asked = [] if queries is None else _table_chunks(queries, "queries")
        begun = [] if start is None or isinstance(start, str) else _id_chunks(start, "start")
        sources = [source_of(chunks) for chunks in (rows, begun, asked)]
    graph = _core.knn_graph(sources[0], options, sources[1], sources[2])
    return KnnGraph(graph, Home.of((asked or rows)[0].array), ranks, options, queries is not None)


def dedup_neighbors(
    indices: Array,
    k: int,
    *,
    distances: Array | None = None,
    seed: int = 0,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    progress: Progress | None = None,
) -> NeighborLists:
    """Keep the first k ids of each row that are valid row numbers, no repeats, and not the row itself.

    A short row is filled with distinct random ids. `distances` move with their ids; a filled slot gets
    infinity.
    """
    ranks = ranks_of(comm)
    with together(ranks):
        ids = _id_chunks(indices, "indices")
        sources = (
            source_of(ids),
            source_of([] if distances is None else _table_chunks(distances, "distances")),
        )
        execution, k = make_execution(device, shards, memory, ranks, progress), _checked_k(k)
    return NeighborLists(
        _core.dedup_neighbors(*sources, k, seed_from(seed), execution), Home.of(ids[0].array)
    )
