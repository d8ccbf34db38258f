"""Floods beside banks that slant across the grid: they make no energy, and rivers keep their depth."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import G, centres, turned, water
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform


def energy_of(state, bed):
    depth, *discharges = state.astype(float)
    kinetic = np.hypot(*discharges) ** 2 / np.maximum(depth, 1e-30) / 2
    return np.nansum(kinetic + G * depth * (bed + depth / 2))


def least_energy(volume, bed):
    """That of the volume at rest under one level."""
    low, high = np.nanmin(bed), np.nanmax(bed) + volume
    for _ in range(60):
        level = (low + high) / 2
        low, high = (level, high) if np.nansum(np.maximum(level - bed, 0)) < volume else (low, level)
    return energy_of(water(np.nan_to_num(np.maximum(level - bed, 0))), bed)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bank", [8, np.nan])
@pytest.mark.parametrize("power", [1, 2], ids=["diamond", "ring"])
def test_a_moat_stays_still(device, power, bank, dtype):
    distance = np.linalg.norm(np.indices((40, 40)) - 19.5, power, axis=0)
    bed = np.where((distance > 10) & (distance < 17), 0.1 * uniform((40, 40)), bank).astype(dtype)
    moat = sw.Simulation("shallow-water", bed=bed, level=2, cell_size=5, manning=0.03, device=device)
    moat.advance(900)
    assert moat.field("max_speed").max() < 100 * np.finfo(dtype).eps


@pytest.mark.parametrize("ripple", [0, 0.01])
@pytest.mark.parametrize("bank", [8, np.nan])
def test_a_diagonal_channel_keeps_its_speed(device, bank, ripple):
    row, column = np.indices((24, 24))
    is_wet = (column - row) % 24 < 6
    bed = np.where(is_wet, 0, bank)
    state = is_wet * water(2 + ripple * (uniform(bed.shape) - 0.5), 0.5, 0.5)
    channel = sw.Simulation(
        "shallow-water", state, bed=bed, cell_size=5, boundaries="periodic", device=device
    )
    energies = []
    for time in range(0, 601, 20):
        channel.advance(time)
        energies.append(energy_of(channel.state, bed))
    assert np.diff(energies).max() < 1e-12 * energies[0]
    depth, *discharges = channel.state[:, is_wet]
    assert_allclose(np.hypot(*discharges) / depth, 0.5**0.5, rtol=1e-12 + ripple / 2)


def river_depth(degrees, size, device, coarsen=1):
    """In mid-channel, for the discharge that the cells would carry at a depth of 2 m under Manning's law."""
    length, margin, slope, manning = 450, 20, 0.004, 0.04
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    counts = [int((margin + extent) / size) for extent in (length * cosine, length * sine + margin)]
    x, y = np.meshgrid(*[centres(count, -margin, count * size - margin) for count in counts])
    downstream, sideways = x * cosine + y * sine, np.abs(y * cosine - x * sine)
    bank = np.where(downstream < -10, 8, np.clip((sideways - 5) / 2, 0, 8))
    depth = np.maximum(2 - bank, 0)
    speed = depth ** (2 / 3) * slope**0.5 / manning
    discharge = (depth * speed)[(downstream > 50) & (downstream < 400)].sum() * size**2 / 350
    river = sw.Simulation(
        "shallow-water",
        water(depth, speed * cosine, speed * sine).astype("f4"),
        bed=bank - slope * downstream,
        cell_size=size,
        origin=(-margin, -margin),
        manning=manning,
        inflows=[{"x": (-5, 5), "y": (-5, 5), "discharge": discharge}],
        boundaries={"east": "outflow", "north": "outflow"},
        coarsen=coarsen,
        device=device,
    )
    river.advance(600)
    return river.state[0][(sideways < 5) & (downstream > 80) & (downstream < 180)].mean()


@pytest.mark.parametrize("degrees", [0, 10, 20, 35, 45])
@pytest.mark.parametrize(("size", "least", "most"), [(5, 1.95, 2.3), (2.5, 1.97, 2.08)])
def test_a_river_has_its_depth_at_any_angle(device, degrees, size, least, most):
    assert least < river_depth(degrees, size, device) < most


@pytest.mark.parametrize("degrees", [0, 10, 20, 35, 45])
def test_coarse_cells_that_know_the_terrain_carry_a_river_at_its_depth(device, degrees):
    assert 1.9 < river_depth(degrees, 1.25, device, coarsen=4) < 2.1


