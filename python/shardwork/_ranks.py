"""MPI ranks as the Python side needs them: finding them, sharing small values, and failing together."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ._core import Error, InputError, Ranks
from ._execution import native_context

if TYPE_CHECKING:
    from .context import Context

Comm: TypeAlias = Any
T = TypeVar("T")


def _mpi() -> Any:
    try:
        from . import _mpi
    except ImportError as error:
        raise InputError(
            f"this build has no usable MPI: install MPI, then Shardwork again ({error})"
        ) from None
    return _mpi


def has_mpi() -> bool:
    try:
        _mpi()
    except InputError:
        return False
    return True


def ranks_of(comm: Comm, context: "Context | None" = None) -> Ranks | None:
    """Collective, for an mpi4py communicator."""
    if comm is None and context is not None:
        return native_context(context).ranks
    if comm is None or isinstance(comm, Ranks):
        return comm
    if not hasattr(comm, "py2f"):
        raise InputError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    ranks: Ranks = _mpi().from_handle(comm.py2f())
    return ranks


def world() -> Ranks:
    ranks: Ranks = _mpi().world()
    return ranks


def own_rank(ranks: Ranks | None) -> int:
    return 0 if ranks is None else ranks.rank


def is_first(ranks: Ranks | None) -> bool:
    return own_rank(ranks) == 0


def gather(ranks: Ranks | None, mine: T) -> list[T]:
    """Every rank's value, in rank order."""
    return [mine] if ranks is None else [pickle.loads(each) for each in ranks.gather(pickle.dumps(mine))]


@contextmanager
def together(ranks: Ranks | None) -> Iterator[None]:
    """If the block raises on any rank, it raises on all. It must make no collective call itself."""
    if ranks is None:
        yield
        return
    failure = None
    try:
        yield
    except BaseException as error:
        failure = error
    portable = (
        failure if failure is None or isinstance(failure, Error) else Error(f"rank {ranks.rank}: {failure!r}")
    )
    for rank, reported in enumerate(gather(ranks, portable)):
        if reported is not None:
            raise failure if failure and rank == ranks.rank else reported
