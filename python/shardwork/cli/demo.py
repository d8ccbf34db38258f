"""`shardwork demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
import typer
from numpy.typing import NDArray

from .._arrays import Chunk
from .._core import Error, FileError, InputError
from ..clusters import Clusters, cluster
from ..flow.pictures import Painter
from ..flow.simulation import Simulation
from ..formats.vectors import VectorSet
from ..graph import Graph, build_graph, rmat_edges
from ..knn import KnnGraph, knn_graph
from ..plots import plot_clusters, plot_graph, plot_grid, plot_knn
from ..voxels import VoxelGrid, voxelize
from .common import Device

Built = TypeVar("Built", VoxelGrid, Graph, KnnGraph, Clusters, Simulation)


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


def _cell_types(count: int) -> NDArray[np.float32]:
    """Twelve groups, with most of their spread in the first columns, as principal components have it."""
    random = np.random.default_rng(1)
    centres = random.normal(size=(12, 20)) * 9 / np.arange(1, 21) ** 0.7
    return np.asarray(centres[random.integers(12, size=count)] + random.normal(size=(count, 20)), np.float32)


def _flooded_valley(device: str, shards: int) -> Simulation:
    """A winding river on 2 m pixels, behind a road with too small a culvert."""
    y, x = np.mgrid[1:400:2, 1:800:2]
    aside = np.abs(y - 200 - 60 * np.sin(x / 90))
    bed = (
        0.02 * aside - 0.003 * x - 1.2 * np.exp(-((aside / 9) ** 2)) + 0.15 * np.sin(x / 23) * np.cos(y / 17)
    )
    flood = Simulation(
        "shallow-water",
        bed=bed.astype(np.float32),
        cell_size=2,
        coarsen=4,
        manning=0.04,
        inflows=[{"line": [(0, 190), (0, 210)], "discharge": 40}],
        weirs=[{"name": "road", "line": [(560, 400), (560, 0)], "crest": -0.3}],
        culverts=[{"name": "culvert", "line": [(548, 188), (572, 204)], "width": 3, "height": 1.2}],
        boundaries={"east": "open"},
        device=device,
        shards=shards,
    )
    flood.advance(2400)
    return flood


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
    """Run each job on 1 and on 4 shards: answers, times, matching digests and pictures."""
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
    print(f"  they fill {grid.voxel_count:,} voxels")
    plot_grid(grid, folder / "voxels.png")
    edges = rmat_edges(18, device=device)
    graph = _on_both_splits(
        "graph: 4M R-MAT edges",
        lambda shards: build_graph(*edges, order="degree", device=device, shards=shards),
    )
    ranks = graph.pagerank()
    print(f"  vertex {graph.labels[ranks.argmax()]} has the highest PageRank, {ranks.max():.4f}")
    plot_graph(graph, folder / "graph.png")
    vectors = _clustered_vectors(40_000)
    neighbors = _on_both_splits(
        "knn: 40,000 vectors of length 64, k 15",
        lambda shards: knn_graph(vectors, device=device, shards=shards),
    )
    print(
        f"  the nearest to row 0 is row {neighbors.indices[0, 0]}, and the recall is {neighbors.recall:.3f}"
    )
    plot_knn(neighbors, folder / "knn.png")
    cells = _cell_types(20_000)
    clusters = _on_both_splits(
        "cluster: 20,000 vectors in 12 groups", lambda shards: cluster(cells, device=device, shards=shards)
    )
    print(f"  it finds {clusters.count} clusters, with modularity {clusters.modularity:.3f}")
    plot_clusters(VectorSet([Chunk(cells)], []), clusters, folder / "clusters.png")
    simulation = _on_both_splits(
        "flow: Kelvin-Helmholtz on 384 x 192 cells", lambda shards: _rolled_up_shear(device, shards)
    )
    Painter(simulation, None, None).draw(folder / "flow.png", "Kelvin-Helmholtz")
    flood = _on_both_splits("flood: 40 m3/s meets a road", lambda shards: _flooded_valley(device, shards))
    print(
        "  the culvert carries {culvert:.1f} m3/s, and {road:.1f} m3/s go over the road".format(
            **flood.flows()
        )
    )
    Painter(flood, "max_depth", None).draw(folder / "flood.png", "A river behind a road")
    print(f"the digests match; pictures are in {folder}")