@pytest.mark.parametrize("manning", [0, 0.03])
@pytest.mark.parametrize(("width", "coarsen"), [(1, 1), (2, 1), (2, 2)])
def test_water_passes_a_levee_at_the_critical_rate(device, width, coarsen, manning):
    bed = np.zeros((4, 60))
    bed[:, 40 : 40 + width] = 2
    river = sw.Simulation(
        "shallow-water",
        water(np.where(np.arange(60) < 40, 2.3, 0 * bed)),
        bed=bed,
        manning=manning,
        coarsen=coarsen,
        inflows=[{"line": [(0, 0), (0, 4)], "discharge": 0.28 * 4}],
        boundaries={"east": "open"},
        device=device,
    )
    river.advance(900)
    assert river.field("level")[1, 30] - 2 == pytest.approx((0.28 / 1.705) ** (2 / 3), rel=0.15)


def random_flood(seed):
    """Rough, blocky or rolling terrain and some walls, under puddles, ripples, a dam break or a sheet."""
    relief, shape = 10.0 ** (seed % 3 - 1), (16, 18)
    row, column = np.indices(shape)
    turns = uniform(4, seed + 100)
    bed = relief * [
        uniform(shape, seed),
        uniform(shape, seed)[row // 2, column // 2],
        0.5 + np.sin(column * turns[0] + row * turns[1]) / 4 + np.cos(column * turns[2] - row * turns[3]) / 4,
    ][seed // 3 % 3]  # fmt: skip
    noise = uniform(shape, seed + 200)
    depth = [
        5 * (noise - 0.6),
        relief * (0.6 + 0.02 * noise) - bed,
        relief * np.where(column + row < 14, 0.9, 0.4) - bed,
        np.full(shape, 0.02 * relief),
    ][seed // 9 % 4]
    return np.where(uniform(shape, seed + 300) < 0.03, np.nan, bed), water(np.maximum(depth, 0))


@pytest.mark.parametrize("manning", [0, 0.03])
def test_a_closed_floods_energy_never_grows(device, manning):
    for seed in range(36):
        bed, state = random_flood(seed)
        flood = sw.Simulation("shallow-water", state, bed=bed, manning=manning, device=device)
        energies = [energy_of(flood.state, bed)]
        for _ in range(40):
            flood.advance(steps=10)
            energies.append(energy_of(flood.state, bed))
        free = energies[0] - least_energy(flood.ledger()["initial"], bed)
        assert np.diff(energies).max() < 1e-9 * free, seed


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_turned_or_mirrored_flood_is_the_same_flood(device, dtype):
    def run(state, bed, cell_size):
        options = {"cell_size": cell_size, "manning": 0.03, "rain": 500, "device": device}
        flood = sw.Simulation("shallow-water", state.astype(dtype), bed=bed, **options)
        flood.advance(steps=80)
        return flood.state

    def mirrored(state):
        return state[:, :, ::-1] * [[[1]], [[-1]], [[1]]]

    bed, state = random_flood(19)
    expected = run(state, bed, (1, 2))
    assert_array_equal(turned(run(turned(state), bed.T, (2, 1))), expected)
    assert_allclose(
        mirrored(run(mirrored(state), bed[:, ::-1], (1, 2))), expected, atol=100 * np.finfo(dtype).eps
    )


def test_altitude_does_not_matter(device):
    bed, state = random_flood(19)
    bed = np.round(bed * 1024).astype("f4") / 1024
    floods = [
        sw.Simulation("shallow-water", state.astype("f4"), bed=bed + rise, device=device)
        for rise in (0, 4000)
    ]
    for flood in floods:
        flood.advance(steps=80)
    assert floods[0].digest == floods[1].digest


def test_water_in_a_pit_comes_to_rest(device):
    bed = np.ones((3, 3))
    bed[1, 1] = 0
    pit = sw.Simulation("shallow-water", water(0.5 - bed / 2, 3, -2), bed=bed, device=device)
    pit.advance(steps=2)
    assert_allclose(pit.state[:, 1, 1], [0.5, 0, 0], atol=1e-14)


def test_a_cell_between_a_wall_and_an_open_side_drains(device):
    options = {"level": 1, "boundaries": {"east": "open"}, "device": device}
    ledge = sw.Simulation("shallow-water", bed=np.array([[0, np.nan, 0]]), **options)
    ledge.advance(60)
    assert_allclose(ledge.state[0, 0], [1, 0, 0], atol=1e-3)
    assert ledge.field("max_speed").max() < 2 * G**0.5


def test_the_default_scheme_names_a_floods_own():
    named = sw.Simulation("shallow-water", bed=np.zeros((2, 2)), scheme="kp07-split", cfl=1)
    flat = sw.Simulation("shallow-water", water(np.ones((2, 2))), scheme="well-balanced")
    assert (named.scheme, flat.is_flood) == ("well-balanced", True)
