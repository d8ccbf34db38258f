"""Points in delimited text (XYZ, CSV and their kin): which columns are x, y and z."""

import re
from collections.abc import Sequence
from pathlib import Path

from .. import _core
from .._core import InputError
from .point_file import AXES, Column
from .shares import Share
from .text_header import has_counted_header, take_header, top_rows

_AXIS_NAMES = (
    ("x", "easting", "east"),
    ("y", "northing", "north"),
    ("z", "elevation", "elev", "height", "altitude"),
)
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")


class TextRows:
    """Points in given columns of a table."""

    def __init__(
        self, path: Path, layout: _core.TextLayout, axes: Sequence[int], names: Sequence[str]
    ) -> None:
        self._path, self._layout, self._axes = path, layout, list(axes)
        self._columns = {name: column for column, name in enumerate(names) if name and column not in axes}
        self.attributes = list(self._columns)

    def read(self, share: Share, attributes: Sequence[str]) -> tuple[Column, list[Column]]:
        columns = self._axes + [self._columns[name] for name in attributes]
        begin, end = share.of(self._layout.end - self._layout.begin, self._layout.begin)
        table = _core.read_text_numbers(self._path, self._layout, columns, begin, end).numpy(False)
        return table[:, :3], list(table[:, 3:].T)


def _normalized(name: str) -> str:
    return _UNIT.sub("", name.strip().lower())


def _names_in(line: Sequence[bytes], separator: str) -> list[str]:
    """A header may be split by blanks above rows that are not; a unit among blanks is no column."""
    names = [field.decode(errors="replace") for field in line]
    if separator != " " and len(names) > 1:
        return [_normalized(name) for name in names]
    return [name for name in map(_normalized, names[0].split() if len(names) == 1 else names) if name]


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


def _axes_by_position(path: Path, numeric: Sequence[bool], header: Sequence[str]) -> list[int]:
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
    return axes


def _hold_rows_to(layout: _core.TextLayout, width: int) -> None:
    """Among blanks a lost field shifts the rest, and a lost line end doubles a row, so counts must match."""
    layout.most_fields = width
    layout.least_fields = len(layout.numeric) if layout.separator == " " and all(layout.numeric) else 0


def open_text(
    path: Path, columns: Sequence[str | int] | None, decimal_comma: bool, gaps_are_nan: bool = False
) -> TextRows:
    """`columns` gives x, y and z by name or by number, from 1."""
    layout = _core.inspect_text(path, decimal_comma)
    layout.gaps_are_nan = gaps_are_nan
    headers = [_names_in(line, layout.separator) for line in layout.headers]
    width = len(layout.numeric)
    if not width and len(headers) > 1 and len(headers[-1]) == len(headers[-2]) > 2:
        raise InputError(f"{path}: found no rows of numbers; lines that start with #, % or // are comments")
    by_number = [int(column) - 1 for column in columns or () if str(column).isdecimal()]
    wanted = _AXIS_NAMES if columns is None else [[_normalized(str(column))] for column in columns]

    # The lowest line that names the axes is the header: titles stand above it, and units below.
    for header in reversed(headers if len(by_number) < 3 else []):
        if axes := _find_columns(path, header, wanted):
            _check_width(path, layout, header, axes)
            _hold_rows_to(layout, len(header))
            return TextRows(path, layout, axes, header)

    header = next((header for header in reversed(headers) if len(header) == width), [])
    if has_counted_header(path, layout, rows := top_rows(path, layout)):
        has_index = take_header(path, layout, rows)[0] == ""
        layout.numeric, header = [not has_index and layout.numeric[0], *layout.numeric[1:]], []
    if len(by_number) == 3 and all(0 <= column < max(width, 3) for column in by_number):
        axes = by_number
    elif columns is not None:
        raise InputError(
            f"{path}: no columns {', '.join(map(str, columns))} among: {', '.join(header) or width}"
        )
    elif not width and not headers:
        axes = [0, 1, 2]
    else:
        axes = _axes_by_position(path, layout.numeric, header)
    _hold_rows_to(layout, width)
    layout.may_end_in_words = True
    return TextRows(path, layout, axes, header or [str(column + 1) for column in range(width)])
