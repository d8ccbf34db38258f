"""Pictures of results."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import host_numbers
from ._files import write_bytes
from ._ranks import gather, is_first, together
from .formats.vectors import VectorSet
from .graph import Communities, Graph
from .knn import KnnGraph
from .terrain import Terrain
from .voxels import VoxelGrid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_MOST_PIXELS = 900
_MOST_BARS = 100
_MOST_DOTS = 100_000
_MOST_NUMBERED_CLUSTERS = 40


def save_figure(figure: "Figure", path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=130, bbox_inches="tight")
    write_bytes(path, picture.getbuffer())


def _highest_voxels(
    grid: VoxelGrid, low: NDArray[np.int64], extent: NDArray[np.int64], step: int
) -> NDArray[np.float64]:
    """The top voxel's index under each pixel, from this rank's voxels."""
    pixels = (grid.coords[:, :2] - low[:2]) // step
    heights = np.full((extent[1] // step + 1, extent[0] // step + 1), -np.inf)
    np.maximum.at(heights, (pixels[:, 1], pixels[:, 0]), grid.coords[:, 2])
    return heights


def plot_grid(grid: VoxelGrid, path: Path, ranks: _core.Ranks | None = None) -> None:
    """Draw a grid from above, coloured by height. Collective."""
    low, high = np.array(grid.bounds or ((0, 0, 0), (0, 0, 0)), dtype=np.int64)
    # No more pixels than the voxels can fill, or a sparse cloud would fade away.
    pixels = int(np.clip(1.5 * grid.voxel_count**0.5, 64, _MOST_PIXELS))
    step = int((high - low)[:2].max()) // pixels + 1
    heights = np.max(gather(ranks, _highest_voxels(grid.on_host(), low, high - low, step)), axis=0)
    with together(ranks):
        if not is_first(ranks):
            return
        from matplotlib.figure import Figure

        size, origin = np.array(grid.voxel_size), np.array(grid.origin)
        left, bottom = (low[:2] - 0.5) * size[:2] + origin[:2]
        rows, columns = heights.shape
        figure = Figure(figsize=(9, 7))
        axes = figure.add_subplot(xlabel="x", ylabel="y")
        image = axes.imshow(
            np.ma.masked_invalid(heights * size[2] + origin[2]),
            origin="lower",
            extent=(left, left + columns * step * size[0], bottom, bottom + rows * step * size[1]),
            interpolation="nearest",
        )
        axes.ticklabel_format(useOffset=False, scilimits=(-4, 9))
        axes.set_title(f"{grid.voxel_count:,} voxels in {grid.leaf_count:,} leaves, from above")
        figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.025, 1)), label="z of the top voxel")
        save_figure(figure, path)


def plot_terrain(terrain: Terrain, path: Path, ranks: _core.Ranks | None = None) -> None:
    """Draw a raster coloured by height, and lit from the north-west. Collective."""
    with together(ranks):
        if not is_first(ranks):
            return
        from matplotlib.colors import LightSource
        from matplotlib.figure import Figure

        (nx, ny), (west, south), size = terrain.cells, terrain.origin, terrain.cell_size
        step = max(nx, ny) // (2 * _MOST_PIXELS) + 1
        heights = terrain.heights_on_host()[::step, ::step][::-1]
        extent = (west, west + nx * size, south, south + ny * size)
        figure = Figure(figsize=(9, 7))
        axes = figure.add_subplot(xlabel="x, m", ylabel="y, m", title=f"{nx:,} x {ny:,} cells of {size:g} m")
        image = axes.imshow(heights, extent=extent, cmap="cividis")
        if min(heights.shape) > 1:
            level = np.nan_to_num(heights, nan=np.nanmean(heights)) if np.isfinite(heights).any() else heights
            light = LightSource().hillshade(level, dx=step * size, dy=step * size, vert_exag=2)
            axes.imshow(np.where(np.isnan(heights), np.nan, light), extent=extent, cmap="gray", alpha=0.35)
        axes.ticklabel_format(useOffset=False, scilimits=(-4, 9))
        figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.025, 1)), label="height, m")
        save_figure(figure, path)


def plot_graph(graph: Graph, path: Path, ranks: _core.Ranks | None = None) -> None:
    """Draw the out-degree distribution and the shards' balance. Collective."""
    mine = np.unique(np.diff(graph.on_host().offsets), return_counts=True)
    degrees, counts = np.concatenate(gather(ranks, mine), axis=1)
    with together(ranks):
        if not is_first(ranks):
            return
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        figure = Figure(figsize=(11, 4), layout="constrained")
        figure.suptitle(f"{graph.vertex_count:,} vertices, {graph.edge_count:,} edges")
        left, right = figure.subplots(1, 2)
        distinct, places = np.unique(degrees, return_inverse=True)
        totals = np.bincount(places, counts)
        left.plot(distinct[distinct > 0], totals[distinct > 0], ".")
        if graph.edge_count:
            left.set(xscale="log", yscale="log")
        left.set(
            xlabel=f"out-degree ({totals[distinct == 0].sum():,.0f} vertices have none)", ylabel="vertices"
        )
        for shift, name, starts in (-0.2, "edges", graph.shard_edges), (0.2, "vertices", graph.shard_rows):
            right.bar(
                np.arange(graph.shards) + shift, 100 * np.diff(starts) / max(1, starts[-1]), 0.4, label=name
            )
        right.set(xlabel="shard", ylabel="share, %")
        right.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        right.legend()
        save_figure(figure, path)


