"""Points to a raster of heights, in metres."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from . import _core
from ._arrays import Array, Home, read_only
from ._core import InputError
from ._execution import Progress, choice, make_execution, number
from ._files import check_suffix
from ._ranks import Comm, is_first, ranks_of, together
from ._results import Result
from .context import Context
from .formats.las.systems import CoordinateSystem, wkt_in_metres
from .formats.points import PointCloud
from .formats.rasters import RasterGrid, write_geotiff
from .formats.units import DEGREE, METRES, known_unit
from .voxels.inputs import point_source

RASTER_SUFFIXES = (".tif", ".tiff")


class Terrain(Result):
    """A raster in metres. Under MPI every rank has all of it."""

    def __init__(
        self, made: _core.Terrain, cell_size: float, crs: str, home: Home, ranks: _core.Ranks | None
    ) -> None:
        super().__init__(made.report)
        self._heights, self._home, self._ranks = made.heights, home, ranks
        self.cells = (made.heights.columns, made.heights.rows)
        self.cell_size = cell_size
        self.origin = (made.origin[0], made.origin[1])
        """The south-west corner."""
        self.crs = crs
        """As WKT; empty if the points state none."""
        self.point_count, self.measured_count, self.filled_count = (
            made.points,
            made.measured_cells,
            made.filled_cells,
        )
        self.digest = made.digest

    def __repr__(self) -> str:
        return f"<Terrain: {self.cells[0]:,} x {self.cells[1]:,} cells of {self.cell_size:g} m>"

    @cached_property
    def heights(self) -> Array:
        """float64, (ny, nx), with the southernmost row first as `Simulation` takes a bed. NaN is outside."""
        return read_only(self._home.wrap(self._heights) if self._home.gpu >= 0 else self.heights_on_host())

    def heights_on_host(self) -> Array:
        """`heights` as a NumPy array."""
        return self._heights.on_host().numpy(False)

    def figures(self) -> dict[str, Any]:
        """What the command line prints."""
        return {
            "points": self.point_count,
            "cells": self.cells,
            "cell_size": self.cell_size,
            "origin": self.origin,
            "measured_cells": self.measured_count,
            "filled_cells": self.filled_count,
            "empty_cells": self.cells[0] * self.cells[1] - self.measured_count - self.filled_count,
            "digest": self.digest,
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write a GeoTIFF of float32, atomically."""
        with together(self._ranks):
            check_suffix(Path(path), RASTER_SUFFIXES)
            if is_first(self._ranks):
                grid = RasterGrid(self.cells, (self.cell_size, self.cell_size), self.origin, self.crs)
                write_geotiff(Path(path), [self.heights_on_host()], np.dtype(np.float32), grid, "m")


def _metres_in(unit: str, source: str) -> float:
    if unit == DEGREE:
        raise InputError(f"{source}x and y are degrees of longitude and latitude: reproject the points")
    if unit not in METRES:
        raise InputError(f"{source}the unit '{unit}' is none of {', '.join(METRES)}")
    return METRES[unit]


def _units_of(points: Array | PointCloud, z_unit: str | None) -> tuple[float, float]:
    """The metres in a unit of x and y, and of z. Points that state no unit are in metres."""
    x, y, z = points.units if isinstance(points, PointCloud) else ("", "", "")
    source = f"{points.chunks[0].name}: " if isinstance(points, PointCloud) else ""
    if x and y and x != y:
        raise InputError(f"{source}x is in {x} and y in {y}: convert one of them")
    across = _metres_in(x or y or "m", source)
    if z_unit is not None:
        return across, _metres_in(known_unit(str(z_unit)) or z_unit, "")
    if not z and across != 1:
        raise InputError(
            f"{source}x and y are in {x or y}, and the unit of the heights is not stated: "
            f"say --z-unit {x or y} or --z-unit m (z_unit)"
        )
    return across, _metres_in(z or "m", source)


def make_terrain(
    points: Array | PointCloud,
    cell_size: float,
    *,
    surface: Literal["mean", "top"] = "mean",
    z_unit: str | None = None,
    fill_holes: bool = True,
    skip_invalid: bool = False,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Terrain:
    """A raster of the mean or the greatest height of the points in each cell of `cell_size` metres.

    For bare ground, pass `read_points(files, classes=[2])`. The units that the files state become metres, and
    `z_unit` names that of the heights. Empty cells between others are filled.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        source, home = point_source(points)
        options = _core.TerrainOptions()
        options.cell_size = number(cell_size, "cell_size")
        options.horizontal_unit, options.vertical_unit = _units_of(points, z_unit)
        options.surface = choice("surface", surface, _core.TerrainSurface)
        options.fill_holes, options.skip_invalid = bool(fill_holes), bool(skip_invalid)
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
        crs = wkt_in_metres(points.system if isinstance(points, PointCloud) else CoordinateSystem())
    return Terrain(_core.make_terrain(source, options), options.cell_size, crs, home, ranks)
