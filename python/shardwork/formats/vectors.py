"""Reads vector files of any format, each rank its own part. Binary files are mapped, not loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Chunk
from .._core import InputError
from .._ranks import Comm, gather, ranks_of, together
from .claims import refuse_beyond_memory
from .npy import map_npy
from .point_file import Column
from .shares import Paths, Share, first_rows, listed, reading, shares_of
from .vector_tables import Table, read_parquet_vectors, read_text_vectors

_LENGTH_IN_EACH_ROW = {".fvecs": "<f4", ".bvecs": "u1", ".ivecs": "<i4"}
_SHAPE_IN_HEADER = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1", ".f16bin": "<f2"}
_HDF5 = (".hdf5", ".h5")
_OTHER_FORMATS = (".npz", ".gz", ".zip", ".xlsx", ".json", ".jsonl", ".pt", ".pkl", ".h5ad", ".bin", ".mtx")


@dataclass(frozen=True)
class VectorSet:
    """This rank's vectors from some files. Pass it wherever vectors are taken: errors then name the file."""

    chunks: list[Chunk]
    ignored_columns: list[str]
    """Of a table: words, ids and labels."""
    metric: str | None = None
    """The one that an ann-benchmarks file names."""
    columns: Sequence[str] = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Column:
        return np.asarray(self.vectors, dtype)

    def __len__(self) -> int:
        return sum(len(chunk.array) for chunk in self.chunks)

    @property
    def vectors(self) -> Column:
        """All rows as one array."""
        return np.concatenate([chunk.array for chunk in self.chunks])


def check_same_order(first: Any, second: Any, name: object) -> None:
    """Columns are matched by place, which is wrong if two tables have the same ones in another order."""
    ours, theirs = ([str(column).lower() for column in columns] for columns in (first, second))
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise InputError(
            f"{name}: the columns are those of the vectors, but in another order: choose them by name"
        )


def _header(path: Path, words: int) -> list[int]:
    numbers: list[int] = np.fromfile(path, "<u4", words).tolist()
    if len(numbers) < words or numbers[-1] == 0:
        raise InputError(f"{path}: the file is empty, or its header gives the vectors no length")
    return numbers


def _read_vecs(path: Path, share: Share, dtype: np.dtype[np.generic]) -> Column:
    (length,), size = _header(path, 1), path.stat().st_size
    row_bytes = 4 + length * dtype.itemsize
    if size % row_bytes:
        raise InputError(
            f"{path}: {size} bytes are no whole number of rows of {length} {dtype.name}: is it cut short?"
        )
    begin, end = share.of(size // row_bytes)
    rows = np.memmap(path, np.uint8, "r").reshape(-1, row_bytes)[begin:end]
    lengths = rows[:, :4].view("<u4")[:, 0]
    if len(odd := np.flatnonzero(lengths != length)):
        raise InputError(f"{path}: row {begin + odd[0]} claims {lengths[odd[0]]} values, and row 0 {length}")
    return rows[:, 4:].view(dtype)


def _read_bin(path: Path, share: Share, dtype: np.dtype[np.generic]) -> Column:
    (rows, length), size = _header(path, 2), path.stat().st_size
    if size != 8 + rows * length * dtype.itemsize:
        raise InputError(
            f"{path}: the header claims {rows} x {length} {dtype.name}, but {size - 8} bytes follow it"
        )
    return np.memmap(path, np.uint8, "r")[8:].view(dtype).reshape(rows, length)[slice(*share.of(rows))]


def _share_of_table(path: Path, table: Column, share: Share) -> Column:
    if table.ndim != 2 or table.dtype.kind not in "biuf" or table.shape[1] == 0:
        raise InputError(
            f"{path}: vectors must be numbers of the shape (rows, length), not {table.dtype} {table.shape}"
        )
    return table[slice(*share.of(len(table)))]


def _read_hdf5(path: Path, share: Share, dataset: str) -> tuple[Column, str | None]:
    import h5py

    path.open("rb").close()  # for the system's plain reason
    with h5py.File(path) as file:
        tables = [name for name, item in file.items() if getattr(item, "ndim", 0) == 2]
        name = tables[0] if len(tables) == 1 and dataset in ("train", "test") else dataset
        if not isinstance(file.get(name), h5py.Dataset):
            raise InputError(
                f"{path}: no dataset '{dataset}'; choose with --dataset among: {', '.join(tables) or 'none'}"
            )
        if file[name].ndim == 2:
            rows, length = file[name].shape
            begin, end = share.of(rows)
            refuse_beyond_memory(
                path, f"{rows} x {length} values", (end - begin) * length * file[name].dtype.itemsize
            )
        metric = file.attrs.get("distance")
        return _share_of_table(path, file[name], share), metric.decode() if isinstance(
            metric, bytes
        ) else metric


def _read(
    path: Path, share: Share, columns: Sequence[str | int] | None, dataset: str, decimal_comma: bool
) -> Table:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        formats = ", ".join([".npy", *_LENGTH_IN_EACH_ROW, *_SHAPE_IN_HEADER])
        raise InputError(
            f"{path}: vectors are read from {formats}, HDF5, Parquet and text, not from {suffix}"
        )
    if suffix == ".parquet":
        return read_parquet_vectors(path, share, columns)
    if suffix not in (".npy", *_LENGTH_IN_EACH_ROW, *_SHAPE_IN_HEADER, *_HDF5):
        return read_text_vectors(path, share, columns, decimal_comma)
    if columns:
        raise InputError(f"{path}: columns can be chosen in text and Parquet files only")
    if suffix in _HDF5:
        rows, metric = _read_hdf5(path, share, dataset)
        return Table(rows, metric=metric)
    if suffix == ".npy":
        return Table(_share_of_table(path, map_npy(path), share))
    if suffix in _SHAPE_IN_HEADER:
        return Table(_read_bin(path, share, np.dtype(_SHAPE_IN_HEADER[suffix])))
    return Table(_read_vecs(path, share, np.dtype(_LENGTH_IN_EACH_ROW[suffix])))


def read_vectors(
    paths: Paths,
    *,
    columns: Sequence[str | int] | None = None,
    dataset: str = "train",
    decimal_comma: bool = False,
    comm: Comm = None,
) -> VectorSet:
    """Read .npy, .fvecs, .bvecs, .fbin, .u8bin, HDF5, Parquet and text files, end to end.

    In a table `columns` picks by name, or by number or range ("2-129") from 1; `dataset` picks in HDF5.
    With `comm`, each rank reads its own part.
    """
    ranks = ranks_of(comm)
    with together(ranks):
        files = listed(paths)
        parts = []
        for path, share in zip(files, shares_of(files, ranks), strict=True):
            with reading(path):
                parts.append(_read(path, share, columns, dataset, decimal_comma))
    lengths = np.max(gather(ranks, [part.rows.shape[1] for part in parts]), axis=0)
    for path, length, part in zip(files, lengths, parts, strict=True):
        check_same_order(parts[0].names, part.names, path)
        if length != lengths[0] or length == 0:
            raise InputError(
                f"{path}: its vectors are {length} long"
                + f", and those of {files[0]} {lengths[0]}" * (path != files[0])
            )
    firsts = first_rows([len(part.rows) for part in parts], ranks)
    return VectorSet(
        [
            Chunk(rows if len(rows) else rows.reshape(0, lengths[0]), str(path), first)
            for path, (rows, *_), first in zip(files, parts, firsts, strict=True)
        ],
        list(dict.fromkeys(name for part in parts for name in part.ignored)),
        parts[0].metric,
        parts[0].names,
    )
