"""What a k-NN graph must satisfy to be saved or loaded."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._core import InputError
from ._ranks import gather, own_rank


def digest_of(indices: NDArray[Any], distances: NDArray[Any], ranks: _core.Ranks | None) -> str:
    """Collective."""
    terms = 0
    for number, array in enumerate((indices, distances)):
        first_byte = sum(gather(ranks, array.nbytes)[: own_rank(ranks)])
        terms += _core.digest_term(number, np.ascontiguousarray(array), first_byte)
    return _core.digest_text(sum(gather(ranks, terms)) % 2**64)


def check_values(
    path: str | PathLike[str], indices: NDArray[Any], distances: NDArray[Any], vector_count: int
) -> None:
    if indices.dtype != np.int32 or distances.dtype != np.float32:
        raise InputError(f"{path}: its indices and distances are not int32 and float32")
    for extreme in (indices.min(initial=0), indices.max(initial=0)):
        if not 0 <= extreme < vector_count:
            raise InputError(f"{path}: it lists the id {extreme}, and there are {vector_count} vectors")


def check_figures(path: str | PathLike[str], figures: dict[str, Any]) -> None:
    """The digest covers the arrays alone."""
    counts = ("rows", "vectors", "k", "length", "sampled_rows", "probes", "rounds")
    is_valid = {name: type(figures.get(name)) is int and figures[name] >= 0 for name in counts} | {
        "metric": figures.get("metric") in list(_core.Metric.__members__),
        "method": figures.get("method") in list(_core.KnnMethod.__members__),
        "include_self": isinstance(figures.get("include_self"), bool),
        "recall": figures.get("recall") is not None and 0 <= figures["recall"] <= 1,
        "digest": "digest" in figures,
        "answers_queries": figures.get("answers_queries", True) is True
        or figures.get("rows") == figures.get("vectors"),
    }
    for name, valid in is_valid.items():
        if not valid:
            raise InputError(f"{path}: its figure {name!r} cannot be {figures.get(name)!r}")
