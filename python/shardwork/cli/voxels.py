"""`shardwork voxels`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from .._core import InputError
from .._ranks import together
from ..formats.downsampled import write_downsampled
from ..formats.point_file import AXES, Column
from ..formats.points import PointCloud, read_points
from ..plots import PICTURE_SUFFIXES, plot_grid
from ..voxels import VoxelGrid, choose_voxel_size, voxelize
from .common import (
    DecimalComma,
    Device,
    Formats,
    Json,
    Memory,
    Plot,
    Shards,
    check_outputs,
    execution_options,
    print_figures,
    progress_bar,
    run_figures,
    shown_bytes,
    split_list,
)

_USUAL_ATTRIBUTES = ("red", "green", "blue", "nx", "ny", "nz", "intensity")
GRID_FORMATS: Formats = {"grid_bytes": shown_bytes}


class Grid(StrEnum):
    INDEX = "index"
    DENSITY = "density"
    POINTS = "points"


def _parse_sizes(text: str) -> list[float]:
    try:
        sizes = [float(part) for part in text.split(",")]
    except ValueError:
        sizes = []
    if len(sizes) not in (1, 3) or not all(0 < size < np.inf for size in sizes):
        raise InputError(
            f"the voxel size must be a positive number such as 0.5, or three such as 1,1,0.5, not '{text}'"
        )
    return sizes


def _downsample(grid: VoxelGrid, cloud: PointCloud) -> dict[str, Column]:
    centroids = grid.centroids(cloud)
    if cloud.chunks[0].array.dtype.kind == "i":
        centroids = centroids * grid.voxel_size + grid.origin
    columns = dict(zip(AXES, centroids.T, strict=True))
    columns["count"] = grid.counts(cloud).astype(np.float64)
    if cloud.attributes:
        means = grid.means(cloud, np.column_stack(list(cloud.attributes.values())))
        names = [f"mean_{name}" if name in columns else name for name in cloud.attributes]
        columns.update(zip(names, means.T, strict=True))
    return columns


def voxels(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="PLY, LAS, LAZ, .npy, or XYZ or CSV text.")],
    voxel_size: Annotated[
        str | None, typer.Option(metavar="S", help="One size, or three as 1,1,0.5.")
    ] = None,
    points_per_voxel: Annotated[
        float | None, typer.Option(help="Choose the size that gives this mean.")
    ] = None,
    origin: Annotated[
        tuple[float, float, float], typer.Option(metavar="X Y Z", help="The centre of voxel 0 0 0.")
    ] = (0, 0, 0),
    grid: Annotated[
        Grid, typer.Option(help="Voxel numbers, points per voxel, or the points themselves.")
    ] = Grid.INDEX,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            help="The grid (.nvdb), or a point for each voxel (.ply, .npy). May be repeated.",
        ),
    ] = None,
    attributes: Annotated[
        str | None,
        typer.Option(help="Values to average into .ply or .npy; colours, normals and intensity by default."),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="x,y,z in text files, by name or by number from 1.")
    ] = None,
    decimal_comma: DecimalComma = False,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Skip and count points with NaN or infinity.")
    ] = False,
    device: Device = "auto",
    shards: Shards = None,
    memory: Memory = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Turn points into a NanoVDB grid, or down-sample them."""
    ranks = context.obj
    outputs = outputs or []
    with together(ranks):
        if (voxel_size is None) == (points_per_voxel is None):
            raise InputError("give either --voxel-size or --points-per-voxel")
        sizes = _parse_sizes(voxel_size) if voxel_size is not None else []
        execution = execution_options(device, shards, memory, ranks)
        check_outputs(outputs, files, (".nvdb", ".ply", ".npy"))
        check_outputs([plot], files, PICTURE_SUFFIXES)
        tables = [output for output in outputs if output.suffix.lower() != ".nvdb"]
        if attributes and not tables:
            raise InputError("--attributes needs an output that can hold them: -o FILE.ply or -o FILE.npy")

    with progress_bar(ranks) as progress:
        cloud = read_points(
            files,
            attributes=split_list(attributes) or (),
            optional_attributes=_USUAL_ATTRIBUTES if tables and attributes is None else (),
            columns=split_list(columns),
            decimal_comma=decimal_comma,
            skip_invalid=skip_invalid,
            comm=ranks,
        )
        options: dict[str, Any] = dict(execution, origin=origin, skip_invalid=skip_invalid, progress=progress)
        if points_per_voxel is not None:
            sizes = [choose_voxel_size(cloud, points_per_voxel, **options)]
        result = voxelize(cloud, sizes, grid=grid.value, **options)
        figures = result.figures() | {"skipped": result.skipped_count} | run_figures(result)

        downsampled = _downsample(result, cloud) if tables else {}
        if tables:
            figures["columns"] = list(downsampled)
        for output in outputs:
            if output in tables:
                write_downsampled(output, downsampled, ranks)
            else:
                result.save(output)
        if plot:
            progress("drawing", 0)
            plot_grid(result, plot, ranks)
    print_figures(figures, as_json, ranks, GRID_FORMATS)
