"""A time series in delimited text: a column of times, and one of values."""

import re
from collections.abc import Mapping
from pathlib import Path

from .. import _core
from .._core import InputError
from .shares import reading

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


def _factor(path: Path, name: str, units: Mapping[str, float], words: list[str]) -> float:
    """A unit in brackets must be known; else one of the heading's `words` may be a unit."""
    bracketed = [unit.strip() for unit in re.findall(r"[(\[](.*?)[)\]]", name.lower())]
    for word in bracketed + words:
        for spelling, factor in units.items():
            if re.fullmatch(spelling, word):
                return factor
    if bracketed:
        raise InputError(f"{path}: cannot convert the unit of '{name}': use s, mm/h, m or m3/s")
    return 1


def _names(layout: _core.TextLayout) -> list[str]:
    for line in reversed(layout.headers):
        names = [field.decode(errors="replace").strip() for field in line]
        if layout.separator == " ":  # a unit after a blank belongs to its name
            names = re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", " ".join(names))
        if len(names) == len(layout.numeric):
            return names
    return [""] * len(layout.numeric)


def read_series(
    path: Path, quantity: str = "rate", column: str | int | None = None, decimal_comma: bool = False
) -> tuple[list[float], list[float]]:
    """Times in seconds, from the first column. `column` picks the values by name, or by number from 1."""
    with reading(path):
        layout = _core.inspect_text(path, decimal_comma)
    names = _names(layout)
    has_index = len(names) > 2 and names[0] == "" and all(names[1:])
    first = int(has_index)
    values = [number for number, numeric in enumerate(layout.numeric) if numeric and number > first]
    no_times = InputError(
        f"{path}: a series needs a column of time since the start (not dates), and one of values"
    )
    if not values or not layout.numeric[first]:
        raise no_times
    if column is not None:
        values = [
            number for number in values if str(column).lower() in (str(number + 1), names[number].lower())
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
                f"{path}: times must ascend, but {table[row, 0]:g} follows {table[row - 1, 0]:g}"
            )
    seconds = _factor(path, names[first], _TIME, re.findall("[a-z]+", names[first].lower()))
    return (table[:, 0] * seconds).tolist(), (
        table[:, 1] * _factor(path, names[values[0]], UNITS[quantity], [])
    ).tolist()
