"""Vectors in delimited text: which columns belong to them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ... import _core
from ..._core import InputError
from ..provenance import column_titles
from ..shares import Share
from ..text_header import (
    decoded,
    has_counted_header,
    is_float,
    starts_with_row_numbers,
    take_header,
    top_rows,
)
from .lists import find_lists
from .part import VectorChoices, VectorPart, listed_columns, table_part

_NOT_FEATURES = re.compile(r"|unnamed: ?0|id|index|idx|label|labels|target|class|row_?id")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?(e[-+]\d+)?")


def choose_features(
    path: Path, names: Sequence[str], numeric: Sequence[bool], wanted: Sequence[str | int] | None
) -> tuple[list[int], list[str]]:
    """The columns of the vectors, and the names of those that were left out unasked."""
    if wanted:
        return listed_columns(path, wanted, names), []
    chosen = [
        column
        for column, name in enumerate(names)
        if numeric[column] and not _NOT_FEATURES.fullmatch(name.lower())
    ]
    if not chosen:
        raise InputError(f"{path}: found no columns of numbers, other than ids and labels")
    return chosen, column_titles(names, sorted(set(range(len(names))) - set(chosen)))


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
    return (marked or indexed or full or short or [column_titles([], range(width))])[0]


def _is_numbers_with_gaps(rows: Sequence[list[str]], column: int) -> bool:
    """However many its gaps, such a column must not be left out as one of words."""
    cells = [cell for row in rows for cell in row[column : column + 1] if cell not in ("", "NA")]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _read_lists(path: Path, share: Share, wanted: Sequence[str | int] | None) -> VectorPart | None:
    if (table := find_lists(path)) is None:
        return None
    lists = [bool(cell) for cell in table.first_lists]
    chosen = listed_columns(path, wanted, table.names) if wanted else np.flatnonzero(lists).tolist()
    if not any(lists[column] for column in chosen):
        return None
    if len(chosen) > 1:
        raise InputError(f"{path}: choose one column of lists with --columns, and no other")
    ignored = column_titles(table.names, (column for column in range(len(lists)) if column not in chosen))
    return table_part(table.read(chosen[0], share), [table.names[chosen[0]]], [] if wanted else ignored)


def read_text_vectors(path: Path, share: Share, choices: VectorChoices) -> VectorPart:
    if lists := _read_lists(path, share, choices.columns):
        return lists
    layout = _core.inspect_text(path, choices.decimal_comma)
    if not layout.numeric or not (rows := top_rows(path, layout)):
        raise InputError(f"{path}: found no rows of numbers")
    names = _column_names(path, layout, rows)
    body = rows[1:] if names == rows[0] else rows
    numeric = [
        any(layout.numeric[column : column + 1]) or _is_numbers_with_gaps(body, column)
        for column in range(len(names))
    ]
    chosen, ignored = choose_features(path, names, numeric, choices.columns)
    if (
        not choices.columns
        and names[chosen[0]] == "column 1"
        and len(chosen) > 2
        and starts_with_row_numbers(rows)
    ):
        raise InputError(
            f"{path}: is column 1 a value, or an id? Say --columns 1-{chosen[-1] + 1} or 2-{chosen[-1] + 1}"
        )
    layout.most_fields = len(names)
    layout.least_fields = len(names) if layout.separator == " " else 0
    stretch = share.of(layout.end - layout.begin, layout.begin)
    return table_part(
        _core.read_text_numbers(path, layout, chosen, *stretch).numpy(False),
        [names[column] for column in chosen],
        ignored,
    )
