"""Which columns of a text table hold a series' times and its values, and what they are called."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from ... import _core
from ..._core import InputError
from ..text_header import decoded, has_counted_header, take_header, top_rows
from .units import BRACKETED, is_time_unit, mentions_other_unit

_NAMES_TIME = re.compile(r"(time|elapsed|date)(?![a-z])|(t|(second|minute|hour|day)s?)$", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}(?![\d.])")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")


@dataclass(frozen=True)
class SeriesColumns:
    names: list[str]
    times: list[int]
    """Two where the time of day stands beside its date."""
    are_dates: bool
    values: int


def _names_among_blanks(words: list[str], width: int) -> list[str]:
    """A unit after a blank belongs to its name, and ends a name of several words."""
    text = " ".join(words)
    names = re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", text)
    return (
        names
        if len(names) == width
        else re.findall(r"[^\s(\[][^(\[]*(?:[(\[][^)\]]*[)\]])?|[(\[][^)\]]*[)\]]", text)
    )


def _header_names(layout: _core.TextLayout, width: int) -> list[str]:
    """Rows may leave their last fields empty. A row of units joins the names above it."""
    lines = [decoded(line) for line in layout.headers]
    lines = [
        _names_among_blanks(line, width)
        if layout.separator == " " or (len(line) == 1 and _NAMES_TIME.match(line[0]))
        else line
        for line in lines
    ]
    fitting = [
        line for line in lines if len(line) == width or (len(line) > width and layout.separator != " ")
    ]
    if len(fitting) > 1 and any(map(_NAMES_TIME.match, fitting[-2])):
        names, units = fitting[-2:]
        if any(is_time_unit(unit) or not unit.strip("-") for unit in units):
            return [
                f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name
                for name, unit in zip_longest(names, units, fillvalue="")
            ]
    return fitting[-1] if fitting else []


def _names(
    path: Path, layout: _core.TextLayout, rows: list[list[str]], dates: list[int], quantity: str
) -> list[str]:
    width = len(layout.numeric)
    # A series may well start with 0, 1: that is pandas' header only if the time 0 comes again.
    restarts = len(rows) > 1 and (rows[0][0] == "" or re.fullmatch("0[.,]0", rows[1][0]))
    if restarts and has_counted_header(path, layout, rows):
        return take_header(path, layout, rows)
    if names := _header_names(layout, width):
        return names
    if len(dates) == 2 and layout.separator == " " and (names := _header_names(layout, width - 1)):
        return [*names[: dates[1]], "", *names[dates[1] :]]
    words = decoded(layout.headers[-1]) if layout.headers and width else []
    if any(map(_NAMES_TIME.match, re.findall("[a-zA-Z]+", " ".join(words))[:2])):
        for measure in "time", quantity:
            if mentions_other_unit(words, measure):
                raise InputError(
                    f"{path}: its header names a unit of {measure}, but does not have {width} columns"
                )
    return [""] * width


def _date_columns(row: list[str]) -> list[int]:
    for column, cell in enumerate(row):
        if _DATE.match(cell):
            has_time_beside = ":" not in cell and _TIME_OF_DAY.match("".join(row[column + 1 : column + 2]))
            return [column, column + 1] if has_time_beside else [column]
    return []


def _is_called(column: int, name: str, wanted: str | int) -> bool:
    return str(wanted).lower() in (str(column + 1), name.lower(), BRACKETED.sub("", name.lower()).strip())


def find_columns(
    path: Path, layout: _core.TextLayout, quantity: str, wanted: str | int | None, has_date_format: bool
) -> SeriesColumns:
    """The times are the numbers so named, or else the dates, or else the first column."""
    rows = top_rows(path, layout)
    dates = _date_columns(rows[0]) if rows else []
    names = _names(path, layout, rows, dates, quantity)
    has_index = len(names) > 2 and names[0] == "" and all(names[1:]) and dates[:1] != [0]
    numbers = [
        column
        for column, numeric in enumerate(layout.numeric)
        if numeric and column >= has_index and column not in dates
    ]
    named = [column for column in numbers if _NAMES_TIME.match(names[column])]
    times = (dates if has_date_format else []) or named[:1] or dates or [int(has_index)]
    are_dates = has_date_format or times == dates
    values = [column for column in numbers if column not in times]
    if not values or not (are_dates or times[0] in numbers):
        raise InputError(
            f"{path}: a series needs a column of times and one of values. Times are numbers, or dates such "
            'as 2024-05-01 13:30; for others say { file = ..., date_format = "%d %b %Y %H:%M" }'
        )
    if wanted is not None:
        values = [column for column in values if _is_called(column, names[column], wanted)]
    if len(values) != 1:
        among = ", ".join(name or str(column) for column, name in enumerate(names, 1))
        if wanted is not None and not values:
            raise InputError(f"{path}: no column of values is called {wanted!r}, among: {among}")
        raise InputError(f"{path}: choose the values with {{ file = ..., column = ... }} among: {among}")
    layout.most_fields = len(names)
    return SeriesColumns(names, times, are_dates, values[0])
