"""A saved graph, or saved neighbours, as an edge list from which to build another graph."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._arrays import Chunk
from ..._core import InputError, Ranks
from ..._ids import arrow_ids, id_column
from ..._ranks import is_first, own_rank, together
from ..npz import describe_result, read_member
from ..provenance import Provenance, provenance_figures
from . import EdgeTable

_NEWEST_VERSIONS = {"graph": 2, "knn": 1}


def _read_packed(path: Path, name: str) -> Any:
    import pyarrow as pa

    data, offsets = (read_member(path, f"{name}.{part}") for part in ("bytes", "offsets"))
    if not (
        (data.dtype.str, data.ndim, offsets.dtype.str, offsets.ndim) == ("|u1", 1, "<i8", 1)
        and offsets[:1].tolist() + offsets[-1:].tolist() == [0, len(data)]
        and np.all(offsets[:-1] <= offsets[1:])
    ):
        raise InputError(f"{path}: the offsets of '{name}' do not fit its bytes")
    return pa.Array.from_buffers(
        pa.large_binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    )


def _read_ids(path: Path, name: str, members: Collection[str]) -> Any:
    """Integers as a NumPy array, and strings as Arrow's, which pads no copy of them."""
    if name not in members:
        return _read_packed(path, name)
    ids = read_member(path, name)
    if ids.ndim != 1:
        raise InputError(f"{path}: '{name}' is not one column")
    if ids.dtype.kind != "U":
        return ids
    if ids.view(np.uint32).max(initial=0) > sys.maxunicode:
        raise InputError(f"{path}: '{name}' is not text")
    return arrow_ids(ids.astype(object), f"{path}: {name}").cast("large_binary")


def _is_graph(
    offsets: NDArray[Any], neighbors: NDArray[Any], vertices: int, weights: list[NDArray[Any]]
) -> bool:
    return bool(
        (offsets.dtype.kind, offsets.shape, neighbors.dtype.kind, neighbors.ndim)
        == ("i", (vertices + 1,), "i", 1)
        and (offsets[0], offsets[-1]) == (0, len(neighbors))
        and np.all(offsets[:-1] <= offsets[1:])
        and np.all((neighbors >= 0) & (neighbors < vertices))
        and all(values.shape == neighbors.shape and values.dtype.kind in "iuf" for values in weights)
    )


def _checked_figures(path: Path) -> dict[str, Any]:
    figures = describe_result(path)
    if (job := figures.get("job")) not in list(_NEWEST_VERSIONS):
        raise InputError(f"{path}: this is a result of {job}, not of graph or knn")
    if figures.get("version") not in range(1, _NEWEST_VERSIONS[job] + 1):
        raise InputError(f"{path}: its format has version {figures.get('version')}: upgrade Shardwork")
    return figures


def _own_part(count: int, ranks: Ranks | None) -> slice:
    rank, size = own_rank(ranks), ranks.size if ranks else 1
    return slice(count * rank // size, count * (rank + 1) // size)


def _graph_edges(path: Path, members: Collection[str], ranks: Ranks | None) -> EdgeTable:
    offsets, neighbors = (read_member(path, name) for name in ("offsets", "neighbors"))
    labels = _read_ids(path, "labels", members)
    weights = [read_member(path, "weights")] if "weights" in members else []
    if not _is_graph(offsets, neighbors, len(labels), weights):
        raise InputError(f"{path}: its offsets, neighbors and labels do not make a graph")
    mine = _own_part(len(neighbors), ranks)
    rows = np.repeat(np.arange(len(labels)), np.diff(offsets.clip(mine.start, mine.stop)))
    ends = labels.take(rows), labels.take(neighbors[mine]), labels if is_first(ranks) else labels[:0]
    sources, targets, vertices = ([Chunk(id_column(ids, str(path)))] for ids in ends)
    read = ["offsets", "neighbors", "labels", *(["weights"] if weights else [])]
    return EdgeTable(
        sources,
        targets,
        [Chunk(values[mine], str(path), mine.start) for values in weights],
        vertices,
        provenance=provenance_figures([Provenance(read, format="npz")]),
        is_saved_graph=True,
    )


def _neighbour_edges(path: Path, ranks: Ranks | None) -> EdgeTable:
    indices, distances = (read_member(path, name) for name in ("indices", "distances"))
    if not (
        (indices.dtype.kind, indices.ndim, distances.dtype.kind, distances.shape)
        == ("i", 2, "f", indices.shape)
        and np.all((indices >= 0) & (indices < len(indices)))
    ):
        raise InputError(f"{path}: its indices and distances do not make a graph")
    mine, k = _own_part(len(indices), ranks), indices.shape[1]
    return EdgeTable(
        [Chunk(np.arange(mine.start, mine.stop, dtype=np.int32).repeat(k))],
        [Chunk(indices[mine].reshape(-1))],
        [Chunk(distances[mine].reshape(-1), str(path), mine.start * k)],
        provenance=provenance_figures([Provenance(["indices", "distances"], format="npz")]),
        weights_are_distances=True,
    )


def read_saved_edges(path: Path, ranks: Ranks | None) -> EdgeTable:
    """Collective. Every rank reads the whole file, and keeps its share. The digest is not checked."""
    with together(ranks):
        figures = _checked_figures(path)
        if figures["job"] == "graph":
            return _graph_edges(path, figures["arrays"], ranks)
        if figures.get("answers_queries", figures.get("rows") != figures.get("vectors")):
            raise InputError(
                f"{path}: queries are not vertices: only the vectors' own neighbours make a graph"
            )
        return _neighbour_edges(path, ranks)
