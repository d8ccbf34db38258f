"""The binary files of the nearest-neighbour benchmarks, and .npy. They are mapped, not loaded."""

from pathlib import Path

import numpy as np

from ..._core import InputError
from ..npy import map_npy
from ..point_file import Column
from ..provenance import Provenance
from ..shares import Share
from .part import VectorChoices, VectorPart, share_of_matrix


def _whole_rows(rows: Column) -> VectorPart:
    return VectorPart(rows, Provenance([f"all {rows.shape[1]}"]))


def _header(path: Path, words: int) -> list[int]:
    numbers: list[int] = np.fromfile(path, "<u4", words).tolist()
    if len(numbers) < words or numbers[-1] == 0:
        raise InputError(f"{path}: the file is empty, or its header gives the vectors no length")
    return numbers


def read_vecs(dtype: np.dtype[np.generic], path: Path, share: Share, _: VectorChoices) -> VectorPart:
    """Each row is its length, and then its values."""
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
    return _whole_rows(rows[:, 4:].view(dtype))


def read_bin(dtype: np.dtype[np.generic], path: Path, share: Share, _: VectorChoices) -> VectorPart:
    """The count of rows and their length, and then the values."""
    (rows, length), size = _header(path, 2), path.stat().st_size
    if size != 8 + rows * length * dtype.itemsize:
        raise InputError(
            f"{path}: the header claims {rows} x {length} {dtype.name}, but {size - 8} bytes follow it"
        )
    matrix = np.memmap(path, np.uint8, "r")[8:].view(dtype).reshape(rows, length)
    return _whole_rows(share_of_matrix(path, matrix, share))


def read_npy_vectors(path: Path, share: Share, _: VectorChoices) -> VectorPart:
    return _whole_rows(share_of_matrix(path, map_npy(path), share))
