"""The arguments that every job on vectors takes: the vectors, and the metric."""

from typing import Literal, TypeAlias

import numpy as np

from . import _core
from ._arrays import Array, Chunk, chunks_of
from ._core import InputError
from ._execution import choice
from .formats.points import PointCloud
from .formats.vectors import VectorSet

Metric: TypeAlias = Literal[
    "euclidean", "sqeuclidean", "cosine", "inner_product", "manhattan", "hamming", "correlation"
]
_METRIC_SPELLINGS = {
    "l2": "euclidean",
    "angular": "cosine",
    "dot": "inner_product",
    "ip": "inner_product",
    "l1": "manhattan",
    "cityblock": "manhattan",
}


def metric_named(name: str) -> _core.Metric:
    spelled = str(name).lower().replace("-", "_")
    return choice("metric", _METRIC_SPELLINGS.get(spelled, spelled), _core.Metric)


def metric_for(vectors: Array | VectorSet, given: str | None) -> _core.Metric:
    """Euclidean, unless the caller or the vectors' file names another."""
    name = given or (vectors.metric if isinstance(vectors, VectorSet) else None)
    return metric_named(name) if name else _core.KnnOptions().metric


def table_chunks(data: Array | VectorSet | PointCloud, name: str) -> list[Chunk]:
    if hasattr(data, "tocsr"):
        raise InputError(f"{name} must be dense: call .toarray() on a sparse matrix")
    chunks = data.chunks if isinstance(data, VectorSet | PointCloud) else chunks_of(data)
    for chunk in chunks:
        if len(shape := np.shape(chunk.array)) != 2:
            raise InputError(f"{name} must have the shape (rows, columns), not {tuple(shape)}")
    return chunks
