"""Which cells a rank holds."""

from collections.abc import Sequence

from .. import _core
from .._core import InputError, Ranks
from .._ranks import Comm, gather, own_rank
from .options import cell_counts, coarsening

_asked_about: list[tuple[int, int]] = []
"""The last grid that `subdomain` cut, which tells 8 x 16 from 16 x 8 when two ranks each bring 8 x 8."""


def _slices(cells: tuple[int, int], rank: int, size: int, coarsen: int) -> tuple[slice, slice]:
    x_begin, x_end, y_begin, y_end = _core.subdomain(cells, rank, size, coarsen)
    return slice(y_begin, y_end), slice(x_begin, x_end)


def subdomain(shape: Sequence[int], comm: Comm = None, *, coarsen: int = 1) -> tuple[slice, ...]:
    """This rank's slices of an array of the shape (ny, nx) or (variables, ny, nx)."""
    ny, nx = cell_counts(shape[-2:], "the shape")
    _asked_about[:] = [(nx, ny)]
    return (slice(None),) * (len(shape) - 2) + _slices(
        (nx, ny), own_rank(comm), 1 if comm is None else comm.size, coarsening(coarsen)
    )


def whole_grid(own_shape: Sequence[int], ranks: Ranks | None, coarsen: int) -> tuple[int, int]:
    """Collective. The nx and ny whose subdomains have the shapes that the ranks brought."""
    shapes = gather(ranks, tuple(own_shape))
    if len(shapes) == 1:
        return shapes[0][1], shapes[0][0]

    def fits(cells: tuple[int, int]) -> bool:
        try:
            cut = [_slices(cells, rank, len(shapes), coarsen) for rank in range(len(shapes))]
        except InputError:
            return False
        return shapes == [tuple(each.stop - each.start for each in slices) for slices in cut]

    widths = [across for across in range(1, len(shapes) + 1) if len(shapes) % across == 0]
    grids = {
        (sum(nx for _, nx in shapes[:across]), sum(ny for ny, _ in shapes[::across])) for across in widths
    }
    fitting = [cells for cells in sorted(grids) if fits(cells)]
    remembered = [cells for cells in gather(ranks, _asked_about)[0] if cells in fitting]
    if len(fitting) == 1 or remembered:
        return (remembered or fitting)[0]
    raise InputError(
        "the ranks' arrays do not tell the whole grid: cut them with sw.subdomain, or give cells=(nx, ny)"
    )
