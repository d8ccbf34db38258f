"""Reads the points that were chosen. LAS files come a step at a time, so they need not fit in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..._core import InputError, Ranks
from ..._ranks import gather
from ..._spool import LongColumn
from ..las import LasFile
from ..missing_marks import without_marked_points
from ..point_file import CLASS, PointChoices, PointFile, PointPart
from ..shares import Share


class ClassError(InputError):
    """The files do not have the classes that were asked for."""


def _of_classes(part: PointPart, classes: Sequence[int]) -> PointPart:
    """Its last column has each point's class."""
    *values, own = part.values
    present = frozenset(np.unique(own[np.isfinite(own)]).astype(int).tolist())
    return part._replace(values=values, classes=present).without(~np.isin(own, classes), "other_classes")


def chosen_steps(
    file: PointFile | LasFile, share: Share, names: Sequence[str], choices: PointChoices
) -> Iterator[PointPart]:
    columns = list(names) if choices.classes is None else [*names, CLASS]
    for step in file.steps(share, columns) if isinstance(file, LasFile) else [file.read(share, columns)]:
        part = step if choices.classes is None else _of_classes(step, choices.classes)
        yield part if choices.nodata is None else without_marked_points(part, choices.nodata)


class StepCollector:
    """Joins the steps of each of several files."""

    def __init__(self, attribute_count: int) -> None:
        self._columns = [LongColumn() for _ in range(1 + attribute_count)]
        self._tallies: list[tuple[Counter[str], set[int]]] = []

    def add_file(self, steps: Iterable[PointPart]) -> None:
        left_out, classes = Counter[str](), set[int]()
        self._tallies.append((left_out, classes))
        for column in self._columns:
            column.start_part()
        for step in steps:
            left_out.update(step.left_out)
            classes.update(step.classes)
            for column, rows in zip(self._columns, [step.positions, *step.values], strict=True):
                column.append(rows)

    def parts(self) -> list[PointPart]:
        by_file = zip(self._tallies, *(column.parts() for column in self._columns), strict=True)
        return [
            PointPart(positions, values, left_out=left_out, classes=frozenset(classes))
            for (left_out, classes), positions, *values in by_file
        ]


def refuse_absent_classes(
    files: Sequence[Path], parts: Sequence[PointPart], wanted: Sequence[int], ranks: Ranks | None
) -> None:
    """Collective. Some tiles of a survey may lack a class, but not all."""
    present = sorted(set[int]().union(*gather(ranks, set[int]().union(*(part.classes for part in parts)))))
    if present and not set(wanted) & set(present):
        where = f"{files[0]}" + (f" and {len(files) - 1} more" if len(files) > 1 else "")
        named = "the ground class, 2" if list(wanted) == [2] else "class " + " or ".join(map(str, wanted))
        raise ClassError(f"{where}: no point has {named}; the classes are {', '.join(map(str, present))}")
