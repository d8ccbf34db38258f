"""A rank's rows of a format that is lines of numbers."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import InputError
from .shares import Share

_LONGEST_LINE = 1 << 20


def header_lines(file: BinaryIO) -> Iterator[tuple[int, list[str]]]:
    """The number and the words, in lower case, of each line that has any. The file then stands below it."""
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
        if words := line.decode("utf-8-sig", "replace").lower().split():
            yield number, words


def are_counts(words: list[str]) -> bool:
    return all(word.isdecimal() and len(word) < 19 for word in words)


class NumberRows:
    def __init__(self, path: Path, grammar: _core.LineGrammar, share: Share) -> None:
        self._path, self._grammar = path, grammar
        self._begin, end = share.of(path.stat().st_size - grammar.begin, grammar.begin)
        read = _core.read_number_lines(path, grammar, self._begin, end)
        self.numbers: NDArray[np.float64] = read.numbers.numpy(True)
        self.lengths: NDArray[np.int64] = read.lengths.numpy(True)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Each row's place in `numbers`."""
        return np.cumsum(self.lengths) - self.lengths

    def rows_before(self) -> int:
        return _core.count_number_lines(self._path, self._grammar, self._begin)

    def refusal(self, row: int | np.integer[Any], cause: str) -> InputError:
        line = _core.line_of_number_row(self._path, self._grammar, self._begin, int(row))
        return InputError(f"{self._path}: line {line}: {cause}")

    def check_lengths(self, are_right: NDArray[np.bool_], rule: str) -> None:
        if not are_right.all():
            row = int(are_right.argmin())
            raise self.refusal(row, f"there are {self.lengths[row]} numbers, and {rule}")

    def table(self, width: int, rule: str) -> NDArray[np.float64]:
        self.check_lengths(self.lengths == width, rule)
        return self.numbers.reshape(len(self.lengths), width)

    def vertices(
        self, numbers: NDArray[Any], count: int, rows: NDArray[Any] | None = None
    ) -> NDArray[np.int64]:
        """`numbers` as ids from 1 to `count`. `rows` says where each stands, unless each row has one."""
        are_ids = (numbers >= 1) & (numbers <= count) & (numbers == np.floor(numbers))
        if not are_ids.all():
            place = int(are_ids.argmin())
            row = place if rows is None else rows[place]
            raise self.refusal(row, f"vertex {numbers[place]:.15g} is not in 1 to {count}")
        return numbers.astype(np.int64)
