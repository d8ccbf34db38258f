"""Makes NumPy arrays of numbers from lists, data frames, columns of vectors and other host arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import InputError

_LAST_EXACT_INTEGER = 2**53


def numbers_of(data: Any) -> NDArray[Any]:
    try:
        array = np.asarray(data)
        if array.dtype == object:
            array = _from_objects(array)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the input is not a table of numbers: {error}") from None
    # bfloat16 and the 8-bit floats are added to NumPy by other packages.
    if array.dtype.kind not in "biu" and array.dtype.isbuiltin == 2 and np.can_cast(array.dtype, np.float32):
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise InputError(f"an array must hold numbers, not {array.dtype}: real ones, of up to 64 bits")
    return array


def float64_if_exact(array: NDArray[Any]) -> NDArray[Any]:
    """Integers that float64 would round stay as they are."""
    floats = array.astype(np.float64)
    is_rounded = array.dtype.kind in "iu" and np.abs(floats).max(initial=0) >= _LAST_EXACT_INTEGER
    return array if is_rounded else floats


def holds_vectors(objects: NDArray[Any]) -> bool:
    """Whether this is one column, with a vector in each cell."""
    is_column = objects.dtype == object and objects.ndim > 0 and objects.shape[1:] in ((), (1,))
    return is_column and any(np.ndim(cell) == 1 for cell in objects.flat)


def _from_objects(objects: NDArray[Any]) -> NDArray[Any]:
    """Columns of vectors arrive as objects, and so do data frames with nullable columns."""
    if holds_vectors(objects):
        return _stacked(objects.ravel().tolist())
    floats = objects.astype(np.float64)
    if np.abs(floats).max(initial=0) >= _LAST_EXACT_INTEGER:
        whole = np.array(objects.tolist())
        return whole if whole.dtype.kind in "iu" else floats
    return floats


def _stacked(vectors: list[Any]) -> NDArray[Any]:
    for row, vector in enumerate(vectors):
        if not hasattr(vector, "__len__"):
            raise InputError(f"row {row} of the column holds {vector}, and no vector")
        if len(vector) != len(vectors[0]):
            raise InputError(f"row {row} of the column is {len(vector)} long, and row 0 is {len(vectors[0])}")
    return numbers_of(vectors)
