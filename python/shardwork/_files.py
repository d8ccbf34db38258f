"""What the jobs' outputs share: checking a name, and writing bytes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from . import _core
from ._core import InputError


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        choices = f"one of {', '.join(suffixes)}" if len(suffixes) > 1 else suffixes[0]
        raise InputError(f"{path}: the name must end in {choices}")


def write_bytes(path: Path, data: bytes | memoryview, ranks: _core.Ranks | None = None) -> None:
    """Atomically. With ranks it is collective, and their bytes follow one another."""
    _core.write_file(path, [np.frombuffer(data, np.uint8)], ranks)
