"""Weirs, culverts and pumps, against their formulas."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import G, water
from numpy.testing import assert_allclose

WEST, EAST = (15, 21), (65, 21)
either_grid = pytest.mark.parametrize("coarsen", [1, 2])


def weir_flood(device, line, levels, **options):
    """A basin of 80 x 40 m, whose water is at one level on each side of the line."""
    (x0, y0), (x1, y1) = line
    y, x = np.mgrid[1:40:2, 1:80:2]
    depth = np.where((x1 - x0) * (y - y0) < (y1 - y0) * (x - x0), *levels)
    weir = {"name": "weir", "line": line, "crest": 2} | options.pop("weir", {})
    return sw.Simulation(
        "shallow-water",
        water(depth),
        bed=0.0 * x,
        cell_size=2,
        weirs=[weir],
        manning=0.03,
        device=device,
        **options,
    )


@either_grid
@pytest.mark.parametrize("coefficient", [1, 0.8])
@pytest.mark.parametrize("line", [[(40, 40), (40, 0)], [(25, 40), (55, 0)]], ids=["square", "slanting"])
def test_a_free_weir_follows_its_formula(device, line, coefficient, coarsen):
    flood = weir_flood(
        device,
        line,
        (2.3, 0),
        weir={"coefficient": coefficient},
        inflows=[{"line": [(0, 0), (0, 40)], "discharge": 10}],
        boundaries={"east": "open"},
        coarsen=coarsen,
    )
    flood.advance(1200)
    tolerance = 0.02 if line[0][0] == line[1][0] else 0.04 * coarsen  # a staircase may lose a face at a wall
    head = np.mean(flood.field("level")[:, 8]) - 2
    assert flood.flows()["weir"] == pytest.approx(10, rel=0.01)
    assert coefficient * 1.705 * np.hypot(*np.subtract(*line)) * head**1.5 == pytest.approx(10, rel=tolerance)
    assert abs(flood.ledger()["error"]) < 1e-9 * flood.ledger()["in"]


@either_grid
@pytest.mark.parametrize("levels", [(2.5, 2.5), (1.9, 0.4), (1.9, 0)])
def test_nothing_passes_a_weir_between_equal_levels_or_below_its_crest(device, levels, coarsen):
    flood = weir_flood(device, [(40, 40), (40, 0)], levels, coarsen=coarsen)
    before = flood.state
    flood.advance(60)
    assert_allclose(flood.state, before, atol=1e-12)


@either_grid
def test_a_drowned_weir_lets_the_levels_meet(device, coarsen):
    flood = weir_flood(device, [(40, 40), (40, 0)], (2.4, 2.6), coarsen=coarsen)
    flood.advance(3000)
    assert_allclose(flood.field("level"), 2.5, atol=5e-3)


def test_a_weirs_crest_may_vary_along_it(device):
    flood = weir_flood(device, [(40, 40), (40, 0)], (2, 0), weir={"crest": [1, 3]})
    flood.advance(steps=1)
    assert flood.flows()["weir"] == pytest.approx(1.705 * 20 / 2.5, rel=0.02)


def ponds(device, start, held=False, **options):
    """Two of 36 x 40 m, with an embankment between them."""
    bed = np.zeros((20, 40))
    bed[:, 18:22] = 9
    depth = np.maximum(np.where(np.arange(40) < 20, *start) - bed, 0)
    areas = [[(x, 0), (x + 8, 0), (x + 8, 40), (x, 40)] for x in (0, 72)]
    if held:
        options["levels"] = [
            {"polygon": area, "level": level} for area, level in zip(areas, start, strict=True)
        ]
    return sw.Simulation(
        "shallow-water", water(depth), bed=bed, cell_size=2, manning=0.1, device=device, **options
    )


def mean_flow(flood, name):
    flood.advance(300)
    flows = []
    for _ in range(50):
        flood.advance(steps=7)
        flows.append(flood.flows()[name])
    return np.mean(flows)


@either_grid
@pytest.mark.parametrize("levels", [(3, 2.5), (2.5, 3)])
@pytest.mark.parametrize(
    ("size", "area", "perimeter"),
    [
        ({"diameter": 0.9}, np.pi * 0.45**2, np.pi * 0.9),
        ({"width": 1.2, "height": 0.6, "barrels": 2}, 1.44, 7.2),
    ],
    ids=["pipe", "boxes"],
)
def test_a_full_culvert_follows_its_formula(device, size, area, perimeter, levels, coarsen):
    culvert = {"name": "pipe", "line": [WEST, EAST], "manning": 0.015, **size}
    flood = ponds(device, levels, held=True, culverts=[culvert], coarsen=coarsen)
    losses = 0.5 + 1 + 2 * G * 0.015**2 * 50 / (area / perimeter) ** (4 / 3)
    expected = np.sign(levels[0] - levels[1]) * area * np.sqrt(2 * G * 0.5 / losses)
    assert mean_flow(flood, "pipe") == pytest.approx(expected, rel=0.02)


@either_grid
def test_ponds_that_a_culvert_joins_come_to_rest_level(device, coarsen):
    flood = ponds(device, (3, 2), culverts=[{"line": [WEST, EAST], "diameter": 1.5}], coarsen=coarsen)
    differences = []
    for time in range(20, 1500, 20):
        flood.advance(time)
        differences.append(flood.field("h")[:, :18].mean() - flood.field("h")[:, 22:].mean())
    assert min(differences) > -1e-3
    assert abs(differences[-1]) < 1e-4
    assert flood.totals()["h"] == pytest.approx(5 * 36 * 40, rel=1e-12)


@pytest.mark.parametrize(
    "shape",
    [{"line": [(3, 0), (9, 40)]}, {"line": [(0, 0), (0, 40)]}, {"polygon": [(0, 0), (20, 0), (0, 40)]}],
)
@either_grid
def test_a_held_level_stirs_no_eddy_in_a_deep_pond(device, shape, coarsen):
    pump = {"point": (25, 15), "discharge": 4}
    flood = ponds(device, (7, 0), pumps=[pump], levels=[{"level": 7, **shape}], coarsen=coarsen)
    flood.advance(900)
    assert flood.field("max_speed").max() < 0.3


@pytest.mark.parametrize(
    ("head", "expected"), [(0.5, 1.705 * 0.5**1.5), (3, 0.6 * np.sqrt(2 * G * 2.5))], ids=["weir", "orifice"]
)
def test_a_steep_culverts_inlet_controls(device, head, expected):
    box = {"name": "box", "line": [WEST, EAST], "width": 1, "height": 1, "invert_in": 4, "invert_out": 0}
    flood = ponds(device, (4 + head, 0.1), held=True, culverts=[box])
    assert mean_flow(flood, "box") == pytest.approx(expected, rel=0.03)


@either_grid
def test_a_pump_lifts_its_discharge_between_its_levels(device, coarsen):
    pump = {"name": "lift", "line": [WEST, EAST], "discharge": 0.3, "start_level": 0.9, "stop_level": 0.7}
    flood = ponds(device, (1, 3), pumps=[pump], coarsen=coarsen)
    flood.advance(600)
    assert flood.field("h")[:, 22:].mean() == pytest.approx(3 + 0.3 * 600 / 1440, rel=1e-9)
    flood.advance(3000)
    assert flood.flows()["lift"] == 0
    assert flood.field("h")[:, :18].mean() == pytest.approx(0.7, abs=0.01)


def test_a_pump_takes_no_more_than_there_is(device):
    area = [(0, 0), (36, 0), (36, 40), (0, 40)]
    flood = ponds(device, (0.01, 1), pumps=[{"polygon": area, "discharge": 5}])
    flood.advance(100)
    assert flood.state[0].min() >= 0
    assert flood.ledger()["out"] == pytest.approx(14.4, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"culverts": [{"line": [WEST, EAST], "width": 1}]}, "a width and a height"),
        ({"culverts": [{"line": [WEST, EAST], "diameter": 900}]}, "from 0.001 to 100 m"),
        ({"culverts": [{"line": [WEST, (99, 0)], "diameter": 1}]}, "covers no cell"),
        ({"culverts": [{"line": [WEST, EAST], "diameter": 1, "invert_in": 0}]}, "invert_out"),
        ({"weirs": [{"line": [WEST, EAST]}]}, "needs a value for crest"),
        ({"weirs": [{"line": [WEST, EAST], "crest": 1, "coefficient": 1.7}]}, "multiplies 1.705"),
        (
            {"pumps": [{"point": WEST, "discharge": 1, "start_level": 1, "stop_level": 2}]},
            "at most its starting",
        ),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(sw.InputError, match=cause):
        ponds("cpu", (1, 1), **options)
