"""A time series in delimited text: a column of times or dates, and one of values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from ... import _core
from ..._core import InputError
from ..shares import reading
from .columns import SeriesColumns, find_columns
from .units import OUR_UNITS, Unit, named_unit, unit_of_heading

DEPTH_KINDS = ("after", "before", "cumulative")
_LOOKS_LIKE_A_DATE = 1e7
_MISSING_MARK = re.compile(r"-9{2,}(\.9+)?|9{4,}(\.9+)?|999\.9+|-?3276[78]|-?[\d.]+e\+(19|[2-9]\d+)")
_NAMES_A_TOTAL = re.compile(r"cumul|accum|(?<![a-z])(cum|acc|running)(?![a-z])", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"^(\d{4})[/.](\d\d)[/.](\d\d)")


@dataclass(frozen=True)
class SeriesKeys:
    """What a case file may say about a series' file, where the file does not."""

    column: str | int | None = None
    """By name, or by number from 1."""
    decimal_comma: bool = False
    unit: str | None = None
    time_unit: str | None = None
    date_format: str | None = None
    depths: str | None = None
    """Whether a row's depth of rain falls after its time or before it, or is the total so far."""
    missing: Sequence[float] | None = None
    """Rows with these values are left out."""


def _as_date(text: str, date_format: str | None) -> datetime:
    if date_format:
        return datetime.strptime(text, date_format)
    return datetime.fromisoformat(re.sub(" (UTC|GMT)$", "Z", _YEAR_FIRST.sub(r"\1-\2-\3", text)))


def _is_far_from_the_rest(mark: float, values: Sequence[float]) -> bool:
    others = [value for value in values if value != mark]
    if not others:
        return mark < 0
    return max(min(others) - mark, mark - max(others)) > 3 * (max(others) - min(others)) + abs(mark) / 10


