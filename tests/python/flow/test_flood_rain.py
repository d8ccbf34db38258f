"""Losses, gridded rain and the hazard, against closed forms."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import centres, water
from numpy.testing import assert_allclose, assert_array_equal

either_grid = pytest.mark.parametrize("coarsen", [1, 2])


def box(device, **options):
    return sw.Simulation("shallow-water", bed=np.zeros((4, 6)), cell_size=50, device=device, **options)


@either_grid
def test_initial_and_continuing_loss(device, coarsen):
    flood = box(device, rain=30, losses={"initial": 15, "continuing": 5}, coarsen=coarsen)
    flood.advance(7200)
    assert_allclose(flood.field("h"), 0.0375, rtol=1e-3)
    assert_allclose(flood.field("infiltrated"), 0.0225, rtol=1e-3)
    millimetres = {name: volume / 60 for name, volume in flood.ledger().items()}
    expected = {"initial": 0, "in": 60, "rain": 60, "lost": 22.5, "stored": 37.5, "out": 0, "error": 0}
    assert millimetres == pytest.approx(expected, rel=1e-3, abs=1e-6)


@either_grid
def test_green_ampt_under_ponding(device, coarsen):
    flood = box(
        device, level=0.5, losses={"conductivity": 10, "suction": 110, "deficit": 0.3}, coarsen=coarsen
    )
    for time in 600, 3600, 14400:
        flood.advance(time)
        taken = 500 - 1000 * flood.field("h")
        assert_allclose(taken - 33 * np.log1p(taken / 33), 10 * time / 3600, rtol=5e-3)


def test_each_soil_takes_its_own_loss_and_no_more_than_falls(device):
    losses = [{}, {"continuing": 4}, {"initial": 100}]
    flood = sw.Simulation(
        "shallow-water",
        bed=np.array([[0, np.nan, 0, np.nan, 0]]),
        cell_size=50,
        soil=np.array([[0, 0, 1, 0, 2]]),
        losses=losses,
        rain=10,
        device=device,
    )
    flood.advance(3600)
    assert_allclose(flood.field("h")[0, ::2], [0.01, 0.006, 0], atol=1e-9)


@either_grid
def test_the_tilted_v_gives_its_steady_runoff(device, coarsen):
    size = 20 // coarsen
    x, y = np.meshgrid(centres(1620 // size, -810, 810), centres(1000 // size, 0, 1000))
    flood = sw.Simulation(
        "shallow-water",
        bed=(0.05 * np.maximum(np.abs(x) - 10, 0) + 0.02 * y).astype("f4"),
        manning=np.where(np.abs(x) < 10, 0.15, 0.015),
        cell_size=size,
        coarsen=coarsen,
        rain=10.8,
        boundaries={"south": "open"},
        device=device,
    )
    flood.advance(10_000)
    before = flood.ledger()["out"]
    flood.advance(10_800)
    assert (flood.ledger()["out"] - before) / 800 == pytest.approx(4.86, rel=5e-3)


@pytest.mark.parametrize("heading", ["rainfall_mm", "rainfall (mm)"])
def test_rows_of_depths_add_up(tmp_path, heading):
    (tmp_path / "storm.csv").write_text(f"time_min,{heading}\n0,2\n5,6\n10,1\n")
    case = 'equation = "shallow-water"\nuntil = 1800\n[grid]\ncells = [2, 2]\ncell_size = 50\n'
    (tmp_path / "case.toml").write_text(case + '[rain]\nrate = "storm.csv"')
    flood = sw.load_case(tmp_path / "case.toml")
    flood.advance()
    assert_allclose(flood.field("h"), 0.009, rtol=1e-5)


def test_gridded_rain_falls_where_and_when_it_says(device):
    bed = np.full((3, 5), np.nan)
    bed[::2, ::2] = 0
    rates = np.array([[[10, 20], [30, 40]], [[0, 0], [0, 8]], [[0, 0], [0, 0]]])
    grid = {"times": [600, 2400, 3300], "rates": rates, "origin": (-10, -5), "cell_size": (160, 80)}
    flood = sw.Simulation("shallow-water", bed=bed, cell_size=50, rain=1, rain_grid=grid, device=device)
    flood.advance(3600)
    assert_allclose(1000 * flood.field("h")[::2, ::2], [[6, 6, 11], [16, 16, 23]], rtol=1e-6)
    assert flood.ledger()["rain"] == pytest.approx(78 * 2.5, rel=1e-6)


def test_the_hazard_is_the_peak_of_the_product(device):
    depth = np.where(np.arange(120) < 40, 3.0, 0)[None]
    flood = sw.Simulation(
        "shallow-water", water(depth), bed=0 * depth, manning=0.02, hazard=True, device=device
    )
    peak = np.zeros_like(depth)
    for _ in range(300):
        flood.advance(steps=1)
        peak = np.maximum(peak, np.abs(flood.field("hu")) * (flood.field("h") > 0.01))
    product, deepest, fastest = (flood.field(name) for name in ("max_depth_speed", "max_depth", "max_speed"))
    assert_allclose(product, peak, rtol=1e-9)
    assert (product < 0.7 * deepest * fastest).any()
    limits = [(0.3, 2, 0.3), (0.5, 2, 0.6), (1.2, 2, 0.6), (2, 2, 1), (4, 4, 4)]
    exceeded = [(deepest > h) | (fastest > v) | (product > both) for h, v, both in limits]
    assert_array_equal(flood.field("hazard"), (deepest > 0.01) * (1 + np.sum(exceeded, axis=0)))
    assert_array_equal(flood.field("max_level"), np.where(deepest > 0.01, deepest, np.nan))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"losses": {"conductivity": 10}}, "conductivity, suction and deficit"),
        ({"losses": {"conductivity": 10, "suction": 100, "deficit": 30}}, "from 0 to 1"),
        ({"losses": {"initial": -1}}, "0 or more"),
        ({"losses": [{}, {}]}, "several soils"),
        ({"losses": [{}, {}], "soil": np.full((4, 6), 2)}, "soil"),
        ({"rain_grid": {"times": [0], "rates": np.ones((1, 2, 2))}}, "must cover the terrain"),
        ({"rain_grid": {"times": [0], "rates": np.full((1, 4, 6), np.nan)}}, "missing"),
        ({"rain_grid": {"times": [0, 1], "rates": np.ones((1, 4, 6))}}, "for each time"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(sw.InputError, match=cause):
        box("cpu", **options)
