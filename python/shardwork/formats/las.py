"""LAS and LAZ point clouds, through laspy. Positions are scaled in float64."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._core import InputError
from .las_claims import check_chunks, check_record_count
from .point_file import AXES, Column, stack_positions
from .shares import Share

# Read in steps, so that a header's count allocates nothing that the file does not hold.
_STEP = 1 << 20


class LasFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        check_record_count(path)
        with self._open() as reader:
            header = reader.header
            if header.are_points_compressed and header.point_count:
                check_chunks(path, header)
        self._count = header.point_count
        self._names = {
            each.name.lower(): each.name for each in header.point_format.dimensions if each.num_elements == 1
        }
        self.attributes = [name for name in self._names if name not in AXES]
        if not header.are_points_compressed:
            end = header.start_of_first_evlr if header.number_of_evlrs else path.stat().st_size
            present = (end - header.offset_to_point_data) // header.point_format.size
            if present > self._count == 0:
                raise InputError(f"{path}: the header counts no points, but there is room for {present}")
            self._check_count(min(present, path.stat().st_size // header.point_format.size))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import laspy

        try:
            with laspy.open(self._path, read_evlrs=False) as reader:
                yield reader
        except (OSError, InputError):
            raise
        except Exception as error:  # laspy and lazrs raise many types for a damaged file
            raise InputError(f"{self._path}: not a readable LAS or LAZ file: {error}") from None

    def _check_count(self, present: int) -> None:
        if present < self._count:
            raise InputError(
                f"{self._path}: the header promises {self._count} points, but there are {max(present, 0)}"
            )

    def read(self, share: Share, attributes: Sequence[str]) -> tuple[Column, list[Column]]:
        begin, end = share.of(self._count)
        steps = [[np.empty((0, 3)), *(np.empty(0, np.uint8) for _ in attributes)]]
        with self._open() as reader:
            if 0 < begin < end:
                reader.seek(begin)
            for first in range(begin, end, _STEP):
                wanted = min(_STEP, end - first)
                points = reader.read_points(wanted)
                if len(points) < wanted:
                    self._check_count(first + len(points))
                positions = stack_positions(*(np.asarray(points[axis]) for axis in AXES))
                steps.append([positions, *(np.array(points[self._names[name]]) for name in attributes)])
        positions, *columns = (np.concatenate(parts) for parts in zip(*steps, strict=True))
        return positions, columns
