"""Vectors in tables, as delimited text or Parquet: which columns belong to them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core import InputError
from .parquet import index_names, read_share
from .point_file import Column
from .shares import Share
from .text_header import decoded, has_counted_header, is_float, take_header, top_rows
from .vector_lists import find_lists, holds_a_list

_NOT_FEATURES = re.compile(r"|unnamed: ?0|id|index|idx|label|labels|target|class|row_?id")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?(e[-+]\d+)?")
_NUMBERS = re.compile(r"(\d+)(?:-(\d+))?")


class Table(NamedTuple):
    rows: Column
    names: Sequence[str] = ()
    ignored: Sequence[str] = ()
    metric: str | None = None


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
            raise InputError(
                f"{path}: '{each}' does not pick from its {len(names)} columns ({shown}); numbers "
                "count from 1"
            )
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


def _is_header_of_numbers(
    first: Sequence[str], others: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> bool:
    """Columns may be named by wavelengths, which read as a row of numbers."""
    if any(
        is_numeric and name and _NOT_FEATURES.fullmatch(name.lower())
        for name, is_numeric in zip(first, numeric, strict=False)
    ):
        return True
    return first[0] == "" and [row[0] for row in others[:2]] in (["0", "1"], ["1", "2"])


def _column_names(path: Path, layout: _core.TextLayout, rows: Sequence[list[str]]) -> list[str]:
    """There may be more names than the rows have fields, if they leave their last ones empty."""
    width = len(layout.numeric)
    if (len(rows[0]) == width and _is_header_of_numbers(rows[0], rows[1:], layout.numeric)) or (
        has_counted_header(path, layout, rows)
    ):
        return take_header(path, layout, rows)
    with path.open("rb") as file:
        file.seek(layout.begin)
        may_lack_a_name = layout.separator != " " or file.read(1) == b'"'  # R gives its row names none
    row_names = [row[0] for row in rows]
    may_lack_a_name &= len(set(row_names)) == len(rows) and not (
        layout.numeric[0] and any(map(is_float, row_names))
    )
    headers = [decoded(line) for line in reversed(layout.headers)]
    full = [
        names for names in headers if len(names) == width or (len(names) > width and layout.separator != " ")
    ]
    # A title may have one field too few as well, so only the lowest line can be R's header.
    short = [["", *names] for names in headers[:1] if may_lack_a_name and len(names) == width - 1 > 1]
    # The lowest is the header, unless it is a row of units under one that names an id or a label.
    marked = [
        names for names in full if any(name and _NOT_FEATURES.fullmatch(name.lower()) for name in names)
    ]
    indexed = [names for names in full if not names[0]]
    return (marked or indexed or full or short or [[f"column {column + 1}" for column in range(width)]])[0]


def _is_numbers_with_gaps(rows: Sequence[list[str]], column: int) -> bool:
    """However many its gaps, such a column must not be left out as one of words."""
    cells = [cell for row in rows for cell in row[column : column + 1] if cell not in ("", "NA")]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _refuse_lists_as_text(path: Path, names: Sequence[str], values: Sequence[Any]) -> None:
    for name, value in zip(names, values, strict=False):
        if holds_a_list(value):
            raise InputError(f"{path}: {name} holds lists as text: parse them, and save as Parquet lists")


def _read_lists(path: Path, share: Share, wanted: Sequence[str | int] | None) -> Table | None:
    if (table := find_lists(path)) is None:
        return None
    lists = [bool(cell) for cell in table.first_lists]
    chosen = _listed_columns(path, wanted, table.names) if wanted else np.flatnonzero(lists).tolist()
    if not any(lists[column] for column in chosen):
        return None
    if len(chosen) > 1:
        raise InputError(f"{path}: choose one column of lists with --columns, and no other")
    ignored = [
        name or f"column {column + 1}" for column, name in enumerate(table.names) if column not in chosen
    ]
    return Table(table.read(chosen[0], share), [table.names[chosen[0]]], [] if wanted else ignored)


def read_text_vectors(
    path: Path, share: Share, wanted: Sequence[str | int] | None, decimal_comma: bool
) -> Table:
    if lists := _read_lists(path, share, wanted):
        return lists
    layout = _core.inspect_text(path, decimal_comma)
    if not layout.numeric or not (rows := top_rows(path, layout)):
        raise InputError(f"{path}: found no rows of numbers")
    names = _column_names(path, layout, rows)
    body = rows[1:] if names == rows[0] else rows
    numeric = [
        any(layout.numeric[column : column + 1]) or _is_numbers_with_gaps(body, column)
        for column in range(len(names))
    ]
    chosen, ignored = _choose_columns(path, names, numeric, wanted)
    layout.most_fields = len(names)
    layout.least_fields = len(names) if layout.separator == " " else 0
    stretch = share.of(layout.end - layout.begin, layout.begin)
    return Table(
        _core.read_text_numbers(path, layout, chosen, *stretch).numpy(False),
        [names[column] for column in chosen],
        ignored,
    )


def _rows_of_lists(path: Path, name: str, column: Any, first_row: int) -> Column:
    import pyarrow.compute as pc

    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(lengths != lengths[:1])):
        raise InputError(
            f"{path}: row {first_row + odd[0]} of '{name}' holds {lengths[odd[0]]} values, and row "
            f"{first_row} {lengths[0]}"
        )
    return np.asarray(pc.list_flatten(column).to_numpy()).reshape(len(lengths), int(lengths.max(initial=0)))


def read_parquet_vectors(path: Path, share: Share, wanted: Sequence[str | int] | None) -> Table:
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
        if not (any(lists) or wanted) and (top := next(file.iter_batches(1), None)):
            _refuse_lists_as_text(path, schema.names, [column[0].as_py() for column in top.columns])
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
    return Table(
        parts[0] if len(parts) == 1 else np.hstack(parts),
        [schema.names[column] for column in chosen],
        ignored,
    )
