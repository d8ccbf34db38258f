"""Writes a graph."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import Array, Home, host_numbers
from .._core import InputError
from .._files import check_suffix
from .._ranks import gather, own_rank, together
from .table_writer import write_csv, write_table

if TYPE_CHECKING:
    from ..graph import Graph

GRAPH_SUFFIXES = (".npz", ".mtx", ".csv")
SAVED_ARRAYS = ("offsets", "neighbors", "labels", "labels.bytes", "labels.offsets", "weights", "positions")


def _packed(name: str, column: NDArray[Any]) -> _core.Strings | tuple[str, NDArray[np.uint8]]:
    if column.dtype.kind not in "OT":
        return column.dtype.str, np.ascontiguousarray(column).view(np.uint8)
    try:
        texts = [str.encode(text, errors="surrogateescape") for text in column]
    except (TypeError, UnicodeError):
        raise InputError(f"{name} must be all numbers or all strings") from None
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return _core.Strings(np.frombuffer(b"".join(texts), np.uint8), offsets)


def _write_matrix_market(path: Path, graph: "Graph", ranks: _core.Ranks | None) -> None:
    first = 1 + graph.shard_rows[own_rank(ranks)]
    rows = np.repeat(np.arange(first, first + len(graph.offsets) - 1), np.diff(graph.offsets))
    weights = [] if graph.weights is None else [graph.weights.astype(np.float64)]
    if any(gather(ranks, any(np.isnan(column).any() for column in weights))):
        raise InputError(f"{path}: opposite infinities summed to the weight NaN, which only .npz can keep")
    heading = f"%%MatrixMarket matrix coordinate {'real' if weights else 'pattern'} general\n"
    heading += f"{graph.vertex_count} {graph.vertex_count} {graph.edge_count}\n"
    write_table(path, heading, [rows, graph.neighbors + np.int64(1), *weights], " ", ranks)


def _check_column(name: str, column: NDArray[Any], rows: int) -> None:
    _core.check_vertex_values_name(name.encode(errors="surrogatepass"))
    if column.shape != (rows,):
        raise InputError(f"{name} must have one value for each vertex, not the shape {column.shape}")
    if column.dtype.kind == "V":
        raise InputError(f"{name} must be all numbers or all strings")


def vertex_columns(values: Mapping[str, Array], rows: int) -> dict[str, NDArray[Any]]:
    """Arrays of any library with a value for each of so many vertices, as NumPy's."""
    columns = {
        name: host_numbers(column) if Home.of(column).gpu >= 0 else np.asarray(column)
        for name, column in values.items()
    }
    for name, column in columns.items():
        _check_column(name, column, rows)
    return columns


def write_graph(
    path: Path,
    graph: "Graph",
    native: _core.Graph,
    values: Mapping[str, NDArray[Any]],
    ranks: _core.Ranks | None,
) -> None:
    """Collective. The graph gives NumPy arrays."""
    suffix, rank = path.suffix.lower(), own_rank(ranks)
    rows = graph.shard_rows[rank + 1] - graph.shard_rows[rank] if ranks else graph.vertex_count
    with together(ranks):
        check_suffix(path, GRAPH_SUFFIXES)
        values = vertex_columns(values, rows)
    if suffix == ".npz":
        with together(ranks):
            packed = [(name, _packed(name, column)) for name, column in values.items()]
        _core.save_graph(native, path, packed)
    elif suffix == ".mtx":
        _write_matrix_market(path, graph, ranks)
    else:
        columns = {"label": graph.labels, "degree": graph.degrees, **values}
        write_csv(path, columns, ranks)
