"""Writes a graph, and reads it back."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import Chunk
from .._core import InputError
from .._files import check_suffix, saved_figures, write_bytes
from .._ids import id_column
from .._ranks import gather, is_first, own_rank, together
from .edges import EdgeTable
from .npz import read_member, write_result
from .npz_strings import read_ids, string_members
from .plain_text import csv_line, without_formulas
from .provenance import Provenance, provenance_figures
from .shares import first_line

if TYPE_CHECKING:
    from ..graph import Graph

GRAPH_SUFFIXES = (".npz", ".mtx", ".csv")
# Version 2 has packed strings. A file that needs none stays version 1, which the first release opens too.
_PADDED_VERSION, _VERSION = 1, 2
_LONGEST_NAME = 10_000
_OUR_NAMES = {"label", "degree", "offsets", "neighbors", "labels", "weights", "positions", "shardwork"}
_SCIPY_NAMES = {"indptr", "indices", "data", "format", "shape", "_is_array"}


def _write_npz(
    path: Path, graph: "Graph", values: Mapping[str, NDArray[Any]], ranks: _core.Ranks | None
) -> None:
    offsets = graph.offsets if is_first(ranks) else graph.offsets[1:]
    ours = {
        "offsets": offsets,
        "neighbors": graph.neighbors,
        "labels": graph.labels,
        "weights": graph.weights,
        "positions": graph.positions,
    }
    data = np.ones(len(graph.neighbors), np.float32) if graph.weights is None else graph.weights
    arrays = {**values, **ours, "indptr": offsets, "indices": graph.neighbors, "data": data}
    whole = {
        "format": np.array(b"csr"),
        "shape": np.array([graph.vertex_count] * 2),
        "_is_array": np.array(True),
    }
    members: dict[str, NDArray[Any]] = {}
    version = _PADDED_VERSION
    for name, array in arrays.items():
        if array is not None:
            members |= string_members(name, array, ranks) if array.dtype == object else {name: array}
            version = version if name in members else _VERSION
    write_result(path, {"job": "graph", "version": version} | graph.figures(), members, whole, ranks)


def _write_table(
    path: Path, heading: str, columns: list[NDArray[Any]], separator: str, ranks: _core.Ranks | None
) -> None:
    import pyarrow as pa
    from pyarrow import csv

    text = io.BytesIO()
    with together(ranks):
        text.write(heading.encode() if is_first(ranks) else b"")
        try:
            arrays = [without_formulas(pa.array(column)) for column in columns]
            table = pa.table(arrays, names=[str(number) for number in range(len(columns))])
            csv.write_csv(table, text, csv.WriteOptions(include_header=False, delimiter=separator))
        except UnicodeError:
            raise InputError(f"{path}: some labels are not UTF-8; save as .npz") from None
        except pa.ArrowException as error:
            raise InputError(f"{path}: a column cannot be written as text: {first_line(error)}") from None
    write_bytes(path, text.getbuffer(), ranks)


def _write_matrix_market(path: Path, graph: "Graph", ranks: _core.Ranks | None) -> None:
    first = 1 + graph.shard_rows[own_rank(ranks)]
    rows = np.repeat(np.arange(first, first + len(graph.offsets) - 1), np.diff(graph.offsets))
    weights = [] if graph.weights is None else [graph.weights.astype(np.float64)]
    if any(gather(ranks, any(np.isnan(column).any() for column in weights))):
        raise InputError(f"{path}: opposite infinities summed to the weight NaN, which only .npz can keep")
    heading = f"%%MatrixMarket matrix coordinate {'real' if weights else 'pattern'} general\n"
    heading += f"{graph.vertex_count} {graph.vertex_count} {graph.edge_count}\n"
    _write_table(path, heading, [rows, graph.neighbors + np.int64(1), *weights], " ", ranks)


def _check_column(name: str, column: NDArray[Any], rows: int, suffix: str) -> None:
    if name in _OUR_NAMES | _SCIPY_NAMES or name.endswith((".bytes", ".offsets")):
        raise InputError(f"the file uses the name {name} itself: choose another")
    if re.search(r"[\0\ud800-\udfff]", name) or len(name) > _LONGEST_NAME:
        raise InputError(f"the name {name[:40]!r} is not UTF-8 text of at most {_LONGEST_NAME} letters")
    if column.shape != (rows,):
        raise InputError(f"{name} must have one value for each vertex, not the shape {column.shape}")
    has_other_objects = column.dtype == object and not all(isinstance(each, str) for each in column)
    if column.dtype.kind == "V" or (has_other_objects and suffix == ".npz"):
        raise InputError(f"{name} must be all numbers or all strings")


def write_graph(
    path: Path, graph: "Graph", values: Mapping[str, NDArray[Any]], ranks: _core.Ranks | None
) -> None:
    """Collective. The graph gives NumPy arrays."""
    suffix = path.suffix.lower()
    with together(ranks):
        check_suffix(path, GRAPH_SUFFIXES)
        values = {name: np.asarray(column) for name, column in values.items()}
        for name, column in values.items():
            _check_column(name, column, len(graph.offsets) - 1, suffix)
    if suffix == ".npz":
        _write_npz(path, graph, values, ranks)
    elif suffix == ".mtx":
        _write_matrix_market(path, graph, ranks)
    else:
        columns = {"label": graph.labels, "degree": np.diff(graph.offsets), **values}
        _write_table(path, csv_line(columns), list(columns.values()), ",", ranks)


@dataclass(frozen=True)
class SavedGraph:
    """This rank's share of the edges, and what else it takes to build the same graph."""

    edges: EdgeTable
    order: Literal["id", "degree"]
    digest: str


