"""The options of the commands that read vectors."""

from pathlib import Path
from typing import Annotated

import typer

from ..formats.vectors import VECTOR_FORMATS
from .common import format_option

VectorFiles = Annotated[list[Path], typer.Argument(help=f"{VECTOR_FORMATS.titles()}; .gz too.")]
MetricName = Annotated[
    str | None,
    typer.Option(
        help="euclidean, sqeuclidean, cosine, correlation, manhattan, hamming or, for neighbours only, "
        "inner_product; euclidean by default, unless an HDF5 file names another."
    ),
]
Exact = Annotated[bool, typer.Option("--exact", help="Find the true nearest neighbours.")]
Recall = Annotated[float, typer.Option(help="Work until a sample shows this recall. Lower is faster.")]
VectorFormat = Annotated[str | None, format_option(VECTOR_FORMATS)]
Columns = Annotated[
    str | None, typer.Option(help="In a table: names, numbers or ranges from 1, such as 2-129.")
]
Dataset = Annotated[str, typer.Option(help="In an HDF5 or safetensors file.")]
