"""Rasters on another's cells: tiles of one terrain, and classes on cells of any size."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._core import InputError
from ..claims import refuse_beyond_memory
from . import RasterGrid, raster_grid, read_heights, read_raster
from .units import check_same_place

Window = tuple[slice, slice]
"""Rows and columns."""


class Mosaic:
    """Tiles with cells of one size. Where they overlap the later one counts, and gaps are NODATA."""

    def __init__(self, paths: Sequence[Path], is_known_in_metres: bool) -> None:
        self._paths = paths
        self._tiles = [raster_grid(path, is_known_in_metres) for path in paths]
        first, crs = self._tiles[0], next((tile.crs for tile in self._tiles if tile.crs), "")
        west, south = np.min([tile.origin for tile in self._tiles], axis=0).tolist()
        self._corners = []
        for path, tile in zip(paths, self._tiles, strict=True):
            check_same_place(path, tile.crs, crs)
            steps = np.round(np.subtract(tile.origin, first.origin) / first.cell_size)
            x, y = first.origin + steps * first.cell_size
            if not tile.lines_up_with(RasterGrid(tile.cells, first.cell_size, (x, y))):
                raise InputError(
                    f"{path} does not line up with {paths[0].name}: resample the tiles to the same cells"
                )
            self._corners.append(
                [round(each) for each in np.subtract(tile.origin, (west, south)) / first.cell_size]
            )
        nx, ny = (
            max(
                corner[axis] + tile.cells[axis]
                for corner, tile in zip(self._corners, self._tiles, strict=True)
            )
            for axis in (0, 1)
        )
        self.grid = RasterGrid((nx, ny), first.cell_size, (west, south), crs)

    def heights(self, window: Window, missing: Sequence[float] | None) -> NDArray[np.float64]:
        if len(self._paths) == 1:
            return read_heights(self._paths[0], *window, missing)
        ny, nx = (part.stop - part.start for part in window)
        refuse_beyond_memory(self._paths[0], f"a mosaic of {nx} x {ny} cells", 8 * nx * ny)
        heights = np.full((ny, nx), np.nan)
        for path, tile, corner in zip(self._paths, self._tiles, self._corners, strict=True):
            shared = [
                slice(max(part.start, first), min(part.stop, first + count))
                for part, first, count in zip(window, corner[::-1], tile.cells[::-1], strict=True)
            ]
            if all(part.start < part.stop for part in shared):
                values = read_heights(path, *_counted_from(shared, corner[1], corner[0]), missing)
                target = heights[_counted_from(shared, window[0].start, window[1].start)]
                np.copyto(target, values, where=~np.isnan(values))
        return heights


def _counted_from(window: Sequence[slice], row: int, column: int) -> Window:
    rows, columns = window
    return slice(rows.start - row, rows.stop - row), slice(columns.start - column, columns.stop - column)


def read_classes(path: Path, terrain: RasterGrid, window: Window) -> NDArray[np.float64]:
    """The value under the centre of each of the terrain's cells; NaN where the raster has none."""
    grid = raster_grid(path, True)
    check_same_place(path, grid.crs, terrain.crs)
    places, is_inside = [], []
    for axis, part in zip((1, 0), window, strict=True):
        centres = terrain.origin[axis] + (np.arange(part.start, part.stop) + 0.5) * terrain.cell_size[axis]
        place = np.floor((centres - grid.origin[axis]) / grid.cell_size[axis])
        is_inside.append((place >= 0) & (place < grid.cells[axis]))
        places.append(place.clip(0, grid.cells[axis] - 1).astype(int))
    rows, columns = places
    values = read_raster(path, slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
    return np.where(np.outer(*is_inside), values[np.ix_(rows - rows[0], columns - columns[0])], np.nan)
