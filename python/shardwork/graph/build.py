"""An edge list with any ids to a renumbered, partitioned CSR graph."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias, cast

from .. import _core
from .._arrays import Array, Chunk, Home, source_of
from .._core import InputError
from .._execution import Progress, choice, make_execution
from .._ids import encode_ids, id_column
from .._ranks import Comm, ranks_of, together
from ..context import Context
from ..formats.edges import EdgeTable
from ..formats.graph_files import SAVED_ARRAYS
from ..formats.npz import in_plain_form
from .inputs import edge_table, weight_column
from .result import Graph

Order: TypeAlias = Literal["id", "degree", "keep"]
GRAPH_DEFAULTS = _core.GraphOptions()
RMAT_DEFAULTS = _core.RmatOptions()
_DEFAULT_ORDER = cast(Order, GRAPH_DEFAULTS.order.name)


def _integers(values: Array, name: str) -> Array:
    if isinstance(column := id_column(values, name), _core.Strings):
        raise InputError(f"{name} must be integers, not strings")
    return column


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

    The edges may also come whole: as a data frame, a SciPy sparse matrix, a NetworkX graph, a file's path, or
    the result of `read_edges`.

    Edges are transposed, then loops are dropped, then edges are mirrored, then duplicates are merged: by
    default not at all, or by "min" when symmetrizing. Vertices are then numbered by label, by descending
    out-degree, or, with "keep", as they are.
    """
    ranks = ranks_of(comm, context)
    table = edge_table(sources, targets, weights, ranks)
    with together(ranks):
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
    return Graph(graph, Home.of(ids[0][0].array), ranks, table.weights_are_distances)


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
        options = _core.CsrOptions()
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
        rows = [[Chunk(_integers(offsets, "offsets"))], [Chunk(_integers(neighbors, "neighbors"))]]
        values = [] if weights is None else [Chunk(weight_column(weights))]
        ids = [] if labels is None else [Chunk(id_column(labels, "labels"))]
    names = encode_ids([ids], ranks)
    with together(ranks):
        arrays = [source_of(chunks) for chunks in (*rows, values, ids, [])]
    return Graph(_core.graph_from_csr(arrays, names, options), Home.of(rows[1][0].array), ranks)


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
