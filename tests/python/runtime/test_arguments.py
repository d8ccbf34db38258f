"""Plain arguments of the wrong kind get an InputError that names them."""

import numpy as np
import pytest
import shardwork as sw

POINTS = np.eye(3)


def triangle():
    return sw.build_graph([1, 2, 3], [2, 3, 1])


MISTAKES = {
    "shards must be a whole number": lambda: sw.voxelize(POINTS, shards="2"),
    "memory budget must be a number": lambda: sw.voxelize(POINTS, memory=[8]),
    "progress must be a function": lambda: sw.voxelize(POINTS, progress=True),
    "grid must be index, density or points": lambda: sw.voxelize(POINTS, grid=["index"]),
    "points_per_voxel must be a number": lambda: sw.choose_voxel_size(POINTS, "many"),
    "read_vectors": lambda: sw.knn_graph("vectors.npy"),
    "damping must be a number": lambda: triangle().pagerank("0.85"),
    "iterations must be below": lambda: triangle().pagerank(iterations=2**40),
    "parts must be a whole number": lambda: triangle().row_ranges(2.5),
    "columns must be below": lambda: triangle().blocks(2, 2**31),
    "the built-in cases are kelvin-helmholtz": lambda: sw.Simulation("kelvin_helmholtz"),
    "steps must be a whole number": lambda: sw.Simulation("sod").advance(steps=1.5),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named(cause):
    with pytest.raises(sw.InputError, match=cause):
        MISTAKES[cause]()
