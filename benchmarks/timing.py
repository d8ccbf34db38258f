"""Timing for the CPU benchmarks."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def median_seconds(call: Callable[[], T], repeats: int = 5) -> tuple[float, T]:
    """The median time of a call after one warm-up, and its last result."""
    result = call()
    times = []
    for _ in range(repeats):
        del result
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result
