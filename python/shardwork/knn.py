"""Vectors to their k-nearest-neighbour graph."""

import warnings
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, Chunk, Home, read_only, source_of
from ._core import InputError
from ._execution import Progress, count_from, make_execution, number, seed_from
from ._files import check_suffix
from ._ranks import Comm, is_first, ranks_of, together
from ._results import ImmutableResult
from ._vectors import Metric as Metric
from ._vectors import metric_for, table_chunks
from ._vectors import metric_named as metric_named
from .context import Context
from .formats.edges import EdgeTable
from .formats.npz import in_plain_form
from .formats.table_writer import write_csv
from .formats.vectors import VectorSet, check_same_order
from .graph import Graph, build_graph

KNN_DEFAULTS, _DEDUP_DEFAULTS = _core.KnnOptions(), _core.DedupOptions()
KNN_SUFFIXES = (".npz", ".csv")
_FIGURES = {"rows": "row_count", "vectors": "vector_count"} | {
    name: name
    for name in (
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
}


def _on_host(ranks: _core.Ranks | None) -> _core.Execution:
    return make_execution("cpu", 1, None, ranks, None)


class KnnGraph(ImmutableResult[_core.KnnGraph]):
    """Each row's k nearest neighbours, ascending by (distance, id).

    `recall` is measured on `sampled_rows` rows, and is 1 if `method` is "exact", unless distances were too
    small for float32 to tell apart. Under MPI the counts describe the whole graph, arrays hold this rank's
    rows, and `digest`, `to_graph` and `save` are collective.
    """

    _is_detached = False
    """Unpickled, or loaded without a context: nobody chose its device, so `to_graph` chooses afresh."""

    def __init__(self, graph: _core.KnnGraph, home: Home, ranks: _core.Ranks | None) -> None:
        super().__init__(graph, home, ranks)
        info = graph.info
        self.row_count, self.vector_count, self.length, self.k = info.rows, info.vectors, info.length, info.k
        self.metric, self.include_self = info.metric.name, info.include_self
        self.answers_queries = info.answers_queries
        self.method = info.method.name
        self.recall, self.sampled_rows = info.recall, info.sampled_rows
        self.probes, self.rounds = info.probes, info.rounds

    def __repr__(self) -> str:
        quality = "exact" if self.method == "exact" and self.recall == 1 else f"recall {self.recall:.4f}"
        return f"<KnnGraph: {self.row_count:,} rows, k {self.k}, {quality}, on {self.device}>"

    def __getstate__(self) -> dict[str, Any]:
        if self._ranks is not None:
            raise InputError("a graph that lies on MPI ranks cannot be pickled: save it")
        host = self.on_host()
        public = {name: value for name, value in vars(host).items() if not name.startswith("_")}
        return public | {"indices": host.indices, "distances": host.distances, "digest": self.digest}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _home=Home(), _ranks=None, _is_detached=True)
        self.indices, self.distances = read_only(self.indices), read_only(self.distances)

    @property
    def context(self) -> Context:
        """The devices and the budget that it lives in."""
        return Context._of(self._any_native().context)

    def _any_native(self) -> _core.KnnGraph:
        return self._native if hasattr(self, "_native") else self._native_from_arrays()  # it was unpickled

    @cached_property
    def indices(self) -> Array:
        """int32, (rows, k)."""
        return read_only(self._home.take_where_it_fits(self._native.indices()))

    @cached_property
    def distances(self) -> Array:
        """float32, (rows, k)."""
        return read_only(self._home.take_where_it_fits(self._native.distances()))

    def figures(self) -> dict[str, Any]:
        """What the command line prints, and a saved file records."""
        return {name: getattr(self, attribute) for name, attribute in _FIGURES.items()}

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
        own = self._own_rows(len(host.indices))
        return np.column_stack([own, host.indices]), np.pad(host.distances, ((0, 0), (1, 0)))

    def _own_rows(self, count: int) -> NDArray[np.int32]:
        first = 0 if self._ranks is None else self._native.indices().joined(-1).offset
        return np.arange(first, first + count, dtype=np.int32)

    def columns(self) -> dict[str, NDArray[Any]]:
        """A table with a line for each neighbour, for `pandas.DataFrame`. Ranks count from 1."""
        host = self.on_host()
        return {
            "query" if self.answers_queries else "row": self._own_rows(len(host.indices)).repeat(self.k),
            "rank": np.tile(np.arange(1, self.k + 1, dtype=np.int32), len(host.indices)),
            "neighbor": host.indices.reshape(-1),
            "distance": host.distances.reshape(-1),
        }

    def fuzzy_graph(self) -> Graph:
        """The symmetric graph of UMAP's fuzzy weights, which scanpy calls connectivities."""
        return Graph(_core.fuzzy_graph(self._any_native()), self._home, self._ranks)

    def to_graph(self, **options: Any) -> Graph:
        """The edges from each row to its neighbours, weighted by distance. Options are `build_graph`'s.

        It is built in this context, unless the options name a device, shards, ranks or another context.
        """
        if self.answers_queries:
            raise InputError("queries are not vertices: only the vectors' own neighbours make a graph")
        if self._home.gpu >= 0 and self._home.library is None:  # its arrays cannot be reshaped
            return self.on_host().to_graph(**options)
        if self._is_detached:
            sources = np.arange(self.row_count, dtype=np.int32).repeat(self.k)
        else:
            sources = self._home.take(self._native.edge_sources(), flat=True)
            options = self._with_own_split(options)
        options.setdefault("order", "keep")
        columns = [
            [Chunk(column)] for column in (sources, self.indices.reshape(-1), self.distances.reshape(-1))
        ]
        return build_graph(
            EdgeTable(columns[0], columns[1], columns[2], weights_are_distances=True), **options
        )

    def _with_own_split(self, options: dict[str, Any]) -> dict[str, Any]:
        if options.get("context") is not None:
            return options
        if options.keys() & {"device", "shards", "comm"}:
            return {"device": self.device, "comm": self._ranks} | options
        return options | {"context": self.context}

    def _native_from_arrays(self) -> _core.KnnGraph:
        """On the CPU. The arrays are what an unpickled graph has, and what a caller may have changed."""
        host = self.on_host()
        with together(self._ranks):
            indices, distances = (
                _core.share_rows(np.ascontiguousarray(array)) for array in (host.indices, host.distances)
            )
        return _core.knn_from_arrays(indices, distances, self._info(), _on_host(self._ranks))

    def _info(self) -> _core.KnnInfo:
        info = _core.KnnInfo()
        info.rows, info.vectors, info.length, info.k = self.row_count, self.vector_count, self.length, self.k
        info.metric, info.include_self = _core.Metric[self.metric], self.include_self
        info.answers_queries = self.answers_queries
        info.method = _core.KnnMethod[self.method]
        info.recall, info.sampled_rows = self.recall, self.sampled_rows
        info.probes, info.rounds = self.probes, self.rounds
        return info

    def save(self, path: str | PathLike[str]) -> None:
        """Write `indices` and `distances` to a .npz file, or `columns` to a .csv file, atomically."""
        with together(self._ranks):
            check_suffix(Path(path), KNN_SUFFIXES)
        if Path(path).suffix.lower() == ".csv":
            write_csv(Path(path), self.columns(), self._ranks)
            return
        changed = f"{path}: the graph's arrays were changed, so it would not load"
        try:
            graph = self._native_from_arrays()
        except InputError as error:
            raise InputError(f"{changed}: {error}") from None
        if graph.digest() != self.digest:
            raise InputError(f"{changed}: use numpy.savez")
        _core.save_knn(graph, path)


