"""Input that arrives chunk by chunk."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from ._arrays import Array, Chunk, host_numbers
from ._core import InputError, Strings
from ._ids import id_column
from ._spool import Spool
from ._temporary import temporary_folder
from .formats.edges import EdgeTable
from .graph import build_graph

Built = TypeVar("Built")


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
        self._spools: list[Spool] = []
        self._row_count = 0

    def __repr__(self) -> str:
        return f"<Builder for {getattr(self._job, '__name__', 'a job')}: {self._row_count:,} rows>"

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
        self._spools = self._spools or [Spool(temporary_folder()) for _ in rows]
        for spool, each in zip(self._spools, rows, strict=True):
            spool.write(each)
        for spool, each in zip(self._spools, rows, strict=True):
            spool.keep(each)
        self._row_count += len(rows[0])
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
