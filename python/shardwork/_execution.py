"""The options that every job takes, and the checks of plain arguments."""

import enum
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from . import _core
from ._core import InputError

if TYPE_CHECKING:
    from .context import Context

Progress: TypeAlias = Callable[[str, float], None]

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?(b?)\s*", re.IGNORECASE)
_MOST_BYTES = 2**62
Choice = TypeVar("Choice", bound=enum.Enum)


def choice(option: str, name: str, choices: type[Choice]) -> Choice:
    if not isinstance(name, str) or name not in choices.__members__:
        *others, last = choices.__members__
        raise InputError(f"{option} must be {', '.join(others)} or {last}, not {name!r}")
    return choices[name]


def number(value: Any, name: str) -> float:
    try:
        if not isinstance(value, str | bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a number, not {value!r}")


def whole_number(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}") from None


def count_from(value: Any, name: str) -> int:
    """Cut to what int64 holds, so that the job itself can say what is out of range."""
    return max(-(2**62), min(whole_number(value, name), 2**62))


def seed_from(value: Any) -> int:
    return whole_number(value, "the seed") % 2**64


def parse_memory(memory: int | str) -> int:
    """Bytes from a number, or from text such as "8GiB", "8G" (the same) or "500MB"."""
    if isinstance(memory, str):
        match = _SIZE.fullmatch(memory)
        if match is None:
            raise InputError(f"cannot read the memory budget '{memory}': write it as 8GiB or 500MB")
        amount, prefix, binary, byte = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        size = float(amount) * (1000 if byte and not binary else 1024) ** power
    else:
        size = number(memory, "the memory budget")
    if not size >= 1:
        raise InputError(f"the memory budget must be positive, not {memory}")
    return int(min(size, _MOST_BYTES))


def check_progress(progress: Progress | None) -> None:
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function of a stage and a fraction, not {progress!r}")


@contextmanager
def _listening(listener: Progress | None) -> Iterator[None]:
    token = _core.progress_listener.set(listener)
    try:
        yield
    finally:
        _core.progress_listener.reset(token)


@contextmanager
def on_progress(progress: Progress | None) -> Iterator[None]:
    """Within the block, `progress(stage, fraction)` hears this thread's jobs and operations.

    Raise from it to stop them.
    """
    check_progress(progress)
    outer = _core.progress_listener.get()

    def tell(stage: str, fraction: float) -> None:
        with _listening(None):  # a job that a listener starts is not reported to it
            for listener in (progress, outer):
                if listener is not None:
                    listener(stage, fraction)

    with _listening(outer if progress is None else tell):
        yield


def native_context(context: "Context") -> _core.Context:
    native = getattr(context, "_native", None)
    if not isinstance(native, _core.Context):
        raise InputError(f"context must be a shardwork.Context, not {type(context).__name__}")
    return native


def make_execution(
    device: str,
    shards: int | None,
    memory: int | str | None,
    ranks: _core.Ranks | None,
    progress: Progress | None,
    context: "Context | None" = None,
) -> _core.Execution:
    if shards is not None and not 1 <= whole_number(shards, "shards") <= _core.max_shards:
        raise InputError(f"shards must be between 1 and {_core.max_shards}, not {shards}")
    check_progress(progress)
    budget = 0 if memory is None else parse_memory(memory)
    native = None if context is None else native_context(context)
    return _core.Execution(str(device).lower(), int(shards or 0), budget, ranks, progress, native)
