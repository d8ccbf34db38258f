"""What `shardwork flow` does: one run, or one for each storm and then their envelope."""

import math
import signal
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import typer

from .._core import InputError, Ranks, TimeTable
from .._execution import Progress
from .._files import check_outputs
from .._ranks import is_first, together
from ..flow.case_file import Case
from ..flow.envelope import CRITICAL_STORM, worst_of, write_envelope
from ..flow.hydrographs import NO_HYDROGRAPHS, draw_hydrographs
from ..flow.options import DEFAULTS
from ..flow.pictures import ANIMATION_SUFFIXES, Painter
from ..flow.readings import MAPS, beside, companions
from ..flow.run import Logbook, Run
from ..flow.schedule import Schedule
from ..flow.simulation import Simulation, is_checkpoint
from ..plots import PICTURE_SUFFIXES
from .common import remark, run_figures

_ANIMATION_FRAMES = 50


@dataclass(frozen=True)
class Files:
    output: Path | None
    plot: Path | None
    hydrographs: Path | None
    animation: Path | None
    checkpoint: Path | None
    resume: Path | None

    def check(self, inputs: list[Path]) -> None:
        checkpoint, pictures = self.checkpoint, [self.plot, self.hydrographs]
        written = [
            path.resolve()
            for path in (self.output, *pictures, self.animation, checkpoint or self.resume)
            if path
        ]
        if len(set(written)) < len(written):
            raise InputError("the output, the pictures and the checkpoint need a file each")
        if (
            checkpoint
            and checkpoint.is_file()
            and checkpoint.stat().st_size
            and not is_checkpoint(checkpoint)
        ):
            raise InputError(f"{checkpoint}: this is no checkpoint, and would be overwritten")
        check_outputs([self.output], inputs, (".nc",))
        check_outputs(pictures, inputs, PICTURE_SUFFIXES)
        check_outputs([self.animation], inputs, ANIMATION_SUFFIXES)
        check_outputs([checkpoint, *(companions(self.output) if self.output else [])], inputs)

    def of_storm(self, storm: str) -> "Files":
        paths = [getattr(self, each.name) for each in fields(self)]
        return Files(*(path and beside(path, storm + path.suffix) for path in paths))


@dataclass(frozen=True)
class Request:
    """What the command line says besides the case and the files."""

    flags: dict[str, Any]
    """They override the case's arguments."""
    schedule: dict[str, Any]
    steps: int | None
    field: str | None
    dry_depth: float | None
    checkpoint_seconds: float
    execution: dict[str, Any]
    ranks: Ranks | None


class Outcome(NamedTuple):
    figures: dict[str, Any]
    simulation: Simulation
    painter: Painter
    gauges: TimeTable


def _start(case: Case, flags: dict[str, Any], execution: dict[str, Any]) -> tuple[Simulation, Logbook]:
    try:
        simulation = Simulation(case.equation, **case.arguments | flags, **execution)
    except InputError as error:
        raise InputError(f"{case.name}: {error}" if case.text else str(error)) from None
    return simulation, Logbook.of(case, flags)


def _resume(
    checkpoint: Path, case: Case | None, flags: dict[str, Any], execution: dict[str, Any]
) -> tuple[Simulation, Logbook]:
    """The checkpoint decides the physics. A case file that was edited since gives the schedule anew."""
    simulation = Simulation.resume(checkpoint, **execution)
    logbook = Logbook.from_note(simulation.note, case.title if case else checkpoint.name)
    settings = simulation.settings() | {
        "dtype": simulation.dtype.name,
        "cells": simulation.cells,
        "seed": logbook.seed,
        "coarsen": simulation.coarsen,
        "case": logbook.title,
    }
    if simulation.is_flood and flags.get("scheme") == DEFAULTS.scheme:
        flags = flags | {"scheme": simulation.scheme}
    for name, value in (flags | ({"case": case.title} if case else {})).items():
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


