"""`shardwork voxels`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import typer

from .._core import InputError, Ranks, Reduction, VoxelOptions
from .._execution import on_progress
from .._files import check_outputs
from .._ranks import gather, is_first, together
from ..downsampling import choose_rules, downsample, split_rule
from ..formats.meshes import read_mesh
from ..formats.point_file import Column, PointChoices
from ..formats.points import PointCloud, read_points
from ..formats.points.downsampled import write_downsampled
from ..formats.points.thinned import LAS_SUFFIXES, LasCopier
from ..plots import PICTURE_SUFFIXES, plot_grid
from ..voxels import VoxelGrid, choose_voxel_size, voxelize, voxelize_mesh
from .common import (
    DecimalComma,
    Device,
    Formats,
    Json,
    Memory,
    Plot,
    Shards,
    execution_options,
    print_figures,
    progress_bar,
    remark,
    run_figures,
    shown_bytes,
    split_list,
)
from .point_options import (
    Classes,
    Columns,
    KeepWithheld,
    Nodata,
    PointFiles,
    PointFormat,
    SkipInvalid,
    parse_classes,
)

_USUAL_ATTRIBUTES = ("red", "green", "blue", "nx", "ny", "nz", "intensity")
_TABLE_SUFFIXES = (".ply", ".npy")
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


def _write_tables(
    paths: Sequence[Path],
    grid: VoxelGrid,
    cloud: PointCloud,
    asked: Mapping[str, Reduction | None],
    ranks: Ranks | None,
) -> dict[str, Any]:
    """Returns lines of the summary."""
    rules = choose_rules(cloud.attributes, asked)
    downsampled = downsample(grid, cloud, rules, ranks)
    for path in paths:
        write_downsampled(path, downsampled, cloud.full_colour, ranks)
    return {
        "columns": list(downsampled),
        "commonest_of": [name for name in rules if rules[name] == Reduction.mode] or None,
    }


def _write_scans(paths: Sequence[Path], copier: LasCopier, own_rows: Column, ranks: Ranks | None) -> None:
    rows = np.concatenate(gather(ranks, own_rows))
    with together(ranks):
        for path in paths if is_first(ranks) else ():
            copier.write(path, rows)


def voxels(
    context: typer.Context,
    files: PointFiles,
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
            help="The grid (.nvdb), each voxel's centroid (.ply, .npy), or the point nearest it "
            "(.las, .laz). May be repeated.",
        ),
    ] = None,
    attributes: Annotated[
        str | None,
        typer.Option(
            help="Values to carry into .ply or .npy; colours, normals and intensity by default. "
            "NAME:mode takes the commonest value, as for classes; there are also mean, min, max and sum."
        ),
    ] = None,
    classes: Classes = None,
    surface: Annotated[
        bool,
        typer.Option(
            "--surface", help="The files are meshes (PLY, OBJ, STL): take the voxels of their faces."
        ),
    ] = False,
    old_magic: Annotated[
        bool, typer.Option("--old-magic", help="Write a .nvdb that the tools of OpenVDB 10 accept.")
    ] = False,
    file_format: PointFormat = None,
    columns: Columns = None,
    decimal_comma: DecimalComma = False,
    skip_invalid: SkipInvalid = _DEFAULTS.skip_invalid,
    nodata: Nodata = None,
    keep_withheld: KeepWithheld = False,
    device: Device = "auto",
    shards: Shards = None,
    memory: Memory = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Thin a scan, or turn points or a mesh into a NanoVDB grid."""
    ranks = context.obj
    with ExitStack() as scratch:
        with together(ranks):
            if (voxel_size is None) == (points_per_voxel is None):
                raise InputError("give either --voxel-size or --points-per-voxel")
            sizes = _parse_sizes(voxel_size) if voxel_size is not None else []
            options: dict[str, Any] = dict(execution_options(device, shards, memory, ranks), origin=origin)
            choices = PointChoices(
                split_list(columns),
                decimal_comma,
                skip_invalid,
                keep_withheld,
                parse_classes(classes),
                nodata,
            )
            check_outputs(
                outputs or [], files, (".nvdb",) if surface else (".nvdb", *_TABLE_SUFFIXES, *LAS_SUFFIXES)
            )
            check_outputs([plot], files, PICTURE_SUFFIXES)
            grids, tables, scans = (
                [path for path in outputs or [] if path.suffix.lower() in suffixes]
                for suffixes in ((".nvdb",), _TABLE_SUFFIXES, LAS_SUFFIXES)
            )
            if attributes and not tables:
                raise InputError(
                    "--attributes needs an output that can hold them: -o FILE.ply or -o FILE.npy"
                )
            if surface and (choices != PointChoices() or grid != Grid.INDEX or not sizes):
                raise InputError("--surface takes a --voxel-size, and none of the options for points")
            copier = LasCopier(files, file_format, choices, scratch) if scans else None

        progress = scratch.enter_context(progress_bar(ranks))
        scratch.enter_context(on_progress(progress))
        if surface:
            mesh = read_mesh(files, format=file_format, comm=ranks)
            result = voxelize_mesh(*mesh, sizes, **options)
            figures = (
                {"triangles": sum(gather(ranks, len(mesh.faces)))} | result.figures() | run_figures(result)
            )
        else:
            asked = dict(map(split_rule, split_list(attributes) or ()))
            cloud = read_points(
                files,
                format=file_format,
                attributes=list(asked),
                optional_attributes=_USUAL_ATTRIBUTES if tables and attributes is None else (),
                comm=ranks,
                **asdict(choices),
            )
            options["skip_invalid"] = skip_invalid
            if points_per_voxel is not None:
                sizes = [choose_voxel_size(cloud, points_per_voxel, **options)]
            result = voxelize(cloud, sizes, grid=grid.value, **options)
            figures = (
                cloud.provenance | result.figures() | {"skipped": result.skipped_count} | run_figures(result)
            )
            figures |= _write_tables(tables, result, cloud, asked, ranks) if tables else {}
            if copier:
                _write_scans(scans, copier, result.representatives(cloud), ranks)
        for path in grids:
            result.save(path, old_magic=old_magic)
        if plot:
            progress("drawing", 0)
            plot_grid(result, plot, ranks)
    if not surface and len(sizes) == 1 and _has_mixed_units(cloud):
        remark(
            f"x, y and z differ in their units ({cloud.provenance['units']}): for cubes, give three sizes",
            ranks,
        )
    print_figures(figures, as_json, ranks, GRID_FORMATS)
