"""Timing for the benchmarks in Python."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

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


def gpu_row(name: str, ours: Callable[[], Any], plain: Callable[[], Any] | None = None) -> None:
    """Prints the milliseconds of a call, and of the plain PyTorch that it replaces."""
    import torch

    def milliseconds(call: Callable[[], Any]) -> str:
        def finish() -> tuple[Any, None]:
            return call(), torch.cuda.synchronize()

        taken = 1000 * median_seconds(finish)[0]
        if taken < 5:  # five such calls are too few for a steady median
            taken = 1000 * median_seconds(finish, 101)[0]
        return f"{taken:,.0f}" if taken >= 100 else f"{taken:.3g}"

    print(f"| {name} | {milliseconds(ours)} | {milliseconds(plain) if plain else ''} |", flush=True)


def peer_row(name: str, ours: float, peer: str, theirs: float) -> None:
    shown = [f"{1000 * seconds:,.{0 if seconds > 0.01 else 2}f}" for seconds in (ours, theirs)]
    print(f"| {name} | {shown[0]} | {peer} | {shown[1]} | {theirs / ours:.1f} |", flush=True)
