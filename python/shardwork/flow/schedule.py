"""When a run ends, and when it writes, as a case file and a checkpoint's note have it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .. import _core

_NO_END = _core.Schedule().until


class Gauge(NamedTuple):
    name: str
    x: float
    y: float


@dataclass
class Schedule:
    """There is a frame at the start and at the end, besides those that `every` and `times` ask for."""

    until: float = _NO_END
    every: float | None = None
    times: list[float] = field(default_factory=list)
    gauges: list[Gauge] = field(default_factory=list)
    gauge_every: float | None = None

    def native(self) -> _core.Schedule:
        gauges = [_core.Gauge(*gauge) for gauge in self.gauges]
        return _core.Schedule(self.until, self.every, self.times, gauges, self.gauge_every)

    def complete(self, now: float, has_step_limit: bool, has_flows: bool = False) -> None:
        """Checks it, and fixes the gauges' interval, so that resuming to a later end keeps it."""
        self.gauge_every = _core.checked_schedule(self.native(), now, has_step_limit, has_flows).gauge_every
