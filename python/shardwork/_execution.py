"""The options that every job takes, and the checks of plain arguments."""

import enum
import operator
import re
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from . import _core
from ._core import InputError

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


def make_execution(
    device: str,
    shards: int | None,
    memory: int | str | None,
    ranks: _core.Ranks | None,
    progress: Progress | None,
) -> _core.Execution:
    if shards is not None and not 1 <= whole_number(shards, "shards") <= _core.max_shards:
        raise InputError(f"shards must be between 1 and {_core.max_shards}, not {shards}")
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function of a stage and a fraction, not {progress!r}")
    budget = 0 if memory is None else parse_memory(memory)
    return _core.Execution(str(device).lower(), int(shards or 0), budget, ranks, progress)
