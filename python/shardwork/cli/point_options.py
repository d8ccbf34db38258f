"""The options of the commands that read points."""

from pathlib import Path
from typing import Annotated

import typer

from .._core import InputError
from ..formats.points import POINT_FORMATS
from .common import format_option, split_list

PointFiles = Annotated[list[Path], typer.Argument(help=f"{POINT_FORMATS.titles()}; LAZ and .gz too.")]
PointFormat = Annotated[str | None, format_option(POINT_FORMATS)]
Columns = Annotated[str | None, typer.Option(help="x,y,z in text files, by name or by number from 1.")]
Classes = Annotated[
    str | None,
    typer.Option(metavar="2,9", help="Use only the points of these classes; in LAS, 2 is the ground."),
]
SkipInvalid = Annotated[
    bool, typer.Option("--skip-invalid", help="Skip and count points with NaN or infinity.")
]
Nodata = Annotated[float | None, typer.Option(help="The value that marks a missing one, such as -9999.")]
KeepWithheld = Annotated[
    bool, typer.Option("--keep-withheld", help="Use the points that a LAS file marks as deleted.")
]


def parse_classes(text: str | None) -> list[int] | None:
    """None for all."""
    if text is None or text.strip().lower() == "all":
        return None
    words = split_list(text)
    if not words or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise InputError(f"--classes takes numbers, such as 2,9, or the word all, not '{text}'")
    return [int(word) for word in words]
