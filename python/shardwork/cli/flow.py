"""`shardwork flow`."""

import math
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import _core
from .._core import InputError, Ranks
from .._ranks import together
from ..flow.case_file import Case, load_case
from ..flow.options import DEFAULT_PRECISION, DEFAULT_SEED, DEFAULTS, cell_counts
from ..flow.pictures import ANIMATION_SUFFIXES, Painter
from ..flow.readings import companions
from ..flow.run import Logbook, Run
from ..flow.schedule import Schedule
from ..flow.simulation import Simulation, is_checkpoint
from ..plots import PICTURE_SUFFIXES
from .common import (
    Device,
    Json,
    Memory,
    Plot,
    Shards,
    check_outputs,
    execution_options,
    print_figures,
    progress_bar,
    remark,
    run_figures,
    split_list,
)

_OUTPUT, _RESTART = "Output", "Checkpoints"
_ANIMATION_FRAMES = 50


def _start(case: Case, flags: dict[str, Any], execution: dict[str, Any]) -> tuple[Simulation, Logbook]:
    arguments = case.arguments | flags
    try:
        simulation = Simulation(case.equation, **arguments, **execution)
    except InputError as error:
        raise InputError(f"{case.name}: {error}" if case.text else str(error)) from None
    return simulation, Logbook(
        case.name, case.schedule, case.text, arguments.get("seed", DEFAULT_SEED), case.crs, case.physics
    )


def _resume(
    checkpoint: Path, case: Case | None, flags: dict[str, Any], execution: dict[str, Any]
) -> tuple[Simulation, Logbook]:
    """The checkpoint decides the physics. A case file that was edited since gives the schedule anew."""
    simulation = Simulation.resume(checkpoint, **execution)
    logbook = Logbook.from_note(simulation.note, case.name if case else checkpoint.name)
    settings = simulation.settings() | {
        "dtype": simulation.dtype.name,
        "cells": simulation.cells,
        "seed": logbook.seed,
        "case": logbook.title,
    }
    if simulation.is_flood and flags.get("scheme") == DEFAULTS.scheme:
        flags = flags | {"scheme": simulation.scheme}
    for name, value in (flags | ({"case": case.name} if case else {})).items():
        if value != settings[name]:
            raise InputError(f"{checkpoint}: its {name} is {settings[name]}, and cannot change to {value}")
    if case and logbook.run_id and case.physics != logbook.physics:
        raise InputError(
            f"{case.name}: more than its end and its output has changed since {checkpoint} was written"
        )
    if case and (case.text != logbook.case_text or logbook.schedule == Schedule()):
        if logbook.gauge_rows and case.schedule.gauges != logbook.schedule.gauges:
            raise InputError(f"{checkpoint}: its gauges cannot change")
        case.schedule.gauge_every = case.schedule.gauge_every or logbook.schedule.gauge_every
        logbook.schedule = case.schedule
    return simulation, logbook


def _listed_times(text: str) -> list[float]:
    try:
        return [float(time) for time in split_list(text) or []]
    except ValueError:
        raise InputError(f"--times must be numbers with commas between them, not '{text}'") from None


def _remark_on(figures: dict[str, Any], schedule: Schedule, ranks: Ranks | None) -> None:
    if late := [time for time in schedule.times if time > schedule.until]:
        remark(f"there is no frame at time {late[0]:g}: the run ends at {schedule.until:g}", ranks)
    ledger = figures["ledger"]
    if ledger and abs(ledger["error"]) > max(
        1e-3 * (ledger["in"] + ledger["out"]), 1e-5 * ledger["stored"] * (ledger["in"] == 0)
    ):
        remark(
            f"rounding has changed the volume by {ledger['error']:.3g} m3: consider --precision float64",
            ranks,
        )


def _warn_of_launcher(number: int, checkpoint: Path | None, ranks: Ranks | None) -> None:
    if checkpoint and ranks and number != signal.SIGUSR1:
        remark(
            "stopping: unless a line with --resume follows, the launcher has killed the ranks before "
            f"{checkpoint} could be written anew. After SIGUSR1 to mpirun they have all the time they need",
            ranks,
        )


def _report_stop(number: int, simulation: Simulation, checkpoint: Path | None, ranks: Ranks | None) -> None:
    advice = (
        f"go on with --resume {checkpoint}" if checkpoint else "with --checkpoint it could have been resumed"
    )
    remark(f"{signal.Signals(number).name} stopped the run at time {simulation.time:g}; {advice}", ranks)
    raise typer.Exit(128 + number)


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
        case = None if name is None else load_case(name, cells, ranks)
        inputs = case.inputs if case else []
        written = [path.resolve() for path in (output, plot, animation, checkpoint or resume) if path]
        if len(set(written)) < len(written):
            raise InputError("the output, the pictures and the checkpoint need a file each")
        if (
            checkpoint
            and checkpoint.is_file()
            and checkpoint.stat().st_size
            and not is_checkpoint(checkpoint)
        ):
            raise InputError(f"{checkpoint}: this is no checkpoint, and would be overwritten")
        check_outputs([output], inputs, (".nc",))
        check_outputs([plot], inputs, PICTURE_SUFFIXES)
        check_outputs([animation], inputs, ANIMATION_SUFFIXES)
        check_outputs([checkpoint, *(companions(output) if output else [])], inputs)
        asked = {"until": until, "every": every, "times": None if times is None else _listed_times(times)}

    with progress_bar(ranks) as progress:
        given = {
            "cells": cells,
            "scheme": scheme and scheme.lower(),
            "dtype": precision,
            "cfl": cfl,
            "seed": seed,
        }
        flags = {key: value for key, value in given.items() if value is not None}
        if resume:
            simulation, logbook = _resume(resume, case, flags, execution)
        elif case:
            simulation, logbook = _start(case, flags, execution)
        schedule = logbook.schedule
        vars(schedule).update({key: value for key, value in asked.items() if value is not None})
        if animation and schedule.every is None and not schedule.times and 0 < schedule.until < math.inf:
            schedule.every = schedule.until / _ANIMATION_FRAMES
        schedule.complete(simulation.time, steps is not None)

        painter = Painter(simulation, field, ranks)
        run = Run(
            simulation,
            logbook,
            ranks,
            progress,
            output,
            checkpoint,
            checkpoint_every,
            painter.keep_frame if animation else lambda: None,
            lambda number: _warn_of_launcher(number, checkpoint, ranks),
        )
        run.begin(resume is not None, steps)
        if run.dropped_frames:
            remark(
                f"{output}: {run.dropped_frames} frames after time {simulation.time:g} are dropped, "
                "to be made again",
                ranks,
            )
        if animation and resume and output:
            painter.keep_earlier_frames(output)
        if stopped_by := run.finish():
            _report_stop(stopped_by, simulation, checkpoint, ranks)
        figures = {"case": logbook.title} | simulation.figures() | {"initial_totals": logbook.initial_totals}
        figures["series"] = (case and case.series_read) or None
        _remark_on(figures, schedule, ranks)
        progress("drawing", 0)
        if plot:
            painter.draw(plot, logbook.title)
        if animation:
            painter.animate(animation, logbook.title)
    print_figures(figures | run_figures(simulation), as_json, ranks)
