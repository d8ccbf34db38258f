"""Leica's PTS files: for each scan a line with its count, and then its points."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ..._core import InputError, LineGrammar
from ..number_lines import NumberRows, are_counts, header_lines
from ..point_file import AXES, COLOURS, PointChoices, PointPart, chosen_axes
from ..provenance import Provenance, RowCount, column_titles
from ..shares import Share
from ..signatures import NUMBER, starts_with

opens_as_pts = starts_with(rb"\s*\d+[ \t\r]*\n\s*%s([ \t]+%s){2,}[ \t\r]*(\n|$)" % (NUMBER, NUMBER))
_AFTER_THE_AXES = {1: ("intensity",), 3: COLOURS, 4: ("intensity", *COLOURS)}


class PtsFile:
    def __init__(self, path: Path, choices: PointChoices) -> None:
        with path.open("rb") as file:
            count, first_point, *_ = [words for _, words in islice(header_lines(file), 2)] + [[], []]
        if len(count) != 1 or not are_counts(count) or 0 < len(first_point) < len(AXES):
            raise InputError(f"{path}: a PTS file starts with a count on one line, and a point on the next")
        self._path, self._width = path, max(len(first_point), len(AXES))
        names = [*AXES, *_AFTER_THE_AXES.get(self._width - len(AXES), ())]
        numbers = [str(column + 1) for column in range(self._width)]
        self._axes = chosen_axes(path, names + numbers[len(names) :], choices)
        self._columns = {
            name: column
            for row in (names, numbers)
            for column, name in enumerate(row)
            if column not in self._axes
        }
        self.attributes = list(self._columns)
        self.provenance = Provenance(column_titles(names, self._axes))

    def read(self, share: Share, attributes: Sequence[str]) -> PointPart:
        rows = NumberRows(self._path, LineGrammar(comment="#"), share)
        is_count = rows.lengths == 1
        rows.check_lengths(is_count | (rows.lengths == self._width), f"the first point has {self._width}")
        count_places = rows.starts[is_count]
        counts = rows.numbers[count_places]
        if len(odd := np.flatnonzero(~((counts >= 0) & (counts < 2**53) & (counts == np.floor(counts))))):
            raise rows.refusal(np.flatnonzero(is_count)[odd[0]], "one number is neither a count nor a point")
        table = np.delete(rows.numbers, count_places).reshape(-1, self._width)
        return PointPart(
            table[:, self._axes],
            [table[:, self._columns[name]] for name in attributes],
            RowCount(len(table), int(counts.sum()), "the PTS file's counts promise {} points"),
        )
