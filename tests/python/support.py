"""Runs the command line, and makes inputs that are the same on every machine."""

import contextlib
import io
import json
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from shardwork.cli import app
from shardwork.formats.shares import Share

TESTS = Path(__file__).parent
ROOT = TESTS.parents[1]


def run_python(*arguments, ranks=None):
    launcher = [] if ranks is None else [ROOT / "scripts" / "on-ranks", ranks]
    command = [str(each) for each in (*launcher, sys.executable, *arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, check=False)


def figures(*arguments, ranks=None):
    done = run_python("-m", "shardwork", *arguments, "--json", ranks=ranks)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments, ranks=None):
    """The one line that a user's mistake gets."""
    done = run_python("-m", "shardwork", *arguments, ranks=ranks)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    lines = done.stderr.splitlines()
    (line,) = lines if ranks is None else [line for line in lines if line.startswith("shardwork:")]
    return line


def summary(*arguments):
    """As `figures`, in this process, which is much quicker. A user's mistake raises."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        app([*map(str, arguments), "--json"], standalone_mode=False)
    return json.loads(printed.getvalue())


def rewritten(path, **members):
    np.savez(path, **dict(np.load(path)) | members)
    return path


def shares(count):
    """What each of so many ranks would read of one file."""
    return [Share(Fraction(rank, count), Fraction(rank + 1, count)) for rank in range(count)]


class Block(NamedTuple):
    """Fenced code on a page of the manual."""

    page: str
    line: int
    language: str
    text: str

    @property
    def file_name(self):
        """A block that shows a file names it in a comment on its first line."""
        named = re.match(r"(?:#|//) (\S+\.\w+)\n", self.text)
        return named and named[1]


def blocks_of(page):
    text = (ROOT / page).read_text()
    fences = re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)
    return [Block(page, text.count("\n", 0, fence.start()) + 1, *fence.groups()) for fence in fences]


def hashed(count, seed=0):
    """Seeded 64-bit words from integer arithmetic alone, so that no NumPy release changes them."""
    words = (np.arange(count, dtype=np.uint64) + np.uint64(1 + (seed << 40))) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        words = (words ^ (words >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return words ^ (words >> np.uint64(32))


def uniform(shape, seed=0):
    return (hashed(int(np.prod(shape)), seed) >> np.uint64(11)).reshape(shape) / 2.0**53


def write_anndata(path, components, names):
    """As much of an .h5ad file as we read."""
    import h5py

    with h5py.File(path, "w") as file:
        file["X"], file["obsm/X_pca"] = np.ones((len(names), 3), np.float32), components
        file["obs/barcode"] = np.array(names, object)
        file["obs"].attrs["_index"] = "barcode"