class NeighborLists(ImmutableResult[_core.NeighborLists]):
    """From `dedup_neighbors`: `indices`, `distances` if any were given, and how many slots were `filled`."""

    def __init__(self, lists: _core.NeighborLists, home: Home, ranks: _core.Ranks | None) -> None:
        super().__init__(lists, home, ranks)
        self.filled = lists.filled

    def __repr__(self) -> str:
        return f"<NeighborLists: {self.filled:,} slots filled, on {self.device}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.on_host().indices, dtype, copy=bool(copy or dtype))

    @cached_property
    def indices(self) -> Array:
        """The k ids of each row."""
        return self._home.take_where_it_fits(self._native.indices())

    @cached_property
    def distances(self) -> Array | None:
        """The distance of each id, if any were given."""
        distances = self._native.distances()
        return None if distances is None else self._home.take_where_it_fits(distances)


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
    return table_chunks(ids, name)


def warn_of_underflow(graph: _core.KnnGraph, ranks: _core.Ranks | None) -> None:
    if (underflowed := graph.info.underflowed_rows) and is_first(ranks):
        warnings.warn(
            f"the distances of {underflowed:,} rows are too small for float32, so their neighbours are in no"
            f" true order; the recall, {graph.info.recall:.4g}, counts those that may be the wrong ones",
            RuntimeWarning,
            stacklevel=3,
        )


