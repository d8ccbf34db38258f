"""Shallow water over terrain, against exact solutions and its own ledger."""

import flow_oracle as exact
import numpy as np
import pytest
import shardwork as sw
from flow_oracle import centres, relative_error, turned, water
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform

DTYPES = pytest.mark.parametrize("dtype", ["f4", "f8"])


def speed_of(simulation):
    depth, *discharges = simulation.state.astype(float)
    return np.hypot(*discharges) / np.maximum(depth, 1e-30)


@DTYPES
@pytest.mark.parametrize("level", [0.5, 0.1])
def test_a_lake_stays_at_rest(device, level, dtype):
    x, y = np.meshgrid(centres(100, 0, 25), centres(40, -5, 5))
    for bed in (
        0.2 - 0.05 * (x - 10) ** 2,
        0.2 - 0.05 * ((x - 10) ** 2 + y**2),
        np.where(x + y > 20, np.nan, uniform(x.shape) / 3),
    ):
        bed = np.maximum(bed, 0).astype(dtype)
        lake = sw.Simulation("shallow-water", bed=bed, level=level, cell_size=0.25, device=device, shards=2)
        before = lake.state
        assert_allclose(before[0], np.nan_to_num(np.maximum(level - bed.astype(float), 0)), atol=1e-7)
        lake.advance(50)
        assert_allclose(lake.state, before, rtol=0, atol=100 * np.finfo(dtype).eps)
        assert not lake.state[0][before[0] == 0].any()


@pytest.mark.parametrize("axis", "xy")
def test_ritters_dam_break_converges(device, axis):
    errors = []
    for count in 250, 1000:
        x = centres(count, -5, 5)
        state = water(np.where(x < 0, 0.005, 0)[None])
        state = state if axis == "x" else turned(state)
        flood = sw.Simulation("shallow-water", state, bed=0 * state[0], cell_size=10 / count, device=device)
        flood.advance(6)
        depth, discharge = (flood.state if axis == "x" else turned(flood.state))[:2, 0]
        errors.append(relative_error(depth, exact.ritter_depth(x / 6, 0.005)))
    assert errors[1] < min(errors[0] / 3, 0.001)
    assert depth[499:501].mean() == pytest.approx(0.00222222, rel=0.005)
    assert (discharge / np.maximum(depth, 1e-9))[499:501].mean() == pytest.approx(0.14764823, rel=0.005)


def test_thackers_bowl_converges(device):
    errors = []
    for count in 50, 100, 200:
        x, y = np.meshgrid(*[centres(count, -2, 2)] * 2)
        bed, state = exact.thacker(x, y, 0)
        flood = sw.Simulation("shallow-water", state, bed=bed, cell_size=4 / count, device=device)
        flood.advance(1.25 * 4.485701)
        errors.append(relative_error(flood.state[0], exact.thacker(x, y, flood.time)[1][0]))
        assert flood.state[0].sum() == pytest.approx(state[0].sum(), rel=1e-12)
        assert flood.steps < 8 * count
    assert errors[2] < min(errors[1] / 2.2, errors[0] / 5, 0.01)


