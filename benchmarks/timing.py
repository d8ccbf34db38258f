"""Timing for the CPU benchmarks."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def median_seconds(call: Callable[[], T], repeats: int = 5, warm_up: bool = True) -> tuple[float, T]:
    """The median time of a call, and its last result. Calls that take many seconds need no warm-up."""
    result = call() if warm_up else None
    times = []
    for _ in range(repeats):
        del result
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result
