"""Rivers: inflows, levels, outlets and sections, against Manning's law and MacDonald's channels."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import G, centres, water
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform


def across(x, width=20):
    """From the left bank to the right, for a river that runs east."""
    return [(x, width), (x, 0)]


def channel(device, **options):
    """400 m long and 20 m wide, with a slope of 0.001, carrying 1 m2/s."""
    bed = np.tile(-0.001 * centres(80, 0, 400), (4, 1))
    given = {"inflows": [{"line": across(0), "discharge": 20}], "manning": 0.03} | options
    river = sw.Simulation(
        "shallow-water", water(np.ones_like(bed)), bed=bed, cell_size=5, device=device, **given
    )
    river.advance(6000)
    return river


@pytest.mark.parametrize("coarsen", [1, 2])
def test_a_normal_depth_outlet_leaves_mannings_depth(device, coarsen):
    river = channel(device, outlets=[{"name": "end", "line": across(400), "slope": 0.001}], coarsen=coarsen)
    assert_allclose(river.field("h")[:, 8:], (0.03 / 0.001**0.5) ** 0.6, rtol=0.02)
    assert river.flows() == {"end": pytest.approx(20, rel=1e-3)}
    assert abs(river.ledger()["error"]) < 1e-9 * river.ledger()["in"]


@pytest.mark.parametrize("coarsen", [1, 2])
def test_a_rating_curve_sets_the_level_at_its_outlet(device, coarsen):
    rating = {"levels": [0, 1, 2], "discharges": [0, 10, 30]}
    river = channel(device, outlets=[{"line": across(400), "rating": rating}], coarsen=coarsen)
    assert_allclose(river.field("level")[:, -1], 1.5, atol=0.01)


@pytest.mark.parametrize("coarsen", [1, 2])
@pytest.mark.parametrize(
    "shape",
    [{"line": across(398)}, {"polygon": [(380, 0), (400, 0), (400, 20), (380, 20)]}],
    ids=["line", "area"],
)
def test_a_held_level_follows_its_series_and_reports_its_flow(device, shape, coarsen):
    river = channel(
        device, levels=[{"name": "sea", "level": ([0, 600], [0.7, 1.6]), **shape}], coarsen=coarsen
    )
    assert_allclose(river.field("level")[:, -1], 1.6, atol=1e-6)
    assert river.flows()["sea"] == pytest.approx(20, rel=0.01)
    assert abs(river.ledger()["error"]) < 1e-9 * river.ledger()["in"]


@pytest.mark.parametrize("coarsen", [1, 2])
def test_a_section_at_any_angle_reports_the_inflow_and_changes_nothing(device, coarsen):
    lines = {
        "square": across(100),
        "slanting": [(131, 25), (169, -3)],
        "steep": [(330, 20), (150, 0)],
        "bent": [(200, 21), (232, 12), (190, 7), (205, -1)],
    }
    sections = [{"name": name, "line": line} for name, line in lines.items()]
    sections.append({"name": "back", "line": across(250)[::-1]})
    options = {"outlets": [{"name": "end", "line": across(400), "slope": 0.001}], "coarsen": coarsen}
    river = channel(device, sections=sections, hazard=True, **options)
    assert river.flows() == pytest.approx(dict.fromkeys([*lines, "end"], 20) | {"back": -20}, rel=1e-3)
    assert river.digest == channel(device, **options).digest


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_observers_change_no_bit_of_a_rough_flood(device, dtype):
    def flood(**observers):
        bed = np.where(uniform((30, 45), 1) < 0.03, np.nan, uniform((30, 45))).astype(dtype)
        options = {"manning": 0.03, "rain": 900, "level": 0.5, "boundaries": {"east": "open"}}
        made = sw.Simulation("shallow-water", bed=bed, device=device, **options, **observers)
        made.advance(20)
        return made

    plain, observed = flood(), flood(sections=[{"line": [(3, 1), (40, 28)]}], hazard=True)
    assert plain.digest == observed.digest
    assert_array_equal(plain.state, observed.state)


def test_any_number_of_inflows_on_any_shapes_bring_their_volume(device):
    ring = [(2, 2), (12, 2), (12, 12), (2, 12)]
    inflows = [{"x": 0.5 + count, "y": 18, "discharge": 0.01} for count in range(20)]
    inflows += [
        {"point": (5, 15), "discharge": ([0, 10], [0, 1])},
        {"line": [(1, 1), (19, 7)], "discharge": 0.5},
    ]
    inflows.append({"geometry": {"type": "Polygon", "coordinates": [ring]}, "discharge": 2})
    flood = sw.Simulation("shallow-water", bed=np.zeros((20, 20)), inflows=inflows, device=device)
    flood.advance(10)
    assert flood.state[0].sum() == pytest.approx(2 + 5 + 5 + 20, rel=1e-9)
    assert flood.ledger()["in"] == pytest.approx(32, rel=1e-9)


def macdonald_error(count, depth_at, discharge, manning, device):
    """MacDonald, Baines, Nichols and Samuels (1997): the bed is made to fit a chosen steady depth."""
    x = np.linspace(0, 1000, 200 * count + 1)
    depth = depth_at(x)
    friction = manning**2 * discharge**2 / depth ** (10 / 3)
    head = -np.concatenate([[0], np.cumsum((friction[1:] + friction[:-1]) / 2 * np.diff(x))])
    beds = head - depth - discharge**2 / (2 * G * depth**2)
    exact, bed, size = depth[100::200], beds[100::200], 1000 / count
    is_subcritical = discharge**2 < G * depth[-1] ** 3
    sides = {"east": {"level": bed[-1] + depth_at(np.array(1000 + size / 2)) + (bed[-1] - bed[-2])}}
    river = sw.Simulation(
        "shallow-water",
        water(exact[None], discharge / exact[None]),
        bed=bed[None],
        cell_size=size,
        manning=manning,
        inflows=[{"point": (0, 0), "discharge": discharge * size}],
        boundaries=sides if is_subcritical else {"east": "open"},
        device=device,
    )
    river.advance(3000)
    inner = slice(count // 10, -count // 10)
    return np.abs(river.state[0, 0] - exact)[inner].mean()


CRITICAL = (4 / G) ** (1 / 3)
CHANNELS = {
    "subcritical": (lambda x: CRITICAL * (1 + np.exp(-16 * (x / 1000 - 0.5) ** 2) / 2), 2, 0.033),
    "transcritical": (lambda x: CRITICAL * (1 - np.tanh(3 * (x / 1000 - 0.5)) / 3), 2, 0.0218),
}


@pytest.mark.parametrize("name", CHANNELS)
def test_macdonalds_channels_converge(device, name):
    errors = [macdonald_error(count, *CHANNELS[name], device) for count in (50, 100, 200)]
    assert errors[0] > 2.5 * errors[1] > 2.5**2 * errors[2]
    assert errors[2] < 1e-3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"outlets": [{"line": across(4)}]}, "needs either a slope"),
        ({"outlets": [{"line": across(4), "slope": 0.01}], "manning": 0}, "Manning"),
        ({"outlets": [{"line": across(4), "rating": {"levels": [1, 0], "discharges": [0, 1]}}]}, "ascending"),
        ({"levels": [{"point": (99, 99), "level": 1}]}, "level level1 covers no cell"),
        ({"levels": [{"level": 1}]}, "needs one of point, line"),
        ({"sections": [{"point": (1, 1)}]}, "must be one line"),
        ({"sections": [{"line": [(1, 1), (np.nan, 2)]}]}, "a position of section"),
        ({"sections": [{"name": "a", "line": across(4)}] * 2}, "have the name a"),
        ({"sections": [{"line": "here"}]}, "a list of points"),
        ({"sections": {"line": across(4)}}, "must be a list"),
        ({"inflows": [{"line": across(4), "x": 1, "discharge": 1}]}, "needs x, y and a discharge"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.Simulation("shallow-water", bed=np.zeros((8, 8)), **{"manning": 0.03} | options)