class _SeriesReader:
    def __init__(self, path: Path, quantity: str, keys: SeriesKeys) -> None:
        self._path, self._quantity, self._keys = path, quantity, keys
        with reading(path):
            self._layout = _core.inspect_text(path, keys.decimal_comma)
        self._columns: SeriesColumns = find_columns(
            path, self._layout, quantity, keys.column, bool(keys.date_format)
        )
        self.taken: list[str] = []

    def _refuse(self, row: int, cause: str) -> NoReturn:
        raise InputError(
            f"{self._path}: line {_core.line_of_text_row(self._path, self._layout, row)}: {cause}"
        )

    def _title(self, column: int) -> str:
        return self._columns.names[column] or f"column {column + 1}"

    def _unit(self, column: int, quantity: str, key: str) -> Unit:
        try:
            if (named := getattr(self._keys, key)) is not None:
                stated: Unit | None = named_unit(named, quantity, key)
            else:
                stated = unit_of_heading(self._columns.names[column], quantity, key)
        except InputError as error:
            raise InputError(f"{self._path}: {error}") from None
        unit = stated or OUR_UNITS[quantity]
        self.taken.append(f"{self._title(column)} in {unit.name}{'' if stated else ' (the default)'}")
        return unit

    def _numbers(self, columns: list[int]) -> list[list[Any]]:
        layout = self._layout
        table = _core.read_text_numbers(self._path, layout, columns, layout.begin, layout.end).numpy(False)
        if not len(table):
            raise InputError(f"{self._path}: found no rows of numbers")
        return list(table.T.tolist())

    def _dates(self) -> list[Any]:
        layout = self._layout
        dates: list[datetime] = []
        parts = [
            _core.read_text_strings(self._path, layout, column, layout.begin, layout.end).tolist()
            for column in self._columns.times
        ]
        for row, text in enumerate(map(" ".join, zip(*parts, strict=True))):
            try:
                dates.append(_as_date(text, self._keys.date_format))
            except (ValueError, re.error):
                wanted = (
                    self._keys.date_format
                    or 'year-month-day: say { file = ..., date_format = "%d/%m/%Y %H:%M" }'
                )
                self._refuse(row, f"the date {text[:40]!r} is not {wanted}")
            if (dates[-1].tzinfo is None) != (dates[0].tzinfo is None):
                self._refuse(row, "some dates have a time zone, and others none")
        self.taken.append(f"{self._title(self._columns.times[0])} as dates")
        return dates

    def _rows(self) -> tuple[list[Any], list[float]]:
        """Times in seconds, or dates; and the values as they are written."""
        columns = self._columns
        if columns.are_dates:
            (values,), times = self._numbers([columns.values]), self._dates()
        else:
            times, values = self._numbers([columns.times[0], columns.values])
            if times[0] > _LOOKS_LIKE_A_DATE:
                example = '{ file = ..., date_format = "%Y%m%d%H%M" }'
                self._refuse(0, f"times count from the start, and are not dates unless you say {example}")
        for row, (before, time) in enumerate(pairwise(times), 1):
            if not time > before:
                shown = [str(each) if columns.are_dates else f"{each:g}" for each in (time, before)]
                self._refuse(row, f"times must ascend, but {shown[0]} follows {shown[1]}")
        if not columns.are_dates:
            seconds = self._unit(columns.times[0], "time", "time_unit").factor
            times = [time * seconds for time in times]
        return times, values

    def _without_missing(self, times: list[Any], values: list[float]) -> tuple[list[Any], list[float]]:
        if self._keys.missing is None:
            for mark in min(values), max(values):
                if _MISSING_MARK.fullmatch(f"{mark:.9g}") and _is_far_from_the_rest(mark, values):
                    self._refuse(
                        values.index(mark),
                        f"{mark:.9g} seems to mark a missing value: to leave such rows out say "
                        f"{{ file = ..., missing = {mark:.9g} }}, and to keep them, missing = []",
                    )
            return times, values
        kept = [row for row, value in enumerate(values) if value not in self._keys.missing]
        if not kept:
            raise InputError(f"{self._path}: every value is missing")
        return [times[row] for row in kept], [values[row] for row in kept]

    def _kind_of_depths(self, depths: list[float]) -> str:
        if self._keys.depths is None:
            only_rise = len(set(depths)) > 3 and depths == sorted(depths)
            if only_rise or _NAMES_A_TOTAL.search(self._columns.names[self._columns.values]):
                raise InputError(
                    f"{self._path}: its depths may be running totals: say "
                    '{ file = ..., depths = "cumulative" }, or "after" or "before" for depths that fall '
                    "after or before their times"
                )
        return self._keys.depths or "after"

    def _rates_from_depths(self, times: list[Any], depths: list[float]) -> tuple[list[Any], list[float]]:
        """A depth with no time on its far side falls during as long as its neighbour's does."""
        if len(times) < 2:
            raise InputError(f"{self._path}: depths of rain need two rows, to show how long each takes")
        kind = self._kind_of_depths(depths)
        if kind == "cumulative":
            depths = [later - earlier for earlier, later in pairwise(depths)]
            if min(depths) < 0:
                raise InputError(
                    f"{self._path}: a running total of rain cannot fall, as it does by {-min(depths):g}"
                )
        elif kind == "after":
            times = [*times, times[-1] + (times[-1] - times[-2])]
        else:
            times = [times[0] - (times[1] - times[0]), *times]
        spans = [later - earlier for earlier, later in pairwise(times)]
        seconds = [span.total_seconds() if isinstance(span, timedelta) else span for span in spans]
        self.taken[-1] += f", {'as a running total' if kind == 'cumulative' else f'falling {kind} its time'}"
        return times, [*(3600 * depth / span for depth, span in zip(depths, seconds, strict=True)), 0.0]

    def read(self) -> tuple[list[Any], list[float]]:
        times, values = self._without_missing(*self._rows())
        unit = self._unit(self._columns.values, self._quantity, "unit")
        values = [value * unit.factor for value in values]
        if not unit.is_depth:
            if self._keys.depths is not None:
                raise InputError(
                    f'{self._path}: its values are in {unit.name}, so `depths` needs unit = "mm"'
                )
            return times, values
        times, rates = self._rates_from_depths(times, values)
        starts_late = not self._columns.are_dates and times[0] > 0
        return ([0.0, *times], [0.0, *rates]) if starts_late else (times, rates)


def read_series(
    path: Path,
    quantity: str = "rate",
    keys: SeriesKeys | None = None,
    tell: Callable[[str], None] | None = None,
) -> tuple[list[Any], list[float]]:
    """Times in seconds, or dates; and values in mm/h, m or m3/s. `tell` hears the columns and units."""
    reader = _SeriesReader(path, quantity, keys or SeriesKeys())
    try:
        series = reader.read()
    except OverflowError:
        raise InputError(f"{path}: its dates are out of range") from None
    if tell:
        tell(f"{path.name}: {' and '.join(reader.taken)}")
    return series
