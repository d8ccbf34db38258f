"""A graph's arrays, and what can be asked of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays import Array, Chunk, Home, read_only, source_of
from .._core import InputError
from .._execution import make_execution, number, seed_from, whole_number
from .._ids import as_strings, encode_ids, id_column
from .._ranks import own_rank, together
from .._results import ImmutableResult
from ..formats.graph_files import write_graph
from . import hand_offs
from .communities import Communities

Label: TypeAlias = int | str
UNREACHABLE = 2**63 - 1
PAGERANK_DEFAULTS = _core.PageRankOptions()
LEIDEN_DEFAULTS = _core.LeidenOptions()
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

    def __repr__(self) -> str:
        rows, columns = ("{:,} to {:,}".format(*ends) for ends in (self.row_range, self.column_range))
        return f"<GraphBlock: rows {rows}, columns {columns}, {len(self.neighbors):,} edges>"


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


def _decoded(names: _core.Dictionary, codes: _core.Slice) -> Array:
    return np.array(names.decode(codes.numpy(True)).tolist(), dtype=object)


class Graph(ImmutableResult[_core.Graph]):
    """An immutable CSR graph. `labels[v]` is the id of vertex v.

    Under MPI the counts describe the whole graph, arrays hold this rank's rows and their edges, and every
    method, `digest`, and `labels` of strings are collective.
    """

    def __init__(
        self, graph: _core.Graph, home: Home, ranks: _core.Ranks | None, weights_are_distances: bool = False
    ) -> None:
        super().__init__(graph, home, ranks)
        self.weights_are_distances = weights_are_distances
        """As they are in a graph of nearest neighbours. `leiden` then ignores them by default."""
        self._names = graph.names
        info = graph.info
        self.has_string_labels = self._names is not None
        self.is_weighted = info.weighted
        self.vertex_count = info.vertices
        self.edge_count = info.edges
        self.loop_count = info.loops
        self.max_degree = info.max_degree
        self.degree_segments = tuple(info.degree_segments) if info.degree_segments else None
        self.shard_rows = tuple(info.shard_rows)
        self.shard_edges = tuple(info.shard_edges)

    def __repr__(self) -> str:
        return f"<Graph: {self.vertex_count:,} vertices, {self.edge_count:,} edges, on {self.device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._ranks is not None:
            raise InputError("a graph that lies on MPI ranks cannot be pickled: save it")
        host = self.on_host()
        arrays = host.offsets, host.neighbors, host.weights, host.labels, host.positions
        return _unpickled, (
            arrays,
            self.has_string_labels,
            self.degree_segments is not None,
            self.weights_are_distances,
        )

    def _take(self, column: _core.ShardedArray) -> Array:
        return read_only(self._home.take(column, flat=True))

    def _take_labels(self, labels: _core.ShardedArray, home: Home) -> Array:
        if self._names is None:
            return home.take(labels, flat=True)
        return _decoded(self._names, labels.joined(-1))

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
            "weighted": self.is_weighted,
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
        """One for each edge, or None if the graph has no weights."""
        return self._take(self._native.weights()) if self.is_weighted else None

    @cached_property
    def positions(self) -> Array | None:
        """Each stored edge's place in the input, if asked for: `values[graph.positions]` follows it."""
        return self._take(self._native.positions()) if self._native.info.has_positions else None

    @cached_property
    def degrees(self) -> Array:
        """int64: the edges that leave each vertex."""
        return self._take(self._native.degrees())

    def neighbors_of(self, label: Label) -> Array:
        """The labels that this label's edges lead to, in the order of `neighbors`."""
        found = self._native.neighbors_of(*self._known_labels([label]))
        if self._names is None:
            return self._home.take_slice(found)
        return _decoded(self._names, found.on_host())

    def subgraph(self, labels: Array) -> "Graph":
        """The vertices with these labels, in their present order, and all edges among them."""
        codes = self._label_codes(labels)
        with together(self._ranks):
            if self._names is not None and len(unknown := np.flatnonzero(codes < 0)):
                label = as_strings(id_column(labels, "labels")).tolist()[unknown[0]]
                raise InputError(f"the graph has no vertex with the label {label}")
            source = source_of([Chunk(codes)])
        return Graph(self._native.subgraph(source), self._home, self._ranks, self.weights_are_distances)

    def vertex_of(self, labels: Array) -> Array:
        """The vertex of each label, or -1."""
        codes = self._label_codes(labels)
        return Home.of(codes).take(self._native.vertex_of(source_of([Chunk(codes)])), flat=True)

    def label_of(self, vertices: Array) -> Array:
        """The id of each of these vertex numbers."""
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
            return part and self._home.take_slice(part)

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

    def shortest_paths(self, source: Label) -> Array:
        """For each vertex the least sum of weights from the one with this label, or infinity."""
        return self._home.take(self._native.shortest_paths(*self._known_labels([source])), flat=True)

    def core_numbers(self) -> Array:
        """For each vertex the largest k whose k-core holds it. Directions, loops and repeats are ignored."""
        return self._home.take(self._native.core_numbers(), flat=True)

    def triangle_counts(self) -> Array:
        """The triangles that each vertex is a corner of. Directions, loops and repeats are ignored."""
        return self._home.take(self._native.triangle_counts(), flat=True)

    def leiden(
        self,
        resolution: float = LEIDEN_DEFAULTS.resolution,
        seed: int = LEIDEN_DEFAULTS.seed,
        *,
        iterations: int = LEIDEN_DEFAULTS.iterations,
        weighted: bool | None = None,
    ) -> Communities:
        """Connected communities of high modularity. A higher resolution gives more and smaller ones.

        Directions are ignored. A weight is the strength of a tie; weights are used by default, unless they
        are the distances of nearest neighbours.
        """
        options = _core.LeidenOptions()
        options.resolution, options.seed = number(resolution, "the resolution"), seed_from(seed)
        options.iterations = _small_count(iterations, "iterations")
        options.weighted = not self.weights_are_distances if weighted is None else bool(weighted)
        return Communities(self._native.leiden(options), self._home)

    def pagerank(
        self,
        damping: float = PAGERANK_DEFAULTS.damping,
        *,
        personalization: Mapping[Label, float] | Iterable[Label] | Label | None = None,
        tolerance: float = PAGERANK_DEFAULTS.tolerance,
        iterations: int | None = None,
        weighted: bool = PAGERANK_DEFAULTS.weighted,
    ) -> Array:
        """Each vertex's rank. Weights count only if `weighted`. Walks restart at any `personalization`.

        It runs until the ranks change by less than `tolerance` in all, or for exactly `iterations`.
        """
        options = _core.PageRankOptions()
        if personalization is not None:
            weights = _restart_weights(personalization)
            if not weights:
                raise InputError("the personalization is empty")
            restarts = zip(self._known_labels(list(weights)), map(float, weights.values()), strict=True)
            options.personalization = list(restarts)
        options.damping, options.weighted = number(damping, "damping"), bool(weighted)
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
        return hand_offs.to_scipy(self.on_host())

    def _tensors(self, *columns: _core.ShardedArray) -> list[Any]:
        import torch

        return [torch.as_tensor(Home(self._home.gpu, "torch").take(column, flat=True)) for column in columns]

    def to_torch(self, dtype: Any = None) -> Any:
        """A sparse CSR tensor of the weights, or of ones; on the GPU if the input was there.

        PyTorch's layers want `dtype=torch.float32`.
        """
        weights = [self._native.weights()] if self.is_weighted else []
        arrays = self._tensors(self._native.offsets(), self._native.neighbors(), *weights)
        return hand_offs.to_torch(self.vertex_count, dtype, *arrays)

    def edge_index(self, *, transpose: bool = False) -> Any:
        """The (2, edges) int64 tensor of sources and targets that PyTorch Geometric takes.

        Its messages flow from source to target. With `transpose` each vertex hears from its neighbours.
        """
        offsets, neighbors = self._tensors(self._native.offsets(), self._native.neighbors())
        return hand_offs.edge_index(offsets, neighbors, self.shard_rows[own_rank(self._ranks)], transpose)

    def to_networkx(self, create_using: Any = None) -> Any:
        """A `MultiDiGraph` on the labels, or the class given, such as `networkx.Graph`.

        Any weights are the edge attribute "weight".
        """
        return hand_offs.to_networkx(self.on_host(), create_using)

    def to_pandas(self, **vertex_values: Array) -> Any:
        """A data frame of each vertex's degree and these values, indexed by label."""
        return hand_offs.to_pandas(self.on_host(), vertex_values)

    def save(self, path: str | PathLike[str], **vertex_values: Array) -> None:
        """Write .npz, Matrix Market (.mtx), or a table of the vertices (.csv), atomically.

        `vertex_values` are arrays with a value for each vertex, for .npz and .csv.
        """
        write_graph(Path(path), self.on_host(), self._native, vertex_values, self._ranks)


def _unpickled(
    arrays: Sequence[Array], has_string_labels: bool, in_degree_order: bool, weights_are_distances: bool
) -> Graph:
    """On the CPU, since the process that opens a pickle may have no GPU."""
    offsets, neighbors, weights, labels, positions = (
        [] if each is None else [Chunk(each)] for each in arrays
    )
    if has_string_labels:
        labels = [Chunk(as_strings(id_column(labels[0].array, "labels")))]
    names = encode_ids([labels], None)
    options = _core.CsrOptions()
    options.in_degree_order, options.allows_nan = in_degree_order, True
    options.execution = make_execution("cpu", None, None, None, None)
    sources = [source_of(chunks) for chunks in (offsets, neighbors, weights, labels, positions)]
    return Graph(_core.graph_from_csr(sources, names, options), Home(), None, weights_are_distances)
