"""Input that arrives chunk by chunk."""

import tempfile
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ._arrays import Array, Chunk, host_numbers
from ._core import FileError, InputError, Strings
from ._ids import id_column
from ._temporary import temporary_folder
from .formats.edges import EdgeTable
from .graph import build_graph

Built = TypeVar("Built")


class _Spool:
    """One column of chunks in a temporary file. Neighbours of one type and width become one chunk."""

    def __init__(self, folder: str) -> None:
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115 (closed with the spool)
        self._parts: list[tuple[int, np.dtype[Any], list[int]] | Strings] = []
        self._size = 0

    def __del__(self) -> None:
        self._file.close()

    def write(self, rows: Array) -> None:
        """Past the end of what is kept, so that a chunk that fails leaves no trace."""
        if isinstance(rows, Strings):
            return
        try:
            self._file.seek(self._size)
            rows.tofile(self._file)
        except OSError as error:
            raise FileError(f"cannot keep the chunk in {temporary_folder()}: {error}") from None

    def keep(self, rows: Array) -> None:
        last = self._parts[-1] if self._parts else None
        if isinstance(rows, Strings):
            self._parts.append(rows)
            return
        if isinstance(last, tuple) and (last[1], last[2][1:]) == (rows.dtype, list(rows.shape[1:])):
            last[2][0] += len(rows)
        else:
            self._parts.append((self._size, rows.dtype, list(rows.shape)))
        self._size += rows.nbytes

    def arrays(self) -> list[Array]:
        def mapped(offset: int, dtype: np.dtype[Any], shape: list[int]) -> Array:
            return (
                np.memmap(self._file, dtype, "r", offset, tuple(shape))
                if all(shape)
                else np.empty(shape, dtype)
            )

        return [part if isinstance(part, Strings) else mapped(*part) for part in self._parts]


def _on_host(chunk: Array) -> Array:
    if isinstance(chunk, Strings):
        return chunk
    if (rows := host_numbers(chunk)).ndim == 0:
        raise InputError("a chunk must be an array of numbers, not one number")
    return rows


class Builder(Generic[Built]):
    """Collects the input of `voxelize`, `build_graph` or `knn_graph`, which `build` then calls with these
    options.

    Chunks are copied to a temporary file, so they may be dropped or reused, and need not fit in memory
    together.
    """

    def __init__(self, job: Callable[..., Built], **options: Any) -> None:
        self._job, self._options = job, options
        self._spools: list[_Spool] = []

    def add(self, *columns: Array) -> Self:
        """Points, or vectors, or sources, targets and optionally weights."""
        is_graph = self._job is build_graph
        if len(columns) not in ((len(self._spools),) if self._spools else (2, 3) if is_graph else (1,)):
            raise InputError(
                "a chunk is one array, or for a graph sources, targets and, in all chunks or none, weights"
            )
        names = ("sources", "targets") if is_graph else ()
        rows = [_on_host(each) for each in (*map(id_column, columns, names), *columns[len(names) :])]
        if len(set(map(len, rows))) > 1:
            raise InputError(
                f"the chunk's columns differ in length: {', '.join(str(len(each)) for each in rows)}"
            )
        self._spools = self._spools or [_Spool(temporary_folder()) for _ in rows]
        for spool, each in zip(self._spools, rows, strict=True):
            spool.write(each)
        for spool, each in zip(self._spools, rows, strict=True):
            spool.keep(each)
        return self

    def build(self) -> Built:
        """More chunks may be added afterwards.

        With `comm` it is collective, and each rank adds at least one, if empty.
        """
        if not self._spools:
            raise InputError("no chunk was added")
        if self._job is not build_graph:
            return self._job(self._spools[0].arrays(), **self._options)
        sources, targets, *weights = ([Chunk(array) for array in spool.arrays()] for spool in self._spools)
        return self._job(EdgeTable(sources, targets, weights[0] if weights else []), **self._options)
