"""The schemes against exact solutions, and what they must keep: totals, symmetry, positivity."""

import flow_oracle as exact
import numpy as np
import pytest
import shardwork as sw
from flow_oracle import (
    EVERY_SCHEME,
    GAS_SCHEMES,
    WATER_SCHEMES,
    centres,
    gas,
    order_of,
    relative_error,
    turned,
    water,
)
from numpy.testing import assert_allclose, assert_array_equal
from support import uniform

# left, right, time, p*, u*, rho* left, rho* right
TORO = [
    ((1, 0, 1), (0.125, 0, 0.1), 0.25, 0.30313018, 0.92745262, 0.42631943, 0.26557371),
    ((1, -2, 0.4), (1, 2, 0.4), 0.15, 0.00189387, 0, 0.02185212, 0.02185212),
    ((1, 0, 1000), (1, 0, 0.01), 0.012, 460.893788, 19.5974514, 0.57506230, 5.99924071),
    ((1, 0, 0.01), (1, 0, 100), 0.035, 46.0950443, -6.19632825, 5.99241686, 0.57511279),
    (
        (5.99924, 19.5975, 460.894),
        (5.99242, -6.19633, 46.095),
        0.035,
        1691.64696,
        8.68977441,
        14.28235,
        31.0426016,
    ),
]


def along(axis, equation, line, until, size, **options):
    """Runs a one-dimensional state (variables, n) along x or y, on three rows that must stay equal."""
    state = np.repeat(line[:, None], 3, axis=1)
    options = {"boundaries": "outflow", "cell_size": size} | options
    simulation = sw.Simulation(equation, state if axis == "x" else turned(state), **options)
    simulation.advance(until)
    assert simulation.time == until
    state = simulation.state if axis == "x" else turned(simulation.state)
    assert_array_equal(state[:, 0], state[:, 2])
    return state[:, 0]


