"""Warnings about a flood that can run, but is probably not the one that was meant."""

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Array
from .._core import FlowOptions, SideKind
from .options import SIDES

if TYPE_CHECKING:
    from .simulation import Simulation

_ROUGHER_THAN_ANY_LAND = 1
_LEAST_CELLS = {"weir": 8, "culvert": 2}


def warn_of_classes(manning: Array) -> None:
    """Some models give buildings an n of 10, so only most of the land may not have one."""
    if np.ndim(manning) == 0:
        manning = np.array([manning])
    if int((manning >= _ROUGHER_THAN_ANY_LAND).sum()) > int((manning < _ROUGHER_THAN_ANY_LAND).sum()):
        warnings.warn(
            "Manning's n is mostly 1 or more, where real land has 0.01 to 0.2: if these are land-cover "
            "classes, give them as [land_use], with a table",
            stacklevel=3,
        )


def warn_if_too_short(kind: str, line: Sequence[Sequence[float]], options: FlowOptions) -> None:
    """The text names no structure, so that hundreds of them give one warning."""
    cell, least = options.coarsen * max(options.cell_size), _LEAST_CELLS[kind]
    if options.coarsen > 1 and sum(map(math.dist, line, line[1:])) < least * cell:
        warnings.warn(
            f"with coarsen {options.coarsen}, a {kind} is shorter than {least} cells of {cell:g} m. It is "
            "moved to fit the cells, so the flows near it may be far out: check them with a smaller factor",
            stacklevel=1,
        )


def warn_of_closed_sides(flood: "Simulation") -> None:
    """Collective."""
    options, (nx, ny) = flood._native.options, flood.cells
    edges = [(range(ny), range(x, x + 1)) for x in (0, nx - 1)] + [
        (range(y, y + 1), range(nx)) for y in (0, ny - 1)
    ]
    for name, side, edge in zip(SIDES, options.sides, edges, strict=True):
        if options.nodata_is_outlet or side.kind not in (SideKind.open, SideKind.level, SideKind.outflow):
            continue
        if (bed := flood.gather("bed", *edge)).size and np.isnan(bed).all():
            warnings.warn(
                f"the {name} side is {side.kind.name}, but all of it is NODATA, which is a wall: no water "
                'can pass there. Say nodata = "outlet", or give an outlet',
                stacklevel=3,
            )
