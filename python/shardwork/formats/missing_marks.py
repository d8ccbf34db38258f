"""The numbers, such as -9999, that stand for a missing value where a raster was exported as points."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._core import InputError, Ranks
from .._ranks import gather
from .point_file import Column, PointPart

_CUSTOMARY_MARKS = (-9999, -32767, -32768, -99999, -999999)
_LOWEST_MEASUREMENT = -1e30


def _is_marked(values: Column, mark: float) -> Column:
    with np.errstate(over="ignore"):
        return np.asarray(np.isnan(values) if np.isnan(mark) else values == mark)


def marks_as_nan(values: Column, mark: float) -> Column:
    is_marked = _is_marked(values, mark)
    return np.where(is_marked, np.nan, values) if is_marked.any() else values


def without_marked_points(part: PointPart, mark: float) -> PointPart:
    kept = part.without(_is_marked(part.positions, mark).any(axis=1), "missing")
    return kept._replace(
        values=[column if column.dtype.names else marks_as_nan(column, mark) for column in kept.values]
    )


def _two_lowest(heights: Column) -> list[float]:
    lowest = np.fmin.reduce(heights, initial=np.inf)
    if lowest > max(_CUSTOMARY_MARKS):
        return [float(lowest)]
    return [float(lowest), float(np.fmin.reduce(heights, initial=np.inf, where=heights > lowest))]


def refuse_likely_marks(files: Sequence[Path], heights: Sequence[Column], ranks: Ranks | None) -> None:
    """Collective. A file's lowest height is suspect if it is a customary mark, and no other comes near it."""
    for path, *by_rank in zip(files, *gather(ranks, list(map(_two_lowest, heights))), strict=True):
        lowest, second, *_ = [*sorted(set().union(*by_rank)), np.inf]
        is_customary = lowest in _CUSTOMARY_MARKS or -np.inf < lowest < _LOWEST_MEASUREMENT
        if is_customary and second > 0.9 * lowest:
            shown = repr(lowest).removesuffix(".0")
            raise InputError(
                f"{path}: some points have the height {shown}, far below any other: if that marks missing "
                f"values say --nodata {shown}, and if not, --nodata nan"
            )
