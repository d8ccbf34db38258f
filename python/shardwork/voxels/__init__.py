"""Points and meshes to a sparse grid, and what is done with one."""

from .build import GridKind, choose_voxel_size, load_grid, voxelize, voxelize_mesh
from .result import VoxelGrid

__all__ = ["GridKind", "VoxelGrid", "choose_voxel_size", "load_grid", "voxelize", "voxelize_mesh"]
