"""A picture of a flood's flows and levels over time."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from .._core import InputError, Ranks, TimeTable
from .._ranks import is_first, together
from ..formats.plain_text import plot_text
from ..plots import save_figure

_PANELS = {"_flow": "flow, m³/s", "_level": "water level, m", "_depth": "depth, m"}
_MOST_LINES = 10
_DASHES = ("-", "--", ":", "-.")
NO_HYDROGRAPHS = "hydrographs need a flood with a gauge, a section, an outlet or a structure"


def _draw_panel(axes: Any, tables: Mapping[str, TimeTable], suffix: str, start: datetime | None) -> None:
    """A colour for each place, and a dash for each storm. Of many places, those with the highest peaks."""
    first = next(iter(tables.values()))
    peaks = np.abs(first.rows).max(axis=0)
    places = [place for place, column in enumerate(first.columns) if column.endswith(suffix)]
    places = sorted(sorted(places, key=lambda place: -peaks[place])[:_MOST_LINES])
    for (storm, table), dash in zip(tables.items(), cycle(_DASHES)):
        columns = np.array(table.rows).T
        times = [start + timedelta(seconds=time) for time in columns[0]] if start else columns[0] / 3600
        for colour, place in enumerate(places):
            label = ", ".join(filter(None, [first.columns[place].removesuffix(suffix), storm]))
            axes.plot(times, columns[place], dash, color=f"C{colour}", label=plot_text(label))
    axes.set(ylabel=_PANELS[suffix])
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)
    axes.legend(handles=axes.lines, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")


def draw_hydrographs(
    tables: Mapping[str, TimeTable], start: datetime | None, path: Path, ranks: Ranks | None
) -> None:
    """Collective. `tables` has the gauges' table of each storm."""
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.figure import Figure

    with together(ranks):
        columns = next(iter(tables.values())).columns
        if not (suffixes := [suffix for suffix in _PANELS if any(name.endswith(suffix) for name in columns)]):
            raise InputError(NO_HYDROGRAPHS)
        if not is_first(ranks):
            return
        figure = Figure(figsize=(9, 0.6 + 2.4 * len(suffixes)), layout="constrained")
        panels = figure.subplots(len(suffixes), sharex=True, squeeze=False)[:, 0]
        for axes, suffix in zip(panels, suffixes, strict=True):
            _draw_panel(axes, tables, suffix, start)
        if start:
            axis = panels[-1].xaxis
            axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]
        else:
            panels[-1].set_xlabel("hours")
        save_figure(figure, path)
