"""Edges and vertices in Parquet and .npy files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._arrays import Array
from ..._core import InputError
from ..._ids import id_column
from ..npy import map_npy
from ..parquet import index_names, parquet_errors, read_share
from ..provenance import Provenance
from ..shares import Share
from .columns import choose_columns
from .part import EdgeChoices, EdgePart, edge_provenance


def _part_of(path: Path, columns: Sequence[Array], provenance: Provenance, first_row: int = 0) -> EdgePart:
    sources, targets = (
        id_column(ids, f"{path}: {name}", first_row)
        for name, ids in zip(("sources", "targets"), columns, strict=False)
    )
    return EdgePart(sources, targets, np.asarray(columns[2]) if len(columns) > 2 else None, provenance)


def read_parquet_edges(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with parquet_errors(path, "edges"):
        file = pq.ParquetFile(path)
        schema = file.schema_arrow
        index = index_names(schema)
        ignored = index if len(schema.names) - len(index) >= 2 and not choices.columns else []
        names = ["" if name in ignored else name for name in schema.names]
        numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in schema.types]
        columns = choose_columns(path, names, numeric, choices)
        chosen = [schema.names[column] for column in columns]
        table = read_share(file, chosen, share)
        first_row, _ = share.of(file.metadata.num_rows)
        return _part_of(path, [table[name] for name in chosen], edge_provenance(names, columns), first_row)


def read_npy_edges(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    array = map_npy(path)
    if array.dtype.names and array.ndim == 1:
        names, columns = array.dtype.names, [array[name] for name in array.dtype.names]
    elif array.ndim == 2 and array.shape[1] > 1 and (array.shape[1] <= 8 or array.shape[0] == 2):
        is_edge_index = array.shape[0] == 2 and array.shape[1] > 3
        names, columns = (), list(array if is_edge_index else array.T)
    else:
        raise InputError(f"{path}: edges must have the shape (n, 2), (n, 3) or (2, n), not {array.shape}")
    chosen = choose_columns(path, names, [column.dtype.kind in "iuf" for column in columns], choices)
    mine = [columns[column][slice(*share.of(len(columns[0])))] for column in chosen]
    for end, ids in enumerate(mine[:2]):
        if ids.dtype.kind == "f":
            if not np.all((np.abs(ids) < 2.0 ** (np.finfo(ids.dtype).nmant + 1)) & (ids == np.floor(ids))):
                raise InputError(
                    f"{path}: ids in a table of {ids.dtype} must be whole numbers that it holds exactly"
                )
            mine[end] = ids.astype(np.int64)
    return _part_of(path, mine, edge_provenance(names, chosen))


def read_npy_vertices(path: Path, share: Share) -> Array:
    ids = np.atleast_1d(map_npy(path))
    return id_column(ids[slice(*share.of(len(ids)))], str(path))
