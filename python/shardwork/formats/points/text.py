"""Points in delimited text (XYZ, CSV and their kin): which columns are x, y and z."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ... import _core
from ..._core import InputError
from ..point_file import AXES, PointChoices, TextRows
from ..text_header import decoded, has_counted_header, starts_with_row_numbers, take_header, top_rows
from ..units import units_of_axes, without_unit

_AXIS_NAMES = (
    ("x", "easting", "east"),
    ("y", "northing", "north"),
    ("z", "elevation", "elev", "height", "altitude"),
)


def _headings_in(line: Sequence[bytes], separator: str) -> list[str]:
    """A header may be split by blanks above rows that are not; a unit among blanks belongs to its name."""
    headings = decoded(line)
    if separator != " " and len(headings) > 1:
        return headings
    words = headings[0].split() if len(headings) == 1 else filter(None, headings)
    return re.sub(r"\n(?=[(\[])", " ", "\n".join(words)).splitlines()


def _find_columns(path: Path, header: Sequence[str], wanted: Sequence[Sequence[str]]) -> list[int] | None:
    """For each axis, the column with the first of its names that the header has."""
    found = [next((name for name in names if name in header), None) for names in wanted]
    for name in found:
        if name is not None and header.count(name) > 1:
            raise InputError(f"{path}: several columns are named '{name}': choose by number, with --columns")
    return None if None in found else [header.index(name) for name in found if name]


def _check_width(path: Path, layout: _core.TextLayout, header: Sequence[str], axes: list[int]) -> None:
    """Rows may leave their last fields empty. Any other mismatch could shift the columns."""
    width = len(layout.numeric)
    if len(header) < width or (len(header) > width > 0 and layout.separator == " " and axes != [0, 1, 2]):
        raise InputError(
            f"{path}: {len(header)} names head rows of {width} fields: give numbers with --columns"
        )


def _axes_by_position(
    path: Path, numeric: Sequence[bool], header: Sequence[str], rows: Sequence[list[str]]
) -> list[int]:
    """The first column of numbers, and the two after it."""
    if not any(numeric):
        raise InputError(f"{path}: found no rows of numbers")
    first = numeric.index(True)
    axes = [first, first + 1, first + 2]
    if len(numeric) < first + 3:
        raise InputError(f"{path}: points need 3 columns of numbers, and there are {len(numeric) - first}")
    misplaced = any(name in AXES and axes[AXES.index(name)] != column for column, name in enumerate(header))
    if header and (sum(numeric) > 3 or misplaced):
        raise InputError(
            f"{path}: the header ({', '.join(header)}) does not name x, y and z: choose with --columns"
        )
    if sum(numeric[:4]) > 3 and starts_with_row_numbers(rows):
        raise InputError(
            f"{path}: is column 1 x, or the point's number? Say --columns 1,2,3 or, for instance, 2,3,4"
        )
    return axes


def _hold_rows_to(layout: _core.TextLayout, width: int) -> None:
    """Among blanks a lost field shifts the rest, and a lost line end doubles a row, so counts must match."""
    layout.most_fields = width
    layout.least_fields = len(layout.numeric) if layout.separator == " " and all(layout.numeric) else 0


def open_text(path: Path, choices: PointChoices) -> TextRows:
    layout, columns = _core.inspect_text(path, choices.decimal_comma), choices.columns
    layout.gaps_are_nan = choices.skip_invalid
    lines = [_headings_in(line, layout.separator) for line in layout.headers]
    width = len(layout.numeric)
    if not width and len(lines) > 1 and len(lines[-1]) == len(lines[-2]) > 2:
        raise InputError(f"{path}: found no rows of numbers; lines that start with #, % or // are comments")
    by_number = [int(column) - 1 for column in columns or () if str(column).isdecimal()]
    wanted = _AXIS_NAMES if columns is None else [[without_unit(str(column))] for column in columns]

    # The lowest line that names the axes is the header: titles stand above it, and units below.
    for headings, below in reversed(list(pairwise([*lines, []])) if len(by_number) < 3 else []):
        if axes := _find_columns(path, header := list(map(without_unit, headings)), wanted):
            _check_width(path, layout, header, axes)
            _hold_rows_to(layout, len(header))
            return TextRows(path, layout, axes, header, units_of_axes(headings, below, axes))

    headings = next((line for line in reversed(lines) if len(line) == width), [])
    if has_counted_header(path, layout, rows := top_rows(path, layout)):
        has_index = take_header(path, layout, rows)[0] == ""
        layout.numeric, headings = [not has_index and layout.numeric[0], *layout.numeric[1:]], []
    header = list(map(without_unit, headings))
    if len(by_number) == 3 and all(0 <= column < max(width, 3) for column in by_number):
        axes = by_number
    elif columns is not None:
        raise InputError(
            f"{path}: no columns {', '.join(map(str, columns))} among: {', '.join(header) or width}"
        )
    elif not width and not lines:
        axes = [0, 1, 2]
    else:
        axes = _axes_by_position(path, layout.numeric, header, rows)
    _hold_rows_to(layout, width)
    layout.may_end_in_words = True
    return TextRows(path, layout, axes, header, units_of_axes(headings, headings, axes))
