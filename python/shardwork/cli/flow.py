"""`shardwork flow`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .. import _core
from .._core import InputError
from .._ranks import together
from ..flow.case_file import Case, load_case
from ..flow.options import DEFAULT_PRECISION, cell_counts
from .common import (
    Device,
    Json,
    Memory,
    Plot,
    Shards,
    execution_options,
    print_figures,
    progress_bar,
    split_list,
)
from .flow_runs import Files, Request, run_case, run_storms

_FLOODS, _OUTPUT, _RESTART = "Floods", "Output", "Checkpoints"


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _listed_times(text: str) -> list[float]:
    try:
        return [float(time) for time in split_list(text) or []]
    except ValueError:
        raise InputError(f"--times must be numbers with commas between them, not '{text}'") from None


def flow(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(metavar="CASE", help=f"A .toml file, or one of {', '.join(_core.flow_case_names())}."),
    ] = None,
    cells: Annotated[
        tuple[int, int] | None, typer.Option(metavar="NX NY", help="Over the same domain.")
    ] = None,
    until: Annotated[float | None, typer.Option(help="The time at which to end.")] = None,
    steps: Annotated[
        int | None, typer.Option(min=0, max=2**60, help="End after so many further steps, if that is sooner.")
    ] = None,
    scheme: Annotated[
        str | None,
        typer.Option(
            help="lax-friedrichs, force, hll, hll2, kp07, kp07-split; hllc for gas, waf for water. "
            "A flood has its own."
        ),
    ] = None,
    precision: Annotated[
        str | None, typer.Option(help="float32 or float64.", show_default=DEFAULT_PRECISION)
    ] = None,
    cfl: Annotated[float | None, typer.Option(help="The Courant number; by default the scheme's.")] = None,
    seed: Annotated[int | None, typer.Option(help="For the ripples of kelvin-helmholtz.")] = None,
    coarsen: Annotated[
        int | None,
        typer.Option(
            min=1, help="Compute on cells of so many pixels of terrain a side.", rich_help_panel=_FLOODS
        ),
    ] = None,
    storm: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Run only this one of the case's storms.", rich_help_panel=_FLOODS),
    ] = None,
    hydrographs: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Draw the flows and the gauges.", rich_help_panel=_FLOODS),
    ] = None,
    dry_depth: Annotated[
        float | None,
        typer.Option(
            metavar="METRES", help="Pictures show no water that is shallower.", rich_help_panel=_FLOODS
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.nc",
            help="Frames. A flood's maps and tables go beside it.",
            rich_help_panel=_OUTPUT,
        ),
    ] = None,
    every: Annotated[
        float | None, typer.Option(help="The time between frames.", rich_help_panel=_OUTPUT)
    ] = None,
    times: Annotated[
        str | None, typer.Option(metavar="T,T", help="Times of frames.", rich_help_panel=_OUTPUT)
    ] = None,
    field: Annotated[
        str | None, typer.Option(help="What to draw: a field's name, or schlieren.", rich_help_panel=_OUTPUT)
    ] = None,
    animation: Annotated[
        Path | None,
        typer.Option(metavar="FILE.gif", help="Draw every frame; 50 unless told.", rich_help_panel=_OUTPUT),
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Written at intervals, on SIGINT, SIGTERM or SIGUSR1, and at the end.",
            rich_help_panel=_RESTART,
        ),
    ] = None,
    checkpoint_every: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="Of the wall clock.", rich_help_panel=_RESTART)
    ] = 300,
    resume: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Carry on from a checkpoint, on any split.", rich_help_panel=_RESTART
        ),
    ] = None,
    device: Device = "auto",
    shards: Shards = None,
    memory: Memory = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Run a gas or shallow-water flow, or a flood over terrain."""
    ranks = context.obj
    with together(ranks):
        execution = execution_options(device, shards, memory, ranks)
        if name is None and resume is None:
            raise InputError(f"give a .toml file, --resume, or a case: {', '.join(_core.flow_case_names())}")
        cells = cells and cell_counts(cells)

        def load(storm: str | None) -> Case:
            return load_case(str(name), cells, ranks, storm, coarsen)

        case = None if name is None else load(storm)
        files = Files(output, plot, hydrographs, animation, checkpoint, resume)
        files.check(case.inputs if case else [])
        request = Request(
            _given(
                cells=cells,
                scheme=scheme and scheme.lower(),
                dtype=precision,
                cfl=cfl,
                seed=seed,
                coarsen=coarsen,
            ),
            _given(until=until, every=every, times=None if times is None else _listed_times(times)),
            steps,
            field,
            dry_depth,
            checkpoint_every,
            execution,
            ranks,
        )

    with progress_bar(ranks) as progress:
        if case and storm is None and len(case.storms) > 1:
            runs = run_storms(case, load, files, request, progress)
        else:
            runs = [run_case(case, files, request, progress).figures]
    for figures in [{"storms": runs}] if as_json and len(runs) > 1 else runs:
        print_figures(figures, as_json, ranks)
