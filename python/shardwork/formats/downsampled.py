"""Writes one point for each voxel: its centroid, its count, and the means of attributes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .. import _core
from .._ranks import gather, is_first
from .npy import npy_header
from .ply import ply_header
from .point_file import Column

_COLOURS = ("red", "green", "blue", "alpha")


def _ply_columns(columns: Mapping[str, Column], ranks: _core.Ranks | None) -> dict[str, Column]:
    """Viewers want colours as bytes. Those of LAS have 16 bits, which are cut to 8."""
    stored = dict(columns)
    colours = [name for name in _COLOURS if name in columns]
    mine = np.max([columns[name].max(initial=0) for name in colours], initial=0)
    top = np.max(gather(ranks, mine))  # NaN if any is, which keeps them floats
    for name in colours if 1 < top <= 65535 else ():
        stored[name] = np.rint(columns[name] / (257 if top > 255 else 1)).clip(0).astype(np.uint8)
    if max(gather(ranks, columns["count"].max(initial=0))) < 2**32:
        stored["count"] = columns["count"].astype(np.uint32)
    return stored


def write_downsampled(path: Path, columns: Mapping[str, Column], ranks: _core.Ranks | None) -> None:
    """Write float64 columns as PLY vertices, or as a .npy table. Collective: each rank brings its rows."""
    total = sum(gather(ranks, len(columns["count"])))
    if path.suffix.lower() == ".ply":
        stored = _ply_columns(columns, ranks)
        rows: Column = np.rec.fromarrays(
            list(stored.values()), dtype=[(name, column.dtype) for name, column in stored.items()]
        )
        header = ply_header(rows.dtype, total)
    else:
        rows = np.column_stack(list(columns.values()))
        header = npy_header(rows.dtype, (total, len(columns)))
    pieces = [
        np.frombuffer(header if is_first(ranks) else b"", np.uint8),
        np.asarray(rows).reshape(-1).view(np.uint8),
    ]
    _core.write_file(path, pieces, ranks)
