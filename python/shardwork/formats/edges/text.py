"""Edge lists in delimited text. Ids may be words, so a header is told by its names or the rows below."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ... import _core
from ..._arrays import Array
from ..._core import InputError
from ..shares import Share
from ..text_header import is_float
from .columns import choose_columns, named_ends
from .part import EdgeChoices, EdgePart, edge_provenance

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_ID_NAMES = ("id", "nodeid", "vertexid", "node", "vertex", "name", "label")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,'\s]\d{3})+")
_EXPONENT = re.compile(r"-?\d(\.\d+)?e[-+]\d+", re.IGNORECASE)
_MOST_TITLE_LINES = 20
_MOST_STRAYS = 2
Line: TypeAlias = tuple[_core.TextLine, list[str]]


def _is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _starts_with_numbers(row: Sequence[str]) -> bool:
    return all(map(_is_number, row[:2]))


def _is_integer(field: str) -> bool:
    return field.removeprefix("-").isdecimal()


def _refusal(path: Path, line: _core.TextLine, cause: str) -> InputError:
    return InputError(f"{path}: line {line.number}: {cause}")


def _header_or_edge(path: Path, line: _core.TextLine, row: Sequence[str]) -> InputError:
    return _refusal(path, line, f"is {' '.join(row)[:80]!r} a header or an edge? Say --header or --no-header")


def _numeric_columns(rows: Sequence[list[str]], width: int) -> list[bool]:
    full = [row for row in rows if len(row) == width]
    return [2 * sum(_is_number(row[column]) for row in full) > len(full) for column in range(width)]


def _has_unusual_header(path: Path, lines: Sequence[Line], width: int) -> bool:
    """pandas heads unnamed columns with 0, 1, 2, and its index with nothing."""
    (line, candidate), body = lines[0], [row for _, row in lines[1:]]
    if candidate[:3] == ["", "0", "1"]:
        return True
    if body and candidate == ["0", "1", "2"] and all(is_float("".join(row[2:])) for row in body):
        raise _header_or_edge(path, line, candidate)
    recurs = any(field in row[:2] for field in candidate[:2] for row in body if row != candidate)
    if not body or recurs or any(map(_is_number, candidate)):
        return False
    has_numbers = any(_numeric_columns(body, width))
    if not has_numbers and path.suffix.lower() not in (".csv", ".tsv"):
        return False
    if not has_numbers or not any(map(_is_number, body[0])):
        raise _header_or_edge(path, line, candidate)
    return True


def _rows_above_data(
    path: Path, lines: Sequence[Line], width: int, separator: str, header: bool | None
) -> tuple[int, list[str]]:
    """How many rows are titles or a header, and the header, when its names are not the usual ones."""
    rows = [row for _, row in lines]
    numeric = _numeric_columns(rows[1:] or rows, width)

    def is_title(row: list[str]) -> bool:
        return len(row) != width and (len(row) < 2 or (all(numeric[:2]) and not _starts_with_numbers(row)))

    first = next((number for number, row in enumerate(rows) if not is_title(row)), len(rows))
    if first < len(rows) and (header or (header is None and _has_unusual_header(path, lines[first:], width))):
        return first + 1, rows[first]
    # Rows may leave their last fields empty.
    is_wider = 0 < first < len(rows) and separator != " " and len(rows[first - 1]) > width
    if is_wider and header is None and not any(map(_is_number, rows[first - 1])):
        return first, rows[first - 1]
    ends = {field for row in rows[first:] for field in row[:2]}

    def is_damaged_edge(row: list[str]) -> bool:
        """Among blanks, a lone number is the count of the rows."""
        if len(row) > 1:
            return sum(map(_is_number, row)) > 1
        return separator != " " if _is_number(row[0]) else row[0] in ends

    return next((number for number in range(first) if is_damaged_edge(rows[number])), first), []


def _may_be_an_edge(
    names: list[str], ends: Sequence[int], above: Sequence[list[str]], body: Sequence[list[str]]
) -> bool:
    """In a graph of words, from and to are vertices too. Titles share no ids with the edges."""
    body = [row for row in body if "".join(row).lower().lstrip("\ufeff") != "".join(names).lower()]
    if any(names[end] in row for end in ends[:2] for row in body):
        return True
    edges = [row for row in above if len(row) == len(names)]
    if not edges or any(map(_starts_with_numbers, body)):
        return False
    ids = {field for row in body for field in row[:2]}
    is_prose = names[ends[0]] == "from" and any(row[0].islower() for row in edges)
    return len(edges) > 2 or is_prose or any(ids.intersection(row[:2]) for row in edges)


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
            if is_row and choices.header is None and _may_be_an_edge(fields, ends, above, body):
                raise _header_or_edge(path, line, fields)
            return len(above) + is_row, fields
        if ends and is_row and len(fields) == width - 1 and not str((choices.columns or "x")[0]).isdecimal():
            raise InputError(
                f"{path}: {len(fields)} names head rows of {width} fields: give numbers with --columns"
            )
        above += [fields] * is_row
    return None


def _refuse_edges_in_comments(
    path: Path, lines: Sequence[Line], layout: _core.TextLayout, names: list[str]
) -> None:
    """Those above the first row. The reader sees to the comments among the rows."""
    ids = {field for line, fields in lines if line.offset >= layout.begin for field in fields[:2]}
    for line, fields in lines:
        if (
            line.is_comment
            and line.offset < layout.begin
            and not layout.numeric[0]
            and len(fields) == len(layout.numeric)
            and fields != names
            and ids.intersection([fields[1], *(marker + fields[0] for marker in ("#", "%", "//"))])
        ):
            raise _refusal(
                path, line, f"is {fields[0][:40]!r} in a comment? Quote ids that start with #, % or //"
            )


def _settle_id_spelling(
    path: Path, layout: _core.TextLayout, rows: Sequence[Line], columns: Sequence[int]
) -> bool:
    """Ids that went through a spreadsheet are still numbers, and must not turn into strings unseen.

    Returns whether the ids are known to be strings.
    """
    ids = [(line, row[column]) for line, row in rows for column in columns if column < len(row)]
    others = [(line, each) for line, each in ids if not _is_integer(each)]
    if others and all(_EXPONENT.fullmatch(each) for _, each in others):
        raise _refusal(
            path, others[0][0], f"the id {others[0][1]} has been through a float: save ids as integers"
        )
    for column in columns if others and all(_GROUPED.fullmatch(each) for _, each in others) else ():
        cells = [(line, row[column]) for line, row in rows if column < len(row)]
        grouped = [(line, each) for line, each in cells if not _is_integer(each)]
        if 0 < len(grouped) < len(cells):
            raise _refusal(
                path, grouped[0][0], f"the id {grouped[0][1]!r} groups thousands: save plain integers"
            )
    words = [line for line, each in others if not re.fullmatch(r"-?\d+\.0+", each)]
    strays = len({line.offset for line in words})
    layout.ids_are_integers = strays <= _MOST_STRAYS and 2 * strays < len(rows)
    layout.ids_have_point = layout.ids_are_integers and len(others) > 2 * len(words)
    return bool(others) and not layout.ids_have_point


def _sample(path: Path, decimal_comma: bool, separator: str | None) -> tuple[_core.TextLayout, list[Line]]:
    sample = _core.sample_text(path, decimal_comma, separator or "\0")
    return sample.layout, [
        (line, [field.decode(errors="replace") for field in line.fields]) for line in sample.lines
    ]


def _read_ids(
    path: Path,
    layout: _core.TextLayout,
    rows: Sequence[Line],
    ids: list[int],
    numbers: list[int],
    share: Share,
) -> list[Array]:
    """Integers if the first `rows` and all in this share are, else strings; then any column of numbers."""
    has_words = _settle_id_spelling(path, layout, rows, ids)
    stretch = share.of(layout.end - layout.begin, layout.begin)
    if not has_words and (read := _core.read_text_ids(path, layout, ids, numbers, *stretch)):
        return [column.numpy(True) for column in (*read.ids, *(read.numbers for _ in numbers))]
    words, values = _core.read_text_words(path, layout, ids, numbers, *stretch)
    return [*words, *(values.numpy(True) for _ in numbers)]


def _start_below(layout: _core.TextLayout, lines: Sequence[Line], header: Line) -> None:
    """At the very next line, so that the reader sees any comment before the first row."""
    layout.begin = next((line.offset for line, _ in lines if line.offset > header[0].offset), layout.end)
    if not any(map(_is_number, header[1])):
        layout.names = header[1]


def read_text_edges(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    layout, lines = _sample(path, choices.decimal_comma, choices.separator)
    rows = [(line, fields) for line, fields in lines if not line.is_comment]
    widths = Counter(len(row) for _, row in reversed(rows) if len(row) > 1)
    if rows and not widths:
        raise _refusal(path, rows[0][0], "an edge needs two columns, and there is one")
    width = widths.most_common(1)[0][0] if rows else 2

    named = None if choices.header is False else _named_header(path, lines, width, layout.separator, choices)
    above, names = named or _rows_above_data(path, rows, width, layout.separator, choices.header)
    body = rows[above:]
    layout.begin = body[0][0].offset if body else layout.end
    if above and rows[above - 1][1] == names:
        _start_below(layout, lines, rows[above - 1])
    layout.most_fields = max(width, len(names))
    layout.numeric = _numeric_columns([row for _, row in body], width)
    _refuse_edges_in_comments(path, lines, layout, names)
    columns = choose_columns(path, names, layout.numeric, choices)
    sources, targets, *weights = _read_ids(path, layout, body, columns[:2], columns[2:], share)
    return EdgePart(sources, targets, weights[0] if weights else None, edge_provenance(names, columns))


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
        _start_below(layout, lines, rows[0])
    if not are_numbers and layout.separator == " " and (column is None or len(top) == 1):
        layout.separator, column = "\t", 0
    elif not are_numbers and column is None:
        raise InputError(
            f"{path}: a table of vertices needs a column named id; quote ids with '{layout.separator}'"
        )
    if not are_numbers:
        layout.numeric = [False] * (len(top) if column else 1)
        layout.names = layout.names if len(top) > 1 else []  # a lone word may well be an id too
    rows = [(line, row) for line, row in rows if line.offset >= layout.begin]
    return _read_ids(path, layout, rows, [column or 0], [], share)[0]
