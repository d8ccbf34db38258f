"""Writes one point for each voxel: its centroid, its count, and the values of attributes."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ... import _core
from ..._core import InputError
from ..._ranks import gather, is_first
from ..npy import npy_header
from ..plain_text import terminal_text
from ..point_file import Column
from .colours import CHANNELS, FULL_BYTE
from .ply import ply_header


def _ply_columns(
    columns: Mapping[str, Column], full_colour: int | None, ranks: _core.Ranks | None
) -> dict[str, Column]:
    """Viewers want colours as bytes, or from 0 to 1. A gap keeps them floats, which have NaN."""
    stored = dict(columns)
    colours = [name for name in CHANNELS if name in columns]
    has_gaps = any(gather(ranks, any(np.isnan(columns[name]).any() for name in colours)))
    if full_colour and full_colour >= FULL_BYTE and not has_gaps:
        for name in colours:
            stored[name] = (
                np.rint(columns[name] / (full_colour // FULL_BYTE)).clip(0, FULL_BYTE).astype(np.uint8)
            )
    if max(gather(ranks, columns["count"].max(initial=0))) < 2**32:
        stored["count"] = columns["count"].astype(np.uint32)
    return stored


def _property_names(path: Path, titles: Iterable[str]) -> list[str]:
    """A name in a PLY header is one word."""
    names = ["_".join(terminal_text(title).split()) for title in titles]
    if len(set(names)) < len(names):
        raise InputError(f"{path}: two of its columns would have one name: {', '.join(names)}")
    return names


def write_downsampled(
    path: Path, columns: Mapping[str, Column], full_colour: int | None, ranks: _core.Ranks | None
) -> None:
    """Write float64 columns as PLY vertices, or as a .npy table. Collective: each rank brings its rows."""
    total = sum(gather(ranks, len(columns["count"])))
    if path.suffix.lower() == ".ply":
        stored = _ply_columns(columns, full_colour, ranks)
        rows: Column = np.rec.fromarrays(
            list(stored.values()),
            dtype=[
                (name, column.dtype)
                for name, column in zip(_property_names(path, stored), stored.values(), strict=True)
            ],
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
