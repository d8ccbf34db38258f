"""A flood's rain, losses, rivers and structures: from what users write to the C++ options."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._core import FlowOptions, InputError, TimeSeries
from .._execution import count_from, number
from .doubts import warn_if_too_short
from .options import Series, check_keys, numbers, one_or_pair, pair, series, set_constants
from .shapes import NO_SHAPE, SHAPE_KEYS, line_of, shape_of
from .times import as_date

Item: TypeAlias = Mapping[str, Any]

LOSS_KEYS = ("initial", "continuing", "conductivity", "suction", "deficit")
_METRES_A_SECOND_IN_MM_AN_HOUR = 1 / 3.6e6
_CULVERT_NUMBERS = ("height", "length", "manning", "entry_loss", "exit_loss")


def _rain(given: Series, options: FlowOptions) -> TimeSeries:
    times, rates = series(given, options, "the rain")
    if times and times[0] > 0 and isinstance(given, tuple | list) and as_date(next(iter(given[0]))):
        times, rates = [0, *times], [0, *rates]  # a record says nothing of the days before it
    return TimeSeries(times, [rate * _METRES_A_SECOND_IN_MM_AN_HOUR for rate in rates])


def _rain_grid(given: Item, options: FlowOptions) -> _core.RainGrid:
    check_keys(given, ["times", "rates", "origin", "cell_size"], "the gridded rain")
    if not given:
        return _core.RainGrid()
    times, _ = series((_needed(given, "times", "the gridded rain"), []), options, "the gridded rain")
    try:
        rates = np.ma.filled(np.ma.asarray(given.get("rates"), np.float32), np.nan)
    except (TypeError, ValueError):
        rates = np.empty(0, np.float32)
    if rates.ndim != 3:
        raise InputError("the rates of the gridded rain must be an array of the shape (times, ny, nx)")
    return _core.RainGrid(
        times,
        np.ascontiguousarray(rates * np.float32(_METRES_A_SECOND_IN_MM_AN_HOUR)),
        pair(given.get("origin", options.origin), "the origin of the gridded rain"),
        one_or_pair(given.get("cell_size", options.cell_size), "the cell_size of the gridded rain"),
    )


def _soil(given: Item) -> _core.Soil:
    check_keys(given, LOSS_KEYS, "the table of losses")
    values = {key: number(value, key) for key, value in given.items()}
    green_ampt = values.keys() & set(LOSS_KEYS[2:])
    if green_ampt and (len(green_ampt) < 3 or "continuing" in values):
        raise InputError("Green-Ampt losses need conductivity, suction and deficit, and no continuing loss")
    if not 0 <= (deficit := values.get("deficit", 0)) <= 1:
        raise InputError(f"the moisture deficit is a share of the volume, from 0 to 1, not {deficit:g}")
    return _core.Soil(
        values.get("initial", 0) / 1000,
        values.get("continuing", values.get("conductivity", 0)) * _METRES_A_SECOND_IN_MM_AN_HOUR,
        values.get("suction", 0) / 1000 * deficit,
    )


def set_losses(options: FlowOptions, losses: Any) -> None:
    if losses is not None:
        options.soils = [_soil(each) for each in (losses if isinstance(losses, list | tuple) else [losses])]


def _needed(given: Item, key: str, where: str) -> Any:
    if key not in given:
        raise InputError(f"{where} needs a value for {key}")
    return given[key]


def _series_of(given: Item, key: str, options: FlowOptions, where: str) -> TimeSeries:
    return TimeSeries(*series(_needed(given, key, where), options, f"the {key} of {where}"))


def _cells_between(ends: Any, options: FlowOptions, axis: int, name: str) -> list[int]:
    """Those whose centres lie there; or the one that holds a point, or a stretch between two centres."""
    low, high = sorted(pair(ends, name)) if hasattr(ends, "__len__") else [number(ends, name)] * 2
    first, last = np.nan_to_num(
        (np.array([low, high]) - options.origin[axis]) / options.cell_size[axis], nan=-2
    ).clip(-2, 2**31)
    begin, end = math.ceil(first - 0.5), math.floor(last - 0.5) + 1
    middle = math.floor((first + last) / 2)
    middle -= int(first == last == options.cells[axis])
    return [begin, end] if begin < end else [middle, middle + 1]


def _inflow(given: Item, name: str, options: FlowOptions, where: str) -> _core.Inflow:
    place = given.keys() & {"x", "y", *SHAPE_KEYS}
    if "discharge" not in given or (place != {"x", "y"} and (len(place) != 1 or place <= {"x", "y"})):
        raise InputError(
            f"{where} needs x, y and a discharge, or else a point, a line or a polygon for x and y"
        )
    discharge = _series_of(given, "discharge", options, where)
    if "x" not in given:
        return _core.Inflow([0] * 4, discharge, shape_of(given, where))
    columns, rows = (
        _cells_between(given[key], options, axis, f"{key} of {where}") for axis, key in enumerate("xy")
    )
    return _core.Inflow([*columns, *rows], discharge, NO_SHAPE)


def _level(given: Item, name: str, options: FlowOptions, where: str) -> _core.HeldLevel:
    return _core.HeldLevel(name, shape_of(given, where), _series_of(given, "level", options, where))


def _outlet(given: Item, name: str, options: FlowOptions, where: str) -> _core.Outlet:
    if ("slope" in given) == ("rating" in given):
        raise InputError(f"{where} needs either a slope, for normal depth, or a rating curve")
    rating = given.get("rating", {"levels": [], "discharges": []})
    check_keys(rating, ["levels", "discharges"], curve := f"the rating curve of {where}")
    return _core.Outlet(
        name,
        shape_of(given, where),
        number(given.get("slope", 0), f"the slope of {where}"),
        numbers(_needed(rating, "levels", curve), f"the levels of {where}"),
        numbers(_needed(rating, "discharges", curve), f"the discharges of {where}"),
    )


def _section(given: Item, name: str, options: FlowOptions, where: str) -> _core.CrossSection:
    return _core.CrossSection(name, line_of(given, where)[0])


def _weir(given: Item, name: str, options: FlowOptions, where: str) -> _core.Weir:
    line, heights = line_of(given, where)
    warn_if_too_short("weir", line, options)
    crest = heights if any(heights) and "crest" not in given else _needed(given, "crest", where)
    weir = _core.Weir(name, line, numbers(crest if np.ndim(crest) else [crest], f"the crest of {where}"))
    set_constants(weir, coefficient=given.get("coefficient"))
    return weir


def _culvert(given: Item, name: str, options: FlowOptions, where: str) -> _core.Culvert:
    size = given.keys() & {"diameter", "width", "height"}
    if size not in ({"diameter"}, {"width", "height"}):
        raise InputError(f"{where} needs a diameter, for a pipe, or a width and a height, for a box")
    line, _ = line_of(given, where)
    warn_if_too_short("culvert", [line[0], line[-1]], options)
    width = number(given.get("diameter", given.get("width")), f"the size of {where}")
    culvert = _core.Culvert(name, [line[0], line[-1]], width)
    set_constants(culvert, length=sum(map(math.dist, line, line[1:])))
    set_constants(culvert, **{key: given.get(key) for key in _CULVERT_NUMBERS})
    barrels = given.get("barrels", culvert.barrels)
    is_whole = isinstance(barrels, float) and barrels.is_integer()  # as a GIS stores it
    culvert.barrels = count_from(int(barrels) if is_whole else barrels, f"the barrels of {where}")
    if given.keys() & {"invert_in", "invert_out"}:
        culvert.inverts = [number(_needed(given, key, where), key) for key in ("invert_in", "invert_out")]
    return culvert


def _pump(given: Item, name: str, options: FlowOptions, where: str) -> _core.Pump:
    """A line takes the water from its first point to its last. From another shape it leaves the domain."""
    source, target = shape_of(given, where), NO_SHAPE
    if not source.is_area and len(source.parts[0]) > 1:
        line, _ = line_of(given, where)
        source, target = (_core.Shape([[end]], False) for end in (line[0], line[-1]))
    pump = _core.Pump(name, source, target, _series_of(given, "discharge", options, where))
    set_constants(pump, start_level=given.get("start_level"), stop_level=given.get("stop_level"))
    return pump


class Kind(NamedTuple):
    keys: tuple[str, ...]
    """Besides a name and a shape."""
    make: Callable[[Item, str, FlowOptions, str], Any]


KINDS = {
    "inflow": Kind(("x", "y", "discharge"), _inflow),
    "level": Kind(("level",), _level),
    "outlet": Kind(("slope", "rating"), _outlet),
    "section": Kind((), _section),
    "weir": Kind(("crest", "coefficient"), _weir),
    "culvert": Kind(("diameter", "width", "barrels", "invert_in", "invert_out", *_CULVERT_NUMBERS), _culvert),
    "pump": Kind(("discharge", "start_level", "stop_level"), _pump),
}


def _items(kind: str, given: Any, options: FlowOptions) -> list[Any]:
    if not isinstance(given, list | tuple):
        raise InputError(f"{kind}s must be a list, with a mapping for each {kind}")
    made = []
    for count, item in enumerate(given, 1):
        check_keys(item, ["name", *SHAPE_KEYS, *KINDS[kind].keys], f"{kind} {count}")
        name, where = str(item.get("name", f"{kind}{count}")), f"{kind} {item.get('name', count)}"
        made.append(KINDS[kind].make(item, name, options, where))
    return made


def set_forcing(options: FlowOptions, forcing: Mapping[str, Any]) -> None:
    """What is None, or not named, stays as it is."""
    check_keys(forcing, ["rain", "rain_grid", *(f"{kind}s" for kind in KINDS)], "the forcing")
    for key, given in forcing.items():
        if given is None:
            continue
        if key == "rain":
            options.rain = _rain(given, options)
        elif key == "rain_grid":
            options.rain_grid = _rain_grid(given, options)
        else:
            setattr(options, key, _items(key.removesuffix("s"), given, options))
