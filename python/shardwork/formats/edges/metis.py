"""METIS graph files: row v lists the neighbours of vertex v, so an edge stands at both its ends."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._core import InputError, LineGrammar
from ..number_lines import NumberRows, are_counts, header_lines
from ..provenance import Provenance, RowCount
from ..shares import Share
from .part import EdgeChoices, EdgePart


@dataclass(frozen=True)
class _Header:
    vertices: int
    edges: int
    leading_numbers: int
    """The vertex's size and weights, which stand before its neighbours."""
    has_edge_weights: bool


def _parse_header(words: list[str]) -> _Header | None:
    flags = "".join(words[2:3]).zfill(3)
    if not (2 <= len(words) <= 4 and are_counts(words) and re.fullmatch("[01]{3}", flags)):
        return None
    has_size, has_vertex_weights, has_edge_weights = (flag == "1" for flag in flags)
    vertex_weights = max(1, int("".join(words[3:]) or 1)) if has_vertex_weights else 0
    return _Header(int(words[0]), int(words[1]), has_size + vertex_weights, has_edge_weights)


def opens_as_metis(start: bytes) -> bool:
    """An edge list has no header, or more lines than its first number."""
    lines = [line for line in start.splitlines() if line.strip() and not line.lstrip().startswith(b"%")]
    header = _parse_header(lines[0].decode("latin-1").split()) if lines else None
    return header is not None and len(lines) - 1 <= header.vertices


def read_metis(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    with path.open("rb") as file:
        number, words = next((line for line in header_lines(file) if line[1][0][0] != "%"), (1, []))
        grammar = LineGrammar(file.tell(), comment="%", blank_is_row=True)
    if (header := _parse_header(words)) is None:
        raise InputError(f"{path}: line {number}: a METIS header has the counts of vertices and edges")

    rows = NumberRows(path, grammar, share)
    first_vertex = 1 + rows.rows_before()
    beyond = max(0, header.vertices + 1 - first_vertex)
    if rows.lengths[beyond:].any():
        row = beyond + np.flatnonzero(rows.lengths[beyond:])[0]
        raise rows.refusal(row, f"the header promises {header.vertices} vertices, and this is one more")
    step = 2 if header.has_edge_weights else 1
    degrees, rest = np.divmod(rows.lengths[:beyond] - header.leading_numbers, step)
    rows.check_lengths(
        (degrees >= 0) & (rest == 0),
        f"the header asks for {header.leading_numbers} and then {step} for each neighbour",
    )
    listed = rows.numbers
    if header.leading_numbers and len(degrees):
        listed = np.delete(listed, rows.starts[:beyond, None] + np.arange(header.leading_numbers))
    edge_rows = np.repeat(np.arange(len(degrees)), degrees)
    is_weighted = header.has_edge_weights and choices.weights
    return EdgePart(
        edge_rows + first_vertex,
        rows.vertices(listed[::step], header.vertices, edge_rows),
        listed[1::step] if is_weighted else None,
        Provenance(["line", "neighbours", "edge weights"][: 2 + is_weighted]),
        header.vertices,
        RowCount(
            len(edge_rows), 2 * header.edges * share.has_start(), "the METIS header promises {} neighbours"
        ),
    )
