"""What the jobs' outputs share: checking a name, writing bytes, and reading a saved result back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _core
from ._core import InputError
from .formats.npz import describe_result


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        choices = f"one of {', '.join(suffixes)}" if len(suffixes) > 1 else suffixes[0]
        raise InputError(f"{path}: the name must end in {choices}")


def write_bytes(path: Path, data: bytes | memoryview, ranks: _core.Ranks | None = None) -> None:
    """Atomically. With ranks it is collective, and their bytes follow one another."""
    _core.write_file(path, [np.frombuffer(data, np.uint8)], ranks)


def saved_figures(path: Path, job: str, version: int) -> dict[str, Any]:
    """Those of a .npz file, which must hold this job's result, in a format no newer than `version`."""
    figures = describe_result(path)
    if figures.get("job") != job:
        raise InputError(f"{path}: this is a result of {figures.get('job')}, not of {job}")
    if figures.get("version") not in range(1, version + 1):
        raise InputError(f"{path}: its format has version {figures.get('version')}: upgrade Shardwork")
    return figures
