"""What every point format takes and provides, and the two kinds of rows that most of them hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import InputError
from .provenance import Provenance, RowCount, column_titles
from .shares import Share

Column: TypeAlias = NDArray[Any]
AXES = ("x", "y", "z")
CLASS = "classification"
COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class PointChoices:
    columns: Sequence[str | int] | None = None
    decimal_comma: bool = False
    skip_invalid: bool = False
    keep_withheld: bool = False
    classes: Sequence[int] | None = None
    nodata: float | None = None


class PointPart(NamedTuple):
    """A rank's points of one file."""

    positions: Column
    values: list[Column]
    """A column for each attribute."""
    row_count: RowCount = RowCount()
    left_out: Mapping[str, int] = {}
    """How many points, for each reason."""
    classes: frozenset[int] = frozenset()
    """Those that it had before some were chosen."""

    def without(self, is_unwanted: Any, reason: str) -> "PointPart":
        if not (count := int(is_unwanted.sum())):
            return self
        positions, *values = (column[~is_unwanted] for column in (self.positions, *self.values))
        left_out = {**self.left_out, reason: self.left_out.get(reason, 0) + count}
        return self._replace(positions=positions, values=values, left_out=left_out)


class PointFile(Protocol):
    """A file whose header has been read."""

    attributes: list[str]
    """The names, in lower case, of the values that each point has besides its position."""
    provenance: Provenance

    def read(self, share: Share, attributes: Sequence[str]) -> PointPart: ...


def stack_positions(x: Column, y: Column, z: Column) -> Column:
    """Named x, y and z fields are positions even if they are integers; float32 stays float32."""
    all_single = all(axis.dtype.str[1:] == "f4" for axis in (x, y, z))
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return np.stack([x, y, z], axis=1, dtype=np.float32 if all_single else np.float64)


def require_axes(path: Path, names: Sequence[str]) -> None:
    if not set(AXES) <= set(names):
        raise InputError(f"{path}: points need the fields x, y and z, but have: {', '.join(names) or 'none'}")


def chosen_axes(path: Path, names: Sequence[str], choices: PointChoices) -> list[int]:
    """Among the columns that a format names: x, y and z, unless the user chose others."""
    places = {key: column for column, name in enumerate(names) for key in (name, str(column + 1))}
    wanted = [str(column).strip().lower() for column in choices.columns or AXES]
    if not set(wanted) <= set(places):
        raise InputError(f"{path}: no columns {', '.join(wanted)} among: {', '.join(names)}")
    return [places[key] for key in wanted]


def map_records(path: Path, record: np.dtype[Any], start: int, count: int) -> Column:
    return np.memmap(path, record, "r", start, count) if count else np.empty(0, record)


class Records:
    """Points as a structured array, of which only the share that is read gets touched."""

    def __init__(self, path: Path, records: Column, units: Sequence[str] = ()) -> None:
        self._records = records
        self._fields = {
            name.lower(): name for name in records.dtype.names or () if records.dtype[name].kind in "biuf"
        }
        require_axes(path, list(self._fields))
        self.attributes = [name for name in self._fields if name not in AXES]
        self.provenance = Provenance(AXES, units)

    def read(self, share: Share, attributes: Sequence[str]) -> PointPart:
        rows = self._records[slice(*share.of(len(self._records)))]
        x, y, z, *others = (rows[self._fields[name]] for name in (*AXES, *attributes))
        return PointPart(stack_positions(x, y, z), [np.array(column) for column in others])


class TextRows:
    """Points in given columns of text. Without `names`, attributes are named by their numbers."""

    def __init__(
        self,
        path: Path,
        layout: _core.TextLayout,
        axes: Sequence[int],
        names: Sequence[str],
        units: Sequence[str] = (),
    ) -> None:
        self._path, self._layout, self._axes = path, layout, list(axes)
        keys = names or [str(column + 1) for column in range(len(layout.numeric))]
        self._columns = {name: column for column, name in enumerate(keys) if name and column not in axes}
        self.attributes = list(self._columns)
        self.provenance = Provenance(column_titles(names, axes), units)

    def read(self, share: Share, attributes: Sequence[str]) -> PointPart:
        columns = self._axes + [self._columns[name] for name in attributes]
        begin, end = share.of(self._layout.end - self._layout.begin, self._layout.begin)
        table = _core.read_text_numbers(self._path, self._layout, columns, begin, end).numpy(False)
        return PointPart(table[:, :3], list(table[:, 3:].T))
