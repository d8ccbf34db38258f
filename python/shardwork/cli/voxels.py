"""`shardwork voxels`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import typer

from .._core import InputError, Reduction, VoxelOptions
from .._execution import on_progress
from .._ranks import together
from ..downsampling import choose_rules, downsample, split_rule
from ..formats.points import POINT_FORMATS, PointCloud, read_points
from ..formats.points.downsampled import write_downsampled
from ..plots import PICTURE_SUFFIXES, plot_grid
from ..voxels import choose_voxel_size, voxelize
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
    format_option,
    print_figures,
    progress_bar,
    remark,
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


_DEFAULTS = VoxelOptions()
_DEFAULT_ORIGIN = cast(tuple[float, float, float], tuple(_DEFAULTS.origin))
_DEFAULT_GRID = Grid(_DEFAULTS.grid.name)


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


def _has_mixed_units(cloud: PointCloud) -> bool:
    """The two kinds of foot differ by two parts in a million."""
    return len({unit.split()[0].removesuffix("US") for unit in cloud.units if unit}) > 1


def voxels(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help=f"{POINT_FORMATS.titles()}; LAZ and .gz too.")],
    voxel_size: Annotated[
        str | None, typer.Option(metavar="S", help="One size, or three as 1,1,0.5.")
    ] = None,
    points_per_voxel: Annotated[
        float | None, typer.Option(help="Choose the size that gives this mean.")
    ] = None,
    origin: Annotated[
        tuple[float, float, float], typer.Option(metavar="X Y Z", help="The centre of voxel 0 0 0.")
    ] = _DEFAULT_ORIGIN,
    grid: Annotated[
        Grid, typer.Option(help="Voxel numbers, points per voxel, or the points themselves.")
    ] = _DEFAULT_GRID,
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
        typer.Option(
            help="Values to carry into .ply or .npy; colours, normals and intensity by default. "
            "NAME:mode takes the commonest value, as for classes, and NAME:mean the mean."
        ),
    ] = None,
    file_format: Annotated[str | None, format_option(POINT_FORMATS)] = None,
    columns: Annotated[
        str | None, typer.Option(help="x,y,z in text files, by name or by number from 1.")
    ] = None,
    decimal_comma: DecimalComma = False,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Skip and count points with NaN or infinity.")
    ] = _DEFAULTS.skip_invalid,
    nodata: Annotated[
        float | None, typer.Option(help="The value that marks a missing one, such as -9999.")
    ] = None,
    keep_withheld: Annotated[
        bool, typer.Option("--keep-withheld", help="Use the points that a LAS file marks as deleted.")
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

    asked = dict(map(split_rule, split_list(attributes) or ()))
    with progress_bar(ranks) as progress, on_progress(progress):
        cloud = read_points(
            files,
            format=file_format,
            attributes=list(asked),
            optional_attributes=_USUAL_ATTRIBUTES if tables and attributes is None else (),
            columns=split_list(columns),
            decimal_comma=decimal_comma,
            skip_invalid=skip_invalid,
            nodata=nodata,
            keep_withheld=keep_withheld,
            comm=ranks,
        )
        options: dict[str, Any] = dict(execution, origin=origin, skip_invalid=skip_invalid)
        if points_per_voxel is not None:
            sizes = [choose_voxel_size(cloud, points_per_voxel, **options)]
        result = voxelize(cloud, sizes, grid=grid.value, **options)
        figures = (
            cloud.provenance | result.figures() | {"skipped": result.skipped_count} | run_figures(result)
        )

        rules = choose_rules(cloud.attributes, asked)
        downsampled = downsample(result, cloud, rules) if tables else {}
        if tables:
            figures["columns"] = list(downsampled)
            figures["commonest_of"] = [name for name in rules if rules[name] == Reduction.mode] or None
        for output in outputs:
            if output in tables:
                write_downsampled(output, downsampled, cloud.full_colour, ranks)
            else:
                result.save(output)
        if plot:
            progress("drawing", 0)
            plot_grid(result, plot, ranks)
    if len(sizes) == 1 and _has_mixed_units(cloud):
        remark(
            f"x, y and z differ in their units ({cloud.provenance['units']}): for cubes, give three sizes",
            ranks,
        )
    print_figures(figures, as_json, ranks, GRID_FORMATS)
