"""A case's rain, rivers and structures, and the storms that vary them."""

import re
from dataclasses import fields
from datetime import UTC
from typing import Any

from ..._core import InputError
from ...formats.named_columns import read_named_columns
from ...formats.rain_grids import RainKeys, read_rain_grid
from ...formats.rasters import RasterGrid
from ..forcing import KINDS
from ..options import check_keys
from ..times import start_of
from .inputs import Inputs, Table

RAIN_KEYS = ("rate", "grid")
_STORM_KEYS = ("name", "until", "rain", "losses", "sides", "inflows", "levels")
_RATING_COLUMNS = {
    "levels": ("levels?|stage|elevation|water level", "m"),
    "discharges": ("discharges?|flow|q", "m3/s"),
}


def storms_of(top: Table) -> dict[str, Table]:
    storms: dict[str, Table] = {}
    for count, storm in enumerate(top.get("storm", []), 1):
        check_keys(storm, _STORM_KEYS, f"storm {count}")
        name = str(storm.get("name", f"storm{count}"))
        if not re.fullmatch(r"[\w.%+-]{1,64}", name):
            raise InputError(f"a storm's name goes into the names of files, and cannot be {name!r}")
        if name.lower() in map(str.lower, storms):
            raise InputError(f"two storms have the name {name}")
        storms[name] = storm
    return storms


def with_storm(top: Table, storm: Table) -> Table:
    """The case as if the storm's keys stood in it. Inflows and levels are replaced once they are read."""
    varied = {key: value for key, value in top.items() if key != "storm"}
    varied |= {key: storm[key] for key in storm.keys() & {"until", "losses"}}
    if "rain" in storm:
        is_table = isinstance(storm["rain"], dict) and "file" not in storm["rain"]
        varied["rain"] = storm["rain"] if is_table else {"rate": storm["rain"]}
    for key in storm.keys() & {"sides", "inflows", "levels"}:
        if not isinstance(storm[key], dict):
            raise InputError(f"a storm's {key} must be a table, with a value for each name")
        varied[key] = top.get(key, {}) | storm[key]
    return varied


def _rating(name: str, inputs: Inputs) -> Table:
    if len(rating := read_named_columns(path := inputs.file(name, "rating"), _RATING_COLUMNS)) < 2:
        raise InputError(f"{path}: a rating curve needs the columns level and discharge")
    return rating


def _replace_series(items: list[Table], kind: str, key: str, replacements: Table) -> None:
    named = {str(item.get("name", f"{kind}{count}")).lower(): item for count, item in enumerate(items, 1)}
    check_keys(replacements, named, f"the storm's table of {kind}s")
    for name, value in replacements.items():
        named[name][key] = value


def _items(top: Table, kind: str, inputs: Inputs) -> list[Table]:
    items = [
        item
        for count, table in enumerate(top.get(kind, []), 1)
        for item in inputs.items(table, ["name", *KINDS[kind].keys], f"{kind} {count}")
    ]
    key = "level" if kind == "level" else "discharge"
    _replace_series(items, kind, key, top.get(f"{kind}s", {}))
    for item in items:
        if key in item:
            item[key] = inputs.series(item[key], key)
        if isinstance(item.get("rating"), str):
            item["rating"] = _rating(item["rating"], inputs)
    return items


def read_forcing(top: Table, inputs: Inputs, terrain: RasterGrid | None) -> Table:
    """As a simulation's arguments."""

    def with_series(table: Any, key: str) -> Any:
        return (
            table | {key: inputs.series(table[key], key)}
            if isinstance(table, dict) and key in table
            else table
        )

    check_keys(rain := top.get("rain", {}), RAIN_KEYS, "[rain]")
    forcing = {
        "boundaries": {name: with_series(side, "level") for name, side in top.get("sides", {}).items()},
        "rain": with_series(rain, "rate").get("rate"),
    } | {f"{kind}s": _items(top, kind, inputs) for kind in KINDS}
    if "grid" in rain:
        if terrain is None:
            raise InputError("gridded rain needs a terrain")
        path, keys = inputs.file_with_keys(
            rain["grid"], [each.name for each in fields(RainKeys)], "the rain's grid"
        )
        grid = read_rain_grid(path, terrain, RainKeys(**keys))
        start = start_of(top.get("start"), forcing)
        if getattr(grid["times"][0], "tzinfo", None) is UTC and not (start and start.tzinfo):
            grid["times"] = [time.replace(tzinfo=None) for time in grid["times"]]
        forcing["rain_grid"] = grid
    return forcing
