"""A whole run: advances a simulation along its schedule, and writes its frames, readings and checkpoints."""

import json
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .._core import Ranks
from .._execution import Progress
from .._ranks import gather, is_first, together
from .frames import FrameFile
from .readings import GaugeLog, Rows, beside, companions, write_maps, write_table
from .schedule import Gauge, Schedule
from .simulation import Simulation

_SECONDS_A_STRETCH = 0.1


@dataclass
class Logbook:
    """What a run knows besides the simulation. A checkpoint carries it as its note."""

    title: str
    schedule: Schedule
    case_text: str = ""
    seed: int = 0
    crs: str = ""
    physics: str = ""
    run_id: str = ""
    initial_totals: dict[str, float] = field(default_factory=dict)
    gauge_rows: Rows = field(default_factory=list)
    ledger_rows: Rows = field(default_factory=list)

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


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    noted: list[int] = []
    before = {
        each: signal.signal(each, lambda number, _: noted.append(number))
        for each in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield noted
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@dataclass
class Run:
    """All calls are collective."""

    simulation: Simulation
    logbook: Logbook
    ranks: Ranks | None
    progress: Progress
    output: Path | None
    checkpoint: Path | None
    checkpoint_seconds: float
    on_frame: Callable[[], None]
    dropped_frames: int = 0
    _frames: FrameFile | None = None

    def __post_init__(self) -> None:
        schedule = self.logbook.schedule
        self._gauges = GaugeLog(
            self.simulation, schedule.gauges, schedule.gauge_every, self.logbook.gauge_rows
        )

    def _note_frame(self) -> None:
        self.on_frame()
        rows, now = self.logbook.ledger_rows, self.simulation.time
        if self.simulation.is_flood and not (rows and rows[-1]["time"] == now):
            rows.append({"time": now} | self.simulation.ledger())

    def begin(self, is_resumed: bool) -> None:
        simulation, logbook = self.simulation, self.logbook
        logbook.run_id = logbook.run_id or f"{simulation.digest} {logbook.physics}".strip()
        logbook.initial_totals = logbook.initial_totals or simulation.totals()
        if not is_resumed:
            self._note_frame()
            self._gauges.read_now()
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

    def _write_tables(self) -> None:
        if self.output:
            write_table(beside(self.output, "gauges.csv"), self.logbook.gauge_rows, self.ranks)
            write_table(beside(self.output, "ledger.csv"), self.logbook.ledger_rows, self.ranks)

    def _save(self) -> None:
        if self.checkpoint:
            self.simulation.save(self.checkpoint, self.logbook.as_note())

    def _go(self, last_step: int, signals: list[int]) -> int:
        simulation, schedule = self.simulation, self.logbook.schedule
        stretch, saved_at, first_step = 1, time.monotonic(), simulation.steps
        while simulation.time < schedule.until and simulation.steps < last_step:
            frame = schedule.next_frame(simulation.time)
            started, steps = time.monotonic(), min(stretch, last_step - simulation.steps)
            self._gauges.advance(frame, steps)
            is_quick = time.monotonic() - started < _SECONDS_A_STRETCH / 2 and simulation.time < frame
            self.progress(
                "advancing",
                max(
                    simulation.time / schedule.until,
                    (simulation.steps - first_step) / (last_step - first_step),
                ),
            )
            if simulation.time == schedule.until:
                self._gauges.read_now()
            if simulation.time == frame or simulation.steps == last_step:
                self._note_frame()
                if self._frames:
                    self._frames.append()
            news = gather(
                self.ranks,
                (max(signals, default=0), is_quick, time.monotonic() - saved_at >= self.checkpoint_seconds),
            )
            if stopped_by := max(number for number, _, _ in news):
                return stopped_by
            stretch *= 2 if news[0][1] else 1
            if news[0][2]:
                self._save()
                self._write_tables()
                saved_at = time.monotonic()
        return 0

    def finish(self, steps: int | None) -> int:
        """Runs to the end, or for so many steps. Returns the signal that stopped it early, or 0."""
        with _noting_signals() as signals:
            try:
                stopped_by = self._go(2**62 if steps is None else self.simulation.steps + steps, signals)
                self._save()
            finally:
                self._write_tables()
        if self.output and self.simulation.is_flood:
            write_maps(self.output, self.simulation, self.logbook.crs, self.ranks)
        if self._frames:
            self._frames.close()
        return stopped_by
