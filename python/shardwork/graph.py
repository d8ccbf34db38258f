"""An edge list with any ids to a renumbered, partitioned CSR graph."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from . import _core
from ._arrays import Array, Chunk, Home, read_only, source_of
from ._core import InputError
from ._execution import Progress, choice, make_execution, number, whole_number
from ._ids import as_strings, encode_ids, id_column
from ._ranks import Comm, own_rank, ranks_of, together
from ._results import ImmutableResult
from .context import Context
from .formats.edges import EdgeTable
from .formats.graph_files import SAVED_ARRAYS, write_graph
from .formats.npz import in_plain_form

Label: TypeAlias = int | str
Order: TypeAlias = Literal["id", "degree", "keep"]
UNREACHABLE = 2**63 - 1
GRAPH_DEFAULTS = _core.GraphOptions()
PAGERANK_DEFAULTS = _core.PageRankOptions()
RMAT_DEFAULTS = _core.RmatOptions()
_DEFAULT_ORDER = cast(Order, GRAPH_DEFAULTS.order.name)
# C++ returns ranks that have not settled, and says so. Here that is an error, so it must come late.
_MOST_PAGERANK_ITERATIONS = 10_000


@dataclass(frozen=True)
class GraphBlock:
    """The edges from one range of vertices to another, in CSR. Vertex numbers are global.

    A block with fewer edges than rows lists those that have one in `rows`, and has offsets for these alone.
    """

    place: tuple[int, int]
    row_range: tuple[int, int]
    column_range: tuple[int, int]
    rows: Array | None
    offsets: Array
    neighbors: Array
    weights: Array | None
    positions: Array | None


def _restart_weights(personalization: Any) -> dict[Label, float]:
    """From a mapping or a Series, from several labels, or from one."""
    if hasattr(personalization, "items"):
        return dict(personalization.items())
    is_one = isinstance(personalization, str) or not isinstance(personalization, Iterable)
    labels = personalization.tolist() if getattr(personalization, "ndim", 0) else personalization
    return dict.fromkeys([labels] if is_one else labels, 1.0)


def _small_count(value: Any, name: str) -> int:
    if abs(count := whole_number(value, name)) >= 2**31:
        raise InputError(f"{name} must be below 2^31, not {count}")
    return count


class Graph(ImmutableResult[_core.Graph]):
    """An immutable CSR graph. `labels[v]` is the id of vertex v.

    Under MPI the counts describe the whole graph, arrays hold this rank's rows and their edges, and every
    method, `digest`, and `labels` of strings are collective.
    """

    def __init__(self, graph: _core.Graph, home: Home, ranks: _core.Ranks | None) -> None:
        super().__init__(graph, home, ranks)
        self._names = graph.names
        info = graph.info
        self.has_string_labels = self._names is not None
        self.vertex_count = info.vertices
        self.edge_count = info.edges
        self.loop_count = info.loops
        self.max_degree = info.max_degree
        self.degree_segments = tuple(info.degree_segments) if info.degree_segments else None
        self.shard_rows = tuple(info.shard_rows)
        self.shard_edges = tuple(info.shard_edges)

    def __repr__(self) -> str:
        return f"<Graph: {self.vertex_count:,} vertices, {self.edge_count:,} edges, on {self.device}>"

    def _take(self, column: _core.ShardedArray) -> Array:
        return read_only(self._home.take(column, flat=True))

    def _take_labels(self, labels: _core.ShardedArray, home: Home) -> Array:
        if self._names is None:
            return home.take(labels, flat=True)
        return np.array(self._names.decode(labels.joined(-1).numpy(True)).tolist(), dtype=object)

    def _label_codes(self, labels: Array) -> Array:
        with together(self._ranks):
            column = id_column(labels, "labels")
            if self._names is None and isinstance(column, _core.Strings):
                raise InputError("this graph's labels are integers, not strings")
        return column if self._names is None else np.array(self._names.find(as_strings(column)), np.int64)

    def _known_labels(self, labels: Sequence[Label]) -> list[int]:
        codes: list[int] = self._label_codes(labels).tolist()
        if self._names is not None and -1 in codes:
            raise InputError(f"the graph has no vertex with the label {labels[codes.index(-1)]}")
        return codes

    def figures(self) -> dict[str, Any]:
        """What the command line prints, and a saved file records."""
        return {
            "vertices": self.vertex_count,
            "edges": self.edge_count,
            "loops": self.loop_count,
            "max_degree": self.max_degree,
            "degree_segments": self.degree_segments,
            "ids": "strings" if self.has_string_labels else "integers",
            "weighted": self._native.info.weighted,
            "digest": self.digest,
        }

    @cached_property
    def offsets(self) -> Array:
        """int64: each row's first edge, and then the end of the last."""
        return self._take(self._native.offsets())

    @cached_property
    def neighbors(self) -> Array:
        """Ascending in each row; int32 below 2^31 vertices, else int64."""
        return self._take(self._native.neighbors())

    @cached_property
    def labels(self) -> Array:
        """The id of each vertex: int64, or strings."""
        return read_only(self._take_labels(self._native.labels(), self._home))

    @cached_property
    def weights(self) -> Array | None:
        return self._take(self._native.weights()) if self._native.info.weighted else None

    @cached_property
    def positions(self) -> Array | None:
        """Each stored edge's place in the input, if asked for: `values[graph.positions]` follows it."""
        return self._take(self._native.positions()) if self._native.info.has_positions else None

    def vertex_of(self, labels: Array) -> Array:
        """The vertex of each label, or -1."""
        codes = self._label_codes(labels)
        return Home.of(codes).take(self._native.vertex_of(source_of([Chunk(codes)])), flat=True)

    def label_of(self, vertices: Array) -> Array:
        with together(self._ranks):
            column = id_column(vertices, "vertices")
            source = source_of([Chunk(column)])
        return self._take_labels(self._native.label_of(source), Home.of(column))

    def row_ranges(self, parts: int) -> list[int]:
        """The starts of consecutive row ranges that are balanced by edges, and then the vertex count."""
        return self._native.row_ranges(_small_count(parts, "parts"))

    def blocks(self, rows: int, columns: int) -> list[GraphBlock]:
        """Cut by `row_ranges(rows)` and `row_ranges(columns)`, row-major. Under MPI, this rank's blocks."""

        def take(part: _core.Slice | None) -> Array | None:
            return part and self._home.wrap(part if self._home.gpu >= 0 else part.on_host(), flat=True)

        return [
            GraphBlock(
                (block.place[0], block.place[1]),
                block.row_range,
                block.column_range,
                *map(take, (block.rows, block.offsets, block.neighbors, block.weights, block.positions)),
            )
            for block in self._native.blocks(_small_count(rows, "rows"), _small_count(columns, "columns"))
        ]

    def weak_components(self) -> tuple[int, Array]:
        """The number of components, and for each vertex the smallest label in its own."""
        components = self._native.weak_components()
        return components.count, self._take_labels(components.labels, self._home)

    def bfs(self, source: Label) -> Array:
        """For each vertex the fewest edges from the one with this label, or `UNREACHABLE`."""
        return self._home.take(self._native.bfs(*self._known_labels([source])), flat=True)

    def pagerank(
        self,
        damping: float = PAGERANK_DEFAULTS.damping,
        *,
        personalization: Mapping[Label, float] | Iterable[Label] | Label | None = None,
        tolerance: float = PAGERANK_DEFAULTS.tolerance,
        iterations: int | None = None,
    ) -> Array:
        """Each vertex's rank, ignoring weights. Walks restart at the labels of `personalization`, if any.

        It runs until the ranks change by less than `tolerance` in all, or for exactly `iterations`.
        """
        options = _core.PageRankOptions()
        if personalization is not None:
            weights = _restart_weights(personalization)
            if not weights:
                raise InputError("the personalization is empty")
            restarts = zip(self._known_labels(list(weights)), map(float, weights.values()), strict=True)
            options.personalization = list(restarts)
        options.damping = number(damping, "damping")
        if iterations is None:
            options.max_iterations, options.tolerance = (
                _MOST_PAGERANK_ITERATIONS,
                number(tolerance, "tolerance"),
            )
        else:
            options.max_iterations, options.tolerance = _small_count(int(iterations), "iterations"), 0
        result = self._native.pagerank(options)
        if iterations is None and not result.converged:
            raise InputError(
                f"PageRank did not settle in {result.iterations} iterations: raise the tolerance"
            )
        return self._home.take(result.ranks, flat=True)

    def to_scipy(self) -> Any:
        """A `csr_array` of the weights, or of ones. Parallel edges stay separate entries."""
        from scipy.sparse import csr_array

        host = self.on_host()
        values = np.ones(len(host.neighbors), np.float32) if host.weights is None else host.weights
        offsets = host.offsets - host.offsets[0]
        return csr_array((values, host.neighbors, offsets), (len(offsets) - 1, self.vertex_count), copy=True)

    def _tensors(self, *columns: _core.ShardedArray) -> list[Any]:
        import torch

        return [torch.as_tensor(Home(self._home.gpu, "torch").take(column, flat=True)) for column in columns]

    def to_torch(self) -> Any:
        """A sparse CSR tensor of the weights, or of ones; on the GPU if the input was there."""
        import torch

        offsets, neighbors = self._tensors(self._native.offsets(), self._native.neighbors())
        weighted = self._native.info.weighted
        values = (
            self._tensors(self._native.weights())[0].clone()
            if weighted
            else torch.ones_like(neighbors, dtype=torch.float32)
        )
        size = len(offsets) - 1, self.vertex_count
        return torch.sparse_csr_tensor(
            offsets - offsets[0], neighbors.long(), values, size, check_invariants=False
        )

    def edge_index(self) -> Any:
        """The (2, edges) int64 tensor of sources and targets that PyTorch Geometric takes."""
        import torch

        offsets, neighbors = self._tensors(self._native.offsets(), self._native.neighbors())
        first_row = self.shard_rows[own_rank(self._ranks)]
        return torch.stack([torch.repeat_interleave(offsets.diff()) + first_row, neighbors.long()])

    def to_networkx(self) -> Any:
        """A `MultiDiGraph` on the labels, with the edge attribute "weight" if there are weights."""
        import networkx

        host = self.on_host()
        columns = [np.repeat(host.labels, np.diff(host.offsets)), host.label_of(host.neighbors)]
        graph = networkx.MultiDiGraph()
        graph.add_nodes_from(host.labels.tolist())
        if host.weights is None:
            graph.add_edges_from(zip(*(column.tolist() for column in columns), strict=True))
        else:
            graph.add_weighted_edges_from(
                zip(*(column.tolist() for column in (*columns, host.weights)), strict=True)
            )
        return graph

    def save(self, path: str | PathLike[str], **vertex_values: Array) -> None:
        """Write .npz, Matrix Market (.mtx), or a table of the vertices (.csv), atomically.

        `vertex_values` are NumPy arrays with a value for each vertex, for .npz and .csv.
        """
        write_graph(Path(path), self.on_host(), self._native, vertex_values, self._ranks)


