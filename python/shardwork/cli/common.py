"""What the commands share: the options of every job, progress, and the summary."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import rich.console
import rich.progress
import typer

from .._core import FileError, InputError, Ranks
from .._execution import Progress, Result
from .._ranks import is_first
from ..plots import PICTURE_SUFFIXES

Device = Annotated[str, typer.Option(help="auto, cpu, cuda, or a list such as cuda:0,1.")]
Shards = Annotated[
    int | None, typer.Option(help="Shards in all; one for each device by default. Under mpirun, one a rank.")
]
Memory = Annotated[
    str | None, typer.Option(help="The budget of each shard, such as 8GiB; what is free by default.")
]
Plot = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the result.")]
DecimalComma = Annotated[bool, typer.Option("--decimal-comma", help="In text files 1,234 is 1.234.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the summary.")]


def split_list(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False  # reading or writing it will say why


def _check_output(path: Path, suffixes: Sequence[str], inputs: Sequence[Path]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in one of {', '.join(suffixes)}")
    if not os.access(path.parent, os.W_OK | os.X_OK) or os.path.isdir(path):  # noqa: PTH112 (no error for a long name)
        raise FileError(f"{path}: cannot write: its folder is missing or read-only, or it is a folder")
    if any(_is_same_file(path, each) for each in inputs):
        raise InputError(f"{path}: this is an input, and would be overwritten")


def check_outputs(
    outputs: Sequence[Path], suffixes: Sequence[str], plot: Path | None, inputs: Sequence[Path]
) -> None:
    """Refuse now what would otherwise fail, or do harm, after the work is done."""
    for output in outputs:
        _check_output(output, suffixes, inputs)
    if plot:
        _check_output(plot, PICTURE_SUFFIXES, inputs)


@contextmanager
def progress_bar(ranks: Ranks | None) -> Iterator[Progress]:
    """Shows the stage on a terminal, and leaves no trace."""
    hidden = not (sys.stderr.isatty() and is_first(ranks))
    columns = (
        rich.progress.SpinnerColumn(),
        "{task.description}",
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(
        *columns, console=rich.console.Console(stderr=True), transient=True, disable=hidden
    ) as bar:
        task = bar.add_task("reading", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


def run_figures(result: Result) -> dict[str, Any]:
    return {
        name: getattr(result, name)
        for name in ("device", "shards", "seconds", "peak_bytes", "bytes_exchanged", "transport")
    }


def _shown(name: str, value: Any) -> str:
    if name == "recall":
        return f"{value:.4f}"
    if name == "seconds":
        return f"{value:.3g}"
    if isinstance(value, list | tuple):
        return ("; " if name in ("gpus", "ignored_columns") else " ").join(
            _shown(name, each) for each in value
        ) or "none"
    if isinstance(value, dict):
        return ", ".join(f"{key} {each:.9g}" for key, each in value.items())
    if name == "top_ranked":
        return str(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value / 2**20:,.1f} MiB" if "bytes" in name and value >= 2**20 else f"{value:,}"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def print_figures(figures: Mapping[str, Any], as_json: bool, ranks: Ranks | None) -> None:
    if not is_first(ranks):
        return
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        if value is not None:
            typer.echo(f"{name.replace('_', ' '):<16}{_shown(name, value)}")
