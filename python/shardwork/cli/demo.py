"""`shardwork demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
import typer
from numpy.typing import NDArray

from .._core import Error, FileError, InputError
from ..graph import Graph, build_graph, rmat_edges
from ..plots import plot_graph, plot_grid
from ..voxels import VoxelGrid, voxelize
from .common import Device

Built = TypeVar("Built", VoxelGrid, Graph)


def _trefoil_points(count: int) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    along = random.uniform(0, 2 * np.pi, count)
    centres = np.column_stack(
        [np.sin(along) + 2 * np.sin(2 * along), np.cos(along) - 2 * np.cos(2 * along), -np.sin(3 * along)]
    )
    around = random.normal(size=(count, 3))
    return np.asarray(centres + 0.4 * around / np.linalg.norm(around, axis=1, keepdims=True), np.float32)


def _on_both_splits(title: str, job: Callable[[int], Built]) -> Built:
    job(4)  # starts the devices, off the clock
    results = job(1), job(4)
    print(title)
    for result in results:
        print(f"  {result.device}, shards {result.shards}: {1000 * result.seconds:7.1f} ms  {result.digest}")
    if results[0].digest != results[1].digest:
        raise Error("the digests differ")
    return results[1]


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder for the pictures.")] = Path(
        "demo"
    ),
    device: Device = "auto",
) -> None:
    """Run each job on 1 and on 4 shards: times, matching digests, pictures."""
    if context.obj is not None and context.obj.size > 1:
        raise InputError("the demo chooses its own shards: run it without mpirun")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"{folder}: cannot make the folder: {error.strerror}") from None

    points = _trefoil_points(2_000_000)
    grid = _on_both_splits(
        "voxels: 2M points on a knot", lambda shards: voxelize(points, 0.02, device=device, shards=shards)
    )
    plot_grid(grid, folder / "voxels.png")
    edges = rmat_edges(18, device=device)
    graph = _on_both_splits(
        "graph: 4M R-MAT edges",
        lambda shards: build_graph(*edges, order="degree", device=device, shards=shards),
    )
    plot_graph(graph, folder / "graph.png")
    print(f"the digests match; pictures are in {folder}")
