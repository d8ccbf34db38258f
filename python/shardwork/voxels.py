"""Points to a NanoVDB sparse grid."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from . import _core
from ._arrays import Array, Chunk, Home, chunks_of, read_only, source_of
from ._core import InputError
from ._execution import Progress, choice, make_execution, number
from ._ranks import Comm, ranks_of, together
from ._results import ImmutableResult
from .context import Context
from .formats.points import PointCloud
from .formats.units import DEGREE

GridKind: TypeAlias = Literal["index", "density", "points"]

_DEFAULTS = _core.VoxelOptions()
_DEFAULT_ORIGIN = tuple(_DEFAULTS.origin)
_DEFAULT_GRID = cast(GridKind, _DEFAULTS.grid.name)


def _point_chunks(points: Array | PointCloud) -> list[Chunk]:
    if isinstance(points, list | tuple) and not points:
        points = np.empty((0, 3))
    chunks = points.chunks if isinstance(points, PointCloud) else chunks_of(points)
    for chunk in chunks:
        shape = tuple(getattr(chunk.array, "shape", ()))
        if len(shape) != 2 or shape[1] != 3:
            raise InputError(f"points must have the shape (n, 3), not {shape}")
    return chunks


def _point_source(points: Array | PointCloud) -> tuple[_core.Source, Home]:
    chunks = _point_chunks(points)
    return source_of(chunks), Home.of(chunks[0].array)


def _per_axis(name: str, value: float | Sequence[float]) -> list[float]:
    try:
        return [float(each) for each in np.broadcast_to(np.asarray(value, dtype=np.float64), 3)]
    except (TypeError, ValueError):
        raise InputError(f"{name} must be one number or three, not {value!r}") from None


def _options(origin: Sequence[float], skip_invalid: bool, execution: _core.Execution) -> _core.VoxelOptions:
    options = _core.VoxelOptions()
    options.origin = _per_axis("origin", origin)
    options.skip_invalid = bool(skip_invalid)
    options.execution = execution
    return options


def _refuse_one_size_for_degrees(points: Array | PointCloud) -> None:
    if isinstance(points, PointCloud) and DEGREE in points.units[:2] and points.units[2] != DEGREE:
        raise InputError(
            f"{points.chunks[0].name}: x and y are degrees of longitude and latitude, and z is not: "
            "reproject the points, or give a voxel size for each axis, such as 1e-5,1e-5,1"
        )


class VoxelGrid(ImmutableResult[_core.VoxelGrid]):
    """An immutable NanoVDB grid. Per-voxel arrays follow its order: row r is OnIndex value r + 1.

    Under MPI the counts describe the whole grid, arrays hold this rank's rows, and every member that
    returns an array, `digest` and `save` are collective.
    """

    def __init__(self, grid: _core.VoxelGrid, home: Home, ranks: _core.Ranks | None) -> None:
        super().__init__(grid, home, ranks)
        info = grid.info
        self.kind = info.kind.name
        self.voxel_size = tuple(info.voxel_size)
        self.origin = tuple(info.origin)
        self.point_count = info.points
        self.skipped_count = info.skipped
        self.voxel_count = info.voxels
        self.leaf_count = info.leaves
        self.lower_count = info.lower_nodes
        self.upper_count = info.upper_nodes
        self.bounds = (tuple(info.lowest), tuple(info.highest)) if info.voxels else None
        self.nbytes = info.bytes
        self.shard_leaves = tuple(info.shard_leaves)

    def __repr__(self) -> str:
        return f"<VoxelGrid {self.kind}: {self.voxel_count:,} voxels, on {self.device}>"

    def figures(self) -> dict[str, Any]:
        """What the command line prints."""
        return {
            "grid": self.kind,
            "points": self.point_count,
            "voxels": self.voxel_count,
            "leaves": self.leaf_count,
            "lower_nodes": self.lower_count,
            "upper_nodes": self.upper_count,
            "voxel_size": self.voxel_size,
            "origin": self.origin,
            "voxel_bounds": self.bounds and self.bounds[0] + self.bounds[1],
            "grid_bytes": self.nbytes,
            "digest": self.digest,
        }

    @cached_property
    def coords(self) -> Array:
        """The active voxels: int32, (voxels, 3)."""
        return read_only(self._home.take(self._native.coords()))

    @cached_property
    def buffer(self) -> Array:
        """The whole NanoVDB buffer, as uint8. Do not write to it: it may be the grid's own memory."""
        return read_only(self._home.wrap(self._native.buffer(self._home.gpu), flat=True))

    @cached_property
    def points(self) -> Array:
        """The points that a Point grid stores, by voxel and then in input order."""
        return read_only(self._home.take(self._native.points()))

    def index_of(self, points: Array | PointCloud) -> Array:
        """Each point's row in `coords`, or -1 if it lies in no active voxel."""
        with together(self._ranks):
            source, home = _point_source(points)
        return home.take(self._native.index_of(source), flat=True)

    def counts(self, points: Array | PointCloud | None = None) -> Array:
        """How many of `points` lie in each voxel; without them, what a density or Point grid stores."""
        if points is None:
            return self._home.take(self._native.stored_counts(), flat=True)
        with together(self._ranks):
            source, home = _point_source(points)
        return home.take(self._native.counts(source), flat=True)

    def centroids(self, points: Array | PointCloud) -> Array:
        """The mean of the points in each voxel: float64, (voxels, 3)."""
        with together(self._ranks):
            source, home = _point_source(points)
        return home.take(self._native.reduce(source, source, _core.Reduction.mean))

    def means(self, points: Array | PointCloud, values: Array) -> Array:
        """Each voxel's mean of `values`, (n,) or (n, columns): float64, and NaN for a voxel with no point."""
        return self._reduce(points, values, _core.Reduction.mean)

    def _reduce(self, points: Array | PointCloud, values: Array, rule: _core.Reduction) -> Array:
        with together(self._ranks):
            source, home = _point_source(points)
            chunks = chunks_of(
                values, ndims=(1, 2) if isinstance(points, list | tuple | PointCloud) else (2,)
            )
            value_source = source_of(chunks)
        return home.take(self._native.reduce(source, value_source, rule), flat=np.ndim(chunks[0].array) == 1)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .nvdb file, atomically."""
        if Path(path).suffix.lower() in (".ply", ".npy"):
            raise InputError(f"{path}: a grid is saved as .nvdb; for points, write its centroids")
        self._native.save(path)


def voxelize(
    points: Array | PointCloud,
    voxel_size: float | Sequence[float] = _DEFAULTS.voxel_size[0],
    origin: Sequence[float] = _DEFAULT_ORIGIN,
    *,
    grid: GridKind = _DEFAULT_GRID,
    skip_invalid: bool = _DEFAULTS.skip_invalid,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> VoxelGrid:
    """Build a NanoVDB grid of the voxels that hold a point.

    `points` is (n, 3): float32 or float64 positions, or int32 voxel coordinates. A list of such arrays is
    taken end to end. A position lies in voxel `floor((p - origin) * (1 / voxel_size) + 0.5)`, in float64.
    NaN and infinity are an error, unless `skip_invalid`.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        source, home = _point_source(points)
        if np.size(np.asarray(voxel_size, object)) == 1:
            _refuse_one_size_for_degrees(points)
        execution = make_execution(device, shards, memory, ranks, progress, context)
        options = _options(origin, skip_invalid, execution)
        options.voxel_size = _per_axis("voxel_size", voxel_size)
        options.grid = choice("grid", grid, _core.GridKind)
    return VoxelGrid(_core.voxelize(source, options), home, ranks)


def choose_voxel_size(
    points: Array | PointCloud,
    points_per_voxel: float,
    origin: Sequence[float] = _DEFAULT_ORIGIN,
    *,
    skip_invalid: bool = _DEFAULTS.skip_invalid,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> float:
    """The voxel size at which an active voxel holds about `points_per_voxel` points on average."""
    ranks = ranks_of(comm, context)
    with together(ranks):
        source, _ = _point_source(points)
        _refuse_one_size_for_degrees(points)
        wanted = number(points_per_voxel, "points_per_voxel")
        execution = make_execution(device, shards, memory, ranks, progress, context)
        options = _options(origin, skip_invalid, execution)
    return _core.choose_voxel_size(source, wanted, options)


def load_grid(
    path: str | PathLike[str],
    *,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
) -> VoxelGrid:
    """Open a .nvdb file that Shardwork wrote, on any split, checking every offset in it."""
    ranks = ranks_of(comm, context)
    with together(ranks):
        execution = make_execution(device, shards, memory, ranks, None, context)
    return VoxelGrid(_core.load_grid(path, execution), Home(), ranks)
