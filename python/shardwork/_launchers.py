"""Finds the ranks of a command that a launcher started, and refuses to run as several unrelated copies."""

import os
from collections.abc import Callable, Mapping

from ._core import InputError, Ranks
from ._ranks import has_mpi, world

_MPI_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
_MPI_RANKS = ("PMIX_RANK", "PMI_RANK", "PMI_ID")
_ALONE = "SHARDWORK_ALONE=1 lets each copy run by itself"


def _first_number(environment: Mapping[str, str], *names: str) -> int | None:
    return next((int(environment[name]) for name in names if environment.get(name, "").isdecimal()), None)


def _refuse_copies(launcher: str, count: int | None, remedy: str) -> None:
    if count is not None and count > 1:
        raise InputError(
            f"{launcher} started {count} copies that cannot reach each other: {remedy}; {_ALONE}"
        )


def ranks_under(
    environment: Mapping[str, str], join_world: Callable[[], Ranks], can_join: Callable[[], bool]
) -> Ranks | None:
    if environment.get("SHARDWORK_ALONE"):
        return None
    if "TORCHELASTIC_RUN_ID" in environment:
        count = _first_number(environment, "WORLD_SIZE")
        _refuse_copies("torchrun", count, f"use mpirun -n {count} shardwork")
        return None
    size = _first_number(environment, *_MPI_SIZES)
    rank = _first_number(environment, *_MPI_RANKS)
    tasks = _first_number(environment, "SLURM_STEP_NUM_TASKS")
    if size is None and rank is None:
        _refuse_copies("srun", tasks, "use srun --mpi=pmix, or mpirun")
        return None
    size = size or tasks
    if size == 1 and not can_join():
        return None
    ranks = join_world()
    # A launcher that does not state its size has still started more processes than this one's number.
    least = size or (rank or 0) + 1
    if ranks.size == 1:
        _refuse_copies("the launcher", least, "use the mpirun of the MPI that Shardwork was built with")
    return ranks


def launched_ranks() -> Ranks | None:
    return ranks_under(os.environ, world, has_mpi)
