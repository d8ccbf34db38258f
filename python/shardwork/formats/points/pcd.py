"""The Point Cloud Library's PCD files: ascii, binary and binary_compressed."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ... import _core
from ..._core import InputError
from ..number_lines import are_counts, header_lines
from ..point_file import (
    AXES,
    COLOURS,
    Column,
    PointChoices,
    PointFile,
    PointPart,
    Records,
    TextRows,
    map_records,
    require_axes,
)
from ..provenance import RowCount
from ..shares import Share

_KEYS = ("version", "fields", "size", "type", "count", "width", "height", "viewpoint", "points", "data")
_TYPES = {"f4", "f8", *(f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8))}
_OUR_NAMES = {"normal_x": "nx", "normal_y": "ny", "normal_z": "nz", "rgba": "rgb"}
_COLOUR_SHIFTS = dict(zip(COLOURS, (16, 8, 0), strict=True))
_MOST_VALUES = 1 << 16
_BEST_LZF_RATIO = 88


@dataclass(frozen=True)
class _Header:
    record: np.dtype[Any]
    points: int
    encoding: str
    size: int


def _record(path: Path, entries: dict[str, list[str]]) -> np.dtype[Any]:
    """Padding, and a field of several values, get no name that can be asked for."""
    names, sizes, kinds = (entries.get(key, []) for key in ("fields", "size", "type"))
    counts = entries.get("count", ["1"] * len(names))
    if not len(names) == len(sizes) == len(kinds) == len(counts):
        raise InputError(f"{path}: the PCD header's FIELDS, SIZE, TYPE and COUNT differ in length")
    if not are_counts(counts) or sum(map(int, counts)) > _MOST_VALUES:
        raise InputError(
            f"{path}: the PCD header's COUNT must be numbers that add up to {_MOST_VALUES} at most"
        )
    fields: dict[str, tuple[Any, ...]] = {}
    for number, (name, size, kind, count) in enumerate(
        zip(names, sizes, kinds, map(int, counts), strict=True)
    ):
        ours = _OUR_NAMES.get(name, name)
        if kind + size not in _TYPES or ours in fields:
            raise InputError(
                f"{path}: the PCD field {name[:40]!r} is repeated, or has an unknown TYPE or SIZE"
            )
        if name == "_" or count != 1:
            fields[f"unread {number}"] = (f"<{kind}{size}", (count,))
        else:
            fields[ours] = (f"<{kind}{size}",)
    require_axes(path, [name for name in fields if " " not in name])
    return np.dtype([(name, *layout) for name, layout in fields.items()])


def _read_header(path: Path) -> _Header:
    entries: dict[str, list[str]] = {}
    with path.open("rb") as file:
        for number, (key, *values) in header_lines(file):
            if key not in _KEYS and not key.startswith("#"):
                raise InputError(f"{path}: line {number}: cannot read {key[:40]!r} in a PCD header")
            entries[key] = values
            if key == "data":
                break
        size = file.tell()
    encoding = " ".join(entries.get("data", []))
    if encoding not in ("ascii", "binary", "binary_compressed"):
        raise InputError(f"{path}: a PCD header ends in DATA and ascii, binary or binary_compressed")
    factors = (
        entries["points"] + ["1"]
        if "points" in entries
        else entries.get("width", []) + entries.get("height", [])
    )
    if len(factors) != 2 or not are_counts(factors):
        raise InputError(f"{path}: the PCD header gives no count of POINTS")
    return _Header(_record(path, entries), int(factors[0]) * int(factors[1]), encoding, size)


def _open_ascii(path: Path, header: _Header) -> PointFile:
    names = []
    for name in header.record.names or ():
        shape = header.record[name].shape
        names += [""] * shape[0] if shape else [name]
    layout = _core.TextLayout()
    layout.begin, layout.end = header.size, path.stat().st_size
    layout.least_fields = layout.most_fields = len(names)
    return TextRows(path, layout, [names.index(axis) for axis in AXES], names)


def _unpack(path: Path, header: _Header) -> Column:
    """Two sizes, and then the fields one after the other, in one stream."""
    stored = np.memmap(path, np.uint8, "r")[header.size :]
    packed_size, plain_size = struct.unpack("<2I", stored[:8].tobytes().ljust(8, b"\0"))
    packed = stored[8 : 8 + packed_size]
    damage = InputError(f"{path}: the compressed data is damaged, or is not that of {header.points} points")
    if plain_size != header.points * header.record.itemsize or plain_size > _BEST_LZF_RATIO * len(packed):
        raise damage
    if not _core.unpack_lzf(packed, plain := np.empty(plain_size, np.uint8)):
        raise damage
    records, start = np.empty(header.points, header.record), 0
    for name in header.record.names or ():
        field = records[name]
        field[:] = plain[start : start + field.nbytes].view(field.dtype).reshape(field.shape)
        start += field.nbytes
    return records


def _open_rows(path: Path, header: _Header) -> PointFile:
    if header.encoding == "ascii":
        return _open_ascii(path, header)
    if header.encoding == "binary_compressed":
        return Records(path, _unpack(path, header))
    # The library pads its files, so there may be more.
    if (present := (path.stat().st_size - header.size) // header.record.itemsize) < header.points:
        raise InputError(f"{path}: the header promises {header.points} points, but there are {present}")
    return Records(path, map_records(path, header.record, header.size, header.points))


class PcdFile:
    """Leaves out the points that are NaN, which is how the format marks a pixel with no return."""

    def __init__(self, path: Path, _: PointChoices) -> None:
        self._header = _read_header(path)
        self._rows = _open_rows(path, self._header)
        self.provenance = self._rows.provenance
        self._has_packed_colours = "rgb" in self._rows.attributes and self._header.record["rgb"].itemsize == 4
        self.attributes = self._rows.attributes + (list(COLOURS) if self._has_packed_colours else [])

    def _colour(self, packed: Column, name: str) -> Column:
        with np.errstate(invalid="ignore", over="ignore"):
            words = packed.astype(self._header.record["rgb"]).view("<u4")
        return np.asarray(words >> _COLOUR_SHIFTS[name]).astype(np.uint8)

    def read(self, share: Share, attributes: Sequence[str]) -> PointPart:
        stored = ["rgb" if self._has_packed_colours and name in COLOURS else name for name in attributes]
        part = self._rows.read(share, stored)
        values = [
            column if name == field else self._colour(column, name)
            for name, field, column in zip(attributes, stored, part.values, strict=True)
        ]
        promised = self._header.points * share.has_start()
        count = RowCount(len(part.positions), promised, "the header promises {} points")
        return PointPart(part.positions, values, count).without(
            np.isnan(part.positions).any(axis=1), "missing"
        )
