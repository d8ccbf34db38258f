"""STL, in text or binary. Each triangle has vertices of its own."""

from pathlib import Path

import numpy as np

from ..._core import InputError, LineGrammar
from ..number_lines import NumberRows
from ..point_file import Column, map_records
from ..recognition import start_of
from ..shares import Share
from ..signatures import is_binary

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def _read_text(path: Path, start: bytes) -> Column:
    tag = "VERTEX" if b"VERTEX" in start and b"vertex" not in start else "vertex"
    vertices = NumberRows(path, LineGrammar(tag=tag), Share()).table(3, "a vertex has three")
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4096))
        if len(vertices) % 3 or b"endsolid" not in file.read().lower():
            raise InputError(f"{path}: it ends within a facet, or has no 'endsolid': is it cut short?")
    return vertices


def read_stl(path: Path) -> tuple[Column, Column]:
    """The title of a binary file may start with "solid" too, so its size decides."""
    start, size = start_of(path), path.stat().st_size
    count = int.from_bytes(start[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    if size == _HEADER_BYTES + count * _FACET.itemsize:
        with np.errstate(invalid="ignore"):  # a signalling NaN
            vertices = map_records(path, _FACET, _HEADER_BYTES, count)["corners"].reshape(-1, 3).astype(float)
    elif is_binary(start):
        present = max(0, size - _HEADER_BYTES) / _FACET.itemsize
        raise InputError(
            f"{path}: the header promises {count} triangles, but there is room for {present:.10g}"
        )
    else:
        vertices = _read_text(path, start)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)
