"""Reads edge files of any format, each rank its own part."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from .._arrays import Array, Chunk
from .._core import InputError, Ranks
from .._ids import id_column
from .._ranks import Comm, gather, ranks_of, together
from .edge_columns import EdgeChoices, EdgePart, choose_columns
from .edge_text import read_text_edges, read_text_vertices
from .matrix_market import read_matrix_market
from .npy import map_npy
from .parquet import index_names, read_share
from .shares import Paths, Share, first_rows, listed, reading, shares_of

T = TypeVar("T")
_NO_IDS = np.empty(0, np.int64)
_OTHER_FORMATS = (
    ".npz",
    ".nvdb",
    ".graphml",
    ".gml",
    ".gexf",
    ".json",
    ".zip",
    ".bz2",
    ".xz",
    ".xlsx",
    ".gr",
    ".dimacs",
    ".col",
    ".net",
    ".sif",
)


@dataclass(frozen=True)
class EdgeTable:
    """This rank's edges from some files, for `build_graph`."""

    sources: list[Chunk]
    targets: list[Chunk]
    weights: list[Chunk]
    vertices: list[Chunk] = field(default_factory=list)
    vertex_range: tuple[int, int] = (0, 0)


def _part_of(path: Path, columns: Sequence[Array], first_row: int = 0) -> EdgePart:
    sources, targets = (
        id_column(ids, f"{path}: {name}", first_row)
        for name, ids in zip(("sources", "targets"), columns, strict=False)
    )
    return EdgePart(sources, targets, np.asarray(columns[2]) if len(columns) > 2 else None)


def _read_parquet(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        schema = file.schema_arrow
        index = index_names(schema)
        ignored = index if len(schema.names) - len(index) >= 2 and not choices.columns else []
        names = ["" if name in ignored else name for name in schema.names]
        numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in schema.types]
        chosen = [schema.names[column] for column in choose_columns(path, names, numeric, choices)]
        table = read_share(file, chosen, share)
    except (pa.ArrowException, IndexError) as error:
        raise InputError(f"{path}: not a Parquet table of edges: {error}") from None
    return _part_of(path, [table[name] for name in chosen], share.of(file.metadata.num_rows)[0])


def _read_npy(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    array = map_npy(path)
    if array.dtype.names and array.ndim == 1:
        names, columns = array.dtype.names, [array[name] for name in array.dtype.names]
    elif array.ndim == 2 and array.shape[1] > 1 and (array.shape[1] <= 8 or array.shape[0] == 2):
        is_edge_index = array.shape[0] == 2 and array.shape[1] > 3
        names, columns = (), list(array if is_edge_index else array.T)
    else:
        raise InputError(f"{path}: edges must have the shape (n, 2), (n, 3) or (2, n), not {array.shape}")
    chosen = choose_columns(path, names, [column.dtype.kind in "iuf" for column in columns], choices)
    mine = [columns[column][slice(*share.of(len(columns[0])))] for column in chosen]
    for end, ids in enumerate(mine[:2]):
        if ids.dtype.kind == "f":
            if not np.all((np.abs(ids) < 2.0 ** (np.finfo(ids.dtype).nmant + 1)) & (ids == np.floor(ids))):
                raise InputError(
                    f"{path}: ids in a table of {ids.dtype} must be whole numbers that it holds exactly"
                )
            mine[end] = ids.astype(np.int64)
    return _part_of(path, mine)


def _read_edges(path: Path, share: Share, choices: EdgeChoices) -> EdgePart:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"{path}: edges are read from text, Matrix Market, Parquet and .npy, not from {suffix}"
        )
    readers = {
        ".mtx": read_matrix_market,
        ".mm": read_matrix_market,
        ".parquet": _read_parquet,
        ".npy": _read_npy,
    }
    return readers.get(suffix, read_text_edges)(path, share, choices)


def _read_vertices(path: Path, share: Share) -> Array:
    if path.suffix.lower() in (".parquet", *_OTHER_FORMATS):
        raise InputError(f"{path}: vertices are read from text and .npy, not from {path.suffix}")
    if path.suffix.lower() != ".npy":
        return read_text_vertices(path, share)
    ids = np.atleast_1d(map_npy(path))
    return id_column(ids[slice(*share.of(len(ids)))], str(path))


def _read_share(path: Path, share: Share, read: Callable[[Path, Share], T]) -> T | None:
    """A gzipped file cannot be cut, so each rank that has a share of it streams it into a temporary file."""
    with reading(path):
        if path.suffix.lower() != ".gz":
            return read(path, share)
        if share.begin == share.end:
            return None
        with tempfile.TemporaryDirectory() as folder:
            unpacked = Path(folder, path.stem)
            try:
                with gzip.open(path) as packed, unpacked.open("wb") as file:
                    shutil.copyfileobj(packed, file, 1 << 20)
                return read(unpacked, share)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(f"{path}: not a whole gzip file: {error}") from None
            except InputError as error:
                raise InputError(str(error).replace(str(unpacked), str(path))) from None


def _check_files(files: Sequence[Path], parts: Sequence[EdgePart], ranks: Ranks | None) -> bool:
    """Collective. Returns whether the edges have weights."""
    summaries = gather(ranks, [(len(part.sources), part.weights is not None, part.entries) for part in parts])
    weighted = {}
    for path, by_rank in zip(files, zip(*summaries, strict=True), strict=True):
        found, promised = (
            sum(entries[0] for *_, entries in by_rank),
            max(entries[1] for *_, entries in by_rank),
        )
        if found != promised:
            raise InputError(f"{path}: the size line promises {promised} entries, but there are {found}")
        if any(rows for rows, *_ in by_rank):
            weighted[any(has_weights for _, has_weights, _ in by_rank)] = path
    if len(weighted) > 1:
        raise InputError(f"{weighted[True]} has weights and {weighted[False]} has none: say --no-weights")
    return True in weighted


def read_edges(
    paths: Paths,
    *,
    vertices: Paths | None = None,
    columns: Sequence[str | int] | None = None,
    weights: bool = True,
    header: bool | None = None,
    separator: str | None = None,
    decimal_comma: bool = False,
    comm: Comm = None,
) -> EdgeTable:
    """Read text (gzipped too), Matrix Market, Parquet and .npy files; with `comm`, each rank its own part.

    `columns` picks the source, the target and optionally the weight, by name or by number from 1. `vertices`
    are files with an id in each row. `header` settles whether text has one, where that cannot be told.
    """
    ranks = ranks_of(comm)
    columns = columns.split(",") if isinstance(columns, str) else columns
    choices = EdgeChoices(columns, weights, header, decimal_comma, separator)
    with together(ranks):
        if columns is not None and len(columns) not in (2, 3):
            raise InputError(f"columns must be source, target and optionally weight, not {len(columns)}")
        if separator is not None and not (len(separator) == 1 and separator.isascii()):
            raise InputError(f"the separator must be one ASCII character, not {separator!r}")
        files, lists = listed(paths), [] if vertices is None else listed(vertices)
        parts = [
            _read_share(path, share, lambda file, part: _read_edges(file, part, choices))
            or EdgePart(_NO_IDS, _NO_IDS)
            for path, share in zip(files, shares_of(files, ranks), strict=True)
        ]
        ids = [
            _read_share(path, share, _read_vertices)
            for path, share in zip(lists, shares_of(lists, ranks), strict=True)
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
        [Chunk(column) for column in ids if column is not None],
        (1, vertex_count + 1) if vertex_count else (0, 0),
    )
