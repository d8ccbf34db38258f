"""Vectors that are prepared once, and searched many times."""

import tempfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, Chunk, Home, as_array, mask_chunk, source_of
from ._core import InputError
from ._execution import Progress, count_from, make_execution, number, seed_from
from ._files import check_suffix
from ._ranks import Comm, ranks_of, together
from ._results import Result
from ._vectors import Metric, metric_for, table_chunks
from .context import Context
from .formats.npz import in_plain_form
from .formats.vectors import VectorSet, check_same_order
from .knn import KnnGraph, warn_of_underflow

SEARCH_DEFAULTS = _core.SearchOptions()


class VectorIndex(Result):
    """Finds the nearest of its vectors to any query. A vector's id is its row number.

    It keeps a copy of the vectors, in the precision of the first ones: an index of float32 vectors rounds
    later ones, and queries, to float32. The metric is Euclidean, unless the vectors' file names another.
    Under MPI each rank passes its own rows, and every call is collective.
    """

    def __init__(
        self,
        vectors: Array | VectorSet,
        *,
        metric: Metric | str | None = None,
        seed: int = _core.IndexOptions().seed,
        device: str = "auto",
        shards: int | None = None,
        memory: int | str | None = None,
        comm: Comm = None,
        context: Context | None = None,
        progress: Progress | None = None,
    ) -> None:
        ranks = ranks_of(comm, context)
        with together(ranks):
            options = _core.IndexOptions()
            options.metric, options.seed = metric_for(vectors, metric), seed_from(seed)
            options.execution = make_execution(device, shards, memory, ranks, progress, context)
            source = source_of(table_chunks(vectors, "vectors"))
        self._hold(_core.build_index(source, options), ranks, tuple(getattr(vectors, "columns", ())))

    def _hold(
        self, native: _core.VectorIndex, ranks: _core.Ranks | None, columns: tuple[Any, ...] = ()
    ) -> None:
        super().__init__(native.report)
        self._native, self._ranks, self._columns = native, ranks, columns
        info = native.info()
        self.length, self.metric = info.length, info.metric.name

    def __repr__(self) -> str:
        return f"<VectorIndex: {len(self):,} vectors of {self.length}, {self.metric}, on {self.device}>"

    def __len__(self) -> int:
        return self._native.info().vectors

    def __reduce__(self) -> tuple[Any, ...]:
        if self._ranks is not None:
            raise InputError("an index that lies on MPI ranks cannot be pickled: save it")
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder) / "index.npz")
            return _unpickled, (path.read_bytes(), self._columns)

    @property
    def context(self) -> Context:
        """The devices and the budget that it lives in."""
        return Context._of(self._native.context)

    @property
    def digest(self) -> str:
        """A fingerprint of the vectors and their cells: the same on any device and split."""
        return self._native.digest()

    def figures(self) -> dict[str, Any]:
        """Its counts and its digest."""
        info = self._native.info()
        return {"vectors": info.vectors, "length": self.length, "metric": self.metric, "cells": info.cells}

    def _rows(self, data: Array | VectorSet, name: str) -> list[Chunk]:
        """One vector by itself is one row."""
        check_same_order(self._columns, getattr(data, "columns", ()), f"the {name}")
        is_list_of_numbers = isinstance(data, list | tuple) and len(data) > 0 and np.isscalar(data[0])
        if is_list_of_numbers:
            data = [data]
        elif getattr(data, "shape", None) == (self.length,):
            data = as_array(data)  # a column of vectors becomes a table
            data = data.reshape(1, -1) if data.ndim == 1 and hasattr(data, "reshape") else data
        return table_chunks(data, name)

    def add(self, vectors: Array | VectorSet) -> None:
        """Their ids follow the present ones. After an error the index is as it was."""
        with together(self._ranks):
            source = source_of(self._rows(vectors, "new vectors"))
        self._native.add(source)

    def search(
        self,
        queries: Array | VectorSet,
        k: int = SEARCH_DEFAULTS.k,
        *,
        recall: float = SEARCH_DEFAULTS.recall,
        exact: bool = SEARCH_DEFAULTS.exact,
        mask: Array | None = None,
    ) -> KnnGraph:
        """Each query's k nearest vectors, as `indices` and `distances`, with an estimate of the `recall`.

        `mask` has a boolean for each vector, and only those that are true are found. Every rank passes all
        of it.
        """
        with together(self._ranks):
            options = _core.SearchOptions()
            options.k, options.exact, options.recall = (
                count_from(k, "k"),
                bool(exact),
                number(recall, "recall"),
            )
            rows = self._rows(queries, "queries")
            sources = source_of(rows), source_of([] if mask is None else [mask_chunk(mask, "vector")])
        found = self._native.search(sources[0], options, sources[1])
        warn_of_underflow(found, self._ranks)
        return KnnGraph(found, Home.of(rows[0].array), self._ranks)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .npz file for `load_index`, atomically."""
        with together(self._ranks):
            check_suffix(Path(path), (".npz",))
        _core.save_index(self._native, path)


def load_index(
    path: str | PathLike[str],
    *,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> VectorIndex:
    """Open a file that `VectorIndex.save` wrote. On any split it answers as the saved index did."""
    ranks = ranks_of(comm, context)
    with together(ranks):
        execution = make_execution(device, shards, memory, ranks, progress, context)
    index = VectorIndex.__new__(VectorIndex)
    with in_plain_form(Path(path), ("rows", "cells", "centres"), ranks) as plain:
        index._hold(_core.load_index(plain, execution), ranks)
    return index


def _unpickled(saved: bytes, columns: tuple[Any, ...]) -> VectorIndex:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "index.npz").write_bytes(saved)
        index = load_index(path)
    index._columns = columns
    return index
