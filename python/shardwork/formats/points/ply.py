"""PLY vertices. The header is parsed here so that a rank can read its own rows, and none of the faces."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ... import _core
from ..._core import InputError
from ..point_file import AXES, PointChoices, PointFile, Records, TextRows, map_records, require_axes

_CLASSIC_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_TYPES = _CLASSIC_TYPES | {np.dtype(code).name: code for code in [*_CLASSIC_TYPES.values(), "i8", "u8"]}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST_HEADER = 1 << 20


@dataclass
class _Property:
    name: str
    dtype: np.dtype[Any]
    length_dtype: np.dtype[Any] | None = None  # of a list


@dataclass
class PlyElement:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)

    def has_lists(self) -> bool:
        return any(each.length_dtype is not None for each in self.properties)

    def record(self) -> np.dtype[Any]:
        return np.dtype([(each.name, each.dtype) for each in self.properties])


def read_header(path: Path, file: BinaryIO) -> tuple[str, list[PlyElement]]:
    """Leaves the file at the first byte of data, which may itself look like a line end."""
    if file.readline(16).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise InputError(f"{path}: line 1: a PLY file starts with 'ply'")
    encoding, elements, number = "", list[PlyElement](), 1
    while (line := file.readline(_LONGEST_HEADER)) and file.tell() <= _LONGEST_HEADER:
        number += 1
        match line.decode(errors="replace").lower().split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if count.isdecimal() and len(count) < 19 and encoding:
                elements.append(PlyElement(name, int(count)))
            case ["property", kind, name] | ["property", "list", _, kind, name] as words if (
                elements
                and set(words[1:-1]) - {"list"} <= set(_TYPES)
                and kind in _TYPES
                and all(each.name != name for each in elements[-1].properties)
            ):
                dtypes = [
                    np.dtype(_BYTE_ORDERS[encoding] + _TYPES[word]) for word in words[1:-1] if word != "list"
                ]
                elements[-1].properties.append(_Property(name, *reversed(dtypes)))
            case ["end_header"]:
                return encoding, elements
            case _:
                raise InputError(f"{path}: line {number}: cannot read {line[:60].strip()!r} in a PLY header")
    raise InputError(f"{path}: the PLY header has no end_header")


def skip_binary(path: Path, file: BinaryIO, element: PlyElement, size: int) -> int:
    if not element.has_lists():
        return file.seek(min(size, file.tell() + element.count * element.record().itemsize))
    for _ in range(element.count):
        for each in element.properties:
            length = 1
            if each.length_dtype is not None:
                stored = file.read(each.length_dtype.itemsize)
                length = (
                    int.from_bytes(stored, "big" if each.length_dtype.str[0] == ">" else "little")
                    if stored
                    else size
                )
            if file.tell() + length * each.dtype.itemsize > size:
                raise InputError(f"{path}: the file ends within its element '{element.name}'")
            file.seek(length * each.dtype.itemsize, os.SEEK_CUR)
    return file.tell()


def _open_ascii(
    path: Path, start: int, earlier: list[PlyElement], vertices: PlyElement, is_last: bool
) -> PointFile:
    names = [each.name for each in vertices.properties]
    require_axes(path, names)
    layout = _core.TextLayout()
    layout.begin, layout.end, layout.most_fields = start, path.stat().st_size, len(names)
    layout.least_fields = len(names)
    for element in earlier:
        layout.begin = _core.skip_text_rows(path, layout, element.count)
    end = _core.skip_text_rows(path, layout, vertices.count)
    if is_last and len(_core.read_text_strings(path, layout, 0, end, end + _LONGEST_HEADER)):
        raise InputError(
            f"{path}: there are more rows than the {vertices.count} vertices that the header promises"
        )
    layout.end = end
    return TextRows(path, layout, [names.index(axis) for axis in AXES], names)


def open_ply(path: Path, _: PointChoices) -> PointFile:
    size = path.stat().st_size
    with path.open("rb") as file:
        encoding, elements = read_header(path, file)
        names = [element.name for element in elements]
        if "vertex" not in names:
            raise InputError(f"{path}: the PLY file has no element 'vertex'")
        *earlier, vertices = elements[: names.index("vertex") + 1]
        if vertices.has_lists():
            raise InputError(f"{path}: vertices with a list property cannot be read")
        is_last = not any(element.count for element in elements[len(earlier) + 1 :])
        if encoding == "ascii":
            return _open_ascii(path, file.tell(), earlier, vertices, is_last)
        for element in earlier:
            skip_binary(path, file, element, size)
        start, record = file.tell(), vertices.record()
    require_axes(path, record.names or ())
    present = (size - start) // record.itemsize
    if present < vertices.count or (is_last and present > vertices.count):
        raise InputError(f"{path}: the header promises {vertices.count} vertices, but there are {present}")
    return Records(path, map_records(path, record, start, vertices.count))


def ply_header(record: np.dtype[Any], count: int) -> bytes:
    """For little-endian vertices."""
    type_names = {code: name for name, code in _CLASSIC_TYPES.items()}
    properties = [f"property {type_names[record[name].str[1:]]} {name}" for name in record.names or ()]
    lines = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {count}",
        *properties,
        "end_header",
        "",
    ]
    return "\n".join(lines).encode()
