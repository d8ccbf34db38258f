"""A launcher gives ranks, or is refused: it never starts several whole copies of one command."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import shardwork as sw
from shardwork._launchers import ranks_under


def ranks_in_a_world_of(size, environment):
    """With a size of 0 the build has no MPI."""

    def join_world():
        if size == 0:
            raise sw.InputError("this build has no usable MPI")
        return SimpleNamespace(size=size)

    ranks = ranks_under(environment, join_world, lambda: size > 0)
    return ranks and ranks.size


@pytest.mark.parametrize(
    ("environment", "world", "ranks"),
    [
        ({}, 1, None),
        ({"OMPI_COMM_WORLD_SIZE": "4"}, 4, 4),
        ({"PMIX_RANK": "2", "SLURM_STEP_NUM_TASKS": "8"}, 8, 8),
        ({"PMI_ID": "1"}, 3, 3),
        ({"PMI_SIZE": "1", "PMI_RANK": "0"}, 0, None),
        ({"SLURM_NTASKS": "8"}, 1, None),  # a batch script's own process
        ({"SLURM_STEP_NUM_TASKS": "1"}, 1, None),
        ({"TORCHELASTIC_RUN_ID": "a", "WORLD_SIZE": "1"}, 1, None),
        ({"WORLD_SIZE": "4"}, 1, None),
        ({"SLURM_STEP_NUM_TASKS": "8", "SHARDWORK_ALONE": "1"}, 1, None),
    ],
)
def test_ranks_are_found(environment, world, ranks):
    assert ranks_in_a_world_of(world, environment) == ranks


@pytest.mark.parametrize(
    ("environment", "world", "cause"),
    [
        ({"TORCHELASTIC_RUN_ID": "a", "WORLD_SIZE": "4"}, 1, "torchrun started 4 copies.*mpirun -n 4"),
        ({"SLURM_STEP_NUM_TASKS": "8"}, 1, "srun started 8 copies.*--mpi=pmix"),
        ({"PMI_SIZE": "3", "PMI_RANK": "0"}, 1, "3 copies.*the MPI that Shardwork was built with"),
        ({"PMI_ID": "2"}, 1, "the MPI that Shardwork was built with"),
        ({"PMI_SIZE": "2", "PMI_RANK": "0"}, 0, "no usable MPI"),
    ],
)
def test_unrelated_copies_are_refused(environment, world, cause):
    with pytest.raises(sw.InputError, match=cause):
        ranks_in_a_world_of(world, environment)


def test_a_refused_command_writes_nothing(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "shardwork", "graph", "--rmat", "8", "-o", tmp_path / "graph.npz"],
        env=os.environ | {"TORCHELASTIC_RUN_ID": "a", "WORLD_SIZE": "2"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, len(done.stderr.splitlines()), list(tmp_path.iterdir())) == (2, 1, [])
