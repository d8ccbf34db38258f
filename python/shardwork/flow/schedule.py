"""When a run ends, and when it writes."""

import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from .._core import InputError, next_multiple

_MOST_OUTPUTS = 10**7
_USUAL_GAUGE_ROWS = 500


class Gauge(NamedTuple):
    name: str
    x: float
    y: float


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
        regular = math.inf if self.every is None else next_multiple(self.every, time)
        return min(self.until, regular, *(each for each in self.times if each > time))
