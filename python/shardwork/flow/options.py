"""From what users write, in Python or in a case file, to the options of the C++ simulation."""

import difflib
import math
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _core
from .._core import InputError
from .._execution import choice, count_from, number
from .times import seconds_of

Series: TypeAlias = float | tuple[Sequence[Any], Sequence[float]]
"""A constant, or times and values. Times are seconds since the start, durations or dates."""
Boundaries: TypeAlias = str | Sequence[Any] | Mapping[str, Any]

SIDES = ("west", "east", "south", "north")
_SIDE_GROUPS = {"all": SIDES, "x": SIDES[:2], "y": SIDES[2:], **{side: (side,) for side in SIDES}}
_EVERYWHERE = _core.Region()
_NO_SERIES = _core.TimeSeries([], [])

DEFAULTS = _core.FlowOptions()
DEFAULT_SEED = _core.FlowFields().seed
DEFAULT_PRECISION = "float64" if DEFAULTS.is_double else "float32"
DEFAULT_NODATA: Literal["wall", "outlet"] = "outlet" if DEFAULTS.nodata_is_outlet else "wall"


def check_keys(given: Mapping[str, Any], known: Collection[str], where: str) -> None:
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be a mapping of {', '.join(known)}, not {given!r}")
    for key in given:
        if key not in known:
            near = difflib.get_close_matches(str(key).lower(), known, 1)
            advice = f"did you mean '{near[0]}'?" if near else f"there are: {', '.join(known)}"
            raise InputError(f"{where} has no key '{key}': {advice}")


def numbers(values: Any, name: str) -> list[float]:
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__"):
        raise InputError(f"{name} must be a list of numbers, not {values!r}")
    return [number(value, name) for value in values]


def pair(values: Any, name: str) -> tuple[float, float]:
    if len(listed := numbers(values, name)) != 2:
        raise InputError(f"{name} must be two numbers, not {values!r}")
    return listed[0], listed[1]


def one_or_pair(values: Any, name: str) -> tuple[float, float]:
    """One number stands for both axes."""
    return pair(values if np.ndim(values) else [values] * 2, name)


def cell_counts(values: Any, name: str = "cells") -> tuple[int, int]:
    first, second = pair(values, name)
    if not all(count.is_integer() and 1 <= count <= 2**30 for count in (first, second)):
        raise InputError(f"{name} must be whole numbers from 1 to {2**30}, not {values!r}")
    return int(first), int(second)


def coarsening(value: Any) -> int:
    return min(count_from(value, "coarsen"), 2**30)


def equation_named(name: str, cases: Sequence[str] = ()) -> _core.Equation:
    spelled = str(name).lower().replace("-", "_").replace(" ", "_")
    if spelled not in _core.Equation.__members__:
        advice = f"; the built-in cases are {', '.join(cases)}" if cases else ""
        raise InputError(f"the equation must be euler or shallow-water, not {name!r}{advice}")
    return _core.Equation[spelled]


def is_double(dtype: Any) -> bool:
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
    if name not in ("float32", "float64", "float"):
        raise InputError(f"the precision must be float32 or float64, not {name}")
    return name != "float32"


def set_geometry(options: _core.FlowOptions, cell_size: Any, origin: Any, nodata: str) -> None:
    if cell_size is not None:
        options.cell_size = one_or_pair(cell_size, "cell_size")
    if origin is not None:
        options.origin = pair(origin, "origin")
    if nodata not in ("wall", "outlet"):
        raise InputError(f"nodata must be wall or outlet, not {nodata!r}")
    options.nodata_is_outlet = nodata == "outlet"


def set_constants(options: Any, **constants: Any) -> None:
    """Those that are None stay as they are."""
    for name, value in constants.items():
        if value is not None:
            setattr(options, name, number(value, name))


def start_date(options: _core.FlowOptions) -> datetime | None:
    try:
        return datetime.fromisoformat(options.start) if options.start else None
    except ValueError:
        raise InputError(f"the start is no date: {options.start!r}") from None


