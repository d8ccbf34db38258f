"""Reads edge files of any format, each rank its own part."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import Array, Chunk
from ..._core import InputError, Ranks
from ..._ranks import Comm, gather, ranks_of, together
from ..provenance import check_row_counts, merged_provenance
from ..recognition import TEXT, Format, FormatTable, is_gzipped
from ..shares import Paths, Share, first_rows, listed, shares_of
from ..signatures import starts_with
from .arrays import read_npy_edges, read_npy_vertices, read_parquet_edges
from .dimacs import read_dimacs
from .matrix_market import read_matrix_market
from .metis import opens_as_metis, read_metis
from .part import EdgeChoices, EdgePart
from .text import read_text_edges, read_text_vertices

_NO_IDS = np.empty(0, np.int64)
_OTHER_SUFFIXES = [
    *(".npz", ".nvdb", ".zip", ".bz2", ".xz", ".xlsx", ".json"),
    *(".graphml", ".gml", ".gexf", ".net", ".sif", ".tgf", ".lgl", ".adjlist", ".hgr"),
]
EDGE_FORMATS = FormatTable[Callable[[Path, Share, EdgeChoices], EdgePart]](
    "edges",
    [
        # Columns that are chosen for other files in the same call do not concern it.
        Format("mtx", "Matrix Market", read_matrix_market, ["*.mtx", "*.mm"], has_columns=True),
        Format("metis", "METIS", read_metis, ["*.graph", "*.metis"], opens_as_metis),
        Format("dimacs", "DIMACS", read_dimacs, ["*.gr", "*.dimacs", "*.col", "*.clq"]),
        Format("parquet", "Parquet", read_parquet_edges, ["*.parquet"], has_columns=True),
        Format("npy", ".npy", read_npy_edges, ["*.npy"], has_columns=True),
        Format(TEXT, "delimited text", read_text_edges, has_columns=True),
    ],
    _OTHER_SUFFIXES,
    {
        "a bipartite KONECT file, whose sides share ids: renumber one, and say --format text": starts_with(
            rb"\s*([%#].*\n\s*)*?[%#]+ *bip\s"
        ),
        "NetworkX's edge data in braces: use write_weighted_edgelist": re.compile(
            rb"(?m)^[^{#\n]+[ \t,;]\{['\"].*\}\s*$"
        ).search,
    },
)
_VERTEX_FORMATS = FormatTable[Callable[[Path, Share], Array]](
    "vertices",
    [Format("npy", ".npy", read_npy_vertices, ["*.npy"]), Format(TEXT, "delimited text", read_text_vertices)],
    [".parquet", *_OTHER_SUFFIXES],
)


@dataclass(frozen=True)
class EdgeTable:
    """This rank's edges from some files, for `build_graph`."""

    sources: list[Chunk]
    targets: list[Chunk]
    weights: list[Chunk]
    vertices: list[Chunk] = field(default_factory=list)
    vertex_range: tuple[int, int] = (0, 0)
    provenance: dict[str, Any] = field(default_factory=dict)
    """The formats, columns and units that were read, as in the summary."""
    positions: list[Chunk] = field(default_factory=list)
    """Those of a saved graph, which tell of an input that is gone."""
    is_saved_graph: bool = False
    """Its weights may be NaN, where opposite infinities were summed."""
    weights_are_distances: bool = False

    def __repr__(self) -> str:
        count = sum(len(chunk.array) for chunk in self.sources)
        return f"<EdgeTable: {count:,} edges, {'with' if self.weights else 'without'} weights>"


def _is_worth_opening(path: Path, share: Share) -> bool:
    return share.begin < share.end or not is_gzipped(path)


def _read_edges(path: Path, share: Share, format_name: str | None, choices: EdgeChoices) -> EdgePart:
    if not _is_worth_opening(path, share):
        return EdgePart(_NO_IDS, _NO_IDS)
    with ExitStack() as scratch:
        file = EDGE_FORMATS.open(path, format_name, choices.columns is not None, scratch)
        if choices.bipartite and file.format.read is not read_matrix_market:
            raise InputError(f"{path}: only a Matrix Market file can be read as bipartite")
        with file.reading():
            part = file.format.read(file.plain, share, choices)
    return replace(part, provenance=part.provenance and replace(part.provenance, format=file.format.name))


def _read_vertices(path: Path, share: Share) -> Array:
    if not _is_worth_opening(path, share):
        return _NO_IDS
    with ExitStack() as scratch:
        file = _VERTEX_FORMATS.open(path, None, False, scratch)
        with file.reading():
            return file.format.read(file.plain, share)


def _check_files(files: Sequence[Path], parts: Sequence[EdgePart], ranks: Ranks | None) -> bool:
    """Collective. Returns whether the edges have weights."""
    check_row_counts(files, [part.row_count for part in parts], ranks)
    mine = [(len(part.sources), part.weights is not None, part.target_shift) for part in parts]
    weighted, shifted = {}, {}
    for path, *by_rank in zip(files, *gather(ranks, mine), strict=True):
        rows, has_weights, shift = map(max, zip(*by_rank, strict=True))
        if rows:
            weighted[has_weights], shifted[shift] = path, path
    if len(weighted) > 1:
        raise InputError(f"{weighted[True]} has weights and {weighted[False]} has none: say --no-weights")
    if len(shifted) > 1:
        raise InputError(
            f"{shifted[max(shifted)]} and {shifted[min(shifted)]} are bipartite, with different counts "
            "of rows"
        )
    return True in weighted


def read_edges(
    paths: Paths,
    *,
    format: str | None = None,
    vertices: Paths | None = None,
    columns: Sequence[str | int] | None = None,
    weights: bool = True,
    header: bool | None = None,
    separator: str | None = None,
    decimal_comma: bool = False,
    bipartite: bool = False,
    comm: Comm = None,
) -> EdgeTable:
    """Read edge files end to end; with `comm`, each rank its own part. `format` overrules what they seem.

    `columns` picks the source, the target and optionally the weight, by name or by number from 1. `vertices`
    are files with an id in each row. `header` settles whether text has one, where that cannot be told.
    With `bipartite`, a matrix's rows and columns are different vertices.
    """
    ranks = ranks_of(comm)
    columns = columns.split(",") if isinstance(columns, str) else columns
    choices = EdgeChoices(columns, weights, header, decimal_comma, separator, bipartite)
    with together(ranks):
        if columns is not None and len(columns) not in (2, 3):
            raise InputError(f"columns must be source, target and optionally weight, not {len(columns)}")
        if separator is not None and not (len(separator) == 1 and separator.isascii()):
            raise InputError(f"the separator must be one ASCII character, not {separator!r}")
        files, lists = listed(paths), [] if vertices is None else listed(vertices)
        parts = [
            _read_edges(path, share, format, choices)
            for path, share in zip(files, shares_of(files, ranks), strict=True)
        ]
        ids = [
            _read_vertices(path, share) for path, share in zip(lists, shares_of(lists, ranks), strict=True)
        ]
    weighted = _check_files(files, parts, ranks)
    firsts = first_rows([len(part.sources) for part in parts], ranks)
    vertex_count = max(gather(ranks, max(part.vertex_count for part in parts)))
    return EdgeTable(
        [Chunk(part.sources) for part in parts],
        [Chunk(part.targets) for part in parts],
        [
            Chunk(part.weights, str(path), first)
            for path, part, first in zip(files, parts, firsts, strict=True)
            if weighted and part.weights is not None
        ],
        [Chunk(column) for column in ids],
        (1, vertex_count + 1) if vertex_count else (0, 0),
        merged_provenance(files, [part.provenance for part in parts], ranks),
    )
