"""A whole run: advances a simulation along its schedule, and writes its frames, readings and checkpoints."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .._core import FlowRun, InputError, Ranks, RunRecords
from .._execution import Progress
from .._ranks import gather, is_first, together
from .case_file import Case
from .frames import FrameFile
from .options import DEFAULT_SEED
from .readings import Rows, beside, companions, rows_of, table_of, write_maps, write_table
from .schedule import Gauge, Schedule
from .simulation import Simulation
from .stop_signals import noting_signals

_SECONDS_A_STRETCH = 0.1


@dataclass
class Logbook:
    """What a run knows besides the simulation. A checkpoint carries it as its note."""

    title: str
    schedule: Schedule
    case_text: str = ""
    seed: int = DEFAULT_SEED
    crs: str = ""
    physics: str = ""
    run_id: str = ""
    initial_totals: dict[str, float] = field(default_factory=dict)
    gauge_rows: Rows = field(default_factory=list)
    ledger_rows: Rows = field(default_factory=list)

    @classmethod
    def of(cls, case: Case, options: Mapping[str, Any]) -> "Logbook":
        """`options` override the case's arguments."""
        seed = options.get("seed", case.arguments.get("seed", DEFAULT_SEED))
        return cls(case.title, case.schedule, case.text, seed, case.crs, case.physics)

    def as_note(self) -> str:
        return json.dumps({"shardwork_run": asdict(self)})

    @classmethod
    def from_note(cls, note: str, title: str) -> "Logbook":
        """A checkpoint that a program saved has a note of its own, or none."""
        if not note.startswith('{"shardwork_run"'):
            return cls(title, Schedule())
        entries = json.loads(note)["shardwork_run"]
        schedule = Schedule(**entries.pop("schedule"))
        schedule.gauges = [Gauge(*gauge) for gauge in schedule.gauges]
        return cls(schedule=schedule, **entries)


@dataclass
class Run:
    """All calls are collective."""

    simulation: Simulation
    logbook: Logbook
    ranks: Ranks | None
    output: Path | None
    progress: Progress = lambda *_: None
    checkpoint: Path | None = None
    checkpoint_seconds: float = math.inf
    on_frame: Callable[[], None] = lambda: None
    on_signal: Callable[[int], None] = lambda _: None
    """Called at once, on another thread, whatever the run is doing."""
    dropped_frames: int = 0
    _frames: FrameFile | None = None
    _native: FlowRun = field(init=False)

    def begin(self, is_resumed: bool, steps: int | None) -> None:
        """With `steps` the run ends after so many, if that is sooner."""
        simulation, logbook = self.simulation, self.logbook
        logbook.run_id = logbook.run_id or f"{simulation.digest} {logbook.physics}".strip()
        logbook.initial_totals = logbook.initial_totals or simulation.totals()
        self._follow_schedule(is_resumed, steps)
        if not is_resumed:
            self.on_frame()
        if self.output:
            self._frames = FrameFile(self.output, simulation, self.ranks)
            if is_resumed and gather(self.ranks, self.output.exists())[0]:
                self.dropped_frames = self._frames.carry_on(logbook.run_id)
            else:
                self._frames.create(
                    {
                        "title": logbook.title,
                        "case_file": logbook.case_text,
                        "seed": str(logbook.seed),
                        "run": logbook.run_id,
                    },
                    logbook.crs,
                )
                with together(self.ranks):
                    for stale in companions(self.output) * is_first(self.ranks):
                        stale.unlink(missing_ok=True)

    def _follow_schedule(self, is_resumed: bool, steps: int | None) -> None:
        simulation, logbook = self.simulation, self.logbook
        logbook.schedule.complete(simulation.time, steps is not None, bool(simulation.flows()))
        earlier = (
            RunRecords(table_of(logbook.gauge_rows), table_of(logbook.ledger_rows)) if is_resumed else None
        )
        self._native = FlowRun(simulation._native, logbook.schedule.native(), steps, earlier)

    def extend(self, until: float) -> None:
        """Moves the end to a later time."""
        self._update_logbook()
        self.logbook.schedule.until = until
        self._follow_schedule(True, None)

    def advance(self, most_steps: int, pause: float = math.inf) -> bool:
        """Goes on to the next frame at most, and writes it. Returns whether it has reached one."""
        if is_frame := self._native.advance(most_steps, pause):
            self.on_frame()
            if self._frames:
                self._frames.append()
        return is_frame

    def advance_to(self, time: float, most_steps: int) -> None:
        simulation, first_step = self.simulation, self.simulation.steps
        if time < simulation.time:
            raise InputError(f"cannot go back to time {time:g}: it is {simulation.time:g} already")
        while (
            simulation.time < time and simulation.steps - first_step < most_steps and not self._native.is_over
        ):
            self.advance(most_steps - (simulation.steps - first_step), time)

    @property
    def records(self) -> RunRecords:
        return self._native.records

    def _update_logbook(self) -> None:
        records = self.records
        self.logbook.gauge_rows, self.logbook.ledger_rows = rows_of(records.gauges), rows_of(records.ledger)

    def write_tables(self) -> None:
        if self.output:
            self._update_logbook()
            write_table(beside(self.output, "gauges.csv"), self.logbook.gauge_rows, self.ranks)
            write_table(beside(self.output, "ledger.csv"), self.logbook.ledger_rows, self.ranks)

    def _save(self) -> None:
        if self.checkpoint:
            self._update_logbook()
            self.simulation.save(self.checkpoint, self.logbook.as_note())

    def _go(self, signals: list[int]) -> int:
        """Advances in stretches of steps, between which it looks at the signals and the wall clock."""
        stretch, saved_at = 1, time.monotonic()
        while not self._native.is_over:
            started = time.monotonic()
            is_frame = self.advance(stretch)
            seconds = time.monotonic() - started
            self.progress("advancing", self._native.fraction_done)
            since_saved = time.monotonic() - saved_at
            of_all_ranks = gather(self.ranks, (max(signals, default=0), seconds, since_saved))
            stopped_by, seconds, since_saved = map(max, zip(*of_all_ranks, strict=True))
            if stopped_by:
                return int(stopped_by)
            if seconds > _SECONDS_A_STRETCH:
                stretch = max(1, stretch // 2)
            elif seconds < _SECONDS_A_STRETCH / 2 and not is_frame:
                stretch *= 2
            if since_saved >= self.checkpoint_seconds:
                self._save()
                self.write_tables()
                saved_at = time.monotonic()
        return 0

    def finish(self) -> int:
        """Runs to the end. Returns the signal that stopped it early, or 0."""
        with noting_signals(self.on_signal) as signals:
            try:
                stopped_by = self._go(signals)
                self.simulation._read_report()
                self._save()
            finally:
                self.write_tables()
        self.write_maps()
        self.close()
        return stopped_by

    def write_maps(self) -> None:
        if self.output and self.simulation.is_flood:
            write_maps(self.output, self.simulation, self.logbook.crs, self.ranks)

    def close(self) -> None:
        if self._frames:
            self._frames.close()
