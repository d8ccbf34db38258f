"""Rows that need not fit in memory."""

import tempfile
from typing import Any

import numpy as np

from ._arrays import Array
from ._core import FileError, Strings
from ._temporary import temporary_folder

MOST_HELD_BYTES = 128 << 20


class Spool:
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


class LongColumn:
    """Rows that come in steps, which make up parts. Once they are many, they move to a temporary file."""

    def __init__(self) -> None:
        self._parts: list[list[Array]] = []
        self._lengths: list[int] = []
        self._bytes = 0
        self._spool: Spool | None = None

    def start_part(self) -> None:
        self._parts.append([])
        self._lengths.append(0)

    def append(self, rows: Array) -> None:
        self._parts[-1].append(rows)
        self._lengths[-1] += len(rows)
        self._bytes += rows.nbytes
        if self._bytes <= MOST_HELD_BYTES:
            return
        self._spool = self._spool or Spool(temporary_folder())
        for steps in self._parts:
            for step in steps:
                self._spool.write(step)
                self._spool.keep(step)
            steps.clear()

    def parts(self) -> list[Array]:
        """In a file they share few mappings, since each takes a file descriptor."""
        if self._spool is None:
            return [np.concatenate(steps) for steps in self._parts]
        mappings = iter(self._spool.arrays())
        rest, parts = next(mappings), []
        for length in self._lengths:
            while length > len(rest):
                rest = next(mappings)
            parts.append(rest[:length])
            rest = rest[length:]
        return parts


def end_to_end(parts: list[Array]) -> Array:
    if len(parts) == 1:
        return parts[0]
    joined, dtype = LongColumn(), np.result_type(*(part.dtype for part in parts))
    joined.start_part()
    for part in parts:
        joined.append(part.astype(dtype, copy=False))
    return joined.parts()[0]
