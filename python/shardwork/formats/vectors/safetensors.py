"""A matrix in a safetensors file, mapped into memory. The format's library gives NumPy no bfloat16."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..._core import InputError
from ..provenance import Provenance
from ..shares import Share, first_line
from .part import VectorChoices, VectorPart, chosen_dataset, share_of_matrix

_LONGEST_HEADER = 100_000_000
_TYPES = {"BOOL": "u1", "BF16": "<u2"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}"
    for kind in "fiu"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("f", 1)
}


def _read_header(path: Path) -> tuple[int, dict[str, Any]]:
    """Where the tensors start, and the entry of each."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(_LONGEST_HEADER, path.stat().st_size - 8):
            raise ValueError(f"its header claims {length} bytes")
        entries = json.loads(file.read(length))
    return 8 + length, {name: entry for name, entry in entries.items() if name != "__metadata__"}


def read_safetensors(path: Path, share: Share, choices: VectorChoices) -> VectorPart:
    try:
        start, entries = _read_header(path)
        name = chosen_dataset(
            path, {name: entry["shape"] for name, entry in entries.items()}, choices.dataset
        )
        kind, shape, (begin, end) = (entries[name][key] for key in ("dtype", "shape", "data_offsets"))
        if kind not in _TYPES:
            raise InputError(f"{path}: the type of '{name}' must be one of {', '.join(_TYPES)}, not {kind!r}")
        if not 0 <= begin <= end <= path.stat().st_size - start or min(shape, default=0) < 0:
            raise ValueError(f"{name!r} does not lie within it")
        matrix = np.memmap(path, np.uint8, "r")[start + begin : start + end].view(_TYPES[kind]).reshape(shape)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: not a whole safetensors file: {first_line(error)}") from None
    rows = share_of_matrix(path, matrix, share)
    if kind == "BF16":  # the upper half of a float32
        rows = np.left_shift(rows, 16, dtype=np.uint32).view(np.float32)
    return VectorPart(rows, Provenance([name]))
