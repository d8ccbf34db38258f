"""Reads vector files of any format, each rank its own part. Binary files are mapped, not loaded."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..._arrays import Chunk
from ..._core import InputError
from ..._ranks import Comm, gather, ranks_of, together
from ..point_file import Column
from ..provenance import RowCount, check_row_counts, merged_provenance
from ..recognition import TEXT, Format, FormatTable
from ..shares import Paths, Share, first_rows, listed, shares_of
from .hdf5 import read_hdf5
from .packed import read_bin, read_npy_vectors, read_vecs
from .parquet import read_parquet_vectors
from .part import VectorChoices, VectorPart
from .safetensors import read_safetensors
from .tables import read_text_vectors
from .words import has_word2vec_counts, opens_as_glove, read_glove, read_word2vec

_Reader: TypeAlias = Callable[[Path, Share, VectorChoices], VectorPart]


def _packed(name: str, read: Callable[..., VectorPart], value_type: str) -> Format[_Reader]:
    return Format(name, f".{name}", partial(read, np.dtype(value_type)), [f"*.{name}"])


VECTOR_FORMATS = FormatTable[_Reader](
    "vectors",
    [
        Format("npy", ".npy", read_npy_vectors, ["*.npy"]),
        _packed("fvecs", read_vecs, "<f4"),
        _packed("bvecs", read_vecs, "u1"),
        _packed("ivecs", read_vecs, "<i4"),
        _packed("fbin", read_bin, "<f4"),
        _packed("u8bin", read_bin, "u1"),
        _packed("i8bin", read_bin, "i1"),
        _packed("f16bin", read_bin, "<f2"),
        Format("hdf5", "HDF5", read_hdf5, ["*.hdf5", "*.h5", "*.h5ad"]),
        Format("parquet", "Parquet", read_parquet_vectors, ["*.parquet"], has_columns=True),
        Format("safetensors", "safetensors", read_safetensors, ["*.safetensors"]),
        Format("word2vec", "word2vec", read_word2vec, signature=has_word2vec_counts, has_columns=True),
        Format("glove", "GloVe", read_glove, ["*.vec", "*.emb", "glove*"], opens_as_glove, has_columns=True),
        Format(TEXT, "delimited text", read_text_vectors, has_columns=True),
    ],
    [".npz", ".zip", ".xlsx", ".json", ".jsonl", ".pt", ".pkl", ".mtx"],
)


@dataclass(frozen=True)
class VectorSet:
    """This rank's vectors from some files. Pass it wherever vectors are taken: errors then name the file."""

    chunks: list[Chunk]
    ignored_columns: list[str]
    """Of a table: words, ids and labels."""
    metric: str | None = None
    """The one that an ann-benchmarks file names."""
    columns: Sequence[str] = ()
    provenance: dict[str, Any] = field(default_factory=dict)
    """The formats, columns and units that were read, as in the summary."""

    def __repr__(self) -> str:
        return f"<VectorSet: {len(self):,} vectors of {self.chunks[0].array.shape[1] if self.chunks else 0}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Column:
        return np.asarray(self.vectors, dtype)

    def __len__(self) -> int:
        return sum(len(chunk.array) for chunk in self.chunks)

    @property
    def vectors(self) -> Column:
        """All rows as one array."""
        return np.concatenate([chunk.array for chunk in self.chunks])


def check_same_order(first: Any, second: Any, name: object) -> None:
    """Columns are matched by place, which is wrong if two tables have the same ones in another order."""
    ours, theirs = ([str(column).lower() for column in columns] for columns in (first, second))
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise InputError(
            f"{name}: the columns are those of the vectors, but in another order: choose them by name"
        )


def _read(path: Path, share: Share, format_name: str | None, choices: VectorChoices) -> VectorPart:
    with ExitStack() as scratch:
        file = VECTOR_FORMATS.open(path, format_name, bool(choices.columns), scratch)
        with file.reading():
            part = file.format.read(file.plain, share, choices)
    return part._replace(provenance=replace(part.provenance, format=file.format.name))


def _row_count(part: VectorPart, share: Share) -> RowCount:
    if part.promised_rows is None:
        return RowCount()
    return RowCount(len(part.rows), part.promised_rows * share.has_start(), "the header promises {} vectors")


def read_vectors(
    paths: Paths,
    *,
    format: str | None = None,
    columns: Sequence[str | int] | None = None,
    dataset: str = "train",
    decimal_comma: bool = False,
    comm: Comm = None,
) -> VectorSet:
    """Read vector files end to end; with `comm`, each rank its own part. `format` overrules what they seem.

    In a table `columns` picks by name, or by number or range ("2-129") from 1; `dataset` picks in HDF5 and
    safetensors.
    """
    ranks = ranks_of(comm)
    choices = VectorChoices(columns, dataset, decimal_comma)
    with together(ranks):
        files = listed(paths)
        shares = shares_of(files, ranks)
        parts = [_read(path, share, format, choices) for path, share in zip(files, shares, strict=True)]
    check_row_counts(files, list(map(_row_count, parts, shares)), ranks)
    lengths = np.max(gather(ranks, [part.rows.shape[1] for part in parts]), axis=0)
    for path, length, part in zip(files, lengths, parts, strict=True):
        check_same_order(parts[0].names, part.names, path)
        if length != lengths[0] or length == 0:
            raise InputError(
                f"{path}: its vectors are {length} long"
                + f", and those of {files[0]} {lengths[0]}" * (path != files[0])
            )
    firsts = first_rows([len(part.rows) for part in parts], ranks)
    return VectorSet(
        [
            Chunk(rows if len(rows) else rows.reshape(0, lengths[0]), str(path), first)
            for path, (rows, *_), first in zip(files, parts, firsts, strict=True)
        ],
        list(dict.fromkeys(name for part in parts for name in part.ignored)),
        parts[0].metric,
        parts[0].names,
        merged_provenance(files, [part.provenance for part in parts], ranks),
    )
