"""A case file as a simulation, with its gauges and its outputs."""

import math
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import InputError
from .._execution import on_progress
from .._files import check_outputs
from .._ranks import ranks_of, together
from . import case_file
from .hydrographs import draw_hydrographs
from .pictures import Painter
from .run import Logbook, Run
from .simulation import ANY_STEPS, Simulation


class Study(Simulation):
    """A simulation that follows its case's schedule, and keeps its gauges. `load_case` makes one."""

    def __init__(self, case: case_file.Case, output: Path | None, options: dict[str, Any]) -> None:
        super().__init__(case.equation, **case.arguments | options)
        self.until, self.storm, self.storms = case.schedule.until, case.storm, case.storms
        self._dry_depth = case.dry_depth
        self._run = Run(self, Logbook.of(case, options), self._ranks, output)
        self._run.begin(False, None if self.until < math.inf else ANY_STEPS)

    def advance(self, until: Any = None, *, steps: int | None = None) -> None:
        """As a simulation's, but by default to the case's end. It writes the frames on the way."""
        end, count = self._end_of(self.until if until is None and steps is None else until, steps)
        if end == math.inf and steps is None:
            raise InputError("the case has no end: give `until` or `steps`")
        if steps and end == math.inf and self.time >= self._run.logbook.schedule.until:
            raise InputError(f"the case ended at time {self.time:g}: give a later `until` to go on")
        if self._run.logbook.schedule.until < end < math.inf:
            self._run.extend(end)
        with on_progress(self._progress):
            self._run.advance_to(end, count)
        self._read_report()
        if self.time >= self.until:
            self.write_results()

    @property
    def gauges(self) -> dict[str, NDArray[np.float64]]:
        """The readings so far, by column, for `pandas.DataFrame`: time, gauges' values and flows."""
        table = self._run.records.gauges
        return dict(zip(table.columns, np.reshape(table.rows, (-1, len(table.columns))).T, strict=True))

    def write_results(self) -> None:
        """Write the tables and maps beside the output, as they are now. The case's end does so by itself."""
        self._run.write_tables()
        self._run.write_maps()

    def plot(self, path: str | PathLike[str], field: str | None = None) -> None:
        """Draw a field, by default the depth or the density."""
        Painter(self, field, self._ranks, self._dry_depth).draw(Path(path), self._run.logbook.title)

    def plot_hydrographs(self, path: str | PathLike[str]) -> None:
        """Draw the flows and the gauges' levels over time."""
        draw_hydrographs({"": self._run.records.gauges}, self.start, Path(path), self._ranks)


def load_case(
    case: str | PathLike[str],
    *,
    output: str | PathLike[str] | None = None,
    storm: str | None = None,
    **options: Any,
) -> Study:
    """The simulation that a TOML file, or a built-in case's name, describes.

    With `output`, a .nc file, it writes what `shardwork flow -o` does. A file with several storms needs the
    name of one. `options` are those of `Simulation`, such as `device` or `coarsen`, and override the file.
    """
    ranks = ranks_of(options.get("comm"), options.get("context"))
    with together(ranks):
        loaded = case_file.load_case(fspath(case), options.get("cells"), ranks, storm, options.get("coarsen"))
        if storm is None and len(loaded.storms) > 1:
            raise InputError(f"{fspath(case)}: choose a storm: {', '.join(loaded.storms)}")
        path = None if output is None else Path(output)
        check_outputs([path], loaded.inputs, (".nc",))
    return Study(loaded, path, options)