def _is_graph(
    offsets: NDArray[Any], neighbors: NDArray[Any], vertices: int, edge_values: Iterable[NDArray[Any]]
) -> bool:
    return bool(
        (offsets.dtype.kind, offsets.shape, neighbors.dtype.kind, neighbors.ndim)
        == ("i", (vertices + 1,), "i", 1)
        and (offsets[0], offsets[-1]) == (0, len(neighbors))
        and np.all(offsets[:-1] <= offsets[1:])
        and np.all((neighbors >= 0) & (neighbors < vertices))
        and all(values.shape == neighbors.shape and values.dtype.kind in "iuf" for values in edge_values)
    )


def read_graph(path: Path, ranks: _core.Ranks | None) -> SavedGraph:
    """Collective. Every rank reads the whole .npz file."""
    with together(ranks):
        figures = saved_figures(path, "graph", _VERSION)
        offsets, neighbors = (read_member(path, name) for name in ("offsets", "neighbors"))
        labels = read_ids(path, "labels", figures["arrays"])
        values = {
            name: read_member(path, name) for name in ("weights", "positions") if name in figures["arrays"]
        }
        if not _is_graph(offsets, neighbors, len(labels), values.values()):
            raise InputError(f"{path}: its offsets, neighbors and labels do not make a graph")
        rank, size = own_rank(ranks), ranks.size if ranks else 1
        mine = slice(len(neighbors) * rank // size, len(neighbors) * (rank + 1) // size)
        rows = np.repeat(np.arange(len(labels)), np.diff(offsets.clip(mine.start, mine.stop)))
        ends = labels.take(rows), labels.take(neighbors[mine]), labels if is_first(ranks) else labels[:0]
        sources, targets, vertices = ([Chunk(id_column(ids, str(path)))] for ids in ends)
    weights, positions = (
        [Chunk(values[name][mine], str(path), mine.start)] if name in values else []
        for name in ("weights", "positions")
    )
    provenance = provenance_figures([Provenance(["offsets", "neighbors", "labels", *values], format="npz")])
    return SavedGraph(
        EdgeTable(
            sources,
            targets,
            weights,
            vertices,
            provenance=provenance,
            positions=positions,
            is_saved_graph=True,
        ),
        "degree" if figures.get("degree_segments") else "id",
        str(figures.get("digest")),
    )
