"""Large arrays to GPU data structures, with the same bytes on any split of devices."""

from importlib.metadata import version

from ._core import BudgetError, Error, FileError, InputError, release_cached_memory
from .formats.points import PointCloud, read_points
from .voxels import VoxelGrid, choose_voxel_size, load_grid, voxelize

__version__ = version("shardwork")
__all__ = [
    "BudgetError",
    "Error",
    "FileError",
    "InputError",
    "PointCloud",
    "VoxelGrid",
    "choose_voxel_size",
    "load_grid",
    "read_points",
    "release_cached_memory",
    "voxelize",
]
