"""Large arrays to GPU data structures, with the same bytes on any split of devices."""

from importlib.metadata import version

from ._core import BudgetError, Error, FileError, InputError, release_cached_memory
from .formats.edges import EdgeTable, read_edges
from .formats.points import PointCloud, read_points
from .graph import UNREACHABLE, Graph, GraphBlock, build_graph, rmat_edges
from .voxels import VoxelGrid, choose_voxel_size, load_grid, voxelize

__version__ = version("shardwork")
__all__ = [
    "UNREACHABLE",
    "BudgetError",
    "EdgeTable",
    "Error",
    "FileError",
    "Graph",
    "GraphBlock",
    "InputError",
    "PointCloud",
    "VoxelGrid",
    "build_graph",
    "choose_voxel_size",
    "load_grid",
    "read_edges",
    "read_points",
    "release_cached_memory",
    "rmat_edges",
    "voxelize",
]
