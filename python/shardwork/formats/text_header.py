"""The first lines of a text table, and headers that are made of numbers."""

import re
from collections.abc import Sequence
from pathlib import Path

from .. import _core
from .._core import InputError

_FLOAT = re.compile(r"\d[.,]\d|\de[-+]\d")
_ROWS_TO_LOOK_AT = 40
_SURELY_NO_ROW = 5


def decoded(fields: Sequence[bytes]) -> list[str]:
    return [field.decode(errors="replace").strip() for field in fields]


def top_rows(path: Path, layout: _core.TextLayout) -> list[list[str]]:
    lines = _core.sample_text(path, True, layout.separator).lines
    rows = [line for line in lines if line.offset >= layout.begin and not line.is_comment]
    return [decoded(line.fields) for line in rows[:_ROWS_TO_LOOK_AT]]


def is_float(field: str) -> bool:
    return _FLOAT.search(field) is not None


def starts_with_row_numbers(rows: Sequence[list[str]]) -> bool:
    """Whole numbers that all differ, beside fractions, are more likely ids than measurements."""
    distinct = {row[0] for row in rows if row[0].isdecimal()}
    return len(distinct) == len(rows) > 1 and any(is_float("".join(row[1:2])) for row in rows)


def has_counted_header(path: Path, layout: _core.TextLayout, rows: Sequence[list[str]]) -> bool:
    """pandas heads unnamed columns with 0, 1, 2, which read as a row of numbers."""
    if len(rows) < 2 or len(rows[0]) != len(layout.numeric):
        return False
    first, *others = rows
    columns = [column for column, field in enumerate(first) if field.isdecimal()]
    count = len(columns)
    if [first[column] for column in columns] != list(map(str, range(count))):
        return False
    if count < min(max(2, sum(layout.numeric) - (first[0] == "")), _SURELY_NO_ROW):
        return False
    below = [row[column] for row in others if row != first for column in columns if column < len(row)]
    are_floats = any(map(is_float, below)) and all(is_float(each) or not each for each in below)
    if first[0] == "" or are_floats:
        return True
    is_named_above = any(len(line) == len(first) for line in layout.headers)
    if is_named_above or below[:count] == list(map(str, range(count, 2 * count))):
        return False
    if count < _SURELY_NO_ROW and layout.separator != " ":
        raise InputError(
            f"{path}: line {_core.line_of_text_row(path, layout, 0)}: is '{' '.join(first)}' pandas' header "
            "or a row? Delete a header; in a row write 0.0 for 0"
        )
    return count >= _SURELY_NO_ROW


def take_header(path: Path, layout: _core.TextLayout, rows: Sequence[list[str]]) -> list[str]:
    """Makes the first row the header."""
    layout.begin = _core.skip_text_rows(path, layout, 1)
    if all(row == rows[0] or any(map(is_float, row)) for row in rows[1:]):  # no row is then spelled so
        layout.names = rows[0]
    return rows[0]
