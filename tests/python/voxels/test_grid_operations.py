"""Grids from grids, batches and neighbour tables, against Python's sets."""

import itertools

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage
from support import ROOT, hashed, run_python, uniform
from voxel_oracle import Voxels, indices, terrain

# Around the edges of leaves, lower nodes and upper nodes, on both sides of 0.
NEAR_EDGES = st.builds(sum, st.tuples(st.sampled_from([0, 8, -128, 4096, -4096, 2**24]), st.integers(-5, 5)))
CLOUDS = st.lists(st.tuples(NEAR_EDGES, NEAR_EDGES, NEAR_EDGES), max_size=12)
SHARDS = st.sampled_from([1, 1, 2, 5])


def grid_of(voxels, **options):
    return sw.voxelize(np.array(list(voxels), np.int32).reshape(-1, 3), **options)


def cube(low, high):
    return np.array(list(itertools.product(range(low, high), repeat=3)))


def assert_holds(grid, voxels):
    """The build with a buffer takes another path than any operation, so the bytes are checked too."""
    voxels = np.array(list(voxels), np.int64).reshape(-1, 3)
    expected = Voxels(voxels)
    assert_array_equal(grid.coords, expected.coords)
    assert [grid.leaf_count, grid.lower_count, grid.upper_count] == expected.nodes
    direct = grid_of(voxels, voxel_size=grid.voxel_size, origin=grid.origin, with_buffer=True, device="cpu")
    assert (grid.digest, grid.bounds, grid.nbytes) == (direct.digest, direct.bounds, direct.nbytes)


@given(CLOUDS, st.sampled_from([0, 1, 2, 8, 9]), SHARDS)
def test_dilate(device, voxels, radius, shards):
    voxels = voxels[: 3 if radius > 2 else None]
    grown = np.reshape(voxels, (-1, 1, 3)) + cube(-radius, radius + 1)
    assert_holds(grid_of(voxels, device=device, shards=shards).dilate(radius), grown.reshape(-1, 3))


