"""The faces of a PLY file."""

from pathlib import Path
from typing import Any

import numpy as np

from ... import _core
from ..._core import InputError, LineGrammar
from ..number_lines import NumberRows
from ..point_file import Column, PointChoices, map_records
from ..points.ply import PlyElement, open_ply, read_header, skip_binary
from ..shares import Share
from .polygons import fans_of, fans_of_packed

_LIST_NAMES = ("vertex_indices", "vertex_index")


def _text_faces(path: Path, start: int, earlier: list[PlyElement], faces: PlyElement, place: int) -> Column:
    layout = _core.TextLayout()
    layout.begin, layout.end = start, path.stat().st_size
    for element in earlier:
        layout.begin = _core.skip_text_rows(path, layout, element.count)
    rows = NumberRows(path, LineGrammar(begin=layout.begin), Share())
    if len(rows.lengths) < faces.count:
        raise InputError(
            f"{path}: the header promises {faces.count} faces, but there are {len(rows.lengths)}"
        )
    at = rows.starts[: faces.count]
    ends, lists = at + rows.lengths[: faces.count], []
    for each in faces.properties:
        lengths = np.ones_like(at)
        if each.length_dtype is not None:
            stated = rows.numbers[np.minimum(at, ends - 1)]
            rows.check_lengths(
                (stated >= 0) & (stated < ends - at) & (stated == np.floor(stated)), "its list has more"
            )
            at, lengths = at + 1, stated.astype(np.int64)
        lists.append((at, lengths))
        at = at + lengths
    rows.check_lengths(at == ends, "the header gives a face another count")
    is_whole = (np.abs(rows.numbers) < 2**53) & (rows.numbers == np.floor(rows.numbers))
    return fans_of(np.where(is_whole, rows.numbers, -1), *lists[place])


def _first_record(data: Column, at: int, faces: PlyElement) -> np.dtype[Any]:
    """The type of the face at this byte. Each property is a list, after its length if the file has one."""
    fields: list[Any] = []
    for number, each in enumerate(faces.properties):
        length = 1
        if each.length_dtype is not None:
            length = int(np.frombuffer(data, each.length_dtype, 1, at)[0])
            fields.append((f"length {number}", each.length_dtype))
            at += each.length_dtype.itemsize
        fields.append((str(number), each.dtype, (length,)))
        at += length * each.dtype.itemsize
    return np.dtype(fields)


def _binary_faces(path: Path, at: int, faces: PlyElement, place: int) -> Column:
    """Nearly always all faces have the lengths of the first, and are read at once."""
    data = map_records(path, np.dtype(np.uint8), 0, path.stat().st_size)
    record = _first_record(data, at, faces)
    if at + faces.count * record.itemsize <= len(data):
        alike = np.frombuffer(data, record, faces.count, at)
        if all((alike[name] == alike[name][0]).all() for name in record.names or () if "length" in name):
            corners = alike[str(place)]
            lengths = np.full(faces.count, corners.shape[1])
            return fans_of(corners.reshape(-1), np.cumsum(lengths) - lengths, lengths)
    listed, counts = list[int](), list[int]()
    for _ in range(faces.count):
        record = _first_record(data, at, faces)
        polygon = np.frombuffer(data, record, 1, at)[0][str(place)].tolist()
        listed += polygon
        counts.append(len(polygon))
        at += record.itemsize
    return fans_of_packed(listed, counts)


def read_ply(path: Path) -> tuple[Column, Column]:
    vertices = open_ply(path, PointChoices()).read(Share(), []).positions
    with path.open("rb") as file:
        encoding, elements = read_header(path, file)
        names = [element.name if element.count else "" for element in elements]
        if "face" not in names:
            return vertices, np.empty((0, 3), np.int64)
        *earlier, faces = elements[: names.index("face") + 1]
        are_corners = [
            each.name in _LIST_NAMES and each.length_dtype is not None and each.dtype.kind in "iu"
            for each in faces.properties
        ]
        if not any(are_corners):
            raise InputError(f"{path}: its faces have no list of integers named {_LIST_NAMES[0]}")
        if encoding == "ascii":
            return vertices, _text_faces(path, file.tell(), earlier, faces, are_corners.index(True))
        for element in earlier:
            skip_binary(path, file, element, path.stat().st_size)
        try:
            return vertices, _binary_faces(path, file.tell(), faces, are_corners.index(True))
        except (ValueError, OverflowError):
            raise InputError(
                f"{path}: the file ends within its element 'face', or is damaged there"
            ) from None
