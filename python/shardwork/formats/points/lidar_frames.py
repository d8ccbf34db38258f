"""The LiDAR frames of driving data sets: records of float32, in metres, with no header."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._core import InputError
from ..point_file import AXES, PointChoices, Records, map_records

_KITTI_FIELDS = (*AXES, "intensity")
_NUSCENES_FIELDS = (*AXES, "intensity", "ring")
_FARTHEST_RETURN = 10_000


def opens_as_kitti(start: bytes) -> bool:
    """Any program may write a .bin file. In KITTI's every fourth value lies in 0 to 1, and others do not."""
    rows = np.frombuffer(start[: len(start) // 16 * 16], "<f4").reshape(-1, 4)
    with np.errstate(invalid="ignore"):
        farthest, reflectances = np.abs(rows[:, :3]).max(initial=0), rows[:, 3]
        return bool(1 < farthest < _FARTHEST_RETURN and np.all((reflectances >= 0) & (reflectances <= 1)))


def _open_frame(path: Path, fields: Sequence[str]) -> Records:
    record, size = np.dtype([(name, "<f4") for name in fields]), path.stat().st_size
    if size % record.itemsize:
        raise InputError(
            f"{path}: {size} bytes are no whole number of points of {len(fields)} float32 values"
        )
    return Records(path, map_records(path, record, 0, size // record.itemsize), units=["m"] * len(AXES))


def open_kitti(path: Path, _: PointChoices) -> Records:
    return _open_frame(path, _KITTI_FIELDS)


def open_nuscenes(path: Path, _: PointChoices) -> Records:
    return _open_frame(path, _NUSCENES_FIELDS)
