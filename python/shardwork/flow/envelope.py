"""The worst of several storms, from the maps that each has written."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..formats.rasters import RasterGrid, raster_grid, read_raster, write_geotiff
from .readings import MAPS, beside

_BAND_CELLS = 1 << 22
CRITICAL_STORM = "critical_storm.tif"


def worst_of(name: str, maps: Sequence[NDArray[Any]]) -> NDArray[Any]:
    worst: NDArray[Any] = (np.fmin if name == "arrival_time" else np.fmax).reduce(maps)
    return worst


def _bands(paths: Sequence[Path], grid: RasterGrid) -> Iterator[list[NDArray[np.float64]]]:
    nx, ny = grid.cells
    rows = max(1, _BAND_CELLS // nx // len(paths))
    for first in range(0, ny, rows):
        yield [read_raster(path, slice(first, min(ny, first + rows)), slice(0, nx)) for path in paths]


def _critical_storm(depths: Sequence[NDArray[np.float64]]) -> NDArray[Any]:
    """Numbered from 1; of equals, the first."""
    return np.where(worst_of("max_depth", depths) > 0, np.argmax(depths, axis=0) + 1, np.nan)


def write_envelope(output: Path, storm_outputs: Sequence[Path], dtype: np.dtype[Any]) -> None:
    for name in MAPS:
        paths = [beside(each, f"{name}.tif") for each in storm_outputs]
        target = beside(output, f"{name}.tif")
        if not paths[0].exists():
            target.unlink(missing_ok=True)
            continue
        grid = raster_grid(paths[0], True)
        write_geotiff(
            target, (worst_of(name, band) for band in _bands(paths, grid)), dtype, grid, grid.band_unit
        )
        if name == "max_depth":
            write_geotiff(
                beside(output, CRITICAL_STORM), map(_critical_storm, _bands(paths, grid)), dtype, grid, "1"
            )
