"""Times the CPU path beside NumPy and, if it is installed, Open3D: 10M torus points at voxel size 1."""

import importlib.util
import os

import numpy as np
import shardwork as sw
from inputs import torus
from timing import median_seconds


def packed_keys(points: np.ndarray) -> np.ndarray:
    x, y, z = (np.floor(axis.astype(np.float64) + 0.5).astype(np.int64) + 2**20 for axis in points.T)
    return x << 42 | y << 21 | z


def count_by_sorting(points: np.ndarray) -> int:
    """What `unique` did before NumPy 2.3, and much faster here than the hash table it uses since."""
    keys = packed_keys(points)
    keys.sort()
    return 1 + len(keys[1:][keys[1:] != keys[:-1]])


def main() -> None:
    points = torus(10_000_000)
    tools = {
        "Shardwork": lambda: sw.voxelize(points, device="cpu").voxel_count,
        f"NumPy {np.__version__} unique": lambda: len(np.unique(packed_keys(points))),
        "NumPy sort and compare": lambda: count_by_sorting(points),
    }
    if importlib.util.find_spec("open3d"):
        import open3d

        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        tensors = open3d.t.geometry.PointCloud(open3d.core.Tensor(points))
        tools[f"Open3D {open3d.__version__}"] = lambda: len(cloud.voxel_down_sample(1).points)
        tools["Open3D, tensor API"] = lambda: len(tensors.voxel_down_sample(1).point.positions)

    print(f"| {len(os.sched_getaffinity(0))} cores | voxels | ms | times Shardwork's |\n|---|---|---|---|")
    ours = None
    for name, call in tools.items():
        is_slow = "unique" in name or "Open3D" in name
        seconds, voxels = median_seconds(call, 1 if is_slow else 9, warm_up=not is_slow)
        ours = ours or seconds
        print(f"| {name} | {voxels} | {1000 * seconds:.1f} | {seconds / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
