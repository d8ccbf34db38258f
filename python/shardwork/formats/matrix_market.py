"""Reads Matrix Market coordinate files. Labels are the file's numbers, from 1, unused ones included."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import _core
from .._core import InputError
from .edge_columns import EdgeChoices, EdgePart
from .shares import Share

_MIRROR_SIGNS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
_LONGEST_LINE = 1 << 20


@dataclass(frozen=True)
class _Header:
    has_values: bool
    mirror_sign: int
    shape: tuple[int, int]
    entries: int
    layout: _core.TextLayout


def _read_header(path: Path) -> _Header:
    with path.open("rb") as file:
        lines = (
            line.decode("utf-8-sig", "replace").lower().split()
            for line in iter(lambda: file.readline(_LONGEST_LINE), b"")
        )
        numbered = ((number, words) for number, words in enumerate(lines, 1) if words)
        match next(numbered, (1, [])):
            case _, [
                "%%matrixmarket",
                "matrix",
                "coordinate",
                "real" | "double" | "integer" | "pattern" as field,
                symmetry,
            ] if symmetry in _MIRROR_SIGNS:
                pass
            case number, _:
                raise InputError(
                    f"{path}: line {number}: expected a banner: %%MatrixMarket matrix coordinate, not complex"
                )
        number, sizes = next(((number, words) for number, words in numbered if words[0][0] != "%"), (0, []))
        if len(sizes) != 3 or not all(size.isdecimal() and len(size) < 19 for size in sizes):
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


def _mirrored(part: EdgePart, sign: int) -> EdgePart:
    """Each entry off the diagonal is followed by its mirror."""
    stored = np.column_stack([np.ones(len(part.sources), bool), part.sources != part.targets])
    return replace(
        part,
        sources=np.column_stack([part.sources, part.targets])[stored],
        targets=np.column_stack([part.targets, part.sources])[stored],
        weights=None
        if part.weights is None
        else np.column_stack([part.weights, sign * part.weights])[stored],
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
    part = EdgePart(ends[0], ends[1], weights, max(header.shape), (len(ends[0]), header.entries))
    return _mirrored(part, header.mirror_sign) if header.mirror_sign else part