def plot_communities(found: Communities, path: Path, ranks: _core.Ranks | None = None) -> None:
    """Draw the communities' sizes, from the largest. Collective."""
    with together(ranks):
        if not is_first(ranks):
            return
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        sizes = host_numbers(found.sizes)
        figure = Figure(figsize=(8, 4), layout="constrained")
        axes = figure.add_subplot(ylabel="vertices")
        axes.set_title(f"{found.count:,} communities, modularity {found.modularity:.4f}")
        if found.count <= _MOST_BARS:
            axes.bar(np.arange(found.count), sizes)
            axes.set(xlabel="community")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        else:
            shown = np.unique(np.geomspace(1, found.count, _MOST_PIXELS).round().astype(np.int64))
            axes.loglog(shown, sizes[shown - 1], ".")
            axes.set(xlabel="communities of at least this size")
        save_figure(figure, path)


def _varying_columns(vectors: VectorSet, step: int, ranks: _core.Ranks | None) -> list[int]:
    """The first two, which are one column twice if no other varies."""
    samples = [chunk.array[::step] for chunk in vectors.chunks if len(chunk.array)]
    own_ends = [end for sample in samples for end in (sample.min(axis=0), sample.max(axis=0))]
    ends = np.array([end for each in gather(ranks, own_ends) for end in each])
    varying = np.flatnonzero((ends != ends[0]).any(axis=0))[:2].tolist() or [0]
    return [varying[0], varying[-1]]


def plot_clusters(
    vectors: VectorSet, found: Communities, path: Path, ranks: _core.Ranks | None = None
) -> None:
    """Draw the rows by their first two columns that vary, and the clusters' sizes. Collective."""
    sizes = host_numbers(found.sizes)
    step = -(-int(sizes.sum()) // _MOST_DOTS)
    columns = _varying_columns(vectors, step, ranks)
    places = np.concatenate([chunk.array[:, columns] for chunk in vectors.chunks])
    dots = np.concatenate(
        gather(ranks, np.column_stack([places[::step], host_numbers(found.membership)[::step]]))
    )
    with together(ranks):
        if not is_first(ranks):
            return
        from matplotlib.figure import Figure

        figure = Figure(figsize=(12, 6), layout="constrained")
        figure.suptitle(
            f"{sizes.sum():,} rows in {found.count:,} clusters, modularity {found.modularity:.4f}"
        )
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        x, y, cluster = dots.T
        left.scatter(
            x, y, np.clip(2e4 / len(x), 1, 20), _cluster_colours(cluster), linewidths=0, rasterized=True
        )
        for number in np.unique(cluster[cluster < _MOST_NUMBERED_CLUSTERS]):
            middle = np.median(dots[cluster == number, :2], axis=0)
            left.annotate(f"{number:.0f}", middle, ha="center", va="center", weight="bold")
        left.set(xlabel=f"column {columns[0] + 1}", ylabel=f"column {columns[1] + 1}")
        shown = np.arange(min(found.count, _MOST_BARS))
        right.bar(shown, sizes[shown], color=_cluster_colours(shown))
        right.set(xlabel="cluster" if found.count <= _MOST_BARS else "the largest clusters", ylabel="rows")
        right.locator_params(integer=True, min_n_ticks=1)
        save_figure(figure, path)


def _cluster_colours(clusters: NDArray[Any]) -> Any:
    from matplotlib import colormaps

    # The map holds ten pairs of a strong and a pale colour.
    numbers = clusters.astype(np.int64)
    return colormaps["tab20"](2 * (numbers % 10) + numbers // 10 % 2)


def plot_knn(graph: KnnGraph, path: Path, ranks: _core.Ranks | None = None) -> None:
    """Draw the distributions of distance and in-degree. Collective."""
    host = graph.on_host()
    first = int(graph.include_self and graph.k > 1)
    shown = {"nearest": host.distances[:, first], "farthest of the k": host.distances[:, -1]}
    # Percentiles, so that one outlier does not squeeze all else into one bin.
    ends: list[list[float]] = gather(
        ranks, np.percentile(list(shown.values()), [0, 99.9]).tolist() if len(host.indices) else []
    )
    bins = np.histogram_bin_edges([end for pair in ends for end in pair], 80)
    counts = np.sum(gather(ranks, [np.histogram(column, bins)[0] for column in shown.values()]), axis=0)
    in_degrees = np.sum(
        gather(ranks, np.bincount(host.indices.reshape(-1), minlength=graph.vector_count)), axis=0
    )
    with together(ranks):
        if not is_first(ranks):
            return
        from matplotlib.figure import Figure

        figure = Figure(figsize=(11, 4), layout="constrained")
        quality = "exact" if graph.method == "exact" else f"recall {graph.recall:.4f}"
        figure.suptitle(f"{graph.row_count:,} rows, k {graph.k}, {quality}")
        left, right = figure.subplots(1, 2)
        for name, heights in zip(shown, counts, strict=True):
            left.stairs(heights, bins, fill=True, alpha=0.6, label=name)
        left.set(xlabel=f"{graph.metric.replace('_', ' ')} distance", ylabel="rows")
        left.legend()
        right.plot(*np.unique(in_degrees, return_counts=True), ".")
        right.set(
            xlabel=f"in-degree ({np.sum(in_degrees == 0):,} vectors are in no list)",
            ylabel="vectors",
            yscale="log",
        )
        save_figure(figure, path)
