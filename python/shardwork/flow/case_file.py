"""A case, by name or from a TOML file. docs/flow.md and docs/floods.md list the keys."""

import hashlib
import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._core import InputError, Ranks
from .._execution import number, seed_from
from ..formats.npy import map_npy
from ..formats.rasters import RasterGrid, raster_grid, read_heights, read_raster
from ..formats.rasters.units import check_band_in_metres, check_same_place
from ..formats.series import DEPTH_KINDS, SeriesKeys, read_series
from ..formats.shares import reading
from .options import (
    DEFAULT_NODATA,
    DEFAULT_PRECISION,
    DEFAULT_SEED,
    DEFAULTS,
    cell_counts,
    check_keys,
    equation_named,
    numbers,
    pair,
)
from .partition import subdomain
from .schedule import Gauge, Schedule

_PASSED_ON = ("scheme", "gamma", "gravity", "cfl", "theta", "start")
_TABLES = {
    "grid": ("cells", "size", "cell_size", "origin"),
    "sides": ("all", "x", "y", "west", "east", "south", "north"),
    "initial": ("rho", "h", "depth", "u", "v", "p", "level", "file"),
    "terrain": ("file", "manning", "nodata", "missing", "origin", "units"),
    "rain": ("rate",),
    "output": ("every", "times", "gauge_every", "arrival_depth"),
}
_MOST_BYTES = 16 << 20
_LISTS = ("region", "inflow", "gauge")
_TOP_KEYS = ("case", "equation", "until", "precision", "seed", *_PASSED_ON, *_TABLES, *_LISTS)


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


def _with_lower_case_keys(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_lower_case_keys, value))
    if not isinstance(value, dict):
        return value
    table = {}
    for key, each in value.items():
        if key.lower() in table:
            raise InputError(f"{key.lower()!r} is given twice, in different letter cases")
        table[key.lower()] = _with_lower_case_keys(each)
    return table


def _read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        with reading(path):
            if path.stat().st_size > _MOST_BYTES:
                raise InputError("a case file is at most 16 MiB")
            text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"line {line}: this is not UTF-8 (UTF-16, or an older code page): save it so"
        ) from None
    try:
        return text, _with_lower_case_keys(tomllib.loads(text))
    except ValueError as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply") from None


def _marks(given: Any) -> list[float]:
    return numbers(given, "missing") if isinstance(given, list) else [number(given, "missing")]


def _series_keys(table: dict[str, Any]) -> SeriesKeys:
    for key in table.keys() & {"unit", "time_unit", "date_format", "depths"}:
        if not isinstance(table[key], str):
            raise InputError(f"{key} must be text in quotes, not {table[key]!r}")
    if "depths" in table:
        table["depths"] = table["depths"].lower()
        if table["depths"] not in DEPTH_KINDS:
            raise InputError(f"depths must be one of {', '.join(DEPTH_KINDS)}, not {table['depths']!r}")
    if "missing" in table:
        table["missing"] = _marks(table["missing"])
    table["decimal_comma"] = bool(table.get("decimal_comma"))
    return SeriesKeys(**table)