def series(given: Series, options: _core.FlowOptions, name: str) -> tuple[list[float], list[float]]:
    if not isinstance(given, tuple | list):
        return [0], [number(given, name)]
    if len(given) != 2 or (isinstance(given, list) and isinstance(given[0], list | tuple)):
        raise InputError(f"{name} must be a number, or a tuple of its times and its values")
    times, values = given
    if isinstance(times, str | Mapping) or not hasattr(times, "__len__"):
        raise InputError(f"the times of {name} must be a list of numbers, not {times!r}")
    start = start_date(options)
    return [seconds_of(time, start, f"a time of {name}") for time in times], numbers(values, name)


def primitive_names(options: _core.FlowOptions) -> tuple[str, ...]:
    return ("rho", "u", "v", "p") if options.equation == _core.Equation.euler else ("h", "u", "v")


def _primitive(given: Mapping[str, Any], options: _core.FlowOptions, where: str) -> list[float]:
    names = primitive_names(options)
    if missing := [name for name in names if name not in given and name not in "uv"]:
        raise InputError(f"{where} needs a value for {missing[0]}")
    return [*(number(given.get(name, 0), f"{name} of {where}") for name in names), 0][:4]


def _side(given: Any, options: _core.FlowOptions, where: str) -> _core.Side:
    state, level = [0.0] * 4, _NO_SERIES
    if isinstance(given, str):
        kind = choice(where, given.lower(), _core.SideKind)
        if kind in (_core.SideKind.fixed, _core.SideKind.level):
            example = "level" if kind == _core.SideKind.level else ", ".join(primitive_names(options))
            raise InputError(f"{where} needs values: give it as a table of {example}")
    elif isinstance(given, Mapping) and "level" in given:
        check_keys(given, ["level"], where)
        kind = _core.SideKind.level
        level = _core.TimeSeries(*series(given["level"], options, f"the level of {where}"))
    elif isinstance(given, Mapping):
        check_keys(given, [*primitive_names(options), "level"], where)
        kind, state = _core.SideKind.fixed, _core.conserved_from(options, _primitive(given, options, where))
    elif len(conserved := numbers(given, where)) == len(primitive_names(options)):
        kind, state = _core.SideKind.fixed, [*conserved, 0][:4]
    else:
        raise InputError(
            f"the state of {where} must have {len(primitive_names(options))} conserved variables"
        )
    return _core.Side(kind, state, level)


def set_sides(options: _core.FlowOptions, boundaries: Boundaries) -> None:
    """Sides that are not named stay as they are."""
    if isinstance(boundaries, str):
        boundaries = {"all": boundaries}
    elif not isinstance(boundaries, Mapping):
        if not isinstance(boundaries, Sequence) or len(boundaries) not in (2, 4):
            raise InputError("boundaries must be one kind, one for x and one for y, or one for each side")
        boundaries = dict(zip("xy" if len(boundaries) == 2 else SIDES, boundaries, strict=True))
    check_keys(boundaries, _SIDE_GROUPS, "the table of sides")
    sides = dict(zip(SIDES, options.sides, strict=True))
    for group, names in _SIDE_GROUPS.items():
        sides |= {
            name: _side(boundaries[group], options, f"the {name} side")
            for name in names
            if group in boundaries
        }
    options.sides = list(sides.values())


def region(given: Mapping[str, Any], options: _core.FlowOptions, where: str) -> _core.Region:
    check_keys(given, [*primitive_names(options), "x", "y", "centre", "radius"], where)
    if ("centre" in given) != ("radius" in given):
        raise InputError(f"{where} needs both a centre and a radius")
    x, y = (sorted(pair(given.get(axis, getattr(_EVERYWHERE, axis)), f"{axis} of {where}")) for axis in "xy")
    centre, radius = (
        pair(given.get("centre", _EVERYWHERE.centre), f"the centre of {where}"),
        given.get("radius", _EVERYWHERE.radius),
    )
    for axis, ends in enumerate((x, y)):
        start, reach = options.origin[axis], number(radius, f"the radius of {where}")
        end = start + options.cells[axis] * options.cell_size[axis] if options.cells[axis] else math.inf
        if not max(ends[0], centre[axis] - reach, start) < min(ends[1], centre[axis] + reach, end):
            raise InputError(f"{where} is empty, or lies outside the grid")
    return _core.Region(
        _primitive(given, options, where), x, y, centre, number(radius, f"the radius of {where}")
    )
