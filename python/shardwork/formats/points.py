"""Reads point files of any format, each rank its own part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._arrays import Chunk
from .._core import InputError, Ranks
from .._ranks import Comm, gather, ranks_of, together
from .las import LasFile
from .npy import open_npy
from .ply import open_ply
from .point_file import Column, PointFile
from .shares import Paths, first_rows, listed, reading, shares_of
from .text import open_text

_OPENERS = {".ply": open_ply, ".las": LasFile, ".laz": LasFile, ".npy": open_npy}
_OTHER_FORMATS = (
    ".nvdb",
    ".vdb",
    ".npz",
    ".pcd",
    ".e57",
    ".obj",
    ".stl",
    ".off",
    ".ptx",
    ".gz",
    ".zip",
    ".xlsx",
)


@dataclass(frozen=True)
class PointCloud:
    """This rank's points from some files. Pass it wherever points are taken: errors then name the file."""

    chunks: list[Chunk]
    attributes: dict[str, Column]

    def __len__(self) -> int:
        return sum(len(chunk.array) for chunk in self.chunks)

    @property
    def points(self) -> Column:
        """All positions as one (n, 3) array."""
        return np.concatenate([chunk.array for chunk in self.chunks])


def _open(
    path: Path, columns: Sequence[str | int] | None, decimal_comma: bool, skip_invalid: bool
) -> PointFile:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"{path}: points are read from PLY, LAS, LAZ, .npy and delimited text, not from {suffix}"
        )
    if columns is not None and suffix in _OPENERS:
        raise InputError(f"{path}: columns can be chosen in text files only")
    with reading(path):
        return (
            _OPENERS[suffix](path)
            if suffix in _OPENERS
            else open_text(path, columns, decimal_comma, skip_invalid)
        )


def _check_colours(names: Sequence[str], columns: Sequence[Sequence[Column]], ranks: Ranks | None) -> None:
    """Collective. Bytes, 16-bit and float colours are on different scales."""
    mine = {
        column.dtype.name
        for file in columns
        for name, column in zip(names, file, strict=True)
        if name == "red" and len(column)
    }
    if len(types := sorted(set().union(*gather(ranks, mine)))) > 1:
        raise InputError(
            f"the files' colours differ in type ({', '.join(types)}): leave them out with --attributes"
        )


def read_points(
    paths: Paths,
    *,
    attributes: Sequence[str] = (),
    optional_attributes: Sequence[str] = (),
    columns: Sequence[str | int] | None = None,
    decimal_comma: bool = False,
    skip_invalid: bool = False,
    comm: Comm = None,
) -> PointCloud:
    """Read PLY, LAS, LAZ, .npy and delimited text files, end to end; with `comm`, each rank its own part.

    Every file must have the `attributes`; `optional_attributes` are read if every file has them.
    In text, `columns` picks x, y and z by name or by number, from 1, and with `skip_invalid` an empty
    cell is NaN, for `voxelize(skip_invalid=True)` to skip and count.
    """
    ranks = ranks_of(comm)
    with together(ranks):
        files = listed(paths)
        if columns is not None and len(columns) != 3:
            raise InputError(f"columns must name x, y and z: three, not {len(columns)}")
        opened = [_open(path, columns, decimal_comma, skip_invalid) for path in files]
        names = [
            name.strip().lower() for name in ([attributes] if isinstance(attributes, str) else attributes)
        ]
        for path, file in zip(files, opened, strict=True):
            if missing := [name for name in names if name not in file.attributes]:
                raise InputError(
                    f"{path}: no attribute '{missing[0]}'; there are: {', '.join(file.attributes) or 'none'}"
                )
        names += [name for name in optional_attributes if all(name in file.attributes for file in opened)]
        parts = []
        for path, file, share in zip(files, opened, shares_of(files, ranks), strict=True):
            with reading(path):
                parts.append(file.read(share, names))

    _check_colours(names, [values for _, values in parts], ranks)
    firsts = first_rows([len(positions) for positions, _ in parts], ranks)
    return PointCloud(
        [
            Chunk(positions, str(path), first)
            for path, (positions, _), first in zip(files, parts, firsts, strict=True)
        ],
        {name: np.concatenate([values[column] for _, values in parts]) for column, name in enumerate(names)},
    )
