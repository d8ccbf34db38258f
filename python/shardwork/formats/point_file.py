"""What every point format provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core import InputError
from .shares import Share

Column: TypeAlias = NDArray[Any]
AXES = ("x", "y", "z")


class PointFile(Protocol):
    """A file whose header has been read."""

    attributes: list[str]
    """The names, in lower case, of the values that each point has besides its position."""

    def read(self, share: Share, attributes: Sequence[str]) -> tuple[Column, list[Column]]:
        """The positions, (n, 3), and a column for each attribute."""


def stack_positions(x: Column, y: Column, z: Column) -> Column:
    """Named x, y and z fields are positions even if they are integers; float32 stays float32."""
    all_single = all(axis.dtype.str[1:] == "f4" for axis in (x, y, z))
    return np.stack([x, y, z], axis=1, dtype=np.float32 if all_single else np.float64)


class Records:
    """Points as a structured array, of which only the share that is read gets touched."""

    def __init__(self, path: Path, records: Column) -> None:
        self._records = records
        self._fields = {
            name.lower(): name for name in records.dtype.names or () if records.dtype[name].kind in "biuf"
        }
        require_axes(path, list(self._fields))
        self.attributes = [name for name in self._fields if name not in AXES]

    def read(self, share: Share, attributes: Sequence[str]) -> tuple[Column, list[Column]]:
        rows = self._records[slice(*share.of(len(self._records)))]
        x, y, z, *others = (rows[self._fields[name]] for name in (*AXES, *attributes))
        return stack_positions(x, y, z), [np.array(column) for column in others]


def require_axes(path: Path, names: Sequence[str]) -> None:
    if not set(AXES) <= set(names):
        raise InputError(f"{path}: points need the fields x, y and z, but have: {', '.join(names) or 'none'}")
