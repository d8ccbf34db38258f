"""Writes columns as delimited text, atomically. With ranks it is collective."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .. import _core
from .._core import InputError
from .._files import write_bytes
from .._ranks import is_first, together
from .plain_text import csv_line, without_formulas
from .shares import first_line


def write_table(
    path: Path, heading: str, columns: list[NDArray[Any]], separator: str, ranks: _core.Ranks | None
) -> None:
    import pyarrow as pa
    from pyarrow import csv

    text = io.BytesIO()
    with together(ranks):
        text.write(heading.encode() if is_first(ranks) else b"")
        try:
            arrays = [without_formulas(pa.array(column)) for column in columns]
            table = pa.table(arrays, names=[str(number) for number in range(len(columns))])
            csv.write_csv(table, text, csv.WriteOptions(include_header=False, delimiter=separator))
        except UnicodeError:
            raise InputError(f"{path}: some labels are not UTF-8; save as .npz") from None
        except pa.ArrowException as error:
            raise InputError(f"{path}: a column cannot be written as text: {first_line(error)}") from None
    write_bytes(path, text.getbuffer(), ranks)


def write_csv(path: Path, columns: Mapping[str, NDArray[Any]], ranks: _core.Ranks | None) -> None:
    write_table(path, csv_line(columns), list(columns.values()), ",", ranks)
