"""Inputs that broke other voxelisers. Those about files are in test_point_files.py and test_nvdb.py."""

import itertools

import numpy as np
import pytest
import shardwork as sw
from numpy.testing import assert_array_equal
from support import uniform
from voxel_oracle import Voxels, indices, terrain

KINDS = ["index", "density", "points"]


def shuffled(rows, seed=0):
    return np.random.default_rng(seed).permutation(rows)


def on_x(values):
    return np.column_stack([values, np.zeros((len(values), 2))])


@pytest.mark.parametrize("kind", KINDS)
def test_one_leaf_shared_by_all_shards(device, kind):
    points = shuffled(np.array(list(itertools.product(range(8), repeat=3)) * 4, np.float32))
    grids = [sw.voxelize(points, grid=kind, device=device, shards=shards) for shards in (1, 2, 3, 8)]
    assert {(grid.voxel_count, grid.leaf_count) for grid in grids} == {(512, 1)}
    assert len({grid.buffer.tobytes() for grid in grids}) == 1


@pytest.mark.parametrize("side", [100, 4000])
def test_a_cloud_in_one_upper_node_spreads_over_all_shards(device, side):
    grid = sw.voxelize(uniform((2000, 3)) ** 4 * side, device=device, shards=8)
    assert grid.upper_count == 1
    assert len(grid.shard_leaves) == 8
    assert sum(grid.shard_leaves) == grid.leaf_count
    assert max(grid.shard_leaves) - min(grid.shard_leaves) <= 1


@pytest.mark.parametrize("kind", ["index", "density"])
def test_the_order_of_points_does_not_matter(device, kind):
    first, second = (
        sw.voxelize(shuffled(terrain(), seed), grid=kind, device=device, shards=3) for seed in (1, 2)
    )
    assert_array_equal(first.buffer, second.buffer)


def test_memory_follows_the_nodes_and_not_the_box(device):
    corners = sw.voxelize([[0, 0, 0], [100, 100, 100]], 0.01, device=device)
    assert corners.coords.tolist() == [[0, 0, 0], [10000, 10000, 10000]]
    assert corners.peak_bytes < 2 << 20

    points = shuffled(np.vstack([uniform((200_000, 3)) * 50, (uniform((100, 3), 1) - 0.5) * 4e9]))
    grid = sw.voxelize(points, device=device)
    assert_array_equal(grid.coords, Voxels(indices(points)).coords)
    assert grid.nbytes < 102 * 305_000
    assert grid.peak_bytes < grid.nbytes + (8 << 20) + points.nbytes


def test_georeferenced_points_keep_their_voxels(device):
    points = np.array([[0, 5_000_000 + 0.2 * k, 0] for k in range(10)])
    assert sw.voxelize(points, 0.2, device=device).voxel_count == 10


def test_an_index_past_int32_suggests_an_origin(device):
    points = on_x([4_608_177_800, 4_608_177_801])
    with pytest.raises(sw.InputError, match=r"point 0 .* out of range.* origin .* 4608177800 0 0"):
        sw.voxelize(points, 0.1, device=device)
    assert sw.voxelize(points, 0.1, (4.6e9, 0, 0), device=device).coords[:, 0].tolist() == [
        81_778_000,
        81_778_010,
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ties_round_up(device, dtype):
    points = on_x([-0.5, 0.5, -4096.5]).astype(dtype)
    grid = sw.voxelize(points, device=device)
    assert grid.coords[grid.index_of(points), 0].tolist() == [0, 1, -4096]


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_the_corners_of_int32(device, dtype):
    corners = [[-(2**31)] * 3, [2**31 - 1] * 3]
    grid = sw.voxelize(np.array(corners, dtype), device=device, shards=2)
    assert (grid.coords.tolist(), grid.upper_count) == (corners, 2)
    assert grid.index_of(np.array(corners[::-1], dtype)).tolist() == [1, 0]


@pytest.mark.parametrize("x", [2**31 - 0.5, -(2**31) - 0.51, 1e300])
def test_the_first_position_past_the_corners_is_refused_even_when_skipping(device, x):
    with pytest.raises(sw.InputError, match=r"point 1 .* out of range"):
        sw.voxelize(on_x([0, x]), skip_invalid=True, device=device)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [0, 3])
def test_no_points_and_more_shards_than_points(device, tmp_path, kind, count):
    points = on_x(np.arange(count) * 100.0)
    grid = sw.voxelize(points, grid=kind, device=device, shards=8)
    grid.save(tmp_path / "grid.nvdb")
    for each in grid, sw.load_grid(tmp_path / "grid.nvdb", device=device, shards=5):
        assert_array_equal(each.coords, points)
        assert each.index_of([[100, 0, 0], [1, 1, 1]]).tolist() == [1 if count else -1, -1]
        assert each.index_of(np.empty((0, 3))).shape == (0,)
        assert_array_equal(each.centroids(points), points)
        assert each.digest == sw.voxelize(points, grid=kind, device="cpu").digest
        assert each.nbytes % 32 == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_point_that_is_not_finite_is_named_or_skipped(device, kind, shards, bad):
    points = uniform((18, 3)) * 9
    points[7, 1] = points[15, 0] = bad
    with pytest.raises(sw.InputError, match=r"^point 7 .* not finite"):
        sw.voxelize(points, grid=kind, device=device, shards=shards)
    grid = sw.voxelize(points, grid=kind, device=device, shards=shards, skip_invalid=True)
    assert (grid.point_count, grid.skipped_count) == (16, 2)
    assert grid.digest == sw.voxelize(np.delete(points, [7, 15], 0), grid=kind, device="cpu").digest
    assert np.flatnonzero(grid.index_of(points) == -1).tolist() == [7, 15]


@pytest.mark.parametrize("size", [0, -1, np.nan, np.inf, 1e-320, (1, 0, 1)])
def test_bad_voxel_sizes(size):
    with pytest.raises(sw.InputError, match="voxel size must be positive"):
        sw.voxelize(np.zeros((1, 3)), size)


def test_a_point_grid_leaf_holds_65535_points_and_no_more(device):
    points = uniform((65_536, 3)) * 7
    assert sw.voxelize(points[1:], grid="points", device=device, shards=2).counts().sum() == 65_535
    with pytest.raises(sw.InputError, match=r"65536 points.*smaller voxel"):
        sw.voxelize(points, grid="points", device=device, shards=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_three_point_grid_is_a_multiple_of_32_bytes(device, dtype):
    grid = sw.voxelize(np.eye(3, dtype=dtype), grid="points", device=device)
    assert len(grid.buffer) % 32 == 0
    assert grid.points.dtype == dtype
