"""A small text table whose columns are found by their headings."""

import re
from collections.abc import Mapping
from pathlib import Path

from .. import _core
from .._core import InputError
from .series.units import BRACKETED, unit_of_heading
from .shares import reading
from .text_header import decoded


def _factor(heading: str, our_unit: str) -> float:
    """From the unit that a heading states to ours."""
    quantity = {"m": "level", "mm": "level", "mm/h": "rate", "m3/s": "discharge"}.get(our_unit)
    try:
        unit = quantity and unit_of_heading(heading, quantity, "unit")
    except InputError:
        raise InputError(f"cannot convert the unit of {heading!r}: give the column in {our_unit}") from None
    if unit and unit.is_depth:
        raise InputError(f"{heading!r} must be a rate, such as {our_unit}")
    return unit.factor * (1000 if our_unit == "mm" else 1) if unit else 1


def _words_of(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", BRACKETED.sub("", heading).lower()))


def _headings(layout: _core.TextLayout, pattern: str) -> list[str]:
    """The last line above the rows that names a wanted column, with any row of units below it."""
    below: list[str] = []
    for line in map(decoded, layout.headers[::-1]):
        if len(line) >= len(layout.numeric) and any(
            re.match(rf"({pattern})\b", _words_of(each)) for each in line
        ):
            units = [unit.strip("()[]- ") for unit in below] if len(below) == len(line) else [""] * len(line)
            return [f"{name} ({unit})" if unit else name for name, unit in zip(line, units, strict=True)]
        below = line
    return []


def read_named_columns(path: Path, wanted: Mapping[str, tuple[str, str]]) -> dict[str, list[float]]:
    """Those that it has. `wanted` gives for each the pattern of its heading's first words, and its unit.

    An empty field is NaN.
    """
    with reading(path):
        layout = _core.inspect_text(path, False)
    headings = _headings(layout, "|".join(pattern for pattern, _ in wanted.values()))
    plain = list(map(_words_of, headings))
    columns = {}
    for name, (pattern, _) in wanted.items():
        found = [column for column, heading in enumerate(plain) if re.match(rf"({pattern})\b", heading)]
        found = [column for column in found if any(layout.numeric[column : column + 1])] or found
        if len(found) > 1:
            raise InputError(
                f"{path}: both {headings[found[0]]!r} and {headings[found[1]]!r} may be the {name}"
            )
        if found:
            columns[name] = found[0]
    if not columns:
        return {}
    layout.gaps_are_nan, layout.most_fields = True, len(headings)
    table = _core.read_text_numbers(path, layout, list(columns.values()), layout.begin, layout.end).numpy(
        False
    )
    try:
        return {
            name: (values * _factor(headings[column], wanted[name][1])).tolist()
            for (name, column), values in zip(columns.items(), table.T, strict=True)
        }
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
