"""Vectors in a Parquet table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._core import InputError
from ..parquet import index_names, parquet_errors, read_share
from ..point_file import Column
from ..shares import Share
from .lists import holds_a_list
from .part import VectorChoices, VectorPart, table_part
from .tables import choose_features


def _refuse_lists_as_text(path: Path, names: Sequence[str], values: Sequence[Any]) -> None:
    for name, value in zip(names, values, strict=False):
        if holds_a_list(value):
            raise InputError(f"{path}: {name} holds lists as text: parse them, and save as Parquet lists")


def _rows_of_lists(path: Path, name: str, column: Any, first_row: int) -> Column:
    import pyarrow.compute as pc

    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(lengths != lengths[:1])):
        raise InputError(
            f"{path}: row {first_row + odd[0]} of '{name}' holds {lengths[odd[0]]} values, and row "
            f"{first_row} {lengths[0]}"
        )
    return np.asarray(pc.list_flatten(column).to_numpy()).reshape(len(lengths), int(lengths.max(initial=0)))


def _column_of_numbers(column: Any) -> Column:
    """In its own type, which keeps its precision; as float64 if integers have nulls."""
    import pyarrow as pa

    return np.asarray((column.cast(pa.float32()) if pa.types.is_boolean(column.type) else column).to_numpy())


def read_parquet_vectors(path: Path, share: Share, choices: VectorChoices) -> VectorPart:
    """From a column of lists, or else from the columns of numbers.

    A null becomes NaN, which the job names.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    def is_number(kind: Any) -> bool:
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))

    wanted = choices.columns
    with parquet_errors(path, "vectors"):
        file = pq.ParquetFile(path)
        schema = file.schema_arrow
        lists = [
            pa.types.is_nested(kind) and is_number(getattr(kind, "value_type", pa.null()))
            for kind in schema.types
        ]
        if sum(lists) > 1 and not wanted:
            raise InputError(f"{path}: several columns hold lists: choose one with --columns")
        if not (any(lists) or wanted) and (top := next(file.iter_batches(1), None)):
            _refuse_lists_as_text(path, schema.names, [column[0].as_py() for column in top.columns])
        index = index_names(schema)
        numbers = [is_number(field.type) and field.name not in index for field in schema]
        chosen, ignored = choose_features(path, schema.names, lists if any(lists) else numbers, wanted)
        table = read_share(file, [schema.names[column] for column in chosen], share)
        parts = []
        for column in chosen:
            name = schema.names[column]
            if lists[column]:
                parts.append(_rows_of_lists(path, name, table[name], share.of(file.metadata.num_rows)[0]))
            else:
                parts.append(_column_of_numbers(table[name])[:, None])
    return table_part(
        parts[0] if len(parts) == 1 else np.hstack(parts),
        [schema.names[column] for column in chosen],
        ignored,
    )
