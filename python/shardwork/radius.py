"""The vectors that lie within a radius of each other."""

from . import _core
from ._arrays import Array, Home, source_of
from ._execution import Progress, make_execution, number
from ._ranks import Comm, ranks_of, together
from ._vectors import Metric, metric_for, table_chunks
from .context import Context
from .formats.vectors import VectorSet
from .graph import Graph


def _request(
    vectors: Array | VectorSet, radius: float, metric: str | None, execution: _core.Execution
) -> tuple[_core.Source, _core.RadiusOptions, Home]:
    options = _core.RadiusOptions()
    options.radius, options.metric = number(radius, "radius"), metric_for(vectors, metric)
    options.execution = execution
    rows = table_chunks(vectors, "vectors")
    return source_of(rows), options, Home.of(rows[0].array)


def radius_graph(
    vectors: Array | VectorSet,
    radius: float,
    *,
    metric: Metric | str | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Graph:
    """A vertex for each row, and an edge each way between rows at most `radius` apart, weighted by distance.

    It is exact, has no loops, and gives a row any number of neighbours.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        execution = make_execution(device, shards, memory, ranks, progress, context)
        source, options, home = _request(vectors, radius, metric, execution)
    return Graph(_core.radius_graph(source, options), home, ranks, weights_are_distances=True)


def duplicate_groups(
    vectors: Array | VectorSet,
    radius: float = 0,
    *,
    metric: Metric | str | None = None,
    device: str = "auto",
    shards: int | None = None,
    memory: int | str | None = None,
    comm: Comm = None,
    context: Context | None = None,
    progress: Progress | None = None,
) -> Array:
    """For each row, the smallest row that steps of at most `radius` lead to, as int64.

    The rows whose group is their own number are one of each. Under MPI each rank gets its own rows' groups.
    """
    ranks = ranks_of(comm, context)
    with together(ranks):
        execution = make_execution(device, shards, memory, ranks, progress, context)
        source, options, home = _request(vectors, radius, metric, execution)
    groups = _core.duplicate_groups(source, options)
    return (Home() if groups.is_on_host else home).take(groups, flat=True)
