"""A sparse grid, and its operations."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .. import _core
from .._arrays import Array, Home, chunks_of, mask_chunk, read_only, source_of
from .._core import InputError
from .._execution import choice, count_from
from .._ranks import together
from .._results import ImmutableResult
from ..formats.points import PointCloud
from .inputs import integer_source, point_source

# A digest hashes the whole NanoVDB buffer, which for a summary must not take minutes.
_MOST_BYTES_TO_DIGEST = 2**36


class VoxelGrid(ImmutableResult[_core.VoxelGrid]):
    """An immutable sparse grid. Per-voxel arrays follow NanoVDB's order: row r is OnIndex value r + 1.

    Under MPI the counts describe the whole grid, arrays hold this rank's rows, and every member that
    returns an array or a grid, `digest` and `save` are collective. Where the grid is a batch, the members
    that take points need their `batch` too.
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
        self.cloud_count = info.clouds
        self.shard_leaves = tuple(info.shard_leaves)

    def __repr__(self) -> str:
        clouds = "" if self.cloud_count is None else f" in {self.cloud_count:,} clouds"
        return f"<VoxelGrid {self.kind}: {self.voxel_count:,} voxels{clouds}, on {self.device}>"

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
            "digest": self.digest if self.nbytes <= _MOST_BYTES_TO_DIGEST else None,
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

    @cached_property
    def batch_offsets(self) -> Array:
        """The first row of each cloud, and then the number of voxels: int64. Every rank gets all of it."""
        offsets = self._native.batch_offsets()
        return read_only((self._home if offsets.gpu >= 0 else Home()).take_slice(offsets))

    def _sources(
        self, points: Array | PointCloud, batch: Array | None
    ) -> tuple[_core.Source, _core.Source, Home]:
        with together(self._ranks):
            source, home = point_source(points)
            return source, integer_source(batch, 1), home

    def index_of(self, points: Array | PointCloud, *, batch: Array | None = None) -> Array:
        """Each point's row in `coords`, or -1 if it lies in no active voxel."""
        source, clouds, home = self._sources(points, batch)
        return home.take(self._native.index_of(source, clouds), flat=True)

    def counts(self, points: Array | PointCloud | None = None, *, batch: Array | None = None) -> Array:
        """How many of `points` lie in each voxel; without them, what a density or Point grid stores."""
        if points is None:
            return self._home.take(self._native.stored_counts(), flat=True)
        source, clouds, home = self._sources(points, batch)
        return home.take(self._native.counts(source, clouds), flat=True)

    def centroids(self, points: Array | PointCloud, *, batch: Array | None = None) -> Array:
        """The mean of the points in each voxel: float64, (voxels, 3)."""
        source, clouds, home = self._sources(points, batch)
        return home.take(self._native.reduce(source, source, _core.Reduction.mean, clouds))

    def representatives(self, points: Array | PointCloud, *, batch: Array | None = None) -> Array:
        """For each voxel the row of the point nearest its centroid, the first of those that tie, or -1."""
        source, clouds, home = self._sources(points, batch)
        return home.take(self._native.representatives(source, clouds), flat=True)

    def means(self, points: Array | PointCloud, values: Array, *, batch: Array | None = None) -> Array:
        """Each voxel's mean of `values`, (n,) or (n, columns): float64, and NaN for a voxel with no point."""
        return self.reduce(points, values, "mean", batch=batch)

    def reduce(
        self,
        points: Array | PointCloud,
        values: Array,
        rule: Literal["mean", "min", "max", "sum", "mode", "direction"] | str,
        *,
        batch: Array | None = None,
    ) -> Array:
        """One float64 for each voxel and column of `values`, which is (n,) or (n, columns).

        A voxel with no point gets NaN, or the sum 0. "min", "max" and "mode" pass over NaN. "direction" is
        the mean row scaled to length 1, as for normals.
        """
        source, clouds, home = self._sources(points, batch)
        with together(self._ranks):
            reduction = choice("the rule", rule, _core.Reduction)
            chunks = chunks_of(
                values, ndims=(1, 2) if isinstance(points, list | tuple | PointCloud) else (2,)
            )
            value_source = source_of(chunks)
        reduced = self._native.reduce(source, value_source, reduction, clouds)
        return home.take(reduced, flat=np.ndim(chunks[0].array) == 1)

    def _count(self, value: int, name: str) -> int:
        with together(self._ranks):
            return count_from(value, name)

    def neighbor_table(self, size: int = 3) -> Array:
        """The rows of the voxels around each voxel: int64, (voxels, size**3), and -1 where none is active.

        The columns are x-major from the lowest corner, as the weights of PyTorch's `conv3d` are.
        """
        return self._home.take(self._native.neighbor_table(self._count(size, "the kernel's size")))

    def _derived(self, grid: _core.VoxelGrid) -> "VoxelGrid":
        return VoxelGrid(grid, self._home, self._ranks)

    def dilate(self, radius: int = 1) -> "VoxelGrid":
        """Every voxel within `radius` of an active one along all three axes."""
        return self._derived(self._native.dilate(self._count(radius, "the radius")))

    def coarsen(self, factor: int = 2) -> "VoxelGrid":
        """Voxel v becomes `v // factor`. The size and the origin change so that it covers its children."""
        return self._derived(self._native.coarsen(self._count(factor, "the factor")))

    def refine(self, factor: int = 2) -> "VoxelGrid":
        """Each voxel becomes the `factor**3` that fill it."""
        return self._derived(self._native.refine(self._count(factor, "the factor")))

    def select(self, mask: Array) -> "VoxelGrid":
        """The voxels for which `mask`, with a boolean for each row of `coords`, is true."""
        with together(self._ranks):
            source = source_of([mask_chunk(mask, "voxel")])
        return self._derived(self._native.select(source))

    def cloud(self, number: int) -> "VoxelGrid":
        """One cloud of a batch, as a grid of its own."""
        return self._derived(self._native.select_cloud(self._count(number, "the cloud")))

    def _native_of(self, other: "VoxelGrid") -> _core.VoxelGrid:
        with together(self._ranks):
            if not isinstance(other, VoxelGrid):
                raise InputError(f"the other grid must be a VoxelGrid, not {type(other).__name__}")
        return other._native

    def union(self, other: "VoxelGrid") -> "VoxelGrid":
        """The voxels of either. The two must have one context, one voxel size and one origin."""
        return self._derived(self._native.union(self._native_of(other)))

    def intersection(self, other: "VoxelGrid") -> "VoxelGrid":
        """The voxels of both. The two must have one context, one voxel size and one origin."""
        return self._derived(self._native.intersection(self._native_of(other)))

    def save(self, path: str | PathLike[str], *, old_magic: bool = False) -> None:
        """Write a .nvdb file, atomically. The tools of OpenVDB 10 read it only with `old_magic`."""
        if Path(path).suffix.lower() in (".ply", ".npy", ".las", ".laz"):
            raise InputError(f"{path}: a grid is saved as .nvdb; for points, write its centroids")
        self._native.save(path, bool(old_magic))
