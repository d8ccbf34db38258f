"""What a point's nearest neighbours tell of it: its normal, and whether it is an outlier."""

from collections.abc import Sequence

from . import _core
from ._arrays import Array
from ._execution import Progress, count_from, make_execution, number
from ._ranks import Comm, ranks_of, together
from .context import Context
from .formats.points import PointCloud
from .voxels.inputs import per_axis, point_source

_NORMALS, _OUTLIERS = _core.NormalOptions(), _core.OutlierOptions()


def estimate_normals(
    points: Array | PointCloud,
    k: int = _NORMALS.k,
    *,
    viewpoint: Sequence[float] | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Array:
    """The unit normal of the plane that best fits each point's k nearest, itself among them: float64, (n, 3).

    It faces the `viewpoint`, or else up. It is 0 where the k points lie on one line.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        source, home = point_source(points)
        options = _core.NormalOptions()
        options.k = count_from(k, "k")
        if viewpoint is not None:
            options.viewpoint = per_axis("viewpoint", viewpoint)
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
    return home.take_where_it_fits(_core.estimate_normals(source, options))


def find_outliers(
    points: Array | PointCloud,
    k: int = _OUTLIERS.k,
    deviations: float = _OUTLIERS.deviations,
    *,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Array:
    """A boolean for each point, which is true for a statistical outlier.

    Its mean distance to the k nearest others is more than `deviations` standard deviations above that of all.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        source, home = point_source(points)
        options = _core.OutlierOptions()
        options.k, options.deviations = count_from(k, "k"), number(deviations, "deviations")
        options.execution = make_execution(device, shards, memory, ranks, progress, context)
    marks = home.take(_core.find_outliers(source, options), flat=True)
    # An array that is known by its protocol alone has no operators, and stays uint8.
    return marks if home.gpu >= 0 and home.library is None else marks != 0