@given(CLOUDS, st.sampled_from([1, 2, 3, 8, 1000]), SHARDS)
def test_coarsen(device, voxels, factor, shards):
    assert_holds(grid_of(voxels, device=device, shards=shards).coarsen(factor), np.array(voxels) // factor)


@given(CLOUDS, st.sampled_from([1, 2, 3, 9]), SHARDS)
def test_refine_and_back(device, voxels, factor, shards):
    fine = grid_of(voxels, device=device, shards=shards).refine(factor)
    assert_holds(fine, (np.reshape(voxels, (-1, 1, 3)) * factor + cube(0, factor)).reshape(-1, 3))
    assert_holds(fine.coarsen(factor), voxels)


@given(CLOUDS, CLOUDS, SHARDS)
def test_union_intersection_and_select(device, some, others, shards):
    others = others + some[::2]
    first, second = (grid_of(each, device=device, shards=shards) for each in (some, others))
    assert_holds(first.union(second), {*some, *others})
    assert_holds(first.intersection(second), {*some} & {*others})
    assert_holds(first.select(second.index_of(first.coords) < 0), {*some} - {*others})


@pytest.mark.parametrize("factor", [2, 3, 10])
def test_a_point_stays_in_the_parent_and_in_a_child_of_its_voxel(device, factor):
    points = terrain(5000)
    grid = sw.voxelize(points, (0.3, 0.5, 2), (7, -1, 0.2), device=device)
    own = grid.coords[grid.index_of(points)]
    coarse, fine = grid.coarsen(factor), grid.refine(factor)
    assert_array_equal(coarse.coords[coarse.index_of(points)], own // factor)
    assert_array_equal(fine.coords[fine.index_of(points)] // factor, own)


def test_the_bunny_dilates_as_in_scipy(device, data):
    grid = sw.voxelize(sw.read_points(data / "points" / "bun_zipper.ply"), 0.002, device=device, shards=3)
    low = np.array(grid.bounds[0]) - 2
    dense = np.zeros(grid.bounds[1] - low + 3, bool)
    dense[tuple((grid.coords - low).T)] = True
    assert_holds(grid.dilate(2), np.argwhere(ndimage.binary_dilation(dense, np.ones((5, 5, 5)))) + low)


def table_of(sites, size):
    """`sites` are rows of a cloud and a voxel."""
    rows = {site: row for row, site in enumerate(map(tuple, sites.tolist()))}
    steps = cube(-(size // 2), size // 2 + 1).tolist()
    found = [rows.get((cloud, x + i, y + j, z + k), -1) for cloud, x, y, z in rows for i, j, k in steps]
    return np.reshape(found, (len(rows), size**3))


@given(st.lists(CLOUDS, min_size=1, max_size=4), st.sampled_from([1, 3, 5]), SHARDS)
def test_a_batch_is_its_clouds_one_after_another(device, clouds, size, shards):
    clouds = [*clouds, [(0, 0, 0), (-1, 0, 0)]]
    order = np.argsort(hashed(sum(map(len, clouds))))
    points = np.array(list(itertools.chain(*clouds)), np.int32)[order]
    batch = np.repeat(np.arange(len(clouds)), list(map(len, clouds)))[order]
    grid = sw.voxelize(points, batch=batch, device=device, shards=shards)

    alone = [Voxels(np.reshape(cloud, (-1, 3))) for cloud in clouds]
    assert_array_equal(grid.coords, np.concatenate([each.coords for each in alone]))
    assert_array_equal(grid.batch_offsets, np.cumsum([0, *(len(each.coords) for each in alone)]))
    assert_array_equal(grid.counts(points, batch=batch), np.concatenate([each.counts for each in alone]))
    sites = np.column_stack([np.repeat(np.arange(len(clouds)), np.diff(grid.batch_offsets)), grid.coords])
    assert_array_equal(sites[grid.index_of(points, batch=batch)], np.column_stack([batch, points]))
    assert_array_equal(grid.neighbor_table(size), table_of(sites, size))
    assert grid.digest == sw.voxelize(points[::-1], batch=batch[::-1], device="cpu").digest
    assert_holds(grid.coarsen(2).cloud(0), np.array(clouds[0]) // 2)


def test_the_ends_of_int32_have_no_neighbours_beyond(device):
    ends = [(-(2**31), 0, 0), (2**31 - 1, 0, 0), (0, 0, -(2**31)), (0, 0, 2**31 - 1)]
    grid = grid_of(ends, device=device, shards=2)
    assert_array_equal((grid.neighbor_table() >= 0).sum(axis=1), 1)
    assert_holds(grid.dilate(0), ends)
    for operation in grid.dilate, grid.refine:
        with pytest.raises(sw.InputError, match="int32 cannot hold"):
            operation()


@pytest.mark.parametrize("shards", [1, 3])
def test_scattered_points_need_no_nodes(device, shards):
    points = uniform((50_000, 3)) * 1000
    grid = sw.voxelize(points, 0.01, device=device, shards=shards)
    assert_array_equal(grid.coords, Voxels(indices(points, 0.01)).coords)
    assert grid.peak_bytes < 300 * len(points) < grid.nbytes / 100


@pytest.mark.parametrize(
    "use",
    [
        lambda grid, points: grid.digest,
        lambda grid, points: grid.index_of(points).tolist(),
        lambda grid, points: grid.coarsen(64).digest,
        lambda grid, points: grid.union(grid).digest,
        lambda grid, points: sw.voxelize(points[:9], 0.01, context=grid.context).intersection(grid).digest,
    ],
    ids=["digest", "index_of", "coarsen", "union", "as the second grid"],
)
def test_leaves_that_were_put_off_are_written_for_whatever_needs_them(device, use):
    points = (uniform((140_000, 3)) - 0.5) * [30, 30, 6]
    grid, at_once = (sw.voxelize(points, 0.01, device=device, memory=memory) for memory in (None, "1GiB"))
    assert grid.leaf_count > 2**17
    assert_array_equal(grid.coords, Voxels(indices(points, 0.01)).coords)
    assert (grid.lower_count, grid.upper_count) == tuple(
        len(np.unique(grid.coords >> shift, axis=0)) for shift in (7, 12)
    )
    assert use(grid, points) == use(at_once, points)


@pytest.mark.parametrize("shards", [1, 4])
@pytest.mark.parametrize("count", [0, 3000, 60_000])
def test_the_buffer_on_request_is_the_one_written_at_once(device, tmp_path, count, shards):
    grid = sw.voxelize(terrain(count), device=device, shards=shards)
    direct = sw.voxelize(terrain(count), with_buffer=True, device="cpu")
    grid.save(tmp_path / "grid.nvdb")
    assert_array_equal(grid.buffer, direct.buffer)
    assert (tmp_path / "grid.nvdb").read_bytes().endswith(direct.buffer.tobytes())


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("memory", ["140KiB", "1MiB"])
def test_operations_hold_a_budget_or_name_one_that_does(device, shards, memory):
    points = terrain(20_000)
    operations = [
        lambda grid: grid.dilate(9),
        lambda grid: grid.refine(3),
        lambda grid: grid.select(grid.coords[:, 2] > 0),
        lambda grid: grid.intersection(grid.dilate(0)),
        lambda grid: grid.union(grid),
    ]
    free = sw.voxelize(points, 2, device=device)

    def within(budget):
        return sw.voxelize(points, 2, device=device, shards=shards, memory=budget)

    for operation in operations:
        try:
            made = operation(within(memory))
            assert made.peak_bytes <= 2**20
        except sw.BudgetError as refusal:
            made = operation(within(str(refusal).split("at least ")[1].split(", ")[0]))
        assert_array_equal(made.coords, operation(free).coords)
    assert_array_equal(within(memory).neighbor_table(), free.neighbor_table())


def test_wrong_arguments_are_named():
    points = np.eye(3)
    grid, batch = sw.voxelize(points), sw.voxelize(points, batch=[0, 0, 2])
    for call, cause in [
        (lambda: grid.dilate(-1), "the radius must be from 0 to 128, not -1"),
        (lambda: grid.coarsen(0), "the factor must be from 1"),
        (lambda: grid.refine(1.5), "must be a whole number"),
        (lambda: grid.neighbor_table(2), "must be odd"),
        (lambda: grid.select([0, 1, 2]), "one boolean for each voxel"),
        (lambda: grid.select([True]), "3 voxels but 1 rows"),
        (lambda: grid.union(grid.coarsen()), "different voxel sizes or origins"),
        (lambda: grid.union(sw.voxelize(points, shards=2)), "different contexts"),
        (lambda: grid.intersection(batch), "both be batches"),
        (lambda: grid.union(points), "must be a VoxelGrid"),
        (lambda: grid.index_of(points, batch=[0, 0, 0]), "is no batch"),
        (lambda: batch.centroids(points), "need their batch numbers"),
        (lambda: batch.buffer, "select one of its clouds"),
        (lambda: batch.cloud(3), "from 0 to 2"),
        (lambda: sw.voxelize(points, batch=[0, -1, 0]), "from 0 to 16777215, not -1"),
        (lambda: sw.voxelize(points, batch=[0.5, 1, 0]), "must hold integers"),
        (lambda: sw.voxelize(points, batch=[0, 1]), "3 points but 2 batch numbers"),
        (lambda: sw.voxelize(points, batch=[0, 1, 2], grid="density"), "a batch is an index grid"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            call()


def test_a_sparse_convolution_in_torch_equals_conv3d(device):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    batch, voxels = torch.randint(3, (900,), device=device), torch.randint(-6, 6, (900, 3), device=device)
    grid = sw.voxelize(voxels.int(), batch=batch, device=device)
    coords, offsets, table = (
        torch.tensor(each.tolist()) for each in (grid.coords, grid.batch_offsets, grid.neighbor_table())
    )
    features, weights = torch.randn(len(coords), 4).double(), torch.randn(5, 4, 3, 3, 3).double()
    padded = torch.cat([features, torch.zeros(1, 4)])  # the row that -1 takes
    sparse = torch.einsum("vtc,oct->vo", padded[table], weights.flatten(2))

    places = (torch.repeat_interleave(offsets.diff()), *(coords.long() + 6).T)
    dense = torch.zeros(3, 12, 12, 12, 4).double().index_put(places, features)
    expected = torch.nn.functional.conv3d(dense.movedim(4, 1), weights, padding=1).movedim(1, 4)[places]
    torch.testing.assert_close(sparse, expected)


def test_the_example_in_torch_learns():
    pytest.importorskip("torch")
    done = run_python(ROOT / "examples" / "sparse_convolution.py")
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.splitlines()[-1].split()[2].removesuffix("%")) >= 85
