"""The coordinate system of a LAS file, as WKT or as GeoTIFF's keys. GDAL interprets both."""

import json
import os
import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from ..._core import InputError
from ..units import known_unit
from .geo_keys import DIRECTORY, DOUBLES, STRINGS, GeoKeys

_WKT = 2112
_DOWNWARD = " downward"
_RECORD_HEADER = struct.Struct("<2x16sHH32x")
_EXTENDED_RECORD_HEADER = struct.Struct("<2x16sHQ32x")
_HEADER_SIZE_AT = 94
_LONGEST_RECORD = 1 << 18


@dataclass(frozen=True)
class CoordinateSystem:
    """A part is empty where the file does not state it."""

    name: str = "not stated"
    units: Sequence[str] = ("", "", "")
    horizontal: str = ""
    """As PROJJSON; or as it is written, if GDAL does not know it."""
    vertical_datum: str = ""
    vertical: str = ""
    """As PROJJSON."""


def _records(file: BinaryIO, start: int, count: int, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    size = file.seek(0, os.SEEK_END)
    for _ in range(count):
        if start + header.size > size:
            return
        file.seek(start)
        user, number, length = header.unpack(file.read(header.size))
        if user.startswith(b"LASF_Projection") and number in (_WKT, DIRECTORY, DOUBLES, STRINGS):
            yield number, file.read(min(length, _LONGEST_RECORD))
        start += header.size + length


def projection_records(path: Path, header: Any) -> dict[int, bytes]:
    """laspy would load every extended record, and waveforms are among them."""
    with path.open("rb") as file:
        file.seek(_HEADER_SIZE_AT)
        start, _, count = struct.unpack("<HII", file.read(10))
        records = dict(_records(file, start, count, _RECORD_HEADER))
        extended = _records(file, header.start_of_first_evlr, header.number_of_evlrs, _EXTENDED_RECORD_HEADER)
        return records | dict(extended)


def _axis_unit(axis: dict[str, Any]) -> str:
    name: str = axis["unit"] if isinstance(axis["unit"], str) else axis["unit"]["name"]
    return (known_unit(name) or name) + (_DOWNWARD if axis["direction"] == "down" else "")


def _described(crs: Any, has_vertical: bool = True) -> CoordinateSystem:
    whole = crs.to_dict(projjson=True)
    whole = whole.get("source_crs", whole)
    parts = [part.get("source_crs", part) for part in whole.get("components", [whole])][: 1 + has_vertical]
    units = [_axis_unit(axis) for part in parts for axis in part["coordinate_system"]["axis"]]
    x, y, z, *_ = *units, "", "", ""
    datum = "".join(part.get("datum", {}).get("name", "") for part in parts[1:])
    return CoordinateSystem(
        " + ".join(part["name"] for part in parts),
        (x, y, z),
        json.dumps(parts[0]),
        re.sub(r"[\W_]|unknown|unnamed", "", datum.lower()),
        "".join(map(json.dumps, parts[1:])),
    )


@lru_cache(maxsize=16)  # the tiles of a survey have the same records
def _interpreted(record: str | GeoKeys) -> CoordinateSystem | None:
    import rasterio

    try:
        with warnings.catch_warnings(action="ignore"), rasterio.Env(GTIFF_REPORT_COMPD_CS="YES"):
            if isinstance(record, str):
                return _described(rasterio.crs.CRS.from_wkt(record))
            with rasterio.MemoryFile(record.as_tiff()) as tiff, tiff.open() as image:
                # Of keys that it does not know, GDAL makes a local system in metres.
                is_known = image.crs and (image.crs.is_projected or image.crs.is_geographic)
                return _described(image.crs, record.names_a_vertical_system()) if is_known else None
    except (rasterio.errors.RasterioError, ValueError, KeyError):
        return None


def _with_units(system: CoordinateSystem, stated: Sequence[str]) -> CoordinateSystem:
    units = [
        (unit + _DOWNWARD * own.endswith(_DOWNWARD)) if unit else own
        for unit, own in zip(stated, system.units, strict=True)
    ]
    return replace(system, units=units)


def coordinate_system(path: Path, header: Any) -> CoordinateSystem:
    """A flag in the header says which of the two forms counts; the other serves if that one does not."""
    records = projection_records(path, header)
    text = records.get(_WKT, b"").partition(b"\0")[0].decode(errors="replace").strip()
    keys = GeoKeys(*(records.get(number, b"") for number in (DIRECTORY, DOUBLES, STRINGS)))
    stated: list[str | GeoKeys] = [keys] if keys.names_a_system() else []
    if "[" in text:
        stated.insert(0 if header.global_encoding.wkt else 1, text)
    for record in stated:
        if system := _interpreted(record):
            units = keys.stated_units()
            return _with_units(
                system, units if record is keys else ["", "", "" if system.units[2] else units[2]]
            )
    if stated:
        return CoordinateSystem("a system that GDAL does not know", keys.stated_units(), repr(stated[0]))
    return CoordinateSystem(units=keys.stated_units())


def _listed_heights(heights: dict[str, Any]) -> dict[str, Any]:
    """EPSG's system with this datum in metres, if it has one. GeoTIFF keeps a vertical datum only so."""
    import pyproj

    for code in sorted(pyproj.database.get_codes("EPSG", "VERTICAL_CRS")):
        listed = pyproj.CRS.from_epsg(code)
        is_alike = [(axis.direction, axis.unit_name) for axis in listed.axis_info] == [("up", "metre")]
        if is_alike and listed.datum and listed.datum.name == heights.get("datum", {}).get("name"):
            return dict(listed.to_json_dict())
    return heights


def _with_axes_in_metres(part: dict[str, Any]) -> dict[str, Any]:
    axes = part["coordinate_system"]["axis"]
    if all(axis["unit"] == "metre" for axis in axes):
        return part
    in_metres = {
        "subtype": part["coordinate_system"]["subtype"],
        "axis": [axis | {"unit": "metre"} for axis in axes],
    }
    unnamed = {key: value for key, value in part.items() if key not in ("id", "ids")}
    changed = unnamed | {"name": f"{part['name']}, in metres", "coordinate_system": in_metres}
    return _listed_heights(changed) if part["type"] == "VerticalCRS" else changed


def wkt_in_metres(system: CoordinateSystem) -> str:
    """The same projection and datums, with every axis in metres; nothing for a system that is not known."""
    if not system.horizontal.startswith("{"):
        return ""
    import pyproj

    parts = [_with_axes_in_metres(json.loads(part)) for part in (system.horizontal, system.vertical) if part]
    whole = {"type": "CompoundCRS", "name": " + ".join(part["name"] for part in parts), "components": parts}
    return str(pyproj.CRS.from_json_dict(whole if len(parts) > 1 else parts[0]).to_wkt())


@lru_cache(maxsize=16)
def _are_same(first: str, second: str) -> bool:
    """Programs spell one system differently, and give its axes in either order."""
    if first == second or not (first.startswith("{") and second.startswith("{")):
        return first == second
    import rasterio

    with rasterio.Env():
        try:
            ours, theirs = map(rasterio.crs.CRS.from_user_input, (first, second))
            if ours.to_epsg() and theirs.to_epsg():
                return bool(ours.to_epsg() == theirs.to_epsg())
            ours, theirs = (rasterio.crs.CRS.from_wkt(each.to_wkt()) for each in (ours, theirs))
            return bool(ours == theirs or (ours.to_proj4() and ours.to_proj4() == theirs.to_proj4()))
        except ValueError:
            return False


def common_system(files: Sequence[Path], systems: Sequence[CoordinateSystem]) -> CoordinateSystem:
    """A file that states no system, or no vertical one, is taken to be in that of the others."""
    for part in "horizontal", "vertical_datum":
        stated = [
            (path, system) for path, system in zip(files, systems, strict=True) if getattr(system, part)
        ]
        for path, system in stated[1:]:
            first_path, first = stated[0]
            if not _are_same(getattr(first, part), getattr(system, part)):
                raise InputError(
                    f"the coordinate systems differ: {first_path} is in {first.name}, and {path} in "
                    f"{system.name}. Reproject one of them"
                )
    return max(systems, key=lambda system: (bool(system.horizontal), bool(system.vertical)))
