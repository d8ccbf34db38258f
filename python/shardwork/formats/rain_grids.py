"""Rain on a grid, from NetCDF that follows the CF conventions."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import InputError
from .claims import refuse_beyond_memory
from .netcdf_header import check_netcdf_header
from .rasters import RasterGrid
from .rasters.units import coordinate_system
from .series.units import Unit, named_unit
from .shares import first_line, reading

_SAMPLES_A_CELL = 8
"""Along each side, where the rain's grid has to be reprojected."""


@dataclass(frozen=True)
class RainKeys:
    """What a case file may say about the file, where the file does not."""

    variable: str | None = None
    unit: str | None = None
    depths: str | None = None


def _variable(file: Any, wanted: str | None) -> Any:
    cubes = [each for each in file.variables.values() if each.ndim == 3]
    found = [each for each in cubes if wanted is None or each.name.lower() == wanted.lower()]
    if len(found) != 1:
        names = ", ".join(each.name for each in cubes) or "it has none"
        raise InputError(f"choose the rain with variable = ..., among those over time, y and x: {names}")
    return found[0]


def _unit(variable: Any, named: str | None) -> Unit:
    if (text := named or str(getattr(variable, "units", ""))) == "":
        raise InputError(f'{variable.name} states no unit: say {{ file = ..., unit = "mm/h" }}')
    plain = re.sub(r"kg[ ./]*m[*^]*-?2", "mm", text.replace("**", ""))
    return named_unit(plain, "rate", f"the unit of {variable.name}")


def _axes(file: Any, variable: Any) -> tuple[list[Any], list[int]]:
    """The coordinates of time, y and x, and their places among the variable's dimensions."""
    if lacking := [name for name in variable.dimensions if name not in file.variables]:
        raise InputError(f"the dimension {lacking[0]} of {variable.name} has no coordinates")
    axes = [file[name] for name in variable.dimensions]
    order = []
    for letter, pattern in (
        ("T", r"(valid_)?t"),
        ("Y", r"(projection_)?y|lat|north"),
        ("X", r"(projection_)?x|lon|east"),
    ):
        found = [
            place
            for place, axis in enumerate(axes)
            if getattr(axis, "axis", "") == letter or re.match(pattern, axis.name.lower())
        ]
        if len(found) != 1:
            raise InputError(
                f"{variable.name} lies over {', '.join(variable.dimensions)}: name them time, y and x"
            )
        order += found
    return [axes[place] for place in order], order


def _times(values: Any, axis: Any) -> list[Any]:
    """Dates, which CF has in UTC; or seconds."""
    import netCDF4

    if "since" not in (unit := str(getattr(axis, "units", ""))):
        return list(np.asarray(values, float) * named_unit(unit, "time", "the unit of time").factor)
    calendar = getattr(axis, "calendar", "standard")
    dates: Any = netCDF4.num2date(
        values, unit, calendar, only_use_cftime_datetimes=False, only_use_python_datetimes=True
    )
    return [datetime.combine(date.date(), date.time(), UTC) for date in dates]


def _frames(
    file: Any, axis: Any, values: NDArray[Any], unit: Unit, depths: str | None
) -> tuple[list[Any], NDArray[Any]]:
    """Rates in mm/h, each from its time on. The last frame is dry."""
    bounds = file.variables.get(getattr(axis, "bounds", ""))
    times = _times(axis[:], axis)
    if depths == "cumulative" and unit.is_depth:
        edges, values = times, np.diff(values, axis=0).clip(0)  # packing leaves small falls in a total
    elif bounds is not None and depths is None:
        edges = _times([*bounds[:, 0], bounds[-1, 1]], axis)
    elif unit.is_depth and depths is None:
        raise InputError(
            'it holds depths, and its times have no bounds: say { file = ..., depths = "before" } if each '
            'fell before its time, or else "after" or "cumulative"'
        )
    elif len(times) < 2:
        raise InputError("rain needs two times, to show how long each frame takes")
    elif depths == "before":
        edges = [times[0] - (times[1] - times[0]), *times]
    else:
        edges = [*times, times[-1] + (times[-1] - times[-2])]
    spans = [span.total_seconds() if isinstance(edges[0], datetime) else span for span in np.diff(edges)]
    if not spans or min(spans) <= 0:
        raise InputError("its times must ascend")
    factors = unit.factor * (3600 / np.array(spans)[:, None, None] if unit.is_depth else 1)
    return edges, np.concatenate([values * factors, np.zeros_like(values[:1])])


def _own_system(path: Path, file: Any, variable: Any, x: Any) -> Any:
    import pyproj

    if (mapping := file.variables.get(getattr(variable, "grid_mapping", ""))) is not None:
        try:
            return pyproj.CRS.from_cf(vars(mapping)).to_2d()
        except pyproj.exceptions.CRSError:
            raise InputError("its coordinate system cannot be read") from None
    is_degrees = "degree" in str(getattr(x, "units", "")) or x.name.lower().startswith("lon")
    return coordinate_system(path, "EPSG:4326") if is_degrees else None


