"""The faces of a Wavefront OBJ file."""

from codecs import BOM_UTF8
from pathlib import Path

from ..._core import InputError
from ..point_file import Column, PointChoices
from ..points.obj import ObjFile
from ..shares import Share
from .polygons import fans_of_packed


def read_obj(path: Path) -> tuple[Column, Column]:
    vertices = ObjFile(path, PointChoices()).read(Share(), []).positions
    corners, lengths, seen = list[int](), list[int](), 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            tag, *words = line.removeprefix(BOM_UTF8).partition(b"#")[0].split() or [b""]
            seen += tag == b"v"
            if tag != b"f":
                continue
            try:
                named = [int(word.partition(b"/")[0]) for word in words]
            except ValueError:
                raise InputError(f"{path}: line {number}: a face must list vertices by number") from None
            # A negative number counts back from the latest vertex.
            rows = [seen + each if each < 0 else each - 1 for each in named]
            if len(rows) < 3 or min(rows) < 0 or max(rows) >= len(vertices):
                raise InputError(
                    f"{path}: line {number}: a face needs three or more of the {len(vertices)} vertices"
                )
            corners += rows
            lengths.append(len(rows))
    return vertices, fans_of_packed(corners, lengths)
