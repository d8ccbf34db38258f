"""Columns of strings in a .npz file, which loads without pickle.

NumPy pads each string to the longest, and drops any NUL at the end. Where that would lose something or waste
much room, the column NAME is stored as in Arrow: `NAME.bytes`, and `NAME.offsets` into those.
"""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import InputError, Ranks
from .._ids import arrow_ids
from .._ranks import gather, is_first, own_rank
from .npz import read_member

_MOST_PADDING_FACTOR = 16
_FEW_LETTERS = 1 << 20


def string_members(name: str, column: NDArray[np.object_], ranks: Ranks | None) -> dict[str, NDArray[Any]]:
    """Collective. This rank's rows of each member."""
    lengths = np.fromiter(map(len, column), np.int64, len(column))
    rows, letters, longest = zip(
        *gather(ranks, (len(column), int(lengths.sum()), int(lengths.max(initial=1)))), strict=True
    )
    if sum(rows) * max(longest) <= max(_MOST_PADDING_FACTOR * sum(letters), _FEW_LETTERS):
        padded = column.astype(f"U{max(longest)}")
        if all(gather(ranks, np.array_equal(np.char.str_len(padded), lengths))):
            return {name: padded}
    encoded = [text.encode(errors="surrogateescape") for text in column]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    offsets += sum(gather(ranks, int(offsets[-1]))[: own_rank(ranks)])
    return {
        f"{name}.bytes": np.frombuffer(b"".join(encoded), np.uint8),
        f"{name}.offsets": offsets if is_first(ranks) else offsets[1:],
    }


def _read_packed(path: Path, name: str) -> Any:
    import pyarrow as pa

    data, offsets = (read_member(path, f"{name}.{part}") for part in ("bytes", "offsets"))
    if not (
        (data.dtype.str, data.ndim, offsets.dtype.str, offsets.ndim) == ("|u1", 1, "<i8", 1)
        and offsets[:1].tolist() + offsets[-1:].tolist() == [0, len(data)]
        and np.all(offsets[:-1] <= offsets[1:])
    ):
        raise InputError(f"{path}: the offsets of '{name}' do not fit its bytes")
    return pa.Array.from_buffers(
        pa.large_binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    )


def read_ids(path: Path, name: str, members: Collection[str]) -> Any:
    """Integers as a NumPy array, and strings as Arrow's, which pads no copy of them."""
    if name not in members:
        return _read_packed(path, name)
    ids = read_member(path, name)
    if ids.ndim != 1:
        raise InputError(f"{path}: '{name}' is not one column")
    if ids.dtype.kind != "U":
        return ids
    if ids.view(np.uint32).max(initial=0) > sys.maxunicode:
        raise InputError(f"{path}: '{name}' is not text")
    return arrow_ids(ids.astype(object), f"{path}: {name}").cast("large_binary")
