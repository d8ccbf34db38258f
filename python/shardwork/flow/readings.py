"""What a run keeps besides its frames: gauges, a flood's ledger, and its maps. All calls are collective."""

import csv
import io
import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._core import InputError, Ranks
from .._files import write_bytes
from .._ranks import is_first, together
from ..formats.rasters import RasterGrid, write_geotiff
from .frames import MEANINGS, bands_of
from .schedule import Gauge
from .simulation import Simulation

_MAPS = ("max_depth", "max_speed", "arrival_time")
Rows = list[dict[str, float]]


def beside(output: Path, name: str) -> Path:
    return output.with_name(f"{output.stem}_{name}")


def companions(output: Path) -> list[Path]:
    """All that may be written beside the output."""
    return [beside(output, name) for name in ("gauges.csv", "ledger.csv", *(f"{each}.tif" for each in _MAPS))]


def cell_of(gauge: Gauge, simulation: Simulation) -> tuple[range, range]:
    column, row = (np.array([gauge.x, gauge.y]) - simulation.origin) / simulation.cell_size
    if not (0 <= column <= simulation.cells[0] and 0 <= row <= simulation.cells[1]):
        east, north = simulation.origin + np.multiply(simulation.cells, simulation.cell_size)
        extent = (
            f"x {simulation.origin[0]:.10g} to {east:.10g}, y {simulation.origin[1]:.10g} to {north:.10g}"
        )
        raise InputError(
            f"gauge {gauge.name} at ({gauge.x:.10g}, {gauge.y:.10g}) lies outside the grid: {extent}"
        )
    column, row = min(int(column), simulation.cells[0] - 1), min(int(row), simulation.cells[1] - 1)
    return range(row, row + 1), range(column, column + 1)


def read_gauges(simulation: Simulation, gauges: Sequence[Gauge]) -> dict[str, float]:
    """The cell that holds each gauge. Only the first rank's values count."""
    row = {"time": simulation.time}
    for gauge in gauges:
        names = (*simulation.variable_names, *["bed"] * simulation.is_flood)
        values = {name: float(simulation.gather(name, *cell_of(gauge, simulation)).sum()) for name in names}
        if simulation.is_flood:
            depth = values["h"]
            values = {
                "level": values["bed"] + depth,
                "depth": depth,
                "speed": math.hypot(values["hu"], values["hv"]) / depth if depth else 0,
            }
        row |= {f"{gauge.name}_{name}": value for name, value in values.items()}
    return row


def write_table(path: Path, rows: Rows, ranks: Ranks | None) -> None:
    with together(ranks):
        if rows and is_first(ranks):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
            write_bytes(path, text.getvalue().encode())


def write_maps(output: Path, simulation: Simulation, crs: str, ranks: Ranks | None) -> None:
    (nx, ny), (dx, dy), (west, south) = simulation.cells, simulation.cell_size, simulation.origin
    grid = RasterGrid((nx, ny), (dx, dy), (west, south), crs)
    for name in _MAPS:
        pairs = zip(bands_of(simulation, name), bands_of(simulation, "bed"), strict=True)
        bands = (np.where(np.isnan(bed), bed, values) for values, bed in pairs)
        failure = None
        try:
            if is_first(ranks):
                write_geotiff(beside(output, f"{name}.tif"), bands, simulation.dtype, grid, MEANINGS[name][1])
        except Exception as error:
            failure = error
        deque(bands, 0)  # every rank takes part in every band, whatever became of the file
        with together(ranks):
            if failure:
                raise failure
