"""`shardwork demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
import typer
from numpy.typing import NDArray

from .._core import Error, FileError, InputError
from ..flow.pictures import Painter
from ..flow.simulation import Simulation
from ..graph import Graph, build_graph, rmat_edges
from ..knn import KnnGraph, knn_graph
from ..plots import plot_graph, plot_grid, plot_knn
from ..voxels import VoxelGrid, voxelize
from .common import Device

Built = TypeVar("Built", VoxelGrid, Graph, KnnGraph, Simulation)


def _trefoil_points(count: int) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    along = random.uniform(0, 2 * np.pi, count)
    centres = np.column_stack(
        [np.sin(along) + 2 * np.sin(2 * along), np.cos(along) - 2 * np.cos(2 * along), -np.sin(3 * along)]
    )
    around = random.normal(size=(count, 3))
    return np.asarray(centres + 0.4 * around / np.linalg.norm(around, axis=1, keepdims=True), np.float32)


def _clustered_vectors(count: int) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    places = random.normal(size=(100, 8))[random.integers(100, size=count)] + 0.5 * random.normal(
        size=(count, 8)
    )
    return np.asarray(places @ random.normal(size=(8, 64)), np.float32)


def _rolled_up_shear(device: str, shards: int) -> Simulation:
    simulation = Simulation("kelvin-helmholtz", cells=(384, 192), device=device, shards=shards)
    simulation.advance(2)
    return simulation


def _on_both_splits(title: str, job: Callable[[int], Built]) -> Built:
    results = job(1), job(4)
    if results[0].device != "cpu":  # the first calls loaded the kernels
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
    vectors = _clustered_vectors(40_000)
    neighbors = _on_both_splits(
        "knn: 40,000 vectors of length 64, k 15",
        lambda shards: knn_graph(vectors, device=device, shards=shards),
    )
    plot_knn(neighbors, folder / "knn.png")
    simulation = _on_both_splits(
        "flow: Kelvin-Helmholtz on 384 x 192 cells", lambda shards: _rolled_up_shear(device, shards)
    )
    Painter(simulation, None, None).draw(folder / "flow.png", "Kelvin-Helmholtz")
    print(f"the digests match; pictures are in {folder}")
