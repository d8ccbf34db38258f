"""What every vector format takes and provides."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..._core import InputError
from ..point_file import Column
from ..provenance import Provenance
from ..shares import Share
from ..units import unit_in

_NUMBERS = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?")


@dataclass(frozen=True)
class VectorChoices:
    columns: Sequence[str | int] | None = None
    dataset: str = "train"
    decimal_comma: bool = False


class VectorPart(NamedTuple):
    """A rank's rows of one file."""

    rows: Column
    provenance: Provenance
    names: Sequence[str] = ()
    ignored: Sequence[str] = ()
    metric: str | None = None
    promised_rows: int | None = None


def table_part(rows: Column, names: Sequence[str], ignored: Sequence[str]) -> VectorPart:
    return VectorPart(rows, Provenance(names, [unit_in(name) for name in names]), names, ignored)


def share_of_matrix(path: Path, matrix: Any, share: Share) -> Column:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or matrix.shape[1] == 0:
        raise InputError(
            f"{path}: vectors must be numbers of the shape (rows, length), not {matrix.dtype} {matrix.shape}"
        )
    rows: Column = matrix[slice(*share.of(len(matrix)))]
    return rows


def chosen_dataset(path: Path, shapes: Mapping[str, Sequence[int]], wanted: str) -> str:
    """The array that is named, or the only matrix if the name is one of the defaults."""
    matrices = [name for name, shape in shapes.items() if len(shape) == 2]
    if wanted in shapes:
        return wanted
    if len(matrices) == 1 and wanted in ("train", "test"):
        return matrices[0]
    shown = ", ".join(matrices[:12] + ["..."] * (len(matrices) > 12))
    raise InputError(f"{path}: no dataset '{wanted}'; choose with --dataset among: {shown or 'none'}")


def listed_columns(path: Path, wanted: Sequence[str | int], names: Sequence[str]) -> list[int]:
    """By name, or by number or range from 1. A name that is a number must be given by its place."""
    lowered = [name.lower() for name in names]
    chosen: list[int] = []
    for each in (str(column).strip().lower() for column in wanted):
        numbers = _NUMBERS.fullmatch(each)
        if numbers and 1 <= int(numbers[1]) <= int(numbers[2] or numbers[1]) <= len(names):
            chosen += range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
        elif not numbers and lowered.count(each) == 1:
            chosen.append(lowered.index(each))
        else:
            shown = ", ".join([*names[:8], "..."] if len(names) > 8 else names)
            raise InputError(
                f"{path}: '{each}' does not pick from its {len(names)} columns ({shown}); numbers "
                "count from 1"
            )
    return chosen
