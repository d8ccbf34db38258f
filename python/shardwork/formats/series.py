"""A time series in delimited text: a column of times, and one of values."""

import re
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path

from .. import _core
from .._core import InputError
from .shares import reading
from .text_header import decoded, has_counted_header, take_header, top_rows

# For each quantity, how its units are spelled, and how many of ours each is.
_TIME = {"s|secs?|seconds?": 1.0, "ms": 1e-3, "min(ute)?s?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400}
UNITS: Mapping[str, Mapping[str, float]] = {
    "rate": {
        "mm/h(r|our)?": 1,
        "mm/min": 60,
        "mm/d(ay)?": 1 / 24,
        "in(ch|ches)?/h(r|our)?": 25.4,
        "m/s": 3.6e6,
    },
    "level": {r"m(eters?|etres?)?( .*)?": 1, "cm": 0.01, "mm": 0.001, "ft|feet": 0.3048},
    "discharge": {r"m(\^?3|³)/s|cumecs?|cms": 1, "l/s": 0.001, r"cfs|ft(\^?3|³)/s": 0.3048**3},
}
_LOOKS_LIKE_A_DATE = 1e7
_BRACKETED = re.compile(r"[(\[](.*?)[)\]]")
_NAMES_TIME = re.compile(r"(time|elapsed)(?![a-z])|(t|(second|minute|hour|day)s?)$", re.IGNORECASE)


def _factor(path: Path, name: str, units: Mapping[str, float], words: list[str]) -> float:
    """A unit in brackets must be known; else one of the heading's `words` may be a unit."""
    bracketed = [unit.strip() for unit in _BRACKETED.findall(name.lower())]
    for word in bracketed + words:
        for spelling, factor in units.items():
            if re.fullmatch(spelling, word):
                return factor
    if bracketed:
        raise InputError(f"{path}: cannot convert the unit of {name!r}: use s, mm/h, m or m3/s")
    return 1


def _names_among_blanks(words: list[str], width: int) -> list[str]:
    """A unit after a blank belongs to its name, and ends a name of several words."""
    text = " ".join(words)
    names = re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", text)
    return (
        names
        if len(names) == width
        else re.findall(r"[^\s(\[][^(\[]*(?:[(\[][^)\]]*[)\]])?|[(\[][^)\]]*[)\]]", text)
    )


def _is_time_unit(cell: str) -> bool:
    return any(re.fullmatch(spelling, cell.lower().strip("()[]")) for spelling in _TIME)


def _names(path: Path, layout: _core.TextLayout) -> list[str]:
    """Rows may leave their last fields empty. A row of units joins the names above it."""
    width, rows = len(layout.numeric), top_rows(path, layout)
    # A series may well start with 0, 1: that is pandas' header only if the time 0 comes again.
    restarts = len(rows) > 1 and (rows[0][0] == "" or re.fullmatch("0[.,]0", rows[1][0]))
    if restarts and has_counted_header(path, layout, rows):
        return take_header(path, layout, rows)
    lines = [decoded(line) for line in layout.headers]
    if layout.separator == " ":
        lines = [_names_among_blanks(line, width) for line in lines]
    fitting = [
        line for line in lines if len(line) == width or (len(line) > width and layout.separator != " ")
    ]
    if not fitting:
        words = re.findall("[a-z]+", " ".join(lines[-1]).lower()) if lines and width else []
        if {"min", "minutes", "hours", "days"} & set(words) and any(map(_NAMES_TIME.match, words[:2])):
            raise InputError(f"{path}: its header names a unit of time, but does not have {width} columns")
        return [""] * width
    if len(fitting) > 1 and any(map(_NAMES_TIME.match, fitting[-2])):
        names, units = fitting[-2:]
        if any(map(_is_time_unit, units)) or set(units) <= {"", "-"}:
            return [
                f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name
                for name, unit in zip_longest(names, units, fillvalue="")
            ]
    return fitting[-1]


def read_series(
    path: Path, quantity: str = "rate", column: str | int | None = None, decimal_comma: bool = False
) -> tuple[list[float], list[float]]:
    """Times in seconds, from the column so named or else the first.

    `column` picks the values by name, or by number from 1.
    """
    with reading(path):
        layout = _core.inspect_text(path, decimal_comma)
    names = _names(path, layout)
    has_index = len(names) > 2 and names[0] == "" and all(names[1:])
    columns = [number for number, numeric in enumerate(layout.numeric) if numeric and number >= has_index]
    first = next((number for number in columns if _NAMES_TIME.match(names[number])), int(has_index))
    values = [number for number in columns if number != first]
    no_times = InputError(
        f"{path}: a series needs a column of time since the start (not dates), and one of values"
    )
    if not values or first not in columns:
        raise no_times
    if column is not None:
        values = [
            number
            for number in values
            if str(column).lower()
            in (str(number + 1), names[number].lower(), _BRACKETED.sub("", names[number].lower()).strip())
        ]
    if len(values) != 1:
        raise InputError(
            f"{path}: choose the values with {{ file = ..., column = ... }} among its {len(names)} columns"
        )
    layout.most_fields = len(names)
    table = _core.read_text_numbers(path, layout, [first, values[0]], layout.begin, layout.end).numpy(False)
    if not len(table) or table[0, 0] > _LOOKS_LIKE_A_DATE:
        raise no_times
    for row in range(1, len(table)):
        if not table[row, 0] > table[row - 1, 0]:
            raise InputError(
                f"{path}: line {_core.line_of_text_row(path, layout, row)}: times must ascend, but "
                f"{table[row, 0]:g} follows {table[row - 1, 0]:g}"
            )
    seconds = _factor(path, names[first], _TIME, re.findall("[a-z]+", names[first].lower()))
    name = names[values[0]]
    factor = _factor(path, name, UNITS[quantity], re.split(r"[\s_]", name.lower())[-1:])
    return [time * seconds for time in table[:, 0].tolist()], [
        value * factor for value in table[:, 1].tolist()
    ]
