"""The unit that a series' heading states. Words that make no whole unit are refused, not guessed at."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..._core import InputError

BRACKETED = re.compile(r"[(\[](.*?)[)\]]")
_FOOT = 0.3048
_TIMES = {
    "s|secs?|seconds?": ("s", 1.0),
    "ms|milliseconds?": ("ms", 1e-3),
    "min(ute)?s?": ("min", 60.0),
    "h|hrs?|hours?": ("h", 3600.0),
    "d|days?": ("day", 86400.0),
}
_LENGTHS = {
    "m|met(er|re)s?": ("m", 1.0),
    "cm|centimet(er|re)s?": ("cm", 0.01),
    "mm|millimet(er|re)s?": ("mm", 0.001),
    "in|inch(es)?": ("in", 0.0254),
    "ft|f(oo|ee)t": ("ft", _FOOT),
}
_VOLUMES = {"m3": ("m3", 1.0), "l|lit(er|re)s?": ("l", 0.001), "ft3": ("ft3", _FOOT**3)}
_SHORTHANDS = {
    "cumecs?|cms": "m3 s",
    "cfs|cusecs?": "ft3 s",
    "lps": "l s",
    "mmp?hr?": "mm h",
    "mmd(ay)?": "mm d",
    "inp?hr?": "in h",
}
_OTHER_UNITS = re.compile(r"mgd|gpm|gal(lons?)?|mld?|kcfs|acre|yd|kg|weeks?|months?|y(ea)?rs?")


class Unit(NamedTuple):
    name: str
    factor: float
    """How many of ours it is. A depth of rain is in mm."""
    is_depth: bool = False


OUR_UNITS = {
    "time": Unit("s", 1),
    "rate": Unit("mm/h", 1),
    "level": Unit("m", 1),
    "discharge": Unit("m3/s", 1),
}
_MEASURES = {"time": _TIMES, "rate": _LENGTHS, "level": _LENGTHS, "discharge": _VOLUMES}


def _words(text: str) -> list[str]:
    """Neither a slash, "per" nor a power of -1 says more than the order of the words does."""
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower().replace("³", "3").replace("^", "")
    words = re.findall(r"[a-z]+\d*|\d+(?:\.\d+)?", re.sub(r"-1\b|⁻¹", "", plain))
    for shorthand, spelled_out in _SHORTHANDS.items():
        words = " ".join(spelled_out if re.fullmatch(shorthand, word) else word for word in words).split()
    return [word for word in words if word != "per"]


def _look_up(word: str, units: Mapping[str, tuple[str, float]]) -> Unit | None:
    return next((Unit(*unit) for spelling, unit in units.items() if re.fullmatch(spelling, word)), None)


def _whole_unit(words: list[str], quantity: str) -> Unit | None:
    """Of words that must all belong to it. A level's may go on with its datum."""
    first = _look_up(words[0], _MEASURES[quantity]) if words else None
    if first is None or quantity == "level":
        return first
    if len(words) == 1:
        depth = Unit(f"{first.name} a row", 1000 * first.factor, is_depth=True)
        return {"time": first, "rate": depth}.get(quantity)
    *count, last = words[1:]
    period = _look_up(last, _TIMES)
    if quantity == "time" or period is None or not re.fullmatch(r"([1-9]\d*)?", " ".join(count)):
        return None
    seconds = period.factor * int("".join(count) or 1)
    factor = 1000 * first.factor * 3600 / seconds if quantity == "rate" else first.factor / seconds
    return Unit(f"{first.name}/{' '.join([*count, period.name])}", factor)


def _unit_words(heading: str, quantity: str) -> list[str]:
    """Of a heading without brackets: from the first that names a measure to the last that is a unit."""
    words = _words(heading)
    if quantity != "time" and len("".join(words)) == 1:
        return []  # a column named L or M
    vocabulary = {**_MEASURES[quantity], **({} if quantity == "level" else _TIMES)}
    is_preposition = [
        word == "in" and following and not _look_up(following, _TIMES)
        for word, following in zip(words, [*words[1:], ""], strict=False)
    ]
    words = [word for word, is_left_out in zip(words, is_preposition, strict=True) if not is_left_out]
    if other := [word for word in words if _OTHER_UNITS.fullmatch(word)]:
        return other
    measures = [place for place, word in enumerate(words) if _look_up(word, _MEASURES[quantity])]
    if not measures:
        return []
    last = max(place for place, word in enumerate(words) if _look_up(word, vocabulary))
    return words[measures[0] : last + 1]


def unit_of_heading(heading: str, quantity: str, key: str) -> Unit | None:
    """Nothing if it states none. `key` is the one with which a case file settles the unit."""
    if bracketed := BRACKETED.findall(heading):
        found = {_whole_unit(_words(text), quantity) for text in bracketed} - {None}
        words = [] if found else _unit_words(BRACKETED.sub(" ", heading), quantity)
        unit = found.pop() if len(found) == 1 else _whole_unit(words, quantity)
    else:
        if not (words := _unit_words(heading, quantity)):
            return None
        may_mean_inside = quantity == "level" and words == ["in"]
        has_two_lengths = quantity == "level" and len(words) > 1
        unit = None if may_mean_inside or has_two_lengths else _whole_unit(words, quantity)
    if unit is None:
        example = f'{key} = "{OUR_UNITS[quantity].name}"'
        raise InputError(
            f"cannot convert the unit of {heading!r}: give it, as in {{ file = ..., {example} }}"
        )
    return unit


def named_unit(text: str, quantity: str, key: str) -> Unit:
    if (unit := _whole_unit(_words(text), quantity)) is None:
        raise InputError(f"{key} must be a unit such as {OUR_UNITS[quantity].name}, not {text!r}")
    return unit


def is_time_unit(text: str) -> bool:
    return _whole_unit(_words(text), "time") is not None


def mentions_other_unit(words: list[str], quantity: str) -> bool:
    """Whether a line that could not be matched to the columns holds a unit that would need converting."""
    units = [
        _look_up(word, _MEASURES[quantity])
        for word in _words(" ".join(words))
        if len(word) > 1 and word != "in"
    ]
    ours = {"rate": "mm", "discharge": "m3"}.get(quantity, OUR_UNITS[quantity].name)
    return any(unit and unit.name != ours for unit in units)