@pytest.mark.parametrize("problem", TORO)
def test_the_oracle_gives_the_tabled_values(problem):
    solution = exact.GasRiemann(*problem[:2])
    found = solution.p, solution.u, *solution.density(solution.u + np.array([-1e-9, 1e-9]))
    assert_allclose(found, problem[3:], rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("axis", "xy")
@pytest.mark.parametrize("scheme", GAS_SCHEMES)
def test_toros_problems(device, scheme, axis):
    x = centres(800, -0.5, 0.5)
    for number, (left, right, time, star_p, star_u, *_) in enumerate(TORO):
        rho, u, p = np.where(x < 0, np.array(left)[:, None], np.array(right)[:, None])
        line = gas(rho, u, 0, p).astype(["f4", "f8"][number % 2])
        state = along(axis, "euler", line, time, 1 / 800, scheme=scheme, device=device)
        bound = 0.04 if order_of(scheme) == 2 else 0.2
        assert relative_error(state[0], exact.GasRiemann(left, right).density(x / time)) < bound, number
        if order_of(scheme) == 2 and star_u:
            middle = np.searchsorted(x, star_u * time - np.sign(star_u) * 0.03)
            assert exact.pressure(state)[middle] == pytest.approx(star_p, rel=0.005)
            assert state[1, middle] / state[0, middle] == pytest.approx(star_u, rel=0.005)


@pytest.mark.parametrize("axis", "xy")
@pytest.mark.parametrize("scheme", WATER_SCHEMES)
def test_stokers_dam_break(device, scheme, axis):
    x = centres(1000, -5, 5)
    state = along(
        axis, "shallow-water", water(np.where(x < 0, 0.005, 0.001)), 6, 0.01, scheme=scheme, device=device
    )
    assert relative_error(state[0], exact.stoker_depth(x / 6)) < (0.001 if order_of(scheme) == 2 else 0.012)
    assert_allclose(state[:2, 560], [0.002539357, 0.002539357 * 0.1272797], rtol=0.006)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scheme", WATER_SCHEMES)
def test_depths_1_and_1e_33_side_by_side(device, scheme, dtype):
    x = centres(800, -10, 10)
    line = water(np.where(x < 0, 1, 1e-33)).astype(dtype)
    depth = along("x", "shallow-water", line, 1, 1 / 40, scheme=scheme, boundaries="wall", device=device)[0]
    assert depth.min() >= 0
    assert depth.sum(dtype=float) == pytest.approx(400, rel=10 * float(np.finfo(dtype).eps))
    assert relative_error(depth, exact.ritter_depth(x, 1)) < (0.003 if order_of(scheme) == 2 else 0.025)


@pytest.mark.parametrize("scheme", [scheme for scheme in GAS_SCHEMES if order_of(scheme) == 2])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_vortex_is_carried_at_second_order(device, scheme, sign):
    errors = []
    for count in 160, 320:
        x, y = np.meshgrid(*[centres(count, -10, 10)] * 2)
        options = {"scheme": scheme, "dtype": "float64", "device": device}
        simulation = sw.Simulation("vortex", cells=(count, count), **options)
        assert_allclose(simulation.state, exact.vortex(x, y), rtol=1e-13, atol=1e-14)
        if sign < 0:
            simulation = sw.Simulation("vortex", turned(simulation.state), cells=(count, count), **options)
        simulation.advance(1)
        expected = exact.vortex(x - 1, y - 1)
        errors.append(np.abs(simulation.state - (expected if sign > 0 else turned(expected))).mean())
    assert errors[1] < 1e-4
    assert np.log2(errors[0] / errors[1]) > 1.85
    assert exact.vortex(0.0, 0.0)[0] == pytest.approx(0.4938073239)


@pytest.mark.parametrize(("equation", "scheme"), EVERY_SCHEME)
def test_each_scheme_has_the_order_it_claims(device, equation, scheme):
    def solve(count):
        x, y = np.meshgrid(*[2 * np.pi * centres(count, 0, 1)] * 2)
        parts = 1 + 0.2 * np.sin(x) * np.cos(y), 0.5 + 0.1 * np.sin(y), 0.3 + 0.1 * np.cos(x + y)
        state = gas(*parts, 1 + 0.1 * np.cos(x)) if equation == "euler" else water(*parts)
        options = {"boundaries": "periodic", "scheme": scheme, "gravity": 1, "device": device}
        simulation = sw.Simulation(equation, state, cell_size=1 / count, **options)
        simulation.advance(0.25)
        return simulation.state

    def halved(state):
        return state.reshape(len(state), -1, 2, state.shape[2] // 2, 2).mean(axis=(2, 4))

    coarse, middle, fine = map(solve, (64, 128, 256))
    measured = np.log2(np.abs(halved(middle) - coarse).mean() / np.abs(halved(fine) - middle).mean())
    assert -0.15 < measured - order_of(scheme) < 0.35


def rough(equation, seed, shape=(23, 37), strength=1):
    rho, u, v, p = (uniform(shape, 4 * seed + part) - 0.5 for part in range(4))
    parts = 10 ** (strength * rho), strength * u, strength * v
    return gas(*parts, 10 ** (strength * p)) if equation == "euler" else water(*parts)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("equation", "scheme"), EVERY_SCHEME)
def test_totals_are_kept_to_rounding(device, equation, scheme, dtype):
    state = rough(equation, 0).astype(dtype)
    options = {"cell_size": (0.5, 0.25), "scheme": scheme, "device": device, "shards": 2}
    before = state.sum(axis=(1, 2), dtype=float) / 8
    for boundaries, kept in ("periodic", slice(None)), ("wall", slice(None, None, 3)):
        simulation = sw.Simulation(equation, state, boundaries=boundaries, **options)
        assert_allclose(list(simulation.totals().values()), before, rtol=1e-13)
        simulation.advance(steps=100)
        after = np.array(list(simulation.totals().values()))
        assert_allclose(after[kept], before[kept], rtol=0, atol=4 * np.finfo(dtype).eps * before.max())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_implosion_stays_exactly_symmetric(device, dtype):
    simulation = sw.Simulation("implosion", cells=(60, 60), dtype=dtype, device=device, shards=3)
    assert np.sum(simulation.state[0] < 1) == 30 * 31 / 2
    simulation.advance(2.5)
    assert_array_equal(simulation.state, turned(simulation.state))
    assert np.ptp(simulation.state[0]) > 0.1


@pytest.mark.parametrize("scheme", ["kp07-split", "kp07", "hllc"])
@pytest.mark.parametrize("rows", [1, 200])
def test_an_atmosphere_rests_between_walls(device, scheme, rows):
    density = np.exp(-0.5 * centres(rows, 0, 1))[:, None] * np.ones(4)
    options = {"gravity": 0.5, "scheme": scheme, "device": device}
    simulation = sw.Simulation("euler", gas(density, 0, 0, density), cell_size=0.005, **options)
    simulation.advance(1)
    assert simulation.totals()["rho"] == pytest.approx(density.sum() * 0.005**2, rel=1e-14)
    assert np.abs(simulation.state[2]).max() < 0.003


@pytest.mark.parametrize("scheme", GAS_SCHEMES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_cold_streams_collide(device, scheme, dtype):
    x = centres(800, -0.5, 0.5)
    line = gas(1, -np.sign(x), 0, 1e-6, 5 / 3).astype(dtype)
    state = along("x", "euler", line, 0.6, 1 / 800, scheme=scheme, gamma=5 / 3, device=device)
    behind = (np.abs(x) > 0.08) & (np.abs(x) < 0.15)
    assert state[0, behind].mean() == pytest.approx(4, rel=0.02)
    assert exact.pressure(state, 5 / 3)[behind].mean() == pytest.approx(4 / 3, rel=0.02)


@pytest.mark.parametrize("scheme", GAS_SCHEMES)
def test_gas_parts_on_a_seam(device, scheme):
    state = gas(1, 5 * np.sign(centres(200, -1, 1)), 0, np.full((4, 1), 0.4)).astype("f4")
    options = {"cell_size": 0.01, "boundaries": "outflow", "scheme": scheme}
    whole, cut = (
        sw.Simulation("euler", state, device="cpu", **options),
        sw.Simulation("euler", state, device=device, shards=2, **options),
    )
    for simulation in whole, cut:
        simulation.advance(0.1)
    assert_array_equal(cut.state, whole.state)
    assert 0 < cut.state[0].min() < 0.04
    assert exact.pressure(cut.state).min() > 0


@pytest.mark.parametrize(("equation", "scheme"), EVERY_SCHEME)
def test_violent_random_states_stay_positive(device, equation, scheme):
    for seed in range(12):
        state = rough(equation, seed, (8, 10), 6).repeat(1 + seed % 4, axis=1).repeat(1 + seed % 3, axis=2)
        simulation = sw.Simulation(
            equation, state, boundaries=("wall", "periodic"), scheme=scheme, device=device
        )
        simulation.advance(steps=80)
        assert simulation.state[0].min() > 0
        assert equation != "euler" or exact.pressure(simulation.state).min() > 0
