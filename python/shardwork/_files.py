"""What the jobs' outputs share: checking a name, and writing bytes."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from . import _core
from ._core import FileError, InputError


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        choices = f"one of {', '.join(suffixes)}" if len(suffixes) > 1 else suffixes[0]
        raise InputError(f"{path}: the name must end in {choices}")


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False  # reading or writing it will say why


def check_outputs(
    outputs: Iterable[Path | None], inputs: Sequence[Path], suffixes: Sequence[str] | None = None
) -> None:
    """Refuse now what would otherwise fail, or do harm, after the work is done."""
    for path in filter(None, outputs):
        if suffixes is not None:
            check_suffix(path, suffixes)
        if not os.access(path.parent, os.W_OK | os.X_OK) or os.path.isdir(path):  # noqa: PTH112 (no error for a long name)
            raise FileError(f"{path}: cannot write: its folder is missing or read-only, or it is a folder")
        if any(_is_same_file(path, each) for each in inputs):
            raise InputError(f"{path}: this is an input, and would be overwritten")


def write_bytes(path: Path, data: bytes | memoryview, ranks: _core.Ranks | None = None) -> None:
    """Atomically. With ranks it is collective, and their bytes follow one another."""
    _core.write_file(path, [np.frombuffer(data, np.uint8)], ranks)
