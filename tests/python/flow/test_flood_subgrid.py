"""Cells that know the terrain within them, against the same flood on the raster's own cells."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import centres, ritter_depth, turned, water
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform


def rough(shape=(37, 50), seed=0):
    return np.where(uniform(shape, seed + 1) < 0.04, np.nan, 2 * uniform(shape, seed))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("coarsen", [2, 3, 8, 32])
def test_a_lake_has_the_rasters_volume_and_stays_at_rest(device, coarsen, dtype):
    bed = (100 + rough()).astype(dtype)
    lake = sw.Simulation("shallow-water", bed=bed, level=101, coarsen=coarsen, manning=0.03, device=device)
    lake.advance(steps=200)
    depth, rounding = np.nan_to_num(np.maximum(101 - bed, 0)), 200 * float(np.finfo(dtype).eps)
    assert_array_equal(lake.field("bed"), bed)
    assert_allclose(lake.field("h"), depth, atol=rounding)
    assert lake.totals()["h"] == pytest.approx(depth.sum(dtype=float), rel=rounding)
    assert lake.field("max_speed").max() < 10 * rounding


@pytest.mark.parametrize("seed", range(6))
def test_a_dam_break_on_rough_ground_keeps_its_volume(device, seed):
    bed = rough(seed=seed)
    depth = np.nan_to_num(np.maximum(3 - bed, 0)) * (np.arange(50) < 12)
    flood = sw.Simulation(
        "shallow-water",
        water(depth),
        bed=bed,
        coarsen=2 + seed,
        manning=0.03 * (seed % 2),
        rain=100,
        device=device,
    )
    flood.advance(60)
    expected = depth.sum() + np.isfinite(bed).sum() * 0.1 / 60
    assert flood.totals()["h"] == pytest.approx(expected, rel=1e-12)
    assert flood.field("h").sum() == pytest.approx(expected, rel=1e-6)
    assert flood.field("h").min() >= 0
    assert flood.field("max_speed").max() < 2 * np.sqrt(9.81 * 3)


def test_a_dam_break_on_a_flat_bed_follows_ritter(device):
    x = centres(800, -400, 400)
    flood = sw.Simulation(
        "shallow-water",
        water(np.tile(1.0 * (x < 0), (2, 1))),
        bed=np.zeros((2, 800)),
        coarsen=2,
        device=device,
    )
    flood.advance(50)
    assert np.abs(flood.field("h") - ritter_depth(x / 50, 1)).mean() < 0.006


def test_rain_on_coarse_cells_gives_the_fine_cells_peaks(device):
    y, x = (np.mgrid[960:1088, :128] + 0.5) / 2048
    bed = (20 * x + np.sin(40 * y) * np.cos(31 * x) + 8 * np.abs(y - 0.5)).astype("f4")
    floods = [
        sw.Simulation(
            "shallow-water", bed=bed, cell_size=2, manning=0.04, rain=50, coarsen=coarsen, device=device
        )
        for coarsen in (1, 4)
    ]
    for flood in floods:
        flood.advance(3600)
    fine, coarse = (flood.field("max_depth") for flood in floods)
    assert np.mean(np.abs(coarse - fine) < 0.02) > 0.95
    assert floods[1].steps < floods[0].steps / 3


def test_turning_and_altitude_do_not_matter(device):
    bed = np.round(rough((24, 36)) * 1024) / 1024
    state = water(np.nan_to_num(np.maximum(3 - bed, 0)) * (np.arange(36) < 12))

    def run(state, bed):
        flood = sw.Simulation(
            "shallow-water", state, bed=bed, coarsen=3, manning=0.03, rain=300, device=device
        )
        flood.advance(steps=60)
        return flood.state

    expected = run(state, bed)
    assert_allclose(turned(run(turned(state), bed.T)), expected, atol=1e-6)
    assert_allclose(run(state, bed + 4000), expected, atol=1e-6)


@pytest.mark.parametrize("coarsen", [0, 33, 2.5])
def test_a_factor_out_of_range_is_refused(coarsen):
    with pytest.raises(sw.InputError, match="coarsen"):
        sw.Simulation("shallow-water", bed=np.zeros((8, 8)), coarsen=coarsen)


@pytest.mark.parametrize(
    ("kind", "item"),
    [
        ("weir", {"line": [(20, 2), (20, 22)], "crest": 1}),
        ("culvert", {"line": [(18, 9), (23, 9)], "diameter": 0.5}),
    ],
)
def test_a_structure_that_the_cells_cannot_resolve_gets_a_warning(kind, item, recwarn):
    case = {"bed": np.zeros((40, 40)), "manning": 0.03, "device": "cpu", f"{kind}s": [item]}
    sw.Simulation("shallow-water", coarsen=2, **case)
    assert not recwarn.list
    with pytest.warns(UserWarning, match=f"a {kind} is shorter than . cells of 4 m"):
        sw.Simulation("shallow-water", coarsen=4, **case)
