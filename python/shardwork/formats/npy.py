"""NumPy's .npy files, mapped into memory."""

import io
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from .._core import InputError
from .point_file import Column, PointChoices, PointFile, PointPart, Records
from .provenance import Provenance, column_titles
from .shares import Share, first_line

NPY_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    EOFError,
    SyntaxError,
    TokenError,
    RecursionError,
)
"""What NumPy raises for a damaged header."""


def map_npy(path: Path) -> Column:
    try:
        with np.errstate(over="raise"):
            array: Column = np.lib.format.open_memmap(path, mode="r")
    except NPY_ERRORS as error:
        raise InputError(f"{path}: not a whole .npy file of numbers: {first_line(error)}") from None
    return array


class _Table:
    """The first three columns are the points; the others are attributes, named by number."""

    def __init__(self, table: Column) -> None:
        self._table = table
        self.attributes = [str(column + 1) for column in range(3, table.shape[1])]
        self.provenance = Provenance(
            column_titles([], range(3)), ["voxel" if table.dtype.kind == "i" else ""] * 3
        )

    def read(self, share: Share, attributes: Sequence[str]) -> PointPart:
        rows = self._table[slice(*share.of(len(self._table)))]
        return PointPart(rows[:, :3], [rows[:, int(name) - 1] for name in attributes])


def open_npy(path: Path, _: PointChoices) -> PointFile:
    array = map_npy(path)
    if array.dtype.names and array.ndim == 1:
        return Records(path, array)
    if array.ndim != 2 or array.shape[1] < 3:
        raise InputError(f"{path}: points must have the shape (n, 3), not {array.shape}")
    if array.dtype.str[1:] not in ("f2", "f4", "f8", "i4"):
        raise InputError(
            f"{path}: points must be float positions or int32 voxel coordinates, not {array.dtype}"
        )
    return _Table(array)


def npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return header.getvalue()