def test_smooth_flow_over_a_bed_is_second_order(device):
    def solve(count):
        x, y = np.meshgrid(*[2 * np.pi * centres(count, 0, 1)] * 2)
        bed = 0.2 * np.sin(x) * np.cos(y)
        state = water(1 - bed + 0.05 * np.cos(x + y), 0.4, 0.2 * np.sin(x))
        flood = sw.Simulation(
            "shallow-water", state, bed=bed, boundaries="periodic", cell_size=1 / count, device=device
        )
        flood.advance(0.04)
        return flood.state.reshape(3, 64, count // 64, 64, count // 64).mean(axis=(2, 4))

    coarse, middle, fine = map(solve, (64, 128, 256))
    assert np.log2(np.abs(middle - coarse).mean() / np.abs(fine - middle).mean()) > 1.8


@DTYPES
def test_rain_on_a_closed_dry_slope(device, dtype):
    bed = np.tile(-0.5 * centres(50, 0, 100), (6, 1)).astype(dtype)
    flood = sw.Simulation("shallow-water", bed=bed, cell_size=2, manning=0.03, rain=50, device=device)
    flood.advance(steps=1)
    assert 0.1 < flood.time < 10
    flood.advance(600)
    assert flood.state[0].mean(dtype=float) == pytest.approx(0.05 / 6, rel=1e-5)
    assert speed_of(flood).max() < 1
    # The sheet is in balance: it carries the rain of all the slope above, at Manning's depth.
    discharge = 0.05 / 3600 * centres(50, 0, 100)[10:40]
    assert_allclose(flood.state[0, 0, 10:40], (discharge * 0.03 / 0.5**0.5) ** 0.6, rtol=0.05)


@pytest.mark.parametrize("slopes", [(0.002, 0), (0, 0.002), (0.0012, -0.0016)])
def test_friction_balances_the_slope(device, slopes):
    x, y = np.meshgrid(*[centres(300, 0, 3000)] * 2)
    roughness = np.full(x.shape, 0.05) if slopes[0] else 0.05
    options = {"cell_size": 10, "boundaries": "outflow", "manning": roughness, "device": device}
    flood = sw.Simulation("shallow-water", water(0.3 + 0 * x), bed=-slopes[0] * x - slopes[1] * y, **options)
    flood.advance(250)
    expected = 0.3 ** (5 / 3) * 0.002**0.5 / 0.05 * np.array(slopes) / 0.002
    assert_allclose(flood.state[:, 150, 150], [0.3, *expected], rtol=1e-5, atol=1e-9)


def test_rain_at_altitude_in_float32(device):
    flood = sw.Simulation(
        "shallow-water", bed=np.full((9, 9), 1700, "f4"), cell_size=10, rain=10, device=device
    )
    flood.advance(3600)
    assert_allclose(flood.state[0], 0.01, rtol=1e-5)


@pytest.mark.parametrize("nodata", ["wall", "outlet"])
def test_a_nodata_centre_holds_no_water(device, nodata):
    bed = np.zeros((3, 3))
    bed[1, 1] = np.nan
    flood = sw.Simulation("shallow-water", bed=bed, rain=3600, level=0.1, nodata=nodata, device=device)
    flood.advance(100)
    ledger = flood.ledger()
    assert flood.state[0, 1, 1] == flood.field("max_depth")[1, 1] == 0
    assert (ledger["initial"], ledger["in"], ledger["error"]) == pytest.approx((0.8, 0.8, 0), abs=1e-7)
    assert ledger["out"] == 0 if nodata == "wall" else ledger["out"] > 1.4


def test_series_are_integrated_exactly(device):
    inflow = {"x": (3, 6), "y": 4.5, "discharge": ([10, 20, 50], [0, 2, 0])}
    options = {"rain": ([0, 30, 45], [0, 7200, 0]), "inflows": [inflow], "device": device}
    flood = sw.Simulation("shallow-water", bed=uniform((10, 20)), manning=0.05, **options)
    flood.advance(10)
    assert not flood.state.any()
    flood.advance(60)
    assert flood.ledger()["in"] == pytest.approx(40 + 0.002 * 15 * 200, rel=1e-12)
    assert flood.state[0].sum() == pytest.approx(46, rel=1e-12)


def test_a_level_side_fills_a_dry_basin_and_an_open_one_drains_it(device):
    bed = np.tile(centres(40, 0, 1), (3, 1))
    sides = {"west": {"level": ([0, 100, 400], [-1, -0.5, 0.6])}}
    tide = sw.Simulation("shallow-water", bed=bed, boundaries=sides, manning=0.1, device=device)
    tide.advance(2500)
    assert_allclose(tide.state[0], np.maximum(0.6 - bed, 0), atol=0.002)
    assert abs(tide.ledger()["error"]) < 1e-6
    arrival = tide.field("arrival_time")[0]
    assert (np.diff(arrival[:23]) > 0).all()
    assert arrival[0] == pytest.approx(100 + (0.5 + 0.0125 + 0.01) * 300 / 1.1, abs=5)
    assert np.isnan(arrival[30:]).all()

    ebb = sw.Simulation(
        "shallow-water", tide.state, bed=bed, boundaries={"west": "open"}, manning=0.02, device=device
    )
    ebb.advance(600)
    assert ebb.ledger()["out"] == pytest.approx(ebb.ledger()["initial"], rel=0.01)
    assert ebb.ledger()["in"] == 0


def test_records_are_the_extremes_over_all_steps(device):
    dam = {"h": 1, "centre": (10, 10), "radius": 4}
    flood = sw.Simulation(
        "shallow-water", bed=uniform((30, 30)) / 10, regions=[dam], manning=0.02, device=device
    )
    times, depths, speeds = [], [], []
    for _ in range(40):
        times.append(flood.time)
        depths.append(flood.state[0])
        speeds.append(np.where(depths[-1] > 0.01, speed_of(flood), 0))
        flood.advance(steps=len(times) < 40)
    is_wet = np.array(depths) > 0.01
    assert_array_equal(flood.field("max_depth"), np.max(depths, axis=0))
    assert_allclose(flood.field("max_speed"), np.max(speeds, axis=0), rtol=1e-12)
    assert_array_equal(
        flood.field("arrival_time"),
        np.where(is_wet.any(axis=0), np.array(times)[is_wet.argmax(axis=0)], np.nan),
    )


def test_skipping_dry_tiles_changes_no_bit(device):
    """A tile that an inflow covers is never skipped, even if the inflow brings nothing."""
    options = {"bed": uniform((420, 1100)).astype("f4") / 20, "manning": 0.01, "device": device}
    options["regions"] = [{"h": 3, "centre": (470, 150), "radius": 15}]
    skipping = sw.Simulation("shallow-water", **options)
    full = sw.Simulation(
        "shallow-water", inflows=[{"x": (0, 1100), "y": (0, 420), "discharge": 0}], **options
    )
    for flood in skipping, full:
        flood.advance(steps=120)
    assert skipping.digest == full.digest
    assert 0.01 < np.mean(full.state[0] > 0) < 0.2


@DTYPES
def test_rough_terrain_without_friction_keeps_its_water_and_its_pace(device, dtype):
    for seed in range(6):
        bed = (uniform((12, 15), seed) * 10 ** (seed % 3)).repeat(1 + seed % 2, 0).repeat(1 + seed % 2, 1)
        depth = np.maximum(uniform(bed.shape, seed + 9) - 0.6, 0) * 5
        flood = sw.Simulation("shallow-water", water(depth).astype(dtype), bed=bed, device=device)
        flood.advance(steps=400)
        assert flood.state[0].min() >= 0
        assert abs(flood.ledger()["error"]) < 100 * np.finfo(dtype).eps * depth.sum()
        free_fall = np.sqrt(2 * exact.G * (np.ptp(bed) + 4))
        assert flood.field("max_speed").max() < 1.5 * free_fall
        assert flood.time > 400 * 0.9 / (3 * free_fall)


def test_outflow_sides_let_waves_leave_a_sea_over_a_rough_bed(device):
    bed = (-10 + 4 * uniform((20, 50))).astype("f4")
    x, y = np.meshgrid(centres(50, -25, 25), centres(20, -10, 10))
    state = water(0.5 * np.exp(-(x**2 + y**2) / 20) - bed).astype("f4")
    sea = sw.Simulation(
        "shallow-water", state, bed=bed, cell_size=2, boundaries="outflow", device=device, shards=4
    )
    sea.advance(600)
    assert np.abs(sea.state[0] + bed).max() < 0.01
    assert speed_of(sea).max() < 0.1


def test_rain_on_a_steep_slope_rises_to_its_balance_without_a_surge(device):
    options = {"cell_size": 30, "manning": 0.03, "rain": 50, "boundaries": {"east": "open"}, "device": device}
    flood = sw.Simulation("shallow-water", bed=-15.0 * np.mgrid[:4, :50][1], **options)
    flood.advance(3000)
    balance = (0.05 / 3600 * centres(50, 0, 1500) * 0.03 / 0.5**0.5) ** 0.6
    assert_allclose(flood.field("max_depth")[0, 5:], balance[5:], rtol=0.1)
