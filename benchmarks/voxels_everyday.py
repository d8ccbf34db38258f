"""Clouds of the shapes that users bring, on the GPU, each beside the plain PyTorch that it replaces."""

import itertools

import shardwork as sw
import torch
from inputs import scan
from timing import gpu_row

FRAME_POINTS = 120_000
AXIS_BITS = 18


def frames(count: int) -> torch.Tensor:
    angle, reach, height = torch.rand(3, count * FRAME_POINTS, device="cuda")
    angle, reach = 2 * torch.pi * angle, 2 + 70 * reach**3
    return torch.column_stack([reach * torch.cos(angle), reach * torch.sin(angle), 3 * height**4])


def packed(points: torch.Tensor, size: float) -> torch.Tensor:
    x, y, z = (torch.floor(points / size + 0.5).long() + (1 << AXIS_BITS - 1)).T
    return (x << AXIS_BITS | y) << AXIS_BITS | z


def plain_centroids(points: torch.Tensor, size: float) -> torch.Tensor:
    _, rows, counts = packed(points, size).unique(return_inverse=True, return_counts=True)
    return points.new_zeros(len(counts), 3).index_add_(0, rows, points) / counts[:, None]


def plain_table(points: torch.Tensor, batch: torch.Tensor, size: float, steps: torch.Tensor) -> torch.Tensor:
    keys = (batch << 3 * AXIS_BITS | packed(points, size)).unique()
    wanted = keys[:, None] + steps
    rows = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return torch.where(keys[rows] == wanted, rows, -1)


def time_coords(name: str, points: torch.Tensor, size: float) -> None:
    gpu_row(
        f"{name}, `coords`", lambda: sw.voxelize(points, size).coords, lambda: packed(points, size).unique()
    )


def time_centroids(name: str, points: torch.Tensor, size: float) -> None:
    gpu_row(
        f"{name}, grid and centroids",
        lambda: sw.voxelize(points, size).centroids(points),
        lambda: plain_centroids(points, size),
    )


def time_batch() -> None:
    points, batch = frames(64), torch.arange(64, device="cuda").repeat_interleave(FRAME_POINTS)
    around = itertools.product((-1, 0, 1), repeat=3)
    steps = torch.tensor([(((x << AXIS_BITS) + y) << AXIS_BITS) + z for x, y, z in around], device="cuda")
    gpu_row(
        "64 frames as a batch, grid and 27-neighbour table",
        lambda: sw.voxelize(points, 0.05, batch=batch).neighbor_table(),
        lambda: plain_table(points, batch, 0.05, steps),
    )


def main() -> None:
    torch.manual_seed(0)
    print("| input and result | Shardwork, ms | plain PyTorch, ms |\n|---|---|---|")
    time_coords("frame", frames(1), 0.05)
    time_centroids("frame", frames(1), 0.05)
    time_batch()
    large = scan(100_000_000, 3000, "float64")
    gpu_row("scan of 100M, grid", lambda: sw.voxelize(large, 0.5), lambda: packed(large, 0.5).unique())
    time_centroids("scan of 100M", large, 0.5)
    for size in 0.1, 0.01:
        time_coords(
            f"1M points uniform in 1000³, voxel {size}", 1000 * torch.rand(1_000_000, 3, device="cuda"), size
        )


if __name__ == "__main__":
    main()
