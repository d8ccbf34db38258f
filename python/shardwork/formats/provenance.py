"""What a reader took from a file, for the summary, and the checks that need all files and all ranks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .._core import InputError, Ranks
from .._ranks import gather

_MOST_NAMES_SHOWN = 6


@dataclass(frozen=True)
class Provenance:
    columns: Sequence[str]
    units: Sequence[str] = ()
    """For each column that is a measure; empty where the file states none."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """Further lines of the summary."""
    format: str = ""


class RowCount(NamedTuple):
    """For a file that says how many rows it has: a rank's terms of the two sums, which must be equal."""

    found: int = 0
    promised: int = 0
    promise: str = ""
    """Such as "the header promises {} points"."""


def column_titles(names: Sequence[str], columns: Iterable[int]) -> list[str]:
    return ["".join(names[column : column + 1]) or f"column {column + 1}" for column in columns]


def check_row_counts(files: Sequence[Path], counts: Sequence[RowCount], ranks: Ranks | None) -> None:
    """Collective."""
    for path, *by_rank in zip(files, *gather(ranks, counts), strict=True):
        found, promised = sum(each.found for each in by_rank), sum(each.promised for each in by_rank)
        if found != promised:
            promise = next(each.promise for each in by_rank if each.promise)
            raise InputError(f"{path}: {promise.format(promised)}, but there are {found}")


def _check_same_units(read: Sequence[tuple[Path, Provenance]]) -> None:
    first_stated: dict[int, tuple[Path, str]] = {}
    for path, provenance in read:
        for column, unit in enumerate(provenance.units):
            if unit and first_stated.setdefault(column, (path, unit))[1] != unit:
                first_path, first_unit = first_stated[column]
                raise InputError(
                    f"{first_path} has {first_unit} where {path} has {unit}: convert one of them"
                )


def _shown_columns(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMES_SHOWN:
        return ", ".join(names)
    return f"{', '.join(names[:3])}, ..., {names[-1]} ({len(names)} in all)"


def _shown_units(units: Sequence[str]) -> str:
    stated = [unit or "not stated" for unit in units or [""]]
    distinct = list(dict.fromkeys(stated))
    return ", ".join(stated if len(distinct) > 1 and len(stated) <= _MOST_NAMES_SHOWN else distinct)


def provenance_figures(provenances: Sequence[Provenance]) -> dict[str, Any]:
    """Lines of the summary. Where files differ, semicolons part their values."""
    by_file = [
        {
            "format": each.format,
            "columns_read": _shown_columns(each.columns),
            "units": _shown_units(each.units),
            **each.notes,
        }
        for each in provenances
    ]
    return {
        name: "; ".join(dict.fromkeys(figures[name] for figures in by_file if name in figures))
        for name in dict.fromkeys(name for figures in by_file for name in figures)
    }


def merged_provenance(
    files: Sequence[Path], mine: Sequence[Provenance | None], ranks: Ranks | None
) -> dict[str, Any]:
    """Collective. Refuses files in different units. A rank gives None for a file that it did not open."""
    read = [
        (path, next(filter(None, by_rank)))
        for path, *by_rank in zip(files, *gather(ranks, mine), strict=True)
    ]
    _check_same_units(read)
    return provenance_figures([provenance for _, provenance in read])