def run_case(case: Case | None, files: Files, request: Request, progress: Progress) -> Outcome:
    """Without a case it resumes."""
    ranks, output, checkpoint, animation = request.ranks, files.output, files.checkpoint, files.animation
    if files.resume:
        simulation, logbook = _resume(files.resume, case, request.flags, request.execution)
    elif case:
        simulation, logbook = _start(case, request.flags, request.execution)
    schedule = logbook.schedule
    vars(schedule).update(request.schedule)
    if animation and schedule.every is None and not schedule.times and 0 < schedule.until < math.inf:
        schedule.every = schedule.until / _ANIMATION_FRAMES

    dry_depth = case.dry_depth if case and request.dry_depth is None else request.dry_depth
    painter = Painter(simulation, request.field, ranks, dry_depth)
    if files.hydrographs and not (simulation.is_flood and (schedule.gauges or simulation.flows())):
        raise InputError(NO_HYDROGRAPHS)
    run = Run(
        simulation,
        logbook,
        ranks,
        output,
        progress,
        checkpoint,
        request.checkpoint_seconds,
        painter.keep_frame if animation else lambda: None,
        lambda number: _warn_of_launcher(number, checkpoint, ranks),
    )
    run.begin(files.resume is not None, request.steps)
    if run.dropped_frames:
        remark(
            f"{output}: {run.dropped_frames} frames after time {simulation.time:g} are dropped, "
            "to be made again",
            ranks,
        )
    if animation and files.resume and output:
        painter.keep_earlier_frames(output)
    if stopped_by := run.finish():
        _report_stop(stopped_by, simulation, checkpoint, ranks)
    figures = {"case": logbook.title} | simulation.figures() | {"initial_totals": logbook.initial_totals}
    figures["series"] = (case and case.series_read) or None
    figures["peak_flows"] = _peak_flows(gauges := run.records.gauges) or None
    _remark_on(figures, schedule, ranks)
    progress("drawing", 0)
    if files.plot:
        painter.draw(files.plot, logbook.title)
    if files.hydrographs:
        draw_hydrographs({"": gauges}, simulation.start, files.hydrographs, ranks)
    if animation:
        painter.animate(animation, logbook.title)
    return Outcome(figures | run_figures(simulation), simulation, painter, gauges)


def _peak_flows(gauges: TimeTable) -> dict[str, float]:
    columns = zip(gauges.columns, zip(*gauges.rows, strict=True), strict=False)
    return {
        name.removesuffix("_flow"): max(values, key=abs) for name, values in columns if name.endswith("_flow")
    }


def _check_storms(first: Case, load: Callable[[str], Case], files: Files, field: str) -> None:
    """A mistake in the last storm should not wait for the others to run."""
    if files.checkpoint or files.resume:
        raise InputError(
            f"a checkpoint holds one storm: choose it with --storm, from {', '.join(first.storms)}"
        )
    if files.plot and field not in MAPS:
        raise InputError(f"the picture of several storms shows one of {', '.join(MAPS)}")
    for storm in first.storms:
        inputs = (first if storm == first.storm else load(storm)).inputs
        files.check(inputs)
        files.of_storm(storm).check(inputs)
        check_outputs([files.output and beside(files.output, CRITICAL_STORM)], inputs)


def run_storms(
    first: Case, load: Callable[[str], Case], files: Files, request: Request, progress: Progress
) -> list[dict[str, Any]]:
    """Each storm writes files with its name in theirs. The envelope takes the names that were given."""
    ranks, field = request.ranks, request.field or "max_depth"
    with together(ranks):
        _check_storms(first, load, files, field)
    figures, samples, gauges = [], [], {}
    outcome = None
    for storm in first.storms:
        outcome = None  # frees the last storm's memory
        with together(ranks):
            case = first if storm == first.storm else load(storm)
        outcome = run_case(case, files.of_storm(storm), replace(request, field=field), progress)
        figures.append(outcome.figures)
        gauges[storm] = outcome.gauges
        samples += [outcome.painter.sample()] if files.plot else []
    assert outcome is not None
    with together(ranks):
        if files.output and is_first(ranks):
            outputs = [beside(files.output, f"{storm}.nc") for storm in first.storms]
            write_envelope(files.output, outputs, outcome.simulation.dtype)
    if files.plot:
        outcome.painter.draw(files.plot, first.name, worst_of(field, samples))
    if files.hydrographs:
        draw_hydrographs(gauges, None, files.hydrographs, ranks)
    return figures
