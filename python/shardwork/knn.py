"""Vectors to their k-nearest-neighbour graph."""

import warnings
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, Chunk, Home, chunks_of, read_only, source_of
from ._core import InputError
from ._execution import Progress, choice, count_from, make_execution, number, seed_from
from ._files import check_suffix, saved_figures
from ._knn_checks import check_figures, check_values, digest_of
from ._ranks import Comm, is_first, ranks_of, together
from ._results import RUN_FIGURES, ImmutableResult
from .formats.npz import read_member, write_result
from .formats.vectors import VectorSet, check_same_order
from .graph import Graph, build_graph

Metric: TypeAlias = Literal["euclidean", "sqeuclidean", "cosine", "inner_product"]
_FILE_VERSION = 1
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
_METRIC_SPELLINGS = {"l2": "euclidean", "angular": "cosine", "dot": "inner_product", "ip": "inner_product"}


def metric_named(name: str) -> _core.Metric:
    spelled = str(name).lower().replace("-", "_")
    return choice("metric", _METRIC_SPELLINGS.get(spelled, spelled), _core.Metric)


class KnnGraph(ImmutableResult[_core.KnnGraph]):
    """Each row's k nearest neighbours, ascending by (distance, id).

    `recall` is measured on `sampled_rows` rows, and is 1 if `method` is "exact", unless distances were too
    small for float32 to tell apart. Under MPI the counts describe the whole graph, arrays hold this rank's
    rows, and `digest`, `to_graph` and `save` are collective.
    """

    _is_detached = False
    """Loaded or unpickled: it holds its arrays and figures, and nothing of the job that made them."""

    def __init__(
        self,
        graph: _core.KnnGraph,
        home: Home,
        ranks: _core.Ranks | None,
        options: _core.KnnOptions,
        answers_queries: bool,
    ) -> None:
        super().__init__(graph, home, ranks)
        info = graph.info
        self.row_count, self.vector_count, self.length, self.k = info.rows, info.vectors, info.length, info.k
        self.metric, self.include_self = options.metric.name, options.include_self
        self.answers_queries = answers_queries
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
        first = 0 if self._ranks is None else self._native.indices().joined(-1).offset
        own = np.arange(first, first + len(host.indices), dtype=np.int32)
        return np.column_stack([own, host.indices]), np.pad(host.distances, ((0, 0), (1, 0)))

    def to_graph(self, **options: Any) -> Graph:
        """The edges from each row to its neighbours, weighted by distance. Options are `build_graph`'s."""
        if self.answers_queries:
            raise InputError("queries are not vertices: only the vectors' own neighbours make a graph")
        if self._home.gpu >= 0 and self._home.library is None:  # its arrays cannot be reshaped
            return self.on_host().to_graph(**options)
        defaults: dict[str, Any] = {"order": "keep", "comm": self._ranks}
        if self._is_detached:
            sources = np.arange(self.row_count, dtype=np.int32).repeat(self.k)
        else:
            sources, defaults["device"] = self._home.take(self._native.edge_sources(), flat=True), self.device
        return build_graph(
            sources, self.indices.reshape(-1), self.distances.reshape(-1), **defaults | options
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write `indices` and `distances` to a .npz file, atomically."""
        with together(self._ranks):
            check_suffix(Path(path), (".npz",))
        host = self.on_host()
        arrays = {"indices": host.indices, "distances": host.distances}
        figures = {"job": "knn", "version": _FILE_VERSION} | self.figures()
        if digest_of(host.indices, host.distances, self._ranks) != self.digest:
            raise InputError(
                f"{path}: the graph's arrays were changed, so it would not load: use numpy.savez"
            )
        with together(self._ranks):
            check_values(path, host.indices, host.distances, self.vector_count)
        write_result(Path(path), figures | {"answers_queries": self.answers_queries}, arrays, {}, self._ranks)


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
        return self._home.take_where_it_fits(self._native.indices())

    @cached_property
    def distances(self) -> Array | None:
        distances = self._native.distances()
        return None if distances is None else self._home.take_where_it_fits(distances)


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
        options.k, options.metric, options.seed = count_from(k, "k"), metric_named(metric), seed_from(seed)
        options.exact, options.include_self = bool(exact), bool(include_self)
        options.recall = number(recall, "recall")
        options.random_start = isinstance(start, str)
        options.execution = make_execution(device, shards, memory, ranks, progress)
        rows = _table_chunks(vectors, "vectors")
        asked = [] if queries is None else _table_chunks(queries, "queries")
        begun = [] if start is None or isinstance(start, str) else _id_chunks(start, "start")
        sources = [source_of(chunks) for chunks in (rows, begun, asked)]
    graph = _core.knn_graph(sources[0], options, sources[1], sources[2])
    if (underflowed := graph.info.underflowed_rows) and is_first(ranks):
        warnings.warn(
            f"the distances of {underflowed:,} rows are too small for float32, so their neighbours are in no"
            f" true order; the recall, {graph.info.recall:.4g}, counts those that may be the wrong ones",
            RuntimeWarning,
            stacklevel=2,
        )
    return KnnGraph(graph, Home.of((asked or rows)[0].array), ranks, options, queries is not None)


def load_knn(path: str | PathLike[str]) -> KnnGraph:
    """Open a .npz file that `KnnGraph.save` wrote. The whole graph comes to the host."""
    figures = saved_figures(Path(path), "knn", _FILE_VERSION)
    check_figures(path, figures)
    state = {attribute: figures[name] for name, attribute in _FIGURES.items()}
    state |= {name: read_member(Path(path), name) for name in ("indices", "distances")}
    if not state["indices"].shape == state["distances"].shape == (figures["rows"], figures["k"]):
        raise InputError(f"{path}: its indices and distances do not have the shape that it records")
    check_values(path, state["indices"], state["distances"], figures["vectors"])
    if digest_of(state["indices"], state["distances"], None) != figures["digest"]:
        raise InputError(f"{path}: its arrays do not match its digest")
    # The earliest files do not say.
    state["answers_queries"] = figures.get("answers_queries", figures["rows"] != figures["vectors"])
    graph = KnnGraph.__new__(KnnGraph)
    graph.__setstate__(
        state | dict.fromkeys(RUN_FIGURES, 0) | {"device": "cpu", "shards": 1, "transport": "threads"}
    )
    return graph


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
        execution = make_execution(device, shards, memory, ranks, progress)
        k, seed = count_from(k, "k"), seed_from(seed)
    return NeighborLists(_core.dedup_neighbors(*sources, k, seed, execution), Home.of(ids[0].array), ranks)
