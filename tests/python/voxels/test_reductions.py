"""One value for each voxel, against NumPy and exact fractions."""

import math

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import hashed, uniform
from voxel_oracle import Voxels, indices, terrain

SPLITS = [{}, {"shards": 3}, {"memory": "200KiB"}, {"shards": 2, "memory": "300KiB"}]


def groups_of(voxels):
    return np.split(np.argsort(voxels.rows, kind="stable"), np.cumsum(voxels.counts)[:-1])


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("size", [4, 60])
def test_every_rule_matches_numpy(device, split, size):
    points = terrain(12_000)
    values = np.column_stack([(uniform(len(points), 1) - 0.5) * 1e6, (hashed(len(points)) % 3).astype(float)])
    grid, groups = sw.voxelize(points, size, device=device, **split), groups_of(Voxels(indices(points, size)))
    assert_array_equal(grid.reduce(points, values, "min"), [values[rows].min(axis=0) for rows in groups])
    assert_array_equal(grid.reduce(points, values, "max"), [values[rows].max(axis=0) for rows in groups])
    sums = [[math.fsum(column) for column in values[rows].T] for rows in groups]
    assert_allclose(grid.reduce(points, values, "sum"), sums, rtol=1e-15, atol=1e-9)
    assert_array_equal(
        grid.reduce(points, values[:, 1], "mode"), [stats.mode(values[rows, 1]).mode for rows in groups]
    )
    free = sw.voxelize(points, size, device="cpu")
    for rule in "sum", "mean":
        assert_array_equal(grid.reduce(points, values, rule), free.reduce(points[::-1], values[::-1], rule))


@pytest.mark.parametrize("crowd", [255, 256, 257])
def test_one_crowded_voxel_among_many_gives_the_same_mean(device, crowd):
    points = np.vstack([uniform((crowd, 3)) * 0.4 - 1000, terrain(3000)[1:]])
    expected = Voxels(indices(points))
    assert_allclose(sw.voxelize(points, device=device).centroids(points), expected.means(points), rtol=1e-15)


def test_gaps_and_empty_voxels(device):
    grid = sw.voxelize(np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0]], np.int32), device=device)
    points, values = (
        np.array([[0.0, 0, 0], [0, 0, 0], [1, 0, 0], [9, 9, 9]]),
        np.array([np.nan, 2, -np.inf, 5]),
    )
    assert_array_equal(grid.reduce(points, values, "min"), [2, -np.inf, np.nan])
    assert_array_equal(grid.reduce(points, values, "max"), [2, -np.inf, np.nan])
    assert_array_equal(grid.reduce(points, values, "sum"), [np.nan, np.nan, 0])
    assert_array_equal(grid.representatives(points), [0, 2, -1])
    with pytest.raises(sw.InputError, match="the rule must be mean, direction, mode, min, max or sum"):
        grid.reduce(points, values, "median")


@pytest.mark.parametrize("split", SPLITS)
def test_a_representative_is_the_first_point_nearest_the_centroid(device, split):
    points = np.tile(terrain(6000), (2, 1))
    grid = sw.voxelize(points, 5, device=device, **split)
    voxels = Voxels(indices(points, 5))
    distances = np.linalg.norm(points - voxels.means(points)[voxels.rows], axis=1)
    chosen = grid.representatives(points)
    assert_array_equal(voxels.rows[chosen], np.arange(grid.voxel_count))
    assert_allclose(distances[chosen], [distances[rows].min() for rows in groups_of(voxels)], atol=1e-12)
    assert chosen.max() < 6000
    assert_array_equal(chosen, sw.voxelize(points, 5, device="cpu").representatives(points))
