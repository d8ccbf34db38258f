"""Large arrays to GPU data structures, with the same bytes on any split of devices."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from ._core import BudgetError, Error, FileError, InputError, release_cached_memory
from ._execution import on_progress
from .builder import Builder
from .clusters import Clusters, cluster
from .context import Context
from .flow.partition import subdomain
from .flow.simulation import Simulation
from .flow.study import Study, load_case
from .formats.edges import EdgeTable, read_edges
from .formats.meshes import Mesh, read_mesh
from .formats.points import PointCloud, read_points
from .formats.vectors import VectorSet, read_vectors
from .graph import (
    UNREACHABLE,
    Communities,
    Graph,
    GraphBlock,
    build_graph,
    graph_from_csr,
    load_graph,
    rmat_edges,
)
from .index import VectorIndex, load_index
from .knn import KnnGraph, NeighborLists, dedup_neighbors, knn_graph, load_knn
from .radius import duplicate_groups, radius_graph
from .scans import estimate_normals, find_outliers
from .terrain import Terrain, make_terrain
from .voxels import VoxelGrid, choose_voxel_size, load_grid, voxelize, voxelize_mesh

if TYPE_CHECKING:
    from .transformer import KNeighborsTransformer as KNeighborsTransformer

__version__ = version("shardwork")
__all__ = [
    "UNREACHABLE",
    "BudgetError",
    "Builder",
    "Clusters",
    "Communities",
    "Context",
    "EdgeTable",
    "Error",
    "FileError",
    "Graph",
    "GraphBlock",
    "InputError",
    "KnnGraph",
    "Mesh",
    "NeighborLists",
    "PointCloud",
    "Simulation",
    "Study",
    "Terrain",
    "VectorIndex",
    "VectorSet",
    "VoxelGrid",
    "build_graph",
    "choose_voxel_size",
    "cluster",
    "dedup_neighbors",
    "duplicate_groups",
    "estimate_normals",
    "find_outliers",
    "graph_from_csr",
    "knn_graph",
    "load_case",
    "load_graph",
    "load_grid",
    "load_index",
    "load_knn",
    "make_terrain",
    "on_progress",
    "radius_graph",
    "read_edges",
    "read_mesh",
    "read_points",
    "read_vectors",
    "release_cached_memory",
    "rmat_edges",
    "subdomain",
    "voxelize",
    "voxelize_mesh",
]


def __getattr__(name: str) -> Any:
    # scikit-learn is optional, and slow to import.
    if name != "KNeighborsTransformer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .transformer import KNeighborsTransformer

    return KNeighborsTransformer
