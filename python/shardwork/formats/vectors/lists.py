"""Vectors that stand in one cell of a text table, as "[0.1, 0.2]": pandas writes embeddings so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import _core
from ..._core import InputError
from ..point_file import Column
from ..shares import Share
from ..text_header import decoded

_LIST_START = re.compile(r"\[\s*(np\.float\d+\()?([-+.\d]|nan|inf)")
_LONGEST_LINE = 1 << 20


def holds_a_list(cell: object) -> bool:
    return isinstance(cell, str) and _LIST_START.match(cell) is not None


@dataclass(frozen=True)
class ListTable:
    path: Path
    layout: _core.TextLayout
    names: Sequence[str]
    first_lists: Sequence[str]
    """For each column its first list, or nothing."""

    def read(self, column: int, share: Share) -> Column:
        length = len(self.first_lists[column].strip("[]").replace(",", " ").split())
        stretch = share.of(self.layout.end - self.layout.begin, self.layout.begin)
        return _core.read_text_lists(self.path, self.layout, column, length, *stretch).numpy(False)


def find_lists(path: Path) -> ListTable | None:
    with path.open("rb") as file:
        if not _LIST_START.search(file.read(_LONGEST_LINE).decode("latin-1")):
            return None
    sample = _core.sample_text(path, True, "\0")
    layout, lines = sample.layout, [line for line in sample.lines if not line.is_comment]
    rows = [decoded(line.fields) for line in lines]
    listed = [number for number, row in enumerate(rows) if any(map(holds_a_list, row))]
    if not listed or 2 * len(listed) <= len(rows) - listed[0]:
        return None
    first = rows[listed[0]]
    lists = [cell if holds_a_list(cell) and cell.endswith("]") else "" for cell in first]
    if not any(lists):
        raise InputError(
            f"{path}: line {lines[listed[0]].number}: a list must be quoted, and end on its line"
        )
    column = lists.index(next(filter(None, lists)))
    # What stands between the header and the first list is a row that has lost its list.
    above = [number for number in range(listed[0]) if any(rows[number][column : column + 1])]
    names = rows[above[-1]] if above else []
    layout.begin = lines[above[-1] + 1 if above else 0].offset
    layout.most_fields = max(len(names), *(len(rows[number]) for number in listed))
    layout.numeric = [False] * len(first)
    names += [f"column {number + 1}" for number in range(len(names), len(first))]
    return ListTable(path, layout, names, lists + [""] * (len(names) - len(lists)))
