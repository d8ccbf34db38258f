"""What every edge format takes and provides."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..._arrays import Array
from ..provenance import Provenance, RowCount, column_titles
from ..units import unit_in


@dataclass(frozen=True)
class EdgeChoices:
    columns: Sequence[str | int] | None = None
    weights: bool = True
    header: bool | None = None
    decimal_comma: bool = False
    separator: str | None = None
    bipartite: bool = False


@dataclass(frozen=True)
class EdgePart:
    """A rank's rows of one file."""

    sources: Array
    targets: Array
    weights: Array | None = None
    provenance: Provenance | None = None
    vertex_count: int = 0
    """The ids from 1 to this are vertices."""
    row_count: RowCount = field(default_factory=RowCount)
    target_shift: int = 0
    """What was added to a bipartite matrix's column numbers."""


def edge_provenance(names: Sequence[str], columns: Sequence[int]) -> Provenance:
    titles = column_titles(names, columns)
    return Provenance(titles, [unit_in(weight) for weight in titles[2:]])


def mirrored(part: EdgePart, sign: int = 1) -> EdgePart:
    """Each edge that is no loop is followed by its mirror."""
    stored = np.column_stack([np.ones(len(part.sources), bool), part.sources != part.targets])
    weights = None if part.weights is None else np.column_stack([part.weights, sign * part.weights])[stored]
    return replace(
        part,
        sources=np.column_stack([part.sources, part.targets])[stored],
        targets=np.column_stack([part.targets, part.sources])[stored],
        weights=weights,
    )
