"""What the commands share: the options of every job, progress, and the summary."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from .._core import Ranks
from .._execution import Progress, make_execution
from .._ranks import is_first
from .._results import RUN_FIGURES, Result
from ..formats.plain_text import terminal_text
from ..formats.recognition import FormatTable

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


Formats: TypeAlias = Mapping[str, Callable[[Any], str]]
"""How the summary shows those figures whose type does not tell."""


def format_option(table: FormatTable[Any]) -> Any:
    return typer.Option("--format", metavar="NAME", help=f"Where the files do not show it: {table.names()}.")


def execution_options(
    device: str, shards: int | None, memory: str | None, ranks: Ranks | None
) -> dict[str, Any]:
    """The keywords that every job takes, refused now if they are wrong, before any file is read."""
    make_execution(device, shards, memory, ranks, None)
    return {"device": device, "shards": shards, "memory": memory, "comm": ranks}


def split_list(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


@contextmanager
def progress_bar(ranks: Ranks | None) -> Iterator[Progress]:
    """Shows the stage on a terminal, and leaves no trace."""
    if not (sys.stderr.isatty() and is_first(ranks)):
        yield lambda _stage, _fraction: None
        return
    import rich.console  # slow to import
    import rich.progress

    columns = (
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(*columns, console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=1)
        yield lambda stage, fraction: bar.update(task, description=terminal_text(stage), completed=fraction)


def shown_bytes(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count:,}"


_RUN_FORMATS: Formats = {
    "seconds": "{:.3g}".format,
    "peak_bytes": shown_bytes,
    "bytes_exchanged": shown_bytes,
}


def run_figures(result: Result) -> dict[str, Any]:
    return {name: getattr(result, name) for name in RUN_FIGURES}


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        parts = [_shown(each) for each in value]
        return ("; " if any(" " in part for part in parts) else " ").join(parts) or "none"
    if isinstance(value, dict):
        return ", ".join(f"{key} {each:.9g}" for key, each in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def print_figures(
    figures: Mapping[str, Any], as_json: bool, ranks: Ranks | None, formats: Formats | None = None
) -> None:
    if not is_first(ranks):
        return
    if as_json:
        print(json.dumps(figures))
        return
    formats = {**_RUN_FORMATS, **(formats or {})}
    for name, value in figures.items():
        if value is not None:
            typer.echo(terminal_text(f"{name.replace('_', ' '):<15} {formats.get(name, _shown)(value)}"))


def remark(text: str, ranks: Ranks | None) -> None:
    """One line on standard error."""
    if is_first(ranks):
        print("shardwork:", terminal_text(" ".join(text.splitlines())), file=sys.stderr, flush=True)
