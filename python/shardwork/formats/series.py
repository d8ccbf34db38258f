"""A time series in delimited text: a column of times, and one of values."""

import re
from pathlib import Path

from .. import _core
from .._core import InputError
from .shares import reading

_SECONDS_IN = {"min(ute)?s?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400}


def _seconds_per_unit(name: str) -> int:
    """From a heading such as "time (min)" or "hours"."""
    last = re.findall("[a-z]+", name.lower())[-1:]
    return next((seconds for unit, seconds in _SECONDS_IN.items() if last and re.fullmatch(unit, last[0])), 1)


def _names(layout: _core.TextLayout) -> list[str]:
    for line in reversed(layout.headers):
        names = [field.decode(errors="replace").strip() for field in line]
        if layout.separator == " ":  # a unit after a blank belongs to its name
            names = re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", " ".join(names))
        if len(names) == len(layout.numeric):
            return names
    return [""] * len(layout.numeric)


def read_series(
    path: Path, column: str | int | None = None, decimal_comma: bool = False
) -> tuple[list[float], list[float]]:
    """Times in seconds, from the first column. `column` picks the values by name, or by number from 1."""
    with reading(path):
        layout = _core.inspect_text(path, decimal_comma)
    names = _names(layout)
    has_index = len(names) > 2 and names[0] == "" and all(names[1:])
    first = int(has_index)
    values = [number for number, numeric in enumerate(layout.numeric) if numeric and number > first]
    if not values or not layout.numeric[first]:
        raise InputError(
            f"{path}: a series needs a column of seconds since the start (not dates), and one of values"
        )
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
    times = table[:, 0] * _seconds_per_unit(names[first])
    for row in range(1, len(times)):
        if not times[row] > times[row - 1]:
            raise InputError(
                f"{path}: times must ascend, but {table[row, 0]:g} follows {table[row - 1, 0]:g}"
            )
    return times.tolist(), table[:, 1].tolist()
