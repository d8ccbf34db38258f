"""Sizes that a header claims, where compression keeps them from being checked against the file's."""

import os
from pathlib import Path

from .._core import InputError


def refuse_beyond_memory(path: Path, what: str, claimed_bytes: int) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if claimed_bytes > memory:
        raise InputError(
            f"{path}: it claims {what}: {claimed_bytes / 2**30:,.0f} GiB, and this machine has "
            f"{memory / 2**30:,.0f} GiB of memory"
        )
