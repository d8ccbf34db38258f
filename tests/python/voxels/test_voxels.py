"""The Python API against NumPy."""

import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform
from voxel_oracle import Voxels, indices, terrain

NEAR_NODE_EDGES = st.builds(
    lambda edge, step: edge + step / 4,
    st.sampled_from([0, 8, -8, 128, -128, 4096, -4096, 2**20]),
    st.integers(-6, 6),
)


@given(
    points=arrays(
        st.sampled_from([np.float32, np.float64]),
        st.tuples(st.integers(0, 60), st.just(3)),
        elements=NEAR_NODE_EDGES,
    ),
    size=st.tuples(*[st.sampled_from([1, 0.1, 3.7])] * 3),
    origin=st.tuples(*[st.floats(-10, 10)] * 3),
    kind=st.sampled_from(["index", "density", "points"]),
    cuts=st.lists(st.integers(0, 60), max_size=5),
    shards=st.integers(1, 6),
)
def test_any_cloud_on_any_split(device, points, size, origin, kind, cuts, shards):
    chunks = np.split(points, sorted(cuts))
    grid = sw.voxelize(chunks, size, origin, grid=kind, device=device, shards=shards)
    expected = Voxels(indices(points, size, origin))
    assert_array_equal(grid.coords, expected.coords)
    assert [grid.leaf_count, grid.lower_count, grid.upper_count] == expected.nodes
    assert_array_equal(grid.index_of(chunks), expected.rows)
    assert_array_equal(grid.counts(points if kind == "index" else None), expected.counts)
    assert_allclose(grid.means(chunks, points), expected.means(points), rtol=1e-15)
    if kind == "points":
        assert_array_equal(grid.points, points[np.argsort(expected.rows, kind="stable")], strict=True)
    assert_array_equal(grid.buffer, sw.voxelize(points, size, origin, grid=kind, device="cpu").buffer)


@pytest.mark.parametrize("shards", [1, 3])
def test_queries_between_the_voxels(device, shards):
    grid = sw.voxelize(terrain(), device=device, shards=shards)
    queries = terrain()[::3] + np.array([0, 0, 0.6])
    rows = {tuple(voxel): row for row, voxel in enumerate(Voxels(indices(terrain())).coords.tolist())}
    expected = np.array([rows.get(tuple(voxel), -1) for voxel in indices(queries).tolist()])
    assert 0.1 < np.mean(expected < 0) < 0.9
    assert_array_equal(grid.index_of(queries), expected)
    counts = np.bincount(expected[expected >= 0], minlength=grid.voxel_count)
    assert_array_equal(grid.counts(queries), counts)
    assert_array_equal(np.isnan(grid.centroids(queries)[:, 0]), counts == 0)


def test_means_are_the_same_bytes_in_any_order_and_on_any_split(device):
    points = terrain()
    values = (uniform((len(points), 2), 3) - 0.5) * 10.0 ** np.floor(uniform((len(points), 2), 4) * 20)
    order = np.random.default_rng(0).permutation(len(points))
    means = sw.voxelize(points, 5, device="cpu").means(points, values)
    assert_allclose(means, Voxels(indices(points, 5)).means(values), rtol=1e-12)
    assert (
        sw.voxelize(points, 5, device=device, shards=3).means(points[order], values[order]).tobytes()
        == means.tobytes()
    )


def test_extreme_values_stay_in_their_own_voxels(device):
    values = np.repeat([0.1, 1.7e308, -1.7e308, 5e-324, 0.0, np.inf, np.nan], 9)
    points = np.repeat(np.arange(7.0), 27).reshape(-1, 3)
    means = sw.voxelize(points, device=device).means(points, values)
    assert_array_equal(means, [0.1, 1.7e308, -1.7e308, 5e-324, 0, np.nan, np.nan])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.float16, ">f4"])
def test_values_of_any_numeric_type(device, dtype):
    points = np.zeros((4, 3))
    assert sw.voxelize(points, device=device).means(points, np.array([1, 0, 0, 0], dtype)).tolist() == [0.25]


def test_lists_keep_their_meaning():
    points = terrain(100)
    grid = sw.voxelize(points, 0.5)
    assert grid.index_of(list(grid.coords[:3])).tolist() == [0, 1, 2]
    assert_array_equal(
        grid.means(np.split(points, 2), np.split(points[:, 0], 2)), grid.centroids(points)[:, 0]
    )


