"""The units that files state. They are reported and compared, and never guessed."""

import re
from collections.abc import Sequence

DEGREE = "degree"
METRES = {"m": 1.0, "km": 1000.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "ftUS": 1200 / 3937}
_SPELLINGS = {
    "m": "m|met(er|re)s?",
    "km": "km|kilomet(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "ft": "ft|foot|feet",
    "ftUS": "ftus|us[- ]?ft|us survey (foot|feet)|foot_us",
    DEGREE: "°|deg|degrees?",
}
_BRACKETED = re.compile(r"\s*[(\[\uff08](.*)[)\]\uff09]$")
_NAMES_AN_ANGLE = re.compile("lon|lng|long|longitude|lat|latitude")


def known_unit(text: str) -> str:
    """Our spelling, or nothing."""
    spelled = text.strip("()[] ").lower()
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, spelled)), "")


def without_unit(heading: str) -> str:
    return _BRACKETED.sub("", heading.strip().lower())


def unit_in(heading: str) -> str:
    """As in "length (miles)" or "z_ft"; nothing if the heading states none."""
    if bracketed := _BRACKETED.search(heading.strip()):
        return known_unit(bracketed[1]) or bracketed[1].strip().lower()
    *before, last = re.split(r"[\s_]", heading.strip())
    return known_unit(last) if before else ""


def units_of_axes(headings: Sequence[str], row_below: Sequence[str], axes: Sequence[int]) -> list[str]:
    """From the headings, or from a row of units below them. Longitude and latitude are angles."""
    units = []
    for column in axes:
        heading, below = ("".join(row[column : column + 1]) for row in (headings, row_below))
        is_angle = _NAMES_AN_ANGLE.fullmatch(without_unit(heading))
        units.append(unit_in(heading) or known_unit(below) or (DEGREE if is_angle else ""))
    return units
