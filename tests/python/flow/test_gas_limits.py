"""A gas in any units, at high speed, and behind strong shocks."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import COMMON_SCHEMES, GAS_SCHEMES, centres, gas, pressure, turned, water
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform


def in_units(density, speed, length, scheme, device):
    """A rough gas that falls, fed from a fixed side. Also gives what turns its state into plain units."""
    units = density * np.array([1, speed, speed, speed**2])[:, None, None]
    parts = (uniform((12, 20), seed) for seed in range(4))
    state = gas(*(part + offset for part, offset in zip(parts, (1, -0.5, -0.5, 1), strict=True)))
    simulation = sw.Simulation(
        "euler",
        (state * units).astype("f4"),
        cell_size=length,
        gravity=0.05 * speed**2 / length,
        boundaries={"west": {"rho": 2 * density, "u": speed, "p": density * speed**2}, "east": "outflow"},
        scheme=scheme,
        device=device,
    )
    return simulation, units


@pytest.mark.parametrize("scheme", GAS_SCHEMES)
@pytest.mark.parametrize(
    ("density", "speed", "length"),
    [(1.67e-24, 1e6, 3e18), (1e-33, 3e7, 3e22), (2.7e17, 1e8, 10), (1e33, 1e-15, 1e-9)],
    ids=["interstellar", "cosmic", "nuclear", "slow"],
)
def test_units_do_not_matter(device, scheme, density, speed, length):
    plain, _ = in_units(1, 1, 1, scheme, device)
    other, units = in_units(density, speed, length, scheme, device)
    plain.advance(4)
    other.advance(4 * length / speed)
    assert other.steps == plain.steps
    assert_allclose(other.state / units, plain.state, atol=1e-4)
    totals = np.array(list(other.totals().values())) / units.ravel() / length**2
    assert_allclose(totals, list(plain.totals().values()), rtol=1e-5, atol=1e-3)


def test_a_gas_in_small_units_resumes_to_the_same_bytes(device, tmp_path):
    straight, stopped = (in_units(1e-37, 0.01, 1, "hllc", device)[0] for _ in range(2))
    straight.advance(steps=20)
    stopped.advance(steps=7)
    stopped.save(tmp_path / "run.checkpoint")
    resumed = sw.Simulation.resume(tmp_path / "run.checkpoint", shards=3)
    resumed.advance(steps=13)
    assert resumed.digest == straight.digest


@pytest.mark.parametrize("speed", [20, 100, 1000])
@pytest.mark.parametrize(
    ("equation", "scheme"),
    [("euler", each) for each in GAS_SCHEMES] + [("shallow-water", each) for each in COMMON_SCHEMES],
)
def test_a_fast_diagonal_blob_stays_positive(device, equation, scheme, speed):
    x, y = np.meshgrid(*[centres(48, -8, 8)] * 2)
    blob = np.hypot(x, y) < 2
    parts = 1 + 9 * blob, speed * blob / 2**0.5, -speed * blob / 2**0.5
    state = gas(*parts, 1) if equation == "euler" else water(*parts)
    options = {"cell_size": 1 / 3, "boundaries": "periodic", "scheme": scheme, "device": device}
    simulation = sw.Simulation(equation, state, **options)
    simulation.advance(8 / speed)
    assert simulation.state[0].min() > 0
    assert equation != "euler" or pressure(simulation.state).min() > 0


def test_kp07_keeps_its_order_in_a_hypersonic_stream(device):
    errors = []
    for count in 64, 128:
        x, y = np.meshgrid(*[2 * np.pi * centres(count, 0, 1)] * 2)
        state = gas(1 + 0.2 * np.sin(x + y), 50, 50, 1)
        options = {"boundaries": "periodic", "scheme": "kp07", "device": device}
        simulation = sw.Simulation("euler", state, cell_size=1 / count, **options)
        simulation.advance(0.01)
        errors.append(np.abs(simulation.state[0] - state[0]).mean())
    assert np.log2(errors[0] / errors[1]) > 1.6


@pytest.mark.parametrize("mach", [1.5, 3, 6, 20])
@pytest.mark.parametrize("axis", "xy")
def test_hllc_keeps_a_plane_shock_plane(device, axis, mach):
    density = 6 * mach**2 / (mach**2 + 5)
    behind = {"rho": density, "u": mach * 1.4**0.5 * (1 - 1 / density), "p": (7 * mach**2 - 1) / 6}
    state = np.tile(gas(1, 0, 0, np.ones((1, 1))), (1, 10, 400))
    state[:, :, :10] = gas(density, behind["u"], 0, np.full((1, 1), behind["p"]))
    state[0] *= 1 + 1e-6 * uniform((10, 400))
    sides = {"west": behind, "east": "outflow"}
    if axis == "y":
        state, sides = turned(state), {"south": behind | {"u": 0, "v": behind["u"]}, "north": "outflow"}
    simulation = sw.Simulation("euler", state, boundaries=sides, scheme="hllc", device=device)
    simulation.advance(300 / mach / 1.4**0.5)
    found = (simulation.state if axis == "x" else turned(simulation.state))[0]
    assert np.ptp(found, axis=0).max() < 1e-4
    assert np.argmax(found[0] < (1 + density) / 2) == pytest.approx(310, abs=1)


def test_hllc_still_keeps_a_shear_layer_sharp(device):
    state = gas(np.repeat([[1], [3]], 4, 0) * np.ones(6), np.repeat([[2], [-1]], 4, 0), 0, 1)
    simulation = sw.Simulation("euler", state, boundaries="periodic", scheme="hllc", device=device)
    simulation.advance(steps=50)
    assert_array_equal(simulation.state[0], state[0])
