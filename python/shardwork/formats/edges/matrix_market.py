"""Reads Matrix Market coordinate files. Labels are the file's numbers, from 1, unused ones included.

The rows and the columns of a bipartite matrix are different vertices: the columns count on from the last row.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ... import _core
from ..._core import InputError
from ..number_lines import are_counts, header_lines
from ..provenance import Provenance, RowCount
from ..shares import Share
from .part import EdgeChoices, EdgePart, mirrored

_MIRROR_SIGNS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
_FIELDS = ("real", "double", "integer", "unsigned-integer", "pattern")


@dataclass(frozen=True)
class _Header:
    has_values: bool
    mirror_sign: int
    shape: tuple[int, int]
    entries: int
    layout: _core.TextLayout


def _read_header(path: Path) -> _Header:
    with path.open("rb") as file:
        numbered = header_lines(file)
        number, banner = next(numbered, (1, []))
        match " ".join(banner).lstrip("%").split():
            case ["matrixmarket", "matrix", "coordinate", field, symmetry] if (
                field in _FIELDS and symmetry in _MIRROR_SIGNS
            ):
                pass
            case _:
                raise InputError(
                    f"{path}: line {number}: expected a banner: %%MatrixMarket matrix coordinate, one of "
                    f"{', '.join(_FIELDS)}, and one of {', '.join(_MIRROR_SIGNS)}"
                )
        number, sizes = next(((number, words) for number, words in numbered if words[0][0] != "%"), (0, []))
        if len(sizes) != 3 or not are_counts(sizes):
            raise InputError(
                f"{path}: {f'line {number}' if number else 'at its end'}: expected rows, columns and entries"
            )
        layout = _core.TextLayout()
        layout.begin, layout.end, layout.most_fields = (
            file.tell(),
            path.stat().st_size,
            2 + (field != "pattern"),
        )
    rows, columns, entries = map(int, sizes)
    if _MIRROR_SIGNS[symmetry] and rows != columns:
        raise InputError(f"{path}: line {number}: a {symmetry} matrix is square, not {rows} x {columns}")
    return _Header(field != "pattern", _MIRROR_SIGNS[symmetry], (rows, columns), entries, layout)


def _refuse_index(path: Path, header: _Header, stretch: tuple[int, int]) -> InputError:
    """Goes over the rows again, slowly, for the line."""
    with path.open("rb") as file:
        offset = 0
        for number, line in enumerate(file, 1):
            words = line.split()
            if stretch[0] <= offset and words and not words[0].startswith((b"%", b"#")):
                for word, size in zip(words, header.shape, strict=False):
                    if not (re.fullmatch(rb"[1-9]\d{0,18}", word) and int(word) <= size):
                        shown = re.sub(rb"[^ -~]", b"?", word[:40]).decode()
                        return InputError(f"{path}: line {number}: index {shown} is not in 1 to {size}")
            offset += len(line)
    return InputError(f"{path}: an index is out of range")


def _with_columns_apart(part: EdgePart, names: list[str], rows: int, columns: int) -> EdgePart:
    sides = f"the rows are the vertices 1 to {rows}, and the columns {rows + 1} to {rows + columns}"
    return replace(
        part,
        targets=part.targets + rows,
        provenance=Provenance(names, notes={"bipartite": sides}),
        vertex_count=rows + columns,
        target_shift=rows,
    )


def read_matrix_market(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    header = _read_header(path)
    layout = header.layout
    stretch = share.of(layout.end - layout.begin, layout.begin)
    weighted = header.has_values and choices.weights
    read = _core.read_text_ids(path, layout, [0, 1], [2] if weighted else [], *stretch)
    ends = [column.numpy(True) for column in read.ids] if read else []
    if not read or any(
        len(ids) and (ids.min() < 1 or ids.max() > size) for ids, size in zip(ends, header.shape, strict=True)
    ):
        raise _refuse_index(path, header, stretch)
    weights = read.numbers.numpy(True) if weighted else None
    count = RowCount(len(ends[0]), header.entries * share.has_start(), "the size line promises {} entries")
    names = ["row", "column", "value"][: 2 + weighted]
    part = EdgePart(ends[0], ends[1], weights, Provenance(names), max(header.shape), count)
    if header.mirror_sign:
        part = mirrored(part, header.mirror_sign)
    rows, columns = header.shape
    if choices.bipartite:
        return _with_columns_apart(part, names, rows, columns)
    # A graph whose last vertices have no edges out, or none in, is often saved so too.
    doubt = f"{rows} x {columns} is not square; row 1 and column 1 are one vertex, unless you say --bipartite"
    return part if rows == columns else replace(part, provenance=Provenance(names, notes={"matrix": doubt}))
