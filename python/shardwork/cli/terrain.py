"""`shardwork terrain`."""

from pathlib import Path
from typing import Annotated

import typer

from .._core import InputError
from .._execution import on_progress
from .._files import check_outputs
from .._ranks import together
from ..formats.points import read_points
from ..formats.points.steps import ClassError
from ..plots import PICTURE_SUFFIXES, plot_terrain
from ..terrain import RASTER_SUFFIXES, make_terrain
from .common import (
    DecimalComma,
    Device,
    Json,
    Memory,
    Plot,
    Shards,
    execution_options,
    print_figures,
    progress_bar,
    remark,
    run_figures,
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

_GROUND = [2]


def terrain(
    context: typer.Context,
    files: PointFiles,
    cell_size: Annotated[float, typer.Option(metavar="S", help="In metres, whatever the files' unit.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.tif", help="Write a GeoTIFF in metres.")
    ] = None,
    top: Annotated[
        bool,
        typer.Option("--top", help="The highest point of any class in each cell, in place of the ground."),
    ] = False,
    classes: Classes = None,
    z_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="The unit of the heights, such as m, ft or ftUS.")
    ] = None,
    keep_holes: Annotated[
        bool, typer.Option("--keep-holes", help="Leave the cells with no point empty.")
    ] = False,
    file_format: PointFormat = None,
    columns: Columns = None,
    decimal_comma: DecimalComma = False,
    skip_invalid: SkipInvalid = False,
    nodata: Nodata = None,
    keep_withheld: KeepWithheld = False,
    device: Device = "auto",
    shards: Shards = None,
    memory: Memory = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Make a raster of the ground, or of the top surface, from a scan."""
    ranks = context.obj
    with together(ranks):
        execution = execution_options(device, shards, memory, ranks)
        wanted = _GROUND if classes is None and not top else parse_classes(classes)
        check_outputs([output], files, RASTER_SUFFIXES)
        check_outputs([plot], files, PICTURE_SUFFIXES)

    with progress_bar(ranks) as progress, on_progress(progress):
        try:
            cloud = read_points(
                files,
                format=file_format,
                columns=split_list(columns),
                decimal_comma=decimal_comma,
                skip_invalid=skip_invalid,
                nodata=nodata,
                keep_withheld=keep_withheld,
                classes=wanted,
                comm=ranks,
            )
        except ClassError as error:
            raise InputError(
                f"{error}. If all points are ground say --classes all, and for the top surface say --top"
            ) from None
        made = make_terrain(
            cloud,
            cell_size,
            surface="top" if top else "mean",
            z_unit=z_unit,
            fill_holes=not keep_holes,
            skip_invalid=skip_invalid,
            **execution,
        )
        if output:
            made.save(output)
        if plot:
            progress("drawing", 0)
            plot_terrain(made, plot, ranks)
    if cloud.system.horizontal and not made.crs:
        remark(f"the raster states no coordinate system, since the files have {cloud.system.name}", ranks)
    print_figures(cloud.provenance | made.figures() | run_figures(made), as_json, ranks)
