"""Writes a graph, and reads it back."""

import io
from collections.abc import Mapping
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

if TYPE_CHECKING:
    from ..graph import Graph

GRAPH_SUFFIXES = (".npz", ".mtx", ".csv")
_VERSION = 1
_OUR_NAMES = {"label", "degree", "offsets", "neighbors", "labels", "weights", "positions", "shardwork"}
_SCIPY_NAMES = {"indptr", "indices", "data", "format", "shape", "_is_array"}


def _without_objects(column: NDArray[Any], ranks: _core.Ranks | None) -> NDArray[Any]:
    """Strings of one width, which load without pickle."""
    if column.dtype != object:
        return column
    return column.astype(f"U{max(gather(ranks, max(map(len, column), default=1)))}")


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
    write_result(
        path,
        {"job": "graph", "version": _VERSION} | graph.figures(),
        {name: _without_objects(array, ranks) for name, array in arrays.items() if array is not None},
        whole,
        ranks,
    )


def _write_table(
    path: Path, heading: str, columns: list[NDArray[Any]], separator: str, ranks: _core.Ranks | None
) -> None:
    import pyarrow as pa
    from pyarrow import csv

    text = io.BytesIO()
    with together(ranks):
        text.write(heading.encode() if is_first(ranks) else b"")
        try:
            table = pa.table(columns, names=[str(number) for number in range(len(columns))])
        except UnicodeError:
            raise InputError(f"{path}: some labels are not UTF-8; save as .npz") from None
        csv.write_csv(table, text, csv.WriteOptions(include_header=False, delimiter=separator))
    write_bytes(path, text.getbuffer(), ranks)


def _write_matrix_market(path: Path, graph: "Graph", ranks: _core.Ranks | None) -> None:
    first = 1 + graph.shard_rows[own_rank(ranks)]
    rows = np.repeat(np.arange(first, first + len(graph.offsets) - 1), np.diff(graph.offsets))
    weights = [] if graph.weights is None else [graph.weights.astype(np.float64)]
    heading = f"%%MatrixMarket matrix coordinate {'real' if weights else 'pattern'} general\n"
    heading += f"{graph.vertex_count} {graph.vertex_count} {graph.edge_count}\n"
    _write_table(path, heading, [rows, graph.neighbors + np.int64(1), *weights], " ", ranks)


def write_graph(
    path: Path, graph: "Graph", values: Mapping[str, NDArray[Any]], ranks: _core.Ranks | None
) -> None:
    """Collective. The graph gives NumPy arrays."""
    suffix = path.suffix.lower()
    with together(ranks):
        check_suffix(path, GRAPH_SUFFIXES)
        values = {name: np.asarray(column) for name, column in values.items()}
        for name, column in values.items():
            if name in _OUR_NAMES | _SCIPY_NAMES:
                raise InputError(f"the file uses the name {name} itself: choose another")
            if column.shape != (len(graph.offsets) - 1,):
                raise InputError(f"{name} must have one value for each vertex, not the shape {column.shape}")
    if suffix == ".npz":
        _write_npz(path, graph, values, ranks)
    elif suffix == ".mtx":
        _write_matrix_market(path, graph, ranks)
    else:
        columns = {"label": graph.labels, "degree": np.diff(graph.offsets), **values}
        _write_table(path, ",".join(columns) + "\n", list(columns.values()), ",", ranks)


@dataclass(frozen=True)
class SavedGraph:
    """This rank's share of the edges, and what else it takes to build the same graph."""

    edges: EdgeTable
    order: Literal["id", "degree"]
    positions: NDArray[np.int64] | None
    digest: str


def read_graph(path: Path, ranks: _core.Ranks | None) -> SavedGraph:
    """Collective. Every rank reads the whole .npz file."""
    with together(ranks):
        figures = saved_figures(path, "graph", _VERSION)
        offsets, neighbors, labels = (read_member(path, name) for name in ("offsets", "neighbors", "labels"))
        weights, positions = (
            read_member(path, name) if name in figures["arrays"] else None
            for name in ("weights", "positions")
        )
        rank, size = own_rank(ranks), ranks.size if ranks else 1
        mine = slice(len(neighbors) * rank // size, len(neighbors) * (rank + 1) // size)
        if labels.dtype.kind == "U":
            import pyarrow as pa

            labels = pa.array(labels, pa.large_string())  # which does not pad each copy to the longest
        if not (
            offsets.shape == (len(labels) + 1,)
            and (offsets[0], offsets[-1]) == (0, len(neighbors))
            and np.all(np.diff(offsets) >= 0)
            and np.all((neighbors >= 0) & (neighbors < len(labels)))
        ):
            raise InputError(f"{path}: its offsets, neighbors and labels do not make a graph")
        rows = np.repeat(np.arange(len(labels)), np.diff(offsets.clip(mine.start, mine.stop)))
        ends = labels.take(rows), labels.take(neighbors[mine]), labels if is_first(ranks) else labels[:0]
        sources, targets, vertices = ([Chunk(id_column(ids, str(path)))] for ids in ends)
    return SavedGraph(
        EdgeTable(
            sources,
            targets,
            [] if weights is None else [Chunk(weights[mine], str(path), mine.start)],
            vertices,
        ),
        "degree" if figures["degree_segments"] else "id",
        positions,
        figures["digest"],
    )