class _CaseReader:
    def __init__(self, path: Path, ranks: Ranks | None) -> None:
        self._path, self._ranks = path, ranks
        text, self._top = _read_toml(path)
        self._check_keys()
        if ("case" in self._top) + ("equation" in self._top or "terrain" in self._top) != 1:
            raise InputError("give either an equation or a terrain, or a built-in case to vary")
        equation = str(self._top.get("case", self._top.get("equation", "shallow-water"))).lower()
        self.case = Case(
            path.name,
            equation,
            Schedule(),
            {"dtype": str(self._top.get("precision", DEFAULT_PRECISION)).lower()},
            text=text,
            inputs=[path],
        )
        self._arguments = self.case.arguments

    def _check_keys(self) -> None:
        check_keys(self._top, _TOP_KEYS, "the file")
        for name, keys in _TABLES.items():
            if name == "sides" and isinstance(self._top.get(name), str):
                self._top[name] = {"all": self._top[name]}
            if not isinstance(table := self._top.setdefault(name, {}), dict):
                raise InputError(f"{name} must be a table: write [{name}], and its keys below")
            if misplaced := [key for key in table if key in _TOP_KEYS and key not in keys]:
                raise InputError(f"'{misplaced[0]}' stands under [{name}], and belongs above the first table")
            check_keys(table, keys, f"[{name}]")
            if not table:
                del self._top[name]
        for name in _LISTS:
            if not isinstance(tables := self._top.get(name, []), list) or not all(
                isinstance(each, dict) for each in tables
            ):
                raise InputError(f"each {name} must be a table of its own: write [[{name}]]")

    def _table(self, name: str) -> dict[str, Any]:
        return dict(self._top.get(name, {}))

    def _file(self, name: Any, key: str) -> Path:
        if not isinstance(name, str) or re.search(r"[\0-\x1f]", name):
            raise InputError(f"{key} must name a file, not {name!r}")
        self.case.inputs.append(self._path.parent / name)
        return self.case.inputs[-1]

    def _series(self, given: Any, key: str) -> Any:
        if not isinstance(given, str | Mapping):
            return number(given, f"{key}, unless it names a file,")
        table = {"file": given} if isinstance(given, str) else dict(given)
        check_keys(table, ["file", *(each.name for each in fields(SeriesKeys))], key)
        path = self._file(table.pop("file", None), key)
        return read_series(path, key, _series_keys(table), self.case.series_read.append)

    def _raster_like(self, terrain: RasterGrid, name: Any, key: str) -> Any:
        grid = raster_grid(path := self._file(name, key), True)
        if not grid.lines_up_with(terrain):
            raise InputError(f"{path} does not line up with the terrain: resample it to the same cells")
        check_same_place(path, grid.crs, terrain.crs)
        if key == "depth" and "units" not in self._table("terrain"):
            check_band_in_metres(path, grid.band_unit)
        return read_raster(path, *subdomain(terrain.cells[::-1], self._ranks))

    def _read_terrain(self, cells: tuple[int, int] | None) -> RasterGrid | None:
        table, grid = self._table("terrain"), None
        if "file" in table:
            if cells or "grid" in self._top:
                raise InputError("the terrain decides the grid, so cells and [grid] cannot be given")
            if str(table.get("units", "metres")).lower() not in ("metres", "meters", "m"):
                raise InputError(f"the terrain's units can only be metres, not {table['units']!r}")
            grid = raster_grid(path := self._file(table["file"], "the terrain's file"), "units" in table)
            self.case.crs = grid.crs
            self._arguments |= {
                "cells": grid.cells,
                "cell_size": grid.cell_size,
                "origin": table.get("origin", grid.origin),
            }
            missing = _marks(table["missing"]) if "missing" in table else None
            rows, columns = subdomain(grid.cells[::-1], self._ranks)
            self._arguments["bed"] = read_heights(path, rows, columns, missing)
        manning = table.get("manning", DEFAULTS.manning)
        self._arguments["manning"] = (
            self._raster_like(grid, manning, "manning")
            if grid and isinstance(manning, str)
            else number(manning, "manning")
        )
        self._arguments["nodata"] = str(table.get("nodata", DEFAULT_NODATA)).lower()
        return grid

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

    def _read_initial(self, terrain: RasterGrid | None) -> None:
        table = self._table("initial")
        if "file" in table:
            with reading(path := self._file(table.pop("file"), "the initial file")):
                if (state := map_npy(path)).ndim != 3:
                    raise InputError(f"{path} must have the shape (variables, ny, nx), not {state.shape}")
            self._arguments["state"] = state
        if terrain and isinstance(table.get("depth"), str):
            depth = np.nan_to_num(self._raster_like(terrain, table.pop("depth"), "depth"), nan=0)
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

    def _read_forcing(self) -> None:
        def with_series(table: Any, key: str) -> Any:
            return (
                table | {key: self._series(table[key], key)}
                if isinstance(table, dict) and key in table
                else table
            )

        self._arguments["boundaries"] = {
            name: with_series(side, "level") for name, side in self._table("sides").items()
        }
        self._arguments["rain"] = with_series(self._table("rain"), "rate").get("rate")
        self._arguments["inflows"] = [
            with_series(inflow, "discharge") for inflow in self._top.get("inflow", [])
        ]

    def _read_schedule(self) -> None:
        table, schedule = self._table("output"), self.case.schedule
        self._arguments["arrival_depth"] = table.get("arrival_depth")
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
        for count, gauge in enumerate(self._top.get("gauge", []), 1):
            check_keys(gauge, ("name", "x", "y"), f"gauge {count}")
            x, y = (number(gauge.get(axis), f"{axis} of gauge {count}") for axis in "xy")
            schedule.gauges.append(Gauge(str(gauge.get("name", f"gauge{count}")), x, y))

    def read(self, cells: tuple[int, int] | None) -> Case:
        self._read_schedule()
        self._arguments |= {key: self._top[key] for key in _PASSED_ON if key in self._top}
        self._arguments["seed"] = seed_from(self._top.get("seed", DEFAULT_SEED))
        terrain = self._read_terrain(cells)
        self._read_initial(terrain)
        if terrain is None:
            self._read_grid(cells, self._arguments.get("state"))
        self._read_forcing()
        physics = {key: value for key, value in self._top.items() if key not in ("until", "output", "gauge")}
        fingerprint = hashlib.sha256(
            json.dumps([physics, self._arguments["arrival_depth"]], sort_keys=True, default=str).encode()
        )
        for path in self.case.inputs[1:]:
            with reading(path), path.open("rb") as file:
                fingerprint.update(hashlib.file_digest(file, "sha256").digest())
        self.case.physics = fingerprint.hexdigest()[:16]
        return self.case


def load_case(name: str, cells: tuple[int, int] | None, ranks: Ranks | None) -> Case:
    """Each rank reads its own part of the rasters."""
    path = Path(name)
    if name.lower() in _core.flow_case_names() or not (path.suffix or path.is_file()):
        return Case(
            name.lower(), name.lower(), Schedule(_core.flow_case(name.lower(), None).until), {"cells": cells}
        )
    try:
        return _CaseReader(path, ranks).read(cells)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
