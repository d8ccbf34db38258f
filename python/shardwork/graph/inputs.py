"""Edges in the forms that users hold them in."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array, Chunk
from .._core import InputError, Ranks
from .._ids import id_column
from .._ranks import together
from ..formats.edges import EdgeTable, read_edges
from ..formats.edges.columns import choose_columns
from ..formats.edges.part import EdgeChoices
from ..formats.edges.saved import read_saved_edges


def weight_column(weights: Array) -> Array:
    return np.asarray(weights) if isinstance(weights, list | tuple) else weights


def _of_columns(sources: Array, targets: Array, weights: Array = None, vertices: Array = None) -> EdgeTable:
    return EdgeTable(
        [Chunk(id_column(sources, "sources"))],
        [Chunk(id_column(targets, "targets"))],
        [] if weights is None else [Chunk(weight_column(weights))],
        [] if vertices is None else [Chunk(id_column(vertices, "vertices"))],
    )


def _of_data_frame(frame: Any) -> EdgeTable:
    """Of pandas, Polars or Arrow. Its columns are chosen as a file's are."""
    keys = list(frame.column_names if hasattr(frame, "column_names") else frame.columns)
    names = [str(key) for key in keys]
    advice = (
        f"which of {', '.join(names)} are the ends? Give the columns: build_graph(sources, targets, weights)"
    )
    if len(keys) < 2 or len(set(names)) < len(names):
        raise InputError(advice)
    numeric = [np.asarray(frame[key][:0]).dtype.kind in "iuf" for key in keys]
    try:
        chosen = choose_columns(Path(), names, numeric, EdgeChoices())
    except InputError:
        raise InputError(advice) from None
    sources, targets, *weights = (frame[keys[column]] for column in chosen)
    return _of_columns(sources, targets, np.asarray(weights[0]) if weights else None)


def _of_sparse_matrix(matrix: Any) -> EdgeTable:
    if matrix.shape != (matrix.shape[0],) * 2:
        raise InputError(f"an adjacency matrix is square, and this one has the shape {matrix.shape}")
    entries = matrix.tocoo()
    return _of_columns(entries.row, entries.col, entries.data, np.arange(matrix.shape[0]))


def _of_networkx(graph: Any) -> EdgeTable:
    edges = list(graph.edges(data="weight"))
    if not graph.is_directed():
        edges += [(target, source, weight) for source, target, weight in edges if source != target]
    sources, targets, weights = ([edge[field] for edge in edges] for field in range(3))
    if all(weight is None for weight in weights):
        return _of_columns(sources, targets, None, list(graph))
    return _of_columns(sources, targets, [1 if weight is None else weight for weight in weights], list(graph))


def _of_whole(edges: Any) -> EdgeTable:
    if isinstance(edges, EdgeTable):
        return edges
    if hasattr(edges, "tocoo"):
        return _of_sparse_matrix(edges)
    if hasattr(edges, "is_multigraph"):
        return _of_networkx(edges)
    if hasattr(edges, "columns"):
        return _of_data_frame(edges)
    raise InputError(
        "give sources and targets (of an array with a row for each edge, *array.T), or a data frame, "
        "a sparse matrix, a NetworkX graph or a file's path"
    )


def edge_table(sources: Any, targets: Array, weights: Array, ranks: Ranks | None) -> EdgeTable:
    """Collective."""
    if isinstance(sources, str | PathLike) and targets is None and weights is None:
        path = Path(sources)
        return (
            read_saved_edges(path, ranks) if path.suffix.lower() == ".npz" else read_edges(path, comm=ranks)
        )
    with together(ranks):
        if targets is not None and not isinstance(sources, EdgeTable):
            return _of_columns(sources, targets, weights)
        if targets is not None or weights is not None:
            raise InputError("edges that are given whole bring their own targets and weights")
        return _of_whole(sources)