def knn_graph(
    vectors: Array | VectorSet,
    k: int = KNN_DEFAULTS.k,
    *,
    metric: Metric | str | None = None,
    exact: bool = KNN_DEFAULTS.exact,
    include_self: bool = KNN_DEFAULTS.include_self,
    seed: int = KNN_DEFAULTS.seed,
    recall: float = KNN_DEFAULTS.recall,
    start: Array | KnnGraph | Literal["random"] | None = None,
    queries: Array | VectorSet | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> KnnGraph:
    """Find each row's k nearest rows; with `queries`, those of each query, exactly.

    The metric is Euclidean, unless the vectors' file names another. Unless the search is exact, it goes on
    until a sample shows the wanted `recall`; a lower one is faster. `start` begins NN-descent from a graph of
    yours, or from a "random" one, in place of the scan of k-means cells. With `include_self` each row comes
    first in its own list, and counts towards k. Without `start`, points of up to six columns are searched
    exactly under the Euclidean and Manhattan metrics.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        if isinstance(start, str) and start != "random":
            raise InputError(f"start must be 'random' or a graph, not {start!r}")
        check_same_order(getattr(vectors, "columns", ()), getattr(queries, "columns", ()), "the queries")
        options = _core.KnnOptions()
        options.k, options.seed = count_from(k, "k"), seed_from(seed)
        options.metric = metric_for(vectors, metric)
        options.exact, options.include_self = bool(exact), bool(include_self)
        options.recall = number(recall, "recall")
        options.random_start = isinstance(start, str)
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
        rows = table_chunks(vectors, "vectors")
        asked = [] if queries is None else table_chunks(queries, "queries")
        begun = [] if start is None or isinstance(start, str) else _id_chunks(start, "start")
        sources = [source_of(chunks) for chunks in (rows, begun, asked)]
    graph = _core.knn_graph(sources[0], options, sources[1], sources[2])
    warn_of_underflow(graph, ranks)
    return KnnGraph(graph, Home.of((asked or rows)[0].array), ranks)


def load_knn(path: str | PathLike[str], *, context: Context | None = None) -> KnnGraph:
    """Open a .npz file that `KnnGraph.save` wrote.

    The whole graph comes to the host, or else the shards of `context` take equal runs of its rows.
    """
    ranks = ranks_of(None, context)
    execution = (
        _on_host(None) if context is None else make_execution("auto", None, None, ranks, None, context)
    )
    with in_plain_form(Path(path), ("indices", "distances"), ranks) as plain:
        graph = KnnGraph(_core.load_knn(plain, execution), Home(), ranks)
    graph._is_detached = context is None
    return graph


def dedup_neighbors(
    indices: Array,
    k: int,
    *,
    distances: Array | None = None,
    seed: int = _DEDUP_DEFAULTS.seed,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> NeighborLists:
    """Keep the first k ids of each row that are valid row numbers, no repeats, and not the row itself.

    A short row is filled with distinct random ids. `distances` move with their ids; a filled slot gets
    infinity.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        ids = _id_chunks(indices, "indices")
        sources = (
            source_of(ids),
            source_of([] if distances is None else table_chunks(distances, "distances")),
        )
        options = _core.DedupOptions()
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
        options.k, options.seed = count_from(k, "k"), seed_from(seed)
    return NeighborLists(_core.dedup_neighbors(*sources, options), Home.of(ids[0].array), ranks)
