"""The calls that make a grid."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypeAlias, cast

import numpy as np

from .. import _core
from .._arrays import Array, Home
from .._core import InputError
from .._execution import Progress, choice, make_execution, number
from .._ranks import Comm, ranks_of, together
from ..context import Context
from ..formats.points import PointCloud
from ..formats.units import DEGREE
from .inputs import integer_source, per_axis, point_source
from .result import VoxelGrid

GridKind: TypeAlias = Literal["index", "density", "points"]

_DEFAULTS = _core.VoxelOptions()
_DEFAULT_ORIGIN = tuple(_DEFAULTS.origin)
_DEFAULT_GRID = cast(GridKind, _DEFAULTS.grid.name)


def _options(origin: Sequence[float], skip_invalid: bool, execution: _core.Execution) -> _core.VoxelOptions:
    options = _core.VoxelOptions()
    if origin is not _DEFAULT_ORIGIN:
        options.origin = per_axis("origin", origin)
    options.skip_invalid = bool(skip_invalid)
    options.execution = execution
    return options


def _refuse_one_size_for_degrees(points: Array | PointCloud) -> None:
    if isinstance(points, PointCloud) and DEGREE in points.units[:2] and points.units[2] != DEGREE:
        raise InputError(
            f"{points.chunks[0].name}: x and y are degrees of longitude and latitude, and z is not: "
            "reproject the points, or give a voxel size for each axis, such as 1e-5,1e-5,1"
        )


def voxelize(
    points: Array | PointCloud,
    voxel_size: float | Sequence[float] = _DEFAULTS.voxel_size[0],
    origin: Sequence[float] = _DEFAULT_ORIGIN,
    *,
    grid: GridKind = _DEFAULT_GRID,
    batch: Array | None = None,
    with_buffer: bool = _DEFAULTS.with_buffer,
    skip_invalid: bool = _DEFAULTS.skip_invalid,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> VoxelGrid:
    """Build a grid of the voxels that hold a point.

    `points` is (n, 3): float32 or float64 positions, or int32 voxel coordinates. A list of such arrays is
    taken end to end. A position lies in voxel `floor((p - origin) * (1 / voxel_size) + 0.5)`, in float64.
    NaN and infinity are an error, unless `skip_invalid`.

    `batch` has an integer for each point: the number of its cloud, from 0. Clouds share no voxel. An index
    grid writes its NanoVDB buffer when that is asked for; `with_buffer` writes it at once, which is quicker.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        source, home = point_source(points)
        if isinstance(points, PointCloud) and np.size(np.asarray(voxel_size, object)) == 1:
            _refuse_one_size_for_degrees(points)
        execution = make_execution(device, shards, memory, ranks, progress, context)
        options = _options(origin, skip_invalid, execution)
        options.voxel_size = per_axis("voxel_size", voxel_size)
        options.grid = choice("grid", grid, _core.GridKind)
        options.with_buffer = bool(with_buffer)
        clouds = integer_source(batch, 1)
    return VoxelGrid(_core.voxelize(source, options, clouds), home, ranks)


def voxelize_mesh(
    vertices: Array,
    faces: Array,
    voxel_size: float | Sequence[float] = _DEFAULTS.voxel_size[0],
    origin: Sequence[float] = _DEFAULT_ORIGIN,
    *,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> VoxelGrid:
    """Build an index grid of the voxels that a surface touches.

    `faces` is (m, 3): the rows of `vertices` that make each triangle. Under MPI the ranks' vertices follow
    one another.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        source, home = point_source(vertices)
        options = _options(origin, False, make_execution(device, shards, memory, ranks, progress, context))
        options.voxel_size = per_axis("voxel_size", voxel_size)
        corners = integer_source(faces, 2)
    return VoxelGrid(_core.voxelize_mesh(source, corners, options), home, ranks)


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
        source, _ = point_source(points)
        _refuse_one_size_for_degrees(points)
        wanted = number(points_per_voxel, "points_per_voxel")
        execution = make_execution(device, shards, memory, ranks, progress, context)
        options = _options(origin, skip_invalid, execution)
    return _core.choose_voxel_size(source, wanted, options)


def load_grid(
    path: str | PathLike[str],
    *,
    name: str | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
) -> VoxelGrid:
    """Open a .nvdb file, on any split, checking every offset in it.

    One that Shardwork wrote comes back whole, and any other as an index grid of its active voxels. `name`
    picks among several grids.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        execution = make_execution(device, shards, memory, ranks, None, context)
    return VoxelGrid(_core.load_grid(path, execution, str(name or "")), Home(), ranks)
