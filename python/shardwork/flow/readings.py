"""What a run keeps besides its frames: gauges, a flood's ledger, and its maps. All calls are collective."""

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import _core
from .._core import InputError, Ranks
from .._files import write_bytes
from .._ranks import is_first, together
from ..formats.plain_text import csv_line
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


def _cell_of(gauge: Gauge, simulation: Simulation) -> tuple[int, int]:
    column, row = (np.array([gauge.x, gauge.y]) - simulation.origin) / simulation.cell_size
    if not (0 <= column <= simulation.cells[0] and 0 <= row <= simulation.cells[1]):
        east, north = simulation.origin + np.multiply(simulation.cells, simulation.cell_size)
        extent = (
            f"x {simulation.origin[0]:.10g} to {east:.10g}, y {simulation.origin[1]:.10g} to {north:.10g}"
        )
        raise InputError(
            f"gauge {gauge.name} at ({gauge.x:.10g}, {gauge.y:.10g}) lies outside the grid: {extent}"
        )
    return min(int(column), simulation.cells[0] - 1), min(int(row), simulation.cells[1] - 1)


class GaugeLog:
    """Adds to `rows` each reading of the cells that hold the gauges. Only the first rank's values count."""

    def __init__(
        self, simulation: Simulation, gauges: Sequence[Gauge], every: float | None, rows: Rows
    ) -> None:
        self._simulation, self._gauges, self._rows = simulation, gauges, rows
        self._cells = [_cell_of(gauge, simulation) for gauge in gauges]
        self._sampled = _core.Gauges(self._cells if every else [], every or 0)
        self._beds = [self._value("bed", cell) if simulation.is_flood else 0 for cell in self._cells]

    def _value(self, name: str, cell: tuple[int, int]) -> float:
        column, row = cell
        return float(self._simulation.gather(name, range(row, row + 1), range(column, column + 1)).sum())

    def _add_row(self, time: float, states: Sequence[Sequence[float]]) -> None:
        row = {"time": time}
        for gauge, state, bed in zip(self._gauges, states, self._beds, strict=True):
            values = dict(zip(self._simulation.variable_names, state, strict=False))
            if self._simulation.is_flood:
                depth, discharge = values["h"], math.hypot(values["hu"], values["hv"])
                values = {"level": bed + depth, "depth": depth, "speed": discharge / depth if depth else 0}
            row |= {f"{gauge.name}_{name}": value for name, value in values.items()}
        self._rows.append(row)

    def read_now(self) -> None:
        now, names = self._simulation.time, self._simulation.variable_names
        if self._cells and not (self._rows and self._rows[-1]["time"] == now):
            self._add_row(now, [[self._value(name, cell) for name in names] for cell in self._cells])

    def advance(self, until: float, steps: int) -> None:
        """Advances the simulation, whose steps the gauges do not change."""
        try:
            self._simulation._advance_past(self._sampled, until, steps)
        finally:
            for reading in self._sampled.take_readings():
                self._add_row(reading.time, reading.states)


def write_table(path: Path, rows: Rows, ranks: Ranks | None) -> None:
    with together(ranks):
        if rows and is_first(ranks):
            lines = [csv_line(rows[0]), *(",".join(map(str, row.values())) + "\n" for row in rows)]
            write_bytes(path, "".join(lines).encode())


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
