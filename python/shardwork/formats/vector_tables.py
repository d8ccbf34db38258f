"""Vectors in tables, as delimited text or Parquet: which columns belong to them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._core import InputError
from .parquet import index_names, read_share
from .point_file import Column
from .shares import Share

_NOT_FEATURES = re.compile(r"|unnamed: ?0|id|index|idx|label|labels|target|class|row_?id")
_NUMBERS = re.compile(r"(\d+)(?:-(\d+))?")


def _listed_columns(path: Path, wanted: Sequence[str | int], names: Sequence[str]) -> list[int]:
    """By name, or by number or range from 1. A name that is a number must be given by its place."""
    lowered = [name.lower() for name in names]
    chosen: list[int] = []
    for each in (str(column).strip().lower() for column in wanted):
        numbers = _NUMBERS.fullmatch(each)
        if numbers and 1 <= int(numbers[1]) <= int(numbers[2] or numbers[1]) <= len(names):
            chosen += range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
        elif not numbers and lowered.count(each) == 1:
            chosen.append(lowered.index(each))
        else:
            shown = ", ".join([*names[:8], "..."] if len(names) > 8 else names)
            raise InputError(f"{path}: '{each}' does not pick from its {len(names)} columns: {shown}")
    return chosen


def _choose_columns(
    path: Path, names: Sequence[str], numeric: Sequence[bool], wanted: Sequence[str | int] | None
) -> tuple[list[int], list[str]]:
    """The columns of the vectors, and the names of those that were left out unasked."""
    if wanted:
        return _listed_columns(path, wanted, names), []
    chosen = [
        column
        for column, name in enumerate(names)
        if numeric[column] and not _NOT_FEATURES.fullmatch(name.lower())
    ]
    if not chosen:
        raise InputError(f"{path}: found no columns of numbers, other than ids and labels")
    kept = set(chosen)
    return chosen, [name or f"column {column + 1}" for column, name in enumerate(names) if column not in kept]


def _counted_header(path: Path, layout: _core.TextLayout) -> list[str] | None:
    """pandas heads an array with 0, 1, 2 and so on, which reads as a row of numbers."""
    with path.open("rb") as file:
        file.seek(layout.begin)
        lines = file.read(1 << 21).splitlines()
    separator = None if layout.separator == " " else layout.separator
    first, *others = (
        [field.strip('" ') for field in line.decode(errors="replace").split(separator)] for line in lines[:4]
    )
    counted = [field for field in first if field.isdecimal()]
    if counted != [str(column) for column in range(len(counted))] or len(counted) < 2:
        return None
    if any(field and not _NOT_FEATURES.fullmatch(field.lower()) for field in first if not field.isdecimal()):
        return None
    has_fractions = any(re.search(r"\d[.,]\d", field) for row in others for field in row)
    return first if len(counted) > 4 or len(counted) < len(first) or has_fractions else None


def _column_names(path: Path, layout: _core.TextLayout) -> list[str]:
    width = len(layout.numeric)
    if counted := _counted_header(path, layout):
        layout.begin = _core.skip_text_rows(path, layout, 1)
        return counted
    for line in reversed(layout.headers):
        names = [field.decode(errors="replace").strip() for field in line]
        # R leaves the column of row names without a name.
        if len(names) == width or (len(names) == width - 1 > 1 and layout.separator != " "):
            return [""] * (width - len(names)) + names
    return [f"column {column + 1}" for column in range(width)]


def read_text_vectors(
    path: Path, share: Share, wanted: Sequence[str | int] | None, decimal_comma: bool
) -> tuple[Column, list[str]]:
    layout = _core.inspect_text(path, decimal_comma)
    if not layout.numeric or layout.begin == layout.end:
        raise InputError(f"{path}: found no rows of numbers")
    chosen, ignored = _choose_columns(
        path, _column_names(path, layout)[: len(layout.numeric)], layout.numeric, wanted
    )
    layout.most_fields = len(layout.numeric)
    layout.least_fields = len(layout.numeric) if layout.separator == " " else 0
    stretch = share.of(layout.end - layout.begin, layout.begin)
    return _core.read_text_numbers(path, layout, chosen, *stretch).numpy(False), ignored


def _rows_of_lists(path: Path, name: str, column: Any, first_row: int) -> Column:
    import pyarrow.compute as pc

    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(lengths != lengths[:1])):
        raise InputError(
            f"{path}: row {first_row + odd[0]} of '{name}' holds {lengths[odd[0]]} values, and row "
            f"{first_row} {lengths[0]}"
        )
    return np.asarray(pc.list_flatten(column).to_numpy()).reshape(len(lengths), int(lengths.max(initial=0)))


def read_parquet_vectors(
    path: Path, share: Share, wanted: Sequence[str | int] | None
) -> tuple[Column, list[str]]:
    """From a column of lists, or else from the columns of numbers.

    A null becomes NaN, which the job names.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    def is_number(kind: Any) -> bool:
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))

    try:
        file = pq.ParquetFile(path)
        schema = file.schema_arrow
        lists = [
            pa.types.is_nested(kind) and is_number(getattr(kind, "value_type", pa.null()))
            for kind in schema.types
        ]
        if sum(lists) > 1 and not wanted:
            raise InputError(f"{path}: several columns hold lists: choose one with --columns")
        index = index_names(schema)
        numbers = [is_number(field.type) and field.name not in index for field in schema]
        chosen, ignored = _choose_columns(path, schema.names, lists if any(lists) else numbers, wanted)
        table = read_share(file, [schema.names[column] for column in chosen], share)
        parts = []
        for column in chosen:
            name = schema.names[column]
            if lists[column]:
                parts.append(_rows_of_lists(path, name, table[name], share.of(file.metadata.num_rows)[0]))
            else:
                parts.append(table[name].cast(pa.float32(), safe=False).to_numpy()[:, None])
    except pa.ArrowException as error:
        raise InputError(f"{path}: not a Parquet table of vectors: {error}") from None
    return parts[0] if len(parts) == 1 else np.hstack(parts), ignored