def _weights(weights: Array) -> Array:
    return np.asarray(weights) if isinstance(weights, list | tuple) else weights


def _integers(values: Array, name: str) -> Array:
    if isinstance(column := id_column(values, name), _core.Strings):
        raise InputError(f"{name} must be integers, not strings")
    return column


def _edge_table(sources: Array, targets: Array, weights: Array) -> EdgeTable:
    if isinstance(sources, EdgeTable):
        if targets is not None or weights is not None:
            raise InputError("an edge table brings its own targets and weights")
        return sources
    if targets is None:
        raise InputError("give sources and targets (of a table, *table.T), or the result of read_edges")
    ends = [Chunk(id_column(sources, "sources"))], [Chunk(id_column(targets, "targets"))]
    return EdgeTable(*ends, [] if weights is None else [Chunk(_weights(weights))])


def build_graph(
    sources: Array | EdgeTable,
    targets: Array | None = None,
    weights: Array | None = None,
    *,
    vertices: Array | None = None,
    order: Order = _DEFAULT_ORDER,
    symmetrize: bool = GRAPH_DEFAULTS.symmetrize,
    drop_loops: bool = GRAPH_DEFAULTS.drop_loops,
    duplicates: Literal["keep", "first", "min", "max", "sum"] | None = None,
    transpose: bool = GRAPH_DEFAULTS.transpose,
    positions: bool = GRAPH_DEFAULTS.positions,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Graph:
    """Build a CSR graph from integer or string ids. `vertices` adds some that need not have edges.

    Edges are transposed, then loops are dropped, then edges are mirrored, then duplicates are merged: by
    default not at all, or by "min" when symmetrizing. Vertices are then numbered by label, by descending
    out-degree, or, with "keep", as they are.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        table = _edge_table(sources, targets, weights)
        listed = [] if vertices is None else [Chunk(id_column(vertices, "vertices"))]
        ids = [list(table.sources), list(table.targets), table.vertices + listed]
        options = _core.GraphOptions()
        options.order = choice("order", order, _core.VertexOrder)
        options.symmetrize, options.drop_loops = bool(symmetrize), bool(drop_loops)
        if duplicates is not None:
            options.duplicates = choice("duplicates", duplicates, _core.Duplicates)
        options.transpose, options.positions = bool(transpose), bool(positions)
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
    names = encode_ids(ids, ranks)
    with together(ranks):
        if names is not None and table.vertex_range != (0, 0):
            raise InputError("string ids cannot be mixed with a file that numbers its vertices from 1")
        columns = [source_of(chunks) for chunks in (ids[0], ids[1], table.weights, ids[2], table.positions)]
    graph = _core.build_graph(columns, table.vertex_range, table.is_saved_graph, names, options)
    return Graph(graph, Home.of(ids[0][0].array), ranks)


def graph_from_csr(
    offsets: Array,
    neighbors: Array,
    weights: Array | None = None,
    *,
    labels: Array | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Graph:
    """Take a graph whose vertices are numbered already, such as SciPy's `indptr`, `indices` and `data`.

    `labels` are distinct integers or strings, one for each row; by default they are the vertex numbers. A row
    whose neighbours do not ascend is sorted. Under MPI each rank passes consecutive rows.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        execution = make_execution(device, shards, memory, ranks, progress, context)
        rows = [[Chunk(_integers(offsets, "offsets"))], [Chunk(_integers(neighbors, "neighbors"))]]
        values = [] if weights is None else [Chunk(_weights(weights))]
        ids = [] if labels is None else [Chunk(id_column(labels, "labels"))]
    names = encode_ids([ids], ranks)
    with together(ranks):
        arrays = [source_of(chunks) for chunks in (*rows, values, ids)]
    return Graph(_core.graph_from_csr(arrays, names, execution), Home.of(rows[1][0].array), ranks)


def load_graph(
    path: str | PathLike[str],
    *,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
) -> Graph:
    """Open a .npz file that `Graph.save` wrote, on any split."""
    ranks = ranks_of(comm, context)
    with together(ranks):
        execution = make_execution(device, shards, memory, ranks, None, context)
    with in_plain_form(Path(path), SAVED_ARRAYS, ranks) as plain:
        return Graph(_core.load_graph(plain, execution), Home(), ranks)


def rmat_edges(
    scale: int,
    edges: int | None = None,
    *,
    quadrants: Sequence[float] = tuple(RMAT_DEFAULTS.quadrants),
    scramble: bool = RMAT_DEFAULTS.scramble,
    seed: int = RMAT_DEFAULTS.seed,
    like: Array | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
) -> tuple[Array, Array]:
    """The sources and targets of an R-MAT graph, 16 edges a vertex by default.

    They do not depend on the split. They are NumPy arrays, or on the GPU and in the library of `like`.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        options = _core.RmatOptions()
        options.execution = make_execution(device, shards, memory, ranks, None, context)
        scale, edges, seed = int(scale), None if edges is None else int(edges), int(seed)
        if max(abs(scale) << 32, abs(edges or 0)) >= 2**63 or len(quadrants) != 3:
            raise InputError(
                "R-MAT takes a scale up to 62, fewer than 2^63 edges, and the quadrants a, b and c"
            )
        options.scale, options.edges, options.quadrants = scale, edges, quadrants
        options.scramble, options.seed = bool(scramble), seed % 2**64
    sources, targets = _core.rmat_edges(options)
    return Home.of(like).take(sources, flat=True), Home.of(like).take(targets, flat=True)
