"""Edge lists in delimited text. Ids may be words, so a header is told by its names or the rows below."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from .. import _core
from .._arrays import Array
from .._core import InputError
from .edge_columns import EdgeChoices, EdgePart, choose_columns, named_ends
from .shares import Share

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_ID_NAMES = ("id", "nodeid", "vertexid", "node", "vertex", "name", "label")
_MOST_TITLE_LINES = 20
Line: TypeAlias = tuple[_core.TextLine, list[str]]


def _is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _starts_with_numbers(row: Sequence[str]) -> bool:
    return all(map(_is_number, row[:2]))


def _header_or_edge(path: Path, row: Sequence[str]) -> InputError:
    return InputError(f"{path}: is '{' '.join(row)}' a header or an edge? Say --header or --no-header")


def _numeric_columns(rows: Sequence[list[str]], width: int) -> list[bool]:
    full = [row for row in rows if len(row) == width]
    return [2 * sum(_is_number(row[column]) for row in full) > len(full) for column in range(width)]


def _rows_above_data(
    path: Path, rows: Sequence[list[str]], width: int, header: bool | None
) -> tuple[int, list[str]]:
    """How many rows are titles or a header, and the header, when its names are not the usual ones."""
    numeric = _numeric_columns(rows[1:] or rows, width)

    def is_title(row: list[str]) -> bool:
        return len(row) != width and (len(row) < 2 or (all(numeric[:2]) and not _starts_with_numbers(row)))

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
            raise _header_or_edge(path, candidate)
    return first + 1, candidate


def _named_header(
    path: Path, lines: Sequence[Line], width: int, separator: str, choices: EdgeChoices
) -> tuple[int, list[str]] | None:
    """The first line above the numbers that names both ends, and how many rows there are down to it."""
    above: list[list[str]] = []
    for number, (line, fields) in enumerate(lines):
        is_row = not line.is_comment
        if len(above) > _MOST_TITLE_LINES or (
            is_row and len(fields) == width and _starts_with_numbers(fields)
        ):
            break
        ends = named_ends(fields, choices) if is_row or not above else None
        is_prose = not is_row and separator == " " and not choices.columns and sorted(ends or ()) != [0, 1]
        if ends and not is_prose and (len(fields) == width or (len(fields) > width and separator != " ")):
            body = [row for each, row in lines[number + 1 :] if not each.is_comment]
            follows_edges = any(len(row) == width for row in above) and not any(
                map(_starts_with_numbers, body)
            )
            recurs = any(fields[end] in row for end in ends[:2] for row in body)
            if is_row and choices.header is None and (follows_edges or recurs):
                raise _header_or_edge(path, fields)
            return len(above) + is_row, fields
        if ends and is_row and len(fields) == width - 1 and not str((choices.columns or "x")[0]).isdecimal():
            raise InputError(
                f"{path}: {len(fields)} names head rows of {width} fields: give numbers with --columns"
            )
        above += [fields] * is_row
    return None


def _refuse_lookalikes(path: Path, lines: Sequence[Line], separator: str, width: int) -> None:
    """Files that would read as edges, but the wrong ones."""
    is_below_a_row = False
    for line, fields in lines:
        text = "".join(fields)
        if not line.is_comment:
            is_below_a_row = True
            if text.endswith("}") and "{" in text and fields[2:] != ["{}"] and not text.startswith("{"):
                raise InputError(f"{path}: edge data in braces cannot be read: use write_weighted_edgelist")
        elif fields[0] == "bip":
            raise InputError(
                f"{path}: the sides of a KONECT bipartite graph share ids: renumber one, drop '% bip'"
            )
        elif (
            is_below_a_row
            and separator != " "
            and len(fields) == width
            and " " not in text
            and not any(map(_is_number, fields[:2]))
        ):
            raise InputError(f"{path}: is '{fields[0]}' in a comment? Quote ids that start with #, % or //")


def _settle_id_spelling(path: Path, layout: _core.TextLayout, ids: Sequence[str]) -> None:
    """Ids that went through a float column are still numbers, and must not turn into strings unseen."""
    if ids and all(re.fullmatch(r"-?\d\.\d+e[-+]\d+", each) for each in ids):
        raise InputError(f"{path}: the id {ids[0]} has been through a float: save ids as integers")
    layout.ids_have_point = any("." in each for each in ids) and all(
        re.fullmatch(r"-?\d+(\.0+)?", each) for each in ids
    )


def _sample(path: Path, decimal_comma: bool, separator: str | None) -> tuple[_core.TextLayout, list[Line]]:
    sample = _core.sample_text(path, decimal_comma, separator or "\0")
    return sample.layout, [
        (line, [field.decode(errors="replace") for field in line.fields]) for line in sample.lines
    ]


def _find_layout(path: Path, choices: EdgeChoices) -> tuple[_core.TextLayout, list[int]]:
    layout, lines = _sample(path, choices.decimal_comma, choices.separator)
    offsets = [line.offset for line, _ in lines if not line.is_comment] + [layout.end]
    rows = [fields for line, fields in lines if not line.is_comment]
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    if rows and not widths:
        raise InputError(f"{path}: an edge needs two columns, and there is one")
    width = widths.most_common(1)[0][0] if rows else 2

    named = None if choices.header is False else _named_header(path, lines, width, layout.separator, choices)
    above, names = named or _rows_above_data(path, rows, width, choices.header)
    layout.begin, layout.most_fields = offsets[above], max(width, len(names))
    _refuse_lookalikes(path, lines, layout.separator, width)
    body = rows[above:]
    columns = choose_columns(path, names, _numeric_columns(body, width), choices)
    _settle_id_spelling(
        path, layout, [row[column] for row in body for column in columns[:2] if column < len(row)]
    )
    return layout, columns


def _read_ids(
    path: Path, layout: _core.TextLayout, ids: list[int], numbers: list[int], share: Share
) -> list[Array]:
    """Integers if all in this share are, else strings; then any column of numbers."""
    stretch = share.of(layout.end - layout.begin, layout.begin)
    if read := _core.read_text_ids(path, layout, ids, numbers, *stretch):
        return [column.numpy(True) for column in (*read.ids, *(read.numbers for _ in numbers))]
    if layout.ids_have_point:
        raise InputError(f"{path}: the first ids are whole numbers such as 1.0, but a later one is not")
    strings = [_core.read_text_strings(path, layout, column, *stretch) for column in ids]
    return [
        *strings,
        *(_core.read_text_numbers(path, layout, [column], *stretch).numpy(True) for column in numbers),
    ]


def read_text_edges(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    layout, columns = _find_layout(path, choices)
    return EdgePart(*_read_ids(path, layout, columns[:2], columns[2:], share))


def read_text_vertices(path: Path, share: Share) -> Array:
    """The id column under a header that has one; else a column of numbers; else whole lines."""
    layout, lines = _sample(path, True, None)
    rows = [(line, fields) for line, fields in lines if not line.is_comment]
    if not rows:
        return np.empty(0, np.int64)
    (_, top), *body = rows
    names = [re.sub(r"[\W_]", "", name.lower()) for name in top]
    column = next((names.index(name) for name in _ID_NAMES if name in names), None)
    are_numbers = all(_is_number(fields[0]) for _, fields in body or rows)
    if column is not None or (are_numbers and not _is_number(top[0])):
        layout.begin = body[0][0].offset if body else layout.end
    if not are_numbers and layout.separator == " " and (column is None or len(top) == 1):
        layout.separator, column = "\t", 0
    elif not are_numbers and column is None:
        raise InputError(
            f"{path}: a table of vertices needs a column named id; quote ids with '{layout.separator}'"
        )
    column = column or 0
    _settle_id_spelling(
        path, layout, [row[column] for line, row in rows if line.offset >= layout.begin and row[column:]]
    )
    return _read_ids(path, layout, [column], [], share)[0]
