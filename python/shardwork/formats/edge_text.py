"""Edge lists in delimited text. Ids may be words, so a header is told by its names or the rows below."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import _core
from .._arrays import Array
from .._core import InputError
from .edge_columns import EdgeChoices, EdgePart, choose_columns, named_ends
from .shares import Share

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_MOST_TITLE_LINES = 20


def _is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _numeric_columns(rows: Sequence[list[str]], width: int) -> list[bool]:
    full = [row for row in rows if len(row) == width]
    return [2 * sum(_is_number(row[column]) for row in full) > len(full) for column in range(width)]


def _rows_above_data(
    path: Path, rows: Sequence[list[str]], width: int, header: bool | None
) -> tuple[int, list[str]]:
    """How many rows are titles or a header, and the header, when its names are not the usual ones."""
    numeric = _numeric_columns(rows[1:] or rows, width)

    def is_title(row: list[str]) -> bool:
        return len(row) != width and (
            len(row) < 2 or (all(numeric[:2]) and not all(map(_is_number, row[:2])))
        )

    first = next((number for number, row in enumerate(rows) if not is_title(row)), len(rows))
    if header is False or first == len(rows):
        return first, []
    candidate, body = rows[first], rows[first + 1 :]
    if header is None:
        recurs = any(field in row[:2] for field in candidate[:2] for row in body)
        if not body or recurs or any(map(_is_number, candidate)):
            return first, []
        has_numbers = any(_numeric_columns(body, width))
        if not has_numbers and path.suffix.lower() not in (".csv", ".tsv"):
            return first, []
        if not has_numbers or not any(map(_is_number, body[0])):
            raise InputError(
                f"{path}: is '{' '.join(candidate)}' a header or an edge? Say --header or --no-header"
            )
    return first + 1, candidate


def _named_header(
    lines: Sequence[tuple[_core.TextLine, list[str]]], width: int, separator: str, choices: EdgeChoices
) -> tuple[int, list[str]] | None:
    """The first line above the numbers that names both ends, and how many rows there are down to it."""
    rows = 0
    for line, fields in lines:
        rows += not line.is_comment
        if rows > _MOST_TITLE_LINES or (
            not line.is_comment and len(fields) == width and all(map(_is_number, fields[:2]))
        ):
            break
        fits = len(fields) == width or (len(fields) > width and separator != " ")
        if fits and not (line.is_comment and rows) and named_ends(fields, choices):
            return rows, fields
    return None


def _find_layout(path: Path, choices: EdgeChoices) -> tuple[_core.TextLayout, list[int]]:
    sample = _core.sample_text(path, choices.decimal_comma)
    layout = sample.layout
    lines = [(line, [field.decode(errors="replace") for field in line.fields]) for line in sample.lines]
    offsets = [line.offset for line, _ in lines if not line.is_comment] + [layout.end]
    rows = [fields for line, fields in lines if not line.is_comment]
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    if rows and not widths:
        raise InputError(f"{path}: an edge needs two columns, and there is one")
    width = widths.most_common(1)[0][0] if rows else 2

    named = None if choices.header is False else _named_header(lines, width, layout.separator, choices)
    above, names = named or _rows_above_data(path, rows, width, choices.header)
    layout.begin, layout.most_fields = offsets[above], max(width, len(names))
    body = rows[above:]
    return layout, choose_columns(
        path, names, _numeric_columns(body, width) if body else [False] * width, choices
    )


def _read_ids(
    path: Path, layout: _core.TextLayout, ids: list[int], numbers: list[int], share: Share
) -> list[Array]:
    """Integers if all in this share are, else strings; then any column of numbers."""
    stretch = share.of(layout.end - layout.begin, layout.begin)
    if read := _core.read_text_ids(path, layout, ids, numbers, *stretch):
        return [column.numpy(True) for column in (*read.ids, *(read.numbers for _ in numbers))]
    strings = [_core.read_text_strings(path, layout, column, *stretch) for column in ids]
    return [
        *strings,
        *(_core.read_text_numbers(path, layout, [column], *stretch).numpy(True) for column in numbers),
    ]


def read_text_edges(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    layout, columns = _find_layout(path, choices)
    return EdgePart(*_read_ids(path, layout, columns[:2], columns[2:], share))


def read_text_vertices(path: Path, share: Share) -> Array:
    """The first column. A header must be a word above integers, or a usual name."""
    sample = _core.sample_text(path, True)
    rows = [line for line in sample.lines if not line.is_comment]
    if not rows:
        return np.empty(0, np.int64)
    first, *others = (line.fields[0].decode(errors="replace") for line in rows)
    is_usual = first.lower() in ("id", "vertex", "node", "label", "name")
    layout = sample.layout
    if layout.separator == " " and not all(map(_is_number, others)):
        layout.most_fields = 1  # or a name with a space in it would be cut short
    if is_usual or (others and not _is_number(first) and all(map(_is_number, others))):
        layout.begin = rows[1].offset if others else layout.end
    return _read_ids(path, layout, [0], [], share)[0]
