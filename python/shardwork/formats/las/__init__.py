"""LAS and LAZ point clouds, through laspy. Positions are scaled in float64."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..._core import InputError
from ..point_file import AXES, Column, PointChoices, PointPart, stack_positions
from ..provenance import Provenance
from ..shares import Share, first_line
from .laz import LazRecords
from .systems import coordinate_system

RECORD = ""
"""As an attribute, it gives each point's whole record."""
# Read in steps, so that a header's count allocates nothing that the file does not hold.
_STEP = 1 << 20
_COUNTS = struct.Struct("<96x2I")
_RECORD_HEADER_BYTES = 54


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    """laspy and lazrs raise many types for a damaged file, and a panic of lazrs is not even an Exception."""
    try:
        yield
    except (OSError, InputError, ImportError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        raise InputError(f"{path}: not a whole LAS or LAZ file: {first_line(error)}") from None


def _read_header(path: Path) -> Any:
    import laspy

    with path.open("rb") as file:
        start = file.read(_COUNTS.size)
        points_at, count = _COUNTS.unpack(start.ljust(_COUNTS.size, b"\0"))
        # laspy would loop for hours.
        if start.startswith(b"LASF") and count * _RECORD_HEADER_BYTES > path.stat().st_size:
            raise InputError(
                f"{path}: the header claims {count} variable-length records, more than the file holds"
            )
        if start.startswith(b"LASF") and points_at > path.stat().st_size:
            raise InputError(f"{path}: it ends before its points start: is it cut short?")
        file.seek(0)
        return laspy.LasHeader.read_from(file)


def _check_room(path: Path, header: Any) -> None:
    size = path.stat().st_size
    end = min(size, header.start_of_first_evlr) if header.number_of_evlrs else size
    present = max(0, (end - header.offset_to_point_data) // header.point_format.size)
    if present > header.point_count == 0:
        raise InputError(f"{path}: the header counts no points, but there is room for {present}")
    if present < header.point_count:
        raise InputError(f"{path}: the header promises {header.point_count} points, but there are {present}")


def _missing_marks(header: Any) -> dict[str, Any]:
    """The stored value that stands for none, for the extra dimensions that declare one."""
    extras = [extra for record in header.vlrs.get("ExtraBytesVlr") for extra in record.extra_bytes_structs]
    return {
        extra.format_name(): extra.no_data[0]
        for extra in extras
        if extra.data_type and extra.no_data is not None
    }


class LasFile:
    def __init__(self, path: Path, choices: PointChoices) -> None:
        self._path, self._keeps_withheld = path, choices.keep_withheld
        with _decoding(path):
            self.header = header = _read_header(path)
            is_packed = header.are_points_compressed and header.point_count
            self._packed = LazRecords(path, header) if is_packed else None
            self._marks = _missing_marks(header)
            self.system = coordinate_system(path, header)
        if not header.are_points_compressed:
            _check_room(path, header)
        if not (np.isfinite([header.scales, header.offsets]).all() and header.scales[:2].all()):
            raise InputError(f"{path}: the header's scales or offsets are damaged")
        self._names = {
            each.name.lower(): each.name for each in header.point_format.dimensions if each.num_elements == 1
        }
        self.attributes = [name for name in self._names if name not in AXES]
        self.provenance = Provenance(AXES, self.system.units, {"coordinate_system": self.system.name})

    def _plain_records(self, begin: int, end: int) -> Iterator[bytes]:
        size = self.header.point_format.size
        with self._path.open("rb") as file:
            file.seek(self.header.offset_to_point_data + begin * size)
            for first in range(begin, end, _STEP):
                yield file.read(min(_STEP, end - first) * size)

    def _values(self, points: Any, name: str) -> Column:
        values = np.array(points[name])
        return (
            np.where(points.array[name] == self._marks[name], np.nan, values)
            if name in self._marks
            else values
        )

    def _part(self, records: bytes | memoryview, attributes: Sequence[str]) -> PointPart:
        import laspy

        header = self.header
        rows = np.frombuffer(records, header.point_format.dtype())
        points = laspy.ScaleAwarePointRecord(rows, header.point_format, header.scales, header.offsets)
        with np.errstate(over="ignore"):
            positions = stack_positions(*(np.asarray(points[axis]) for axis in AXES))
            values = [
                rows if name == RECORD else self._values(points, self._names[name]) for name in attributes
            ]
        part = PointPart(positions, values)
        return part if self._keeps_withheld else part.without(np.array(points["withheld"], bool), "withheld")

    def steps(self, share: Share, attributes: Sequence[str]) -> Iterator[PointPart]:
        """At least one, of about a million points each."""
        begin, end = share.of(self.header.point_count)
        steps = self._packed.read(begin, end) if self._packed else self._plain_records(begin, end)
        with _decoding(self._path):
            for records in steps if begin < end else [b""]:
                yield self._part(records, attributes)
