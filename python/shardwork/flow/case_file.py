"""A case, by name or from a TOML file. docs/flow.md, floods.md and flood-studies.md list the keys."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._core import InputError, Ranks
from .._execution import number, seed_from
from ..formats.npy import map_npy
from ..formats.shares import reading
from .case.forcing import RAIN_KEYS, read_forcing, storms_of, with_storm
from .case.ground import AREA_LISTS, Ground
from .case.inputs import Inputs, read_toml
from .forcing import KINDS, LOSS_KEYS
from .options import (
    DEFAULT_NODATA,
    DEFAULT_PRECISION,
    DEFAULT_SEED,
    DEFAULTS,
    cell_counts,
    check_keys,
    coarsening,
    equation_named,
    numbers,
    pair,
)
from .schedule import Gauge, Schedule
from .shapes import SHAPE_KEYS, shape_of

_PASSED_ON = ("scheme", "gamma", "gravity", "cfl", "theta", "start")
_TABLES = {
    "grid": ("cells", "size", "cell_size", "origin"),
    "sides": ("all", "x", "y", "west", "east", "south", "north"),
    "initial": ("rho", "h", "depth", "u", "v", "p", "level", "file"),
    "terrain": ("file", "manning", "nodata", "missing", "origin", "units", "coarsen"),
    "land_use": ("file", "table", "classes"),
    "losses": LOSS_KEYS,
    "rain": RAIN_KEYS,
    "output": ("every", "times", "gauge_every", "arrival_depth", "hazard", "dry_depth"),
}
_LISTS = ("region", "gauge", "storm", *KINDS, *AREA_LISTS)
_PLAIN_KEYS = ("case", "equation", "until", "precision", "seed", *_PASSED_ON)


@dataclass
class Case:
    """What `Simulation` takes, and what a run adds."""

    name: str
    equation: str
    schedule: Schedule
    arguments: dict[str, Any] = field(default_factory=dict)
    crs: str = ""
    text: str = ""
    physics: str = ""
    """A fingerprint of the file and those that it names, without the schedule."""
    inputs: list[Path] = field(default_factory=list)
    series_read: list[str] = field(default_factory=list)
    """The columns and units that were taken from each file."""
    storm: str | None = None
    storms: list[str] = field(default_factory=list)
    """All that the file has."""
    dry_depth: float | None = None

    @property
    def title(self) -> str:
        return self.name if self.storm is None else f"{self.name}, {self.storm}"


class _CaseReader:
    def __init__(self, path: Path, ranks: Ranks | None, storm: str | None) -> None:
        self._inputs, self._ranks = Inputs(path), ranks
        text, self._top = read_toml(path)
        self._check_keys()
        storms = storms_of(self._top)
        named = [name for name in storms if storm is None or name.lower() == storm.lower()]
        if storm is not None and not named:
            raise InputError(f"it has no storm {storm!r}: there are {', '.join(storms) or 'none'}")
        if named:
            self._top = with_storm(self._top, storms[named[0]])
        if ("case" in self._top) + ("equation" in self._top or "terrain" in self._top) != 1:
            raise InputError("give either an equation or a terrain, or a built-in case to vary")
        equation = str(self._top.get("case", self._top.get("equation", "shallow-water"))).lower()
        self.case = Case(
            path.name,
            equation,
            Schedule(),
            {"dtype": str(self._top.get("precision", DEFAULT_PRECISION)).lower()},
            text=text,
            inputs=self._inputs.paths,
            series_read=self._inputs.series_read,
            storm=next(iter(named), None),
            storms=list(storms),
        )
        self._arguments = self.case.arguments

    def _check_keys(self) -> None:
        check_keys(self._top, (*_PLAIN_KEYS, *_TABLES, *_LISTS), "the file")
        for name, keys in _TABLES.items():
            if name == "sides" and isinstance(self._top.get(name), str):
                self._top[name] = {"all": self._top[name]}
            if not isinstance(table := self._top.setdefault(name, {}), dict):
                raise InputError(f"{name} must be a table: write [{name}], and its keys below")
            if misplaced := [key for key in table if key in (*_PLAIN_KEYS, "sides") and key not in keys]:
                raise InputError(f"'{misplaced[0]}' stands under [{name}], and belongs above the first table")
            check_keys(table, keys, f"[{name}]")
            if not table:
                del self._top[name]
        if isinstance(self._top.get("domain"), dict):
            self._top["domain"] = [self._top["domain"]]
        for name in _LISTS:
            if not isinstance(tables := self._top.get(name, []), list) or not all(
                isinstance(each, dict) for each in tables
            ):
                raise InputError(f"each {name} must be a table of its own: write [[{name}]]")

    def _table(self, name: str) -> dict[str, Any]:
        return dict(self._top.get(name, {}))

    def _read_terrain(self, cells: tuple[int, int] | None, coarsen: int | None) -> Ground | None:
        table = self._table("terrain")
        self._arguments |= {
            "coarsen": coarsening(coarsen or table.get("coarsen", DEFAULTS.coarsen)),
            "nodata": str(table.get("nodata", DEFAULT_NODATA)).lower(),
            "losses": self._top.get("losses"),
        }
        if "file" not in table:
            if needing := [name for name in ("land_use", *AREA_LISTS) if name in self._top]:
                raise InputError(f"{needing[0]} needs a file under [terrain]")
            self._arguments["manning"] = number(table.get("manning", DEFAULTS.manning), "manning")
            return None
        if cells or "grid" in self._top:
            raise InputError("the terrain decides the grid, so cells and [grid] cannot be given")
        ground = Ground(self._top, self._inputs, self._arguments["coarsen"], self._ranks)
        grid = ground.grid
        self.case.crs = grid.crs
        self._arguments |= {
            "cells": grid.cells,
            "cell_size": grid.cell_size,
            "origin": grid.origin,
            "bed": ground.bed,
        }
        self._arguments |= ground.surface()
        return ground

    def _read_grid(self, cells: tuple[int, int] | None, state: Any) -> None:
        """More cells cover the same domain."""
        table = self._table("grid")
        own = (
            cell_counts(table["cells"]) if "cells" in table else None if state is None else state.shape[:0:-1]
        )
        self._arguments |= {"cells": cells or own, "origin": table.get("origin")}
        if "case" in self._top and not table.keys() & {"size", "cell_size"}:
            return
        if own is None or ("size" in table) == ("cell_size" in table):
            raise InputError("[grid] needs cells = [nx, ny], and either size or cell_size")
        given = table.get("size", table.get("cell_size"))
        lengths = pair(given if isinstance(given, list) else [given] * 2, "the size")
        factors = (1, 1) if "size" in table else own
        self._arguments["cell_size"] = [
            length if factor == count else length * factor / count
            for length, factor, count in zip(lengths, factors, cells or own, strict=True)
        ]

    def _read_initial(self, ground: Ground | None) -> None:
        table = self._table("initial")
        if "file" in table:
            with reading(path := self._inputs.file(table.pop("file"), "the initial file")):
                if (state := map_npy(path)).ndim != 3:
                    raise InputError(f"{path} must have the shape (variables, ny, nx), not {state.shape}")
            self._arguments["state"] = state
        depth: Any = None
        if ground and isinstance(table.get("depth"), str):
            depth = np.nan_to_num(ground.raster_like(table.pop("depth"), "depth"), nan=0)
        if ground and "lake" in self._top:
            if "state" in self._arguments:
                raise InputError("[initial] gives a file, and so there can be no lake")
            depth = number(table.pop("depth", 0), "depth") if depth is None else depth
            depth = ground.with_lakes(depth, table.pop("level", None))
        if depth is not None:
            self._arguments["state"] = np.stack([depth, 0 * depth, 0 * depth])
        self._arguments["level"] = table.pop("level", None)
        if table and (self._arguments["level"] is not None or "state" in self._arguments):
            raise InputError(f"[initial] gives a level or a file, and so cannot give {', '.join(table)}")

        def with_h(state: dict[str, Any]) -> dict[str, Any]:
            if "h" in state and "depth" in state:
                raise InputError("h and depth are the same: give one")
            return {"h" if key == "depth" else key: value for key, value in state.items()}

        self._arguments |= {
            "initial": with_h(table) or None,
            "regions": list(map(with_h, self._top.get("region", []))),
        }

    def _read_schedule(self) -> None:
        table, schedule = self._table("output"), self.case.schedule
        if not isinstance(hazard := table.get("hazard", False), bool):
            raise InputError(f"hazard must be true or false, not {hazard!r}")
        self._arguments |= {"arrival_depth": table.get("arrival_depth"), "hazard": hazard}
        self.case.dry_depth = number(table["dry_depth"], "dry_depth") if "dry_depth" in table else None
        if "case" in self._top:
            schedule.until = _core.flow_case(self.case.equation, None).until
        else:
            equation_named(self.case.equation)
        for name, value in (
            ("until", self._top.get("until")),
            ("every", table.get("every")),
            ("gauge_every", table.get("gauge_every")),
        ):
            if value is not None:
                setattr(schedule, name, number(value, name))
        schedule.times = numbers(table.get("times", []), "times")

    def _read_gauges(self) -> None:
        gauges = self.case.schedule.gauges
        for count, table in enumerate(self._top.get("gauge", []), 1):
            for gauge in self._inputs.items(table, ("name", "x", "y"), where := f"gauge {count}"):
                if gauge.keys() & set(SHAPE_KEYS):
                    if np.shape((parts := shape_of(gauge, where).parts)[0]) != (1, 2) or len(parts) > 1:
                        raise InputError(f"{where} must be one point")
                    x, y = parts[0][0]
                else:
                    x, y = (number(gauge.get(axis), f"{axis} of {where}") for axis in "xy")
                gauges.append(Gauge(str(gauge.get("name", f"gauge{len(gauges) + 1}")), x, y))

    def read(self, cells: tuple[int, int] | None, coarsen: int | None) -> Case:
        self._read_schedule()
        self._arguments |= {key: self._top[key] for key in _PASSED_ON if key in self._top}
        self._arguments["seed"] = seed_from(self._top.get("seed", DEFAULT_SEED))
        ground = self._read_terrain(cells, coarsen)
        self._read_initial(ground)
        if ground is None:
            self._read_grid(cells, self._arguments.get("state"))
        self._arguments |= read_forcing(self._top, self._inputs, ground.grid if ground else None)
        physics = {key: value for key, value in self._top.items() if key not in ("until", "output", "gauge")}
        described = [physics, self._arguments["arrival_depth"], *["hazard"] * self._arguments["hazard"]]
        self.case.physics = self._inputs.fingerprint(json.dumps(described, sort_keys=True, default=str))
        self._read_gauges()
        return self.case


def load_case(
    name: str,
    cells: tuple[int, int] | None,
    ranks: Ranks | None,
    storm: str | None = None,
    coarsen: int | None = None,
) -> Case:
    """Of several storms, the named one or else the first. Each rank reads its own part of the rasters."""
    path = Path(name)
    if name.lower() in _core.flow_case_names() or not (path.suffix or path.is_file()):
        if storm is not None:
            raise InputError("only a case file has storms")
        return Case(
            name.lower(), name.lower(), Schedule(_core.flow_case(name.lower(), None).until), {"cells": cells}
        )
    try:
        return _CaseReader(path, ranks, storm).read(cells, coarsen)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