def test_strided_and_mixed_arrays(device):
    points = terrain(5000, np.float32)
    expected = sw.voxelize(points, device="cpu").digest
    wide = np.hstack([points, points])
    for layout in (
        np.asfortranarray(points),
        wide[::-1, 3:],
        points.astype(">f4"),
        [points[:9], points[9:].astype(float)],
    ):
        assert sw.voxelize(layout, device=device, shards=2).digest == expected


@pytest.mark.parametrize("wanted", [1, 1.5, 8, 300])
def test_a_size_is_chosen_for_the_wanted_points_per_voxel(device, wanted):
    points = terrain(20_000)[1:5000] + np.array([6e5, 5e6, 300])
    size = sw.choose_voxel_size(points, wanted, device=device, shards=3)
    assert size == sw.choose_voxel_size(points, wanted, device="cpu")
    assert len(points) / len(Voxels(indices(points, size)).coords) == pytest.approx(
        wanted, rel=0.15 if wanted > 100 else 0.02
    )


def test_a_density_that_no_size_gives_is_refused():
    with pytest.raises(sw.InputError, match="no voxel size gives 2 points per voxel"):
        sw.choose_voxel_size(np.ones((10, 3)), 2)
    with pytest.raises(sw.InputError, match="no points"):
        sw.choose_voxel_size(np.ones((0, 3)), 2)


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (np.zeros((4, 2)), {}, r"shape \(n, 3\), not \(4, 2\)"),
        (np.zeros(3), {}, r"shape \(n, 3\)"),
        (np.zeros((4, 3), np.int64), {}, "int32 voxel coordinates, not int64"),
        (np.zeros((4, 3), complex), {}, "not complex128"),
        (np.ma.masked_equal(np.eye(3), 1), {}, "masked"),
        (np.zeros((4, 3), np.int32), {"grid": "points"}, "not int32 voxel coordinates"),
        ("scan.laz", {}, "read_points"),
        (np.eye(3), {"grid": "sparse"}, "index, density or points"),
        (np.eye(3), {"origin": (0, np.nan, 0)}, "origin must be finite"),
        (np.eye(3), {"voxel_size": (1, 2)}, "one number or three"),
        (np.eye(3), {"device": "gpu"}, "unknown device 'gpu'"),
        (np.eye(3), {"device": "cuda:0,"}, "unknown device"),
        (np.eye(3), {"device": "cuda:99"}, "(?i)cuda"),
        (np.eye(3), {"shards": 0}, "between 1 and 1024"),
        (np.eye(3), {"memory": "lots"}, "8GiB"),
    ],
)
def test_mistakes_are_named(points, options, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.voxelize(points, **options)


def test_a_budget_holds_or_is_refused(device):
    points = terrain(400_000)
    free = sw.voxelize(points, grid="density", device=device, shards=2)
    budget = int(0.8 * free.peak_bytes)
    tight = sw.voxelize(points, grid="density", device=device, shards=2, memory=budget)
    assert tight.digest == free.digest
    assert tight.peak_bytes <= budget
    with pytest.raises(sw.BudgetError, match=r"needs at least .* budget is 64 KiB"):
        sw.voxelize(points, device=device, shards=2, memory="64KiB")


def test_a_grid_larger_than_the_machine_is_refused(device):
    with pytest.raises(sw.BudgetError, match="larger voxel size"):
        sw.voxelize(
            np.array(list(itertools.product(range(0, 2**31, 2**24), repeat=3)), np.int32),
            with_buffer=True,
            device=device,
        )


def test_ctrl_c_stops_a_long_job(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    endless = np.broadcast_to(np.zeros(3, np.float32), (2**38, 3))
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sw.voxelize(endless, device="cpu", shards=2)


def test_threads_share_a_grid_and_results_outlive_it(device):
    points = terrain(5000)
    grid = sw.voxelize(points, device=device, shards=2)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(grid.index_of, [points] * 8))
    coords = grid.coords
    del grid
    sw.release_cached_memory()
    for rows in answers:
        assert_array_equal(coords[rows], indices(points))
