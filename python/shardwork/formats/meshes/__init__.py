"""Reads triangle meshes. Polygons become fans of triangles."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._core import InputError
from ..._ranks import Comm, is_first, ranks_of, together
from ..point_file import Column
from ..recognition import Format, FormatTable
from ..shares import Paths, listed
from .obj import read_obj
from .ply import read_ply
from .stl import read_stl


class Mesh(NamedTuple):
    vertices: Column
    """float64, (n, 3)."""
    faces: Column
    """int64, (m, 3): rows of `vertices`."""

    def __repr__(self) -> str:
        return f"<Mesh: {len(self.vertices):,} vertices, {len(self.faces):,} triangles>"


def _check(path: Path, vertices: Column, faces: Column) -> None:
    if not len(faces):
        raise InputError(f"{path}: it has no faces, so it is no surface")
    if (unknown := faces[(faces < 0) | (faces >= len(vertices))]).size:
        raise InputError(
            f"{path}: a face has the vertex {unknown[0]}, counted from 0, and there are {len(vertices)}"
        )
    if not (are_finite := np.isfinite(vertices).all(axis=1)).all():
        raise InputError(f"{path}: vertex {are_finite.argmin()}, counted from 0, is not finite")


_Reader: TypeAlias = Callable[[Path], tuple[Column, Column]]
MESH_FORMATS = FormatTable[_Reader](
    "meshes",
    [
        Format("ply", "PLY", read_ply, ["*.ply"]),
        Format("obj", "OBJ", read_obj, ["*.obj"]),
        Format("stl", "STL", read_stl, ["*.stl"]),
    ],
    [],
)


def read_mesh(paths: Paths, *, format: str | None = None, comm: Comm = None) -> Mesh:
    """Read PLY, OBJ or STL files as one mesh. With `comm`, the first rank gets all of it."""
    ranks = ranks_of(comm)
    vertices, faces = [np.empty((0, 3))], [np.empty((0, 3), np.int64)]
    with together(ranks), ExitStack() as scratch:
        for path in listed(paths) if is_first(ranks) else ():
            file = MESH_FORMATS.open(path, format, False, scratch)
            with file.reading():
                positions, corners = file.format.read(file.plain)
            _check(path, positions, corners)
            faces.append(corners + sum(map(len, vertices)))
            vertices.append(positions)
    return Mesh(np.concatenate(vertices), np.concatenate(faces))
