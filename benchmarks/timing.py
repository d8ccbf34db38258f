"""Timing for the benchmarks in Python."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")


def skip(reason: str) -> NoReturn:
    """A benchmark that prints nothing leaves its table as it is."""
    print(f"skipped: {reason}", file=sys.stderr)
    sys.exit()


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
