"""When a run ends, and when it writes."""

import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from .._core import InputError

_MOST_OUTPUTS = 10**7
_USUAL_GAUGE_ROWS = 500


class Gauge(NamedTuple):
    name: str
    x: float
    y: float


def _next_multiple(interval: float | None, time: float) -> float:
    """In decimal, so that three times 0.1 is the 0.3 that the user means."""
    if interval is None:
        return math.inf
    count = int(time / interval)
    while (multiple := float(count * Decimal(repr(interval)))) <= time:
        count += 1
    return multiple


@dataclass
class Schedule:
    """There is a frame at the start and at the end, besides those that `every` and `times` ask for."""

    until: float = math.inf
    every: float | None = None
    times: list[float] = field(default_factory=list)
    gauges: list[Gauge] = field(default_factory=list)
    gauge_every: float | None = None

    def settle(self, now: float, has_step_limit: bool) -> None:
        if self.until == math.inf and not has_step_limit:
            raise InputError("the case has no end: give it `until`, or say --until or --steps")
        if not self.until >= now:
            raise InputError(f"cannot run until {self.until:g}: the time is {now:g} already")
        if self.gauges and self.gauge_every is None and 0 < self.until < math.inf:
            self.gauge_every = float(Decimal(repr(self.until)) / _USUAL_GAUGE_ROWS)
        least = self.until / _MOST_OUTPUTS if self.until < math.inf else 0
        for interval in self.every, self.gauge_every:
            if interval is not None and not least < interval < math.inf:
                raise InputError(f"the time between outputs must be above {least:g}, not {interval:g}")
        if wrong := [time for time in self.times if not 0 <= time < math.inf]:
            raise InputError(f"there can be no frame at time {wrong[0]:g}")
        if len({gauge.name for gauge in self.gauges}) < len(self.gauges):
            raise InputError("two gauges have one name")

    def next_frame(self, time: float) -> float:
        return min(
            self.until, _next_multiple(self.every, time), *(each for each in self.times if each > time)
        )

    def next_reading(self, time: float) -> float:
        return min(self.until, _next_multiple(self.gauge_every, time)) if self.gauges else math.inf
