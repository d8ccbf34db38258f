"""Reads point files of any format, each rank its own part."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path

import numpy as np

from .._arrays import Chunk
from .._core import Error, FileError, InputError, Ranks
from .._ranks import Comm, gather, ranks_of, together
from .las import LasFile
from .npy import open_npy
from .ply import open_ply
from .point_file import Column, PointFile, Share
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


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except OSError as error:
        raise FileError(f"{path}: cannot read: {error.strerror or error}") from None


def _open(path: Path, columns: Sequence[str | int] | None, decimal_comma: bool) -> PointFile:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"{path}: points are read from PLY, LAS, LAZ, .npy and delimited text, not from {suffix}"
        )
    with _reading(path):
        return _OPENERS[suffix](path) if suffix in _OPENERS else open_text(path, columns, decimal_comma)


def _shares(paths: Sequence[Path], ranks: Ranks | None) -> list[Share]:
    """Ranks take equal, consecutive stretches of all the files' bytes, so rank order is file order."""
    if ranks is None:
        return [Share()] * len(paths)
    sizes = [max(1, path.stat().st_size) for path in paths]
    stretch = [Fraction(sum(sizes) * rank, ranks.size) for rank in (ranks.rank, ranks.rank + 1)]
    starts = [sum(sizes[:number]) for number in range(len(sizes))]
    return [
        Share(*(min(max((edge - start) / size, Fraction(0)), Fraction(1)) for edge in stretch))
        for start, size in zip(starts, sizes, strict=True)
    ]


def read_points(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    attributes: Sequence[str] = (),
    optional_attributes: Sequence[str] = (),
    columns: Sequence[str | int] | None = None,
    decimal_comma: bool = False,
    comm: Comm = None,
) -> PointCloud:
    """Read PLY, LAS, LAZ, .npy and delimited text files, end to end; with `comm`, each rank its own part.

    Every file must have the `attributes`; `optional_attributes` are read if every file has them.
    In text, `columns` picks x, y and z by name or by number, from 1.
    """
    ranks = ranks_of(comm)
    with together(ranks):
        files = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
        if not files:
            raise InputError("no files were given")
        if columns is not None and len(columns) != 3:
            raise InputError(f"columns must name x, y and z: three, not {len(columns)}")
        opened = [_open(path, columns, decimal_comma) for path in files]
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
        for path, file, share in zip(files, opened, _shares(files, ranks), strict=True):
            with _reading(path):
                parts.append(file.read(share, names))

    counts = np.array(gather(ranks, [len(positions) for positions, _ in parts]))
    first_rows = counts[: ranks.rank if ranks else 0].sum(axis=0)
    return PointCloud(
        [
            Chunk(positions, str(path), int(first))
            for path, (positions, _), first in zip(files, parts, first_rows, strict=True)
        ],
        {name: np.concatenate([values[column] for _, values in parts]) for column, name in enumerate(names)},
    )
