"""What a run writes besides its frames: gauges, a flood's ledger, and its maps. Writing is collective."""

from collections import deque
from pathlib import Path

import numpy as np

from .._core import Ranks, TimeTable
from .._files import write_bytes
from .._ranks import is_first, together
from ..formats.plain_text import csv_line
from ..formats.rasters import RasterGrid, write_geotiff
from .frames import MEANINGS, bands_of
from .simulation import Simulation

MAPS = ("max_depth", "max_level", "max_speed", "arrival_time", "max_depth_speed", "hazard")
Rows = list[dict[str, float]]


def beside(output: Path, name: str) -> Path:
    return output.with_name(f"{output.stem}_{name}")


def companions(output: Path) -> list[Path]:
    """All that may be written beside the output."""
    return [beside(output, name) for name in ("gauges.csv", "ledger.csv", *(f"{each}.tif" for each in MAPS))]


def rows_of(table: TimeTable) -> Rows:
    columns = table.columns
    return [dict(zip(columns, row, strict=True)) for row in table.rows]


def table_of(rows: Rows) -> TimeTable:
    return TimeTable(list(rows[0]) if rows else [], [list(row.values()) for row in rows])


def write_table(path: Path, rows: Rows, ranks: Ranks | None) -> None:
    with together(ranks):
        if rows and is_first(ranks):
            lines = [csv_line(rows[0]), *(",".join(map(str, row.values())) + "\n" for row in rows)]
            write_bytes(path, "".join(lines).encode())


def write_maps(output: Path, simulation: Simulation, crs: str, ranks: Ranks | None) -> None:
    (nx, ny), (dx, dy), (west, south) = simulation.cells, simulation.cell_size, simulation.origin
    grid = RasterGrid((nx, ny), (dx, dy), (west, south), crs)
    for name in (name for name in MAPS if name in simulation.field_names):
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
