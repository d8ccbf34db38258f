"""A case's terrain, and what lies on it: buildings, roughness, soils and lakes."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._core import InputError, Ranks
from ..._execution import number
from ...formats.named_columns import read_named_columns
from ...formats.rasters import RasterGrid, raster_grid, read_raster
from ...formats.rasters.mosaic import Mosaic, read_classes
from ...formats.rasters.units import check_band_in_metres, check_same_place
from ..forcing import LOSS_KEYS
from ..options import DEFAULTS, check_keys, pair
from ..partition import subdomain
from ..shapes import area_of
from .inputs import Inputs, Table, marks

AREA_LISTS = ("domain", "building", "roughness", "lake")
_CLASS_COLUMNS = {
    "class": ("class|code|value|id|land ?(use|cover)", ""),
    "manning": ("mannings?|n|roughness", ""),
    "initial": ("initial|il", "mm"),
    "continuing": ("continuing|cl", "mm/h"),
    "conductivity": ("conductivity|ks|ksat", "mm/h"),
    "suction": ("suction", "mm"),
    "deficit": ("(moisture )?deficit", ""),
}


class Ground:
    """Its arrays hold this rank's cells."""

    def __init__(self, top: Table, inputs: Inputs, coarsen: int, ranks: Ranks | None) -> None:
        self._top, self._terrain, self._inputs = top, top["terrain"], inputs
        if str(self._terrain.get("units", "metres")).lower() not in ("metres", "meters", "m"):
            raise InputError(f"the terrain's units can only be metres, not {self._terrain['units']!r}")
        names = self._terrain["file"]
        paths = [
            inputs.file(name, "the terrain's file")
            for name in (names if names and isinstance(names, list) else [names])
        ]
        mosaic = Mosaic(paths, "units" in self._terrain)
        self._raster, inputs.crs = mosaic.grid, mosaic.grid.crs
        origin = pair(self._terrain.get("origin", self._raster.origin), "origin")
        self.grid = RasterGrid(self._raster.cells, self._raster.cell_size, origin, self._raster.crs)
        rows, columns = subdomain(self.grid.cells[::-1], ranks, coarsen=coarsen)
        self._window = rows, columns
        self.bed = mosaic.heights(
            self._window, marks(self._terrain["missing"]) if "missing" in self._terrain else None
        )
        if "domain" in top:
            self.bed[self._cover("domain", ())[0] < 0] = np.nan
        if "building" in top:
            heights = self._painted("building", "height")
            np.add(self.bed, heights, out=self.bed, where=~np.isnan(heights))

    def raster_like(self, name: Any, key: str) -> NDArray[np.float64]:
        grid = raster_grid(path := self._inputs.file(name, key), True)
        if not grid.lines_up_with(self._raster):
            raise InputError(f"{path} does not line up with the terrain: resample it to the same cells")
        check_same_place(path, grid.crs, self._raster.crs)
        if key == "depth" and "units" not in self._terrain:
            check_band_in_metres(path, grid.band_unit)
        return read_raster(path, *self._window)

    def _check_some_lies_on_the_grid(self, areas: Sequence[_core.Shape], where: str) -> None:
        low = np.array(self.grid.origin)
        high = low + np.multiply(self.grid.cells, self.grid.cell_size)
        outlines = (np.concatenate(area.parts) for area in areas)
        if not any((points.min(0) < high).all() and (points.max(0) > low).all() for points in outlines):
            x, y = areas[0].parts[0][0]
            raise InputError(
                f"{where} lies at ({x:.9g}, {y:.9g}), outside the terrain, which begins at ({low[0]:.9g}, "
                f"{low[1]:.9g}): are both in one coordinate system?"
            )

    def _cover(self, kind: str, keys: Sequence[str]) -> tuple[NDArray[Any], list[Table]]:
        """The areas of a kind, and for each cell the last that holds it, or -1."""
        items, areas = [], []
        for count, table in enumerate(self._top[kind], 1):
            where = f"{kind} {count}"
            items += (own := self._inputs.items(table, keys, where))
            areas += (shapes := [area_of(item, where) for item in own])
            self._check_some_lies_on_the_grid(shapes, where)
        grid, (rows, columns) = _core.FlowOptions(), self._window
        grid.cells, grid.cell_size, grid.origin = self.grid.cells, self.grid.cell_size, self.grid.origin
        cover = _core.areas_over(areas, grid, [columns.start, columns.stop, rows.start, rows.stop])
        return cover.reshape(self.bed.shape), items

    def _painted(self, kind: str, key: str) -> NDArray[np.float64]:
        """The value of the area over each cell, or NaN."""
        cover, items = self._cover(kind, [key])
        values = [
            number(item.get(key), f"the {key} of {kind} {count}") for count, item in enumerate(items, 1)
        ]
        if not all(map(math.isfinite, values)):
            raise InputError(f"the {key} of each {kind} must be finite")
        painted: NDArray[np.float64] = np.array([*values, np.nan])[cover]
        return painted

    def _class_rows(self, table: Table) -> Iterator[Table]:
        if ("table" in table) == ("classes" in table):
            raise InputError("[land_use] needs either a table, which names a file, or classes")
        if "table" in table:
            path = self._inputs.file(table["table"], "the table of land use")
            if "class" not in (columns := read_named_columns(path, _CLASS_COLUMNS)) or len(columns) < 2:
                raise InputError(
                    f"{path}: it needs a column class, and some of {', '.join(list(_CLASS_COLUMNS)[1:])}"
                )
            for values in zip(*columns.values(), strict=True):
                yield {
                    name: value for name, value in zip(columns, values, strict=True) if not math.isnan(value)
                }
            return
        if not isinstance(table["classes"], dict):
            raise InputError(
                "classes must be a table, such as { 10 = 0.1, 40 = { manning = 0.04, initial = 15 } }"
            )
        for name, given in table["classes"].items():
            row = given if isinstance(given, dict) else {"manning": given}
            check_keys(row, ["manning", *LOSS_KEYS], f"class {name}")
            yield {key: number(value, f"{key} of class {name}") for key, value in row.items()} | {
                "class": int(name) if name.removeprefix("-").isdecimal() else None
            }

    def _land_use(self) -> tuple[NDArray[Any], list[Table]]:
        """The table's rows, and each cell's place among them: one past the last where it has no class."""
        table = self._top["land_use"]
        rows = list(self._class_rows(table))
        classes = [number(row.pop("class", None), "each class of land use") for row in rows]
        if len(set(classes)) < len(classes) or not classes:
            raise InputError("the table of land use must have each class once")
        cells = read_classes(
            path := self._inputs.file(table.get("file"), "[land_use]"), self._raster, self._window
        )
        cells[np.isnan(self.bed)] = np.nan
        order = np.argsort(classes)
        places = order[np.searchsorted(classes, cells, sorter=order).clip(max=len(rows) - 1)]
        is_listed = np.array(classes)[places] == cells
        if (unlisted := cells[~is_listed & ~np.isnan(cells)]).size:
            raise InputError(f"{path} has the class {unlisted[0]:g}, which the table of land use lacks")
        return np.where(is_listed, places, len(rows)), rows

    def surface(self) -> Table:
        """The arguments manning, losses and soil. [terrain] and [losses] hold where nothing else does."""
        manning = self._terrain.get("manning")
        if isinstance(manning, str):
            manning = self.raster_like(manning, "manning")
        elif manning is not None:
            manning = number(manning, "manning")
        arguments: Table = {}
        layers = []
        if "land_use" in self._top:
            places, rows = self._land_use()
            if any("manning" in row for row in rows):
                layers.append(np.array([row.pop("manning", np.nan) for row in [*rows, {}]])[places])
            if any(rows):
                arguments = {
                    "losses": [row or self._top.get("losses", {}) for row in [*rows, {}]],
                    "soil": places,
                }
        if "roughness" in self._top:
            layers.append(self._painted("roughness", "manning"))
        if manning is None and not layers:
            warnings.warn(
                "no friction is given, so the water runs too fast: say manning under [terrain]", stacklevel=1
            )
            manning = DEFAULTS.manning
        is_given = manning is not None
        for layer in layers:
            manning = np.where(np.isnan(layer), np.nan if manning is None else manning, layer)
        if not is_given and np.isnan(manning[~np.isnan(self.bed)]).any():
            raise InputError("some cells have no Manning's n: say manning under [terrain], for all the rest")
        return arguments | {"manning": manning}

    def with_lakes(self, depth: Any, level: Any) -> NDArray[np.float64]:
        """The depth at the start: that of the lakes, and elsewhere `depth`, or else water up to `level`."""
        if level is not None:
            depth = np.fmax(number(level, "level") - self.bed, 0)
        levels = self._painted("lake", "level")
        return np.where(np.isnan(levels), depth, np.fmax(levels - self.bed, 0))
