"""Times as users give them: seconds since the start, durations or dates."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from .._core import InputError
from .._execution import number


def as_date(value: Any) -> datetime | None:
    """In UTC if it has a time zone. Nothing for what is no date."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if not isinstance(value, date) or value != value:  # pandas' NaT
        return None
    if not isinstance(value, datetime):
        return datetime(value.year, value.month, value.day)
    return value.astimezone(UTC) if value.tzinfo else value


def _between(earlier: datetime, later: datetime) -> timedelta:
    if (earlier.tzinfo is None) != (later.tzinfo is None):
        raise InputError(
            f"of the dates {earlier} and {later} only one has a time zone: give both one, or neither"
        )
    return later - earlier


def seconds_of(value: Any, start: datetime | None, name: str) -> float:
    if (moment := as_date(value)) is not None:
        if start is None:
            raise InputError(f"{name} is a date, so the simulation needs a `start`")
        value = _between(start, moment)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.timedelta64 | np.datetime64):
        if (
            isinstance(value, np.datetime64)
            or np.isnat(value)
            or np.datetime_data(value.dtype)[0] in ("Y", "M", "generic")
        ):
            raise InputError(f"{name} must be a date or a duration of a fixed length, not {value!r}")
        return float(value / np.timedelta64(1, "s"))
    return number(value, name)


def _first_dates(given: Any) -> Iterator[datetime]:
    """Of each series in the forcing."""
    if isinstance(given, Mapping):
        given = list(given.values())
    if not isinstance(given, tuple | list):
        return
    for part in given:
        is_listing = isinstance(part, tuple | list) or getattr(part, "ndim", 0) == 1
        if is_listing and (first := as_date(next(iter(part), None))) is not None:
            yield first
        else:
            yield from _first_dates(part)


def start_of(start: Any, forcing: Any) -> datetime | None:
    """The date of time 0: the one that is given, or else the earliest in the forcing."""
    if start is None:
        dates = list(_first_dates(forcing))
        return min(dates, key=lambda moment: _between(dates[0], moment), default=None)
    try:
        moment = as_date(datetime.fromisoformat(start) if isinstance(start, str) else start)
    except ValueError:
        moment = None
    if moment is None:
        raise InputError(f"the start must be a date such as 2024-05-01T13:30:00, not {start!r}")
    return moment
