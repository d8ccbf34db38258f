"""Which columns of a table are an edge's ends and weight."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..._core import InputError
from ..units import without_unit
from .part import EdgeChoices

_SOURCES = {"source", "src", "from", "origin"}
_TARGETS = {"target", "dst", "dest", "destination", "sink", "to"}
_WEIGHTS = ("weight", "weights", "value", "cost", "count", "distance", "length")
_TIMES = {"time", "timestamp", "date", "datetime", "year", "day", "t", "ts"}
_MOST_UNNAMED_COLUMNS = 8
_NEVER_A_WEIGHT = re.compile(r"(id|index|key|label|type|time|timestamp|date|year)$|^ts?$")


def _stem(name: str) -> str:
    """So that FromNodeId and source_id read as from and source."""
    return re.sub(r"(?<=.)(node|vertex)?(id)?$", "", re.sub(r"[\W_]", "", without_unit(name)))


def named_ends(names: Sequence[str], choices: EdgeChoices) -> list[int] | None:
    """The columns that the user named, or else the source and target by their usual names."""
    if choices.columns is not None and not all(str(column).isdecimal() for column in choices.columns):
        lowered = [name.strip().lower() for name in names]
        wanted = [str(column).strip().lower() for column in choices.columns]
        return [lowered.index(name) for name in wanted] if set(wanted) <= set(lowered) else None
    stems = [_stem(name) for name in names]
    found = [[column for column, stem in enumerate(stems) if stem in usual] for usual in (_SOURCES, _TARGETS)]
    return [found[0][0], found[1][0]] if all(found) else None


def choose_columns(
    path: Path, names: Sequence[str], numeric: Sequence[bool], choices: EdgeChoices
) -> list[int]:
    """The source's, the target's and any weight's, from 0. `names` is empty without a header."""
    ends = named_ends(names, choices)
    if choices.columns is not None:
        numbers = [int(column) - 1 for column in choices.columns if str(column).isdecimal()]
        chosen = numbers if len(numbers) == len(choices.columns) else ends
        if chosen is None or not all(0 <= column < max(len(numeric), len(names)) for column in chosen):
            wanted = ", ".join(map(str, choices.columns))
            raise InputError(f"{path}: no columns {wanted} among: {', '.join(names) or len(numeric)}")
        return chosen if choices.weights else chosen[:2]

    named = [column for column, name in enumerate(names) if name]
    stems = [_stem(name) for name in names]
    if not names and len(numeric) > _MOST_UNNAMED_COLUMNS:
        raise InputError(
            f"{path}: {len(numeric)} columns are a matrix, unless --columns says which are the ends"
        )
    if ends is None and {"node1", "node2"} <= set(stems):
        ends = [stems.index("node1"), stems.index("node2")]
    if ends is None and named:
        named = named[1:] if len(named) > 2 and stems[named[0]] in _TIMES else named
        first, second, *rest = [stems[column] for column in named] + ["", ""]
        is_odd = {first, second} & set(_WEIGHTS) or second in _SOURCES or first in _TARGETS
        if len(named) > 3 or is_odd or (first == "id" and rest[0]):
            raise InputError(f"{path}: which of {', '.join(names)} are the ends? Say so with --columns")
    ends = ends or (named[:2] if len(named) > 1 else [0, 1])
    others = [
        column for column in (named or range(len(numeric))) if column not in ends and column < len(numeric)
    ]
    # Even if the rows leave it empty, so that its gaps are named.
    weights = [
        column for usual in _WEIGHTS for column in named if column not in ends and stems[column] == usual
    ]
    if not weights and (
        not names or (len(others) == 1 and not _NEVER_A_WEIGHT.search(names[others[0]].lower()))
    ):
        weights = [column for column in others[:1] if numeric[column]]
    return ends + (weights[:1] if choices.weights else [])
