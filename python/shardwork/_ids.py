"""Columns of ids. Integers go to a job as they are, and strings as the codes of a dictionary."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, Chunk, Home, as_array
from ._core import InputError, Strings
from ._ranks import gather


def _from_arrow(column: Any, name: str, first_row: int = 0) -> Array | Strings:
    import pyarrow as pa

    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count:
        raise InputError(f"{name}: row {first_row + column.is_null().index(True).as_py()} has no id")
    if not any(word in str(column.type) for word in ("string", "binary")):
        return column.to_numpy(zero_copy_only=False)
    column = column.cast(pa.large_binary())
    _, offsets, data = column.buffers()
    offsets = np.frombuffer(offsets, np.int64)[column.offset : column.offset + len(column) + 1]
    return Strings(np.frombuffer(data or b"", np.uint8), offsets)


def arrow_ids(ids: Any, name: str) -> Any:
    """From Python's integers or strings. Bytes that are not UTF-8 are surrogates there, as in `labels`."""
    import pyarrow as pa

    try:
        try:
            return pa.array(ids, from_pandas=True)
        except UnicodeError:
            return pa.array(
                [each.encode(errors="surrogateescape") if isinstance(each, str) else each for each in ids],
                from_pandas=True,
            )
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InputError(f"{name} must be all int64 or all strings: {error}") from None


def _from_objects(ids: Any, name: str) -> Array | Strings:
    return _from_arrow(arrow_ids(ids, name), name)


def id_column(ids: Array, name: str, first_row: int = 0) -> Array | Strings:
    """From an array, a list, or a column of pandas, Polars or Arrow."""
    if isinstance(ids, Strings):
        return ids
    if Home.of(ids).gpu >= 0 or (hasattr(ids, "__dlpack__") and not hasattr(ids, "__array__")):
        ids = as_array(ids)
    if Home.of(ids).gpu >= 0:
        return ids
    if type(ids).__module__.startswith("pyarrow"):
        ids = _from_arrow(ids, name, first_row)
    elif isinstance(ids, list | tuple | range | Set):
        ids = _from_objects(list(ids), name)
    elif getattr(ids, "hasnans", False):
        ids = _from_objects(ids, name)
    if isinstance(ids, Strings):
        return ids
    array: Array = np.asarray(ids)
    if array.ndim != 1:
        raise InputError(f"{name} must be a list or one column, not of the shape {array.shape}")
    if not len(array):
        return np.empty(0, np.int64)
    if array.dtype.kind in "OUST":
        array = _from_objects(array.astype(object), name)
    if (
        isinstance(array, Strings)
        or array.dtype.kind == "i"
        or (array.dtype.kind == "u" and array.dtype.itemsize < 8)
    ):
        return array
    if array.dtype.kind == "u" and array.max() < 2**63:
        return array.astype(np.int64)
    raise InputError(f"{name} must be integers within int64, or strings, not {array.dtype}")


def as_strings(ids: Array | Strings) -> Strings:
    """Integers become their digits."""
    if isinstance(ids, Strings):
        return ids
    import pyarrow as pa

    return _from_arrow(pa.array(np.asarray(ids)).cast(pa.large_string()), "ids")


def encode_ids(columns: Sequence[list[Chunk]], ranks: _core.Ranks | None) -> _core.Dictionary | None:
    """Collective. If any id anywhere is a string, all are: the chunks are then replaced by their codes."""
    if not any(
        gather(ranks, any(isinstance(chunk.array, Strings) for column in columns for chunk in column))
    ):
        return None
    names, codes = _core.encode_strings(
        [as_strings(chunk.array) for column in columns for chunk in column], ranks
    )
    remaining = iter(codes)
    for column in columns:
        column[:] = [replace(chunk, array=next(remaining).numpy(True)) for chunk in column]
    return names