def _centres(axis: Any) -> NDArray[np.float64]:
    in_metres = 1000 if str(getattr(axis, "units", "")).lower().startswith(("km", "kilomet")) else 1
    centres: NDArray[np.float64] = np.asarray(axis[:], float) * in_metres
    steps = np.diff(centres)
    if not (len(steps) and steps[0] and np.allclose(steps, steps.mean(), rtol=0.02, atol=0)):
        raise InputError(f"{axis.name} must have at least two values, evenly spaced")
    return centres


def _step(centres: NDArray[np.float64]) -> float:
    return float(centres[-1] - centres[0]) / (len(centres) - 1)


def _sampling(
    path: Path, own: Any, centres: list[NDArray[np.float64]], terrain: RasterGrid
) -> tuple[RasterGrid, Any]:
    """A grid over the terrain, and the x and y of its centres in the file's coordinates."""
    import pyproj

    low, extent = np.array(terrain.origin), np.multiply(terrain.cells, terrain.cell_size)
    size, convert = np.abs([_step(each) for each in centres]), None
    if own and own.is_geographic and not terrain.crs:
        raise InputError("it is in degrees, and the terrain states no coordinate system to convert it to")
    if own and terrain.crs and not own.equals(wanted := coordinate_system(path, terrain.crs).to_2d()):
        convert = pyproj.Transformer.from_crs(wanted, own, always_xy=True).transform
        size = np.maximum(size * (111e3 if own.is_geographic else 1) / _SAMPLES_A_CELL, terrain.cell_size)
        origin = low
    else:
        corner = np.array([each.min() for each in centres]) - size / 2
        origin = corner + np.floor((low + np.divide(terrain.cell_size, 2) - corner) / size) * size
    counts = np.floor((low + extent - np.divide(terrain.cell_size, 2) - origin) / size).astype(int) + 1
    refuse_beyond_memory(
        path, f"rain on {counts[0]} x {counts[1]} cells", 32 * int(counts[0]) * int(counts[1])
    )
    x, y = np.meshgrid(*(origin[axis] + (np.arange(counts[axis]) + 0.5) * size[axis] for axis in (0, 1)))
    if convert:
        x, y = convert(x, y)
        x = x % 360 if own.is_geographic and centres[0].max() > 180 else x
    return RasterGrid((counts[0], counts[1]), (size[0], size[1]), (origin[0], origin[1])), (x, y)


def _read(path: Path, file: Any, terrain: RasterGrid, keys: RainKeys) -> dict[str, Any]:
    variable = _variable(file, keys.variable)
    unit = _unit(variable, keys.unit)
    (time, y, x), order = _axes(file, variable)
    centres = [_centres(x), _centres(y)]
    grid, points = _sampling(path, _own_system(path, file, variable, x), centres, terrain)
    places = []
    for axis, own, wanted in zip((x, y), centres, points, strict=True):
        place = np.floor((wanted - own[0]) / _step(own) + 0.5)
        if not ((place >= 0) & (place < len(own))).all():
            raise InputError(
                f"its {axis.name} runs from {own.min():g} to {own.max():g}, and the terrain's from "
                f"{wanted.min():g} to {wanted.max():g}: the rain must cover the terrain"
            )
        places.append(place.astype(int))
    columns, rows = places
    window = [slice(None), slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)]
    cells = max(rows.size, int(np.ptp(rows) + 1) * int(np.ptp(columns) + 1))
    refuse_beyond_memory(path, f"{len(time)} frames of rain", 32 * len(time) * cells)
    stored = variable[tuple(window[order.index(place)] for place in range(3))].transpose(order)
    values = np.ma.filled(stored.astype(float), np.nan)[:, rows - rows.min(), columns - columns.min()]
    if not (is_known := (values >= 0).all(axis=(1, 2))).all():
        raise InputError(
            f"frame {is_known.argmin() + 1} has missing or negative values over the terrain: fill them"
        )
    times, rates = _frames(file, time, values, unit, keys.depths)
    return {"times": times, "rates": rates, "origin": grid.origin, "cell_size": grid.cell_size}


def read_rain_grid(path: Path, terrain: RasterGrid, keys: RainKeys) -> dict[str, Any]:
    """The part over the terrain, as a simulation's `rain_grid`."""
    import netCDF4

    with reading(path), path.open("rb") as header:
        try:
            check_netcdf_header(header)
            with netCDF4.Dataset(path.resolve()) as file:
                return _read(path, file, terrain, keys)
        except (ValueError, TypeError, LookupError, OverflowError, RuntimeError) as error:
            raise InputError(f"{path}: {first_line(error)}") from None
