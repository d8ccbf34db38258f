"""DIMACS graph files: a problem line, and then arcs (a) or undirected edges (e) between vertices from 1."""

from pathlib import Path

from ..._core import InputError, LineGrammar
from ..number_lines import NumberRows, are_counts, header_lines
from ..provenance import Provenance, RowCount
from ..shares import Share
from .part import EdgeChoices, EdgePart, mirrored

_UNDIRECTED = "e", ["first end", "second end"]
# The letter that starts an edge's line, and what follows it.
_PROBLEMS = {
    "sp": ("a", ["tail", "head", "length"]),
    "max": ("a", ["tail", "head", "capacity"]),
    "edge": _UNDIRECTED,
    "edges": _UNDIRECTED,
    "col": _UNDIRECTED,
}


def read_dimacs(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    with path.open("rb") as file:
        match next((line for line in header_lines(file) if line[1][0][0] != "c"), (1, [])):
            case _, ["p", problem, vertices, edges] if problem in _PROBLEMS and are_counts([vertices, edges]):
                tag, names = _PROBLEMS[problem]
            case number, _:
                raise InputError(
                    f"{path}: line {number}: expected DIMACS's p, one of {', '.join(_PROBLEMS)}, "
                    "and the counts of vertices and edges"
                )
        rows = NumberRows(path, LineGrammar(file.tell(), tag=tag), share)
    table = rows.table(len(names), f"'{tag}' takes {len(names)}")
    is_weighted = len(names) > 2 and choices.weights
    part = EdgePart(
        rows.vertices(table[:, 0], int(vertices)),
        rows.vertices(table[:, 1], int(vertices)),
        table[:, 2].copy() if is_weighted else None,
        Provenance(names[: 2 + is_weighted]),
        int(vertices),
        RowCount(len(table), int(edges) * share.has_start(), "the problem line promises {} edges"),
    )
    return mirrored(part) if tag == "e" else part
