"""Points, and the arguments that go with them, as the native calls take them."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._arrays import Array, Chunk, Home, as_array, chunks_of, source_of
from .._core import InputError
from .._host_arrays import numbers_of
from ..formats.points import PointCloud


def _point_chunks(points: Array | PointCloud) -> list[Chunk]:
    if isinstance(points, list | tuple) and not points:
        points = np.empty((0, 3))
    chunks = points.chunks if isinstance(points, PointCloud) else chunks_of(points)
    for chunk in chunks:
        shape = tuple(getattr(chunk.array, "shape", ()))
        if len(shape) != 2 or shape[1] != 3:
            raise InputError(f"points must have the shape (n, 3), not {shape}")
    return chunks


def point_source(points: Array | PointCloud) -> tuple[_core.Source, Home]:
    chunks = _point_chunks(points)
    return source_of(chunks), Home.of(chunks[0].array)


def per_axis(name: str, value: float | Sequence[float]) -> list[float]:
    if isinstance(value, float | int):
        return [float(value)] * 3
    try:
        return [float(each) for each in np.broadcast_to(np.asarray(value, dtype=np.float64), 3)]
    except (TypeError, ValueError):
        raise InputError(f"{name} must be one number or three, not {value!r}") from None


def integer_source(values: Array | None, ndim: int) -> _core.Source:
    """One array, or a list of them. A list of whole numbers stays whole."""
    if values is None:
        return _core.Source()
    if not isinstance(values, list | tuple):
        return source_of([Chunk(as_array(values))])
    if not values:
        return source_of([Chunk(np.empty((0, 3) if ndim == 2 else 0, np.int64))])
    are_arrays = getattr(values[0], "ndim", 0) == ndim
    return source_of(chunks_of(values, (ndim,)) if are_arrays else [Chunk(numbers_of(values))])
