"""A simulation's splits, sides, checkpoints and refusals."""

import re

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import EVERY_SCHEME, centres, gas, water
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from shardwork import _core
from support import uniform

KINDS = st.sampled_from(["wall", "outflow", "fixed"])
AXES = st.one_of(st.just(("periodic", "periodic")), st.tuples(KINDS, KINDS))


def rippled(equation, ny, nx):
    parts = [1 + uniform((ny, nx), 1), uniform((ny, nx), 2) - 0.5, uniform((ny, nx), 3) - 0.5]
    return gas(*parts, 1 + uniform((ny, nx), 4)) if equation == "euler" else water(*parts)


@given(
    st.sampled_from(EVERY_SCHEME),
    st.integers(1, 70),
    st.integers(1, 20),
    AXES,
    AXES,
    st.integers(2, 9),
    st.booleans(),
)
def test_any_split_gives_the_same_bytes_or_names_one_that_fits(device, named, nx, ny, x, y, shards, is_wide):
    equation, scheme = named
    state = rippled(equation, ny, nx).astype("f8" if is_wide else "f4")
    sides = [list(state[:, 0, 0]) if kind == "fixed" else kind for kind in (*x, *y)]
    options = {"boundaries": sides, "scheme": scheme, "gravity": 0.3, "cell_size": (1, 0.7)}
    try:
        cut = sw.Simulation(equation, state, device=device, shards=shards, **options)
    except sw.InputError as refusal:
        shards = int(re.search(r"the most shards that fit, below that, is (\d+)", str(refusal))[1])
        cut = sw.Simulation(equation, state, device=device, shards=shards, **options)
    whole = sw.Simulation(equation, state, device="cpu", **options)
    for simulation in cut, whole:
        simulation.advance(steps=8)
    assert (cut.time, cut.digest, cut.totals(), cut.shards) == (
        whole.time,
        whole.digest,
        whole.totals(),
        shards,
    )
    assert_array_equal(cut.state, whole.state, strict=True)


@pytest.mark.parametrize(
    ("cells", "fitting"), [((4, 4), [1, 2, 4]), ((17, 13), [1, 2, 3, 4]), ((40, 1), [1, 2, 3, 4])]
)
def test_sod_on_tiny_grids(device, cells, fitting):
    digests = set()
    for shards in fitting:
        simulation = sw.Simulation("sod", cells=cells, device=device, shards=shards)
        simulation.advance(0.25)
        digests.add(simulation.digest)
    assert len(digests) == 1


@pytest.mark.parametrize(("equation", "scheme"), EVERY_SCHEME)
@pytest.mark.parametrize("ny", [1, 5])
def test_a_wall_is_a_mirror(device, equation, scheme, ny):
    state = rippled(equation, ny, 7)
    signs = np.array([[1, -1, 1, 1], [1, 1, -1, 1]])[:, : len(state), None, None]
    doubled = np.concatenate([state, signs[0] * state[:, :, ::-1]], axis=2)
    doubled = np.concatenate([doubled, signs[1] * doubled[:, ::-1]], axis=1)
    walled = sw.Simulation(equation, state, scheme=scheme, device=device)
    mirrored = sw.Simulation(equation, doubled, scheme=scheme, boundaries="periodic", device=device)
    for simulation in walled, mirrored:
        simulation.advance(steps=12)
    assert_allclose(walled.state, mirrored.state[:, :ny, :7], rtol=0, atol=1e-13)


def test_a_fixed_side_drives_a_shock_at_its_speed(device):
    sides = {"west": {"rho": 3.8125, "u": 2.57669, "p": 10}, "east": "outflow"}
    simulation = sw.Simulation(
        "euler", gas(np.ones((2, 400)), 0, 0, 1), cell_size=1 / 400, boundaries=sides, device=device
    )
    simulation.advance(0.2)
    assert simulation.state[0].mean() == pytest.approx(1 + 3.8125 * 2.57669 * 0.2, rel=0.002)


def test_steps_follow_the_fastest_wave_and_the_first_five_are_short(device):
    simulation = sw.Simulation(
        "euler",
        gas(np.full((3, 3), 1.4), 1, -3, 1),
        boundaries="periodic",
        cell_size=(0.1, 0.4),
        device=device,
    )
    simulation.advance(steps=7)
    assert simulation.time == pytest.approx(3 * 0.9 * 0.1 / 2)
    simulation.advance(1, steps=2)
    assert simulation.steps == 9
    simulation.advance(1, steps=1000)
    assert (simulation.time, simulation.steps) == (1, 9 + np.ceil((1 - 5 * 0.045) / 0.045))


def test_the_built_in_cases(device):
    for name in _core.flow_case_names():
        simulation = sw.Simulation(name, cells=(48, 40), device=device)
        simulation.advance(_core.flow_case(name, None).until)
        assert simulation.state[0].min() > 0
    shear, other = (sw.Simulation("kelvin-helmholtz", seed=seed, device=device).state for seed in (0, 1))
    assert (shear[:2, 128, 0].tolist(), shear[:2, 0, 0].tolist()) == ([1, 0.5], [2, -1])
    assert 0 < np.mean(shear != other) < 0.02
    x, y = np.meshgrid(centres(128, -0.25, 0.25), centres(384, -0.75, 0.75))
    density = np.where(y > 0.01 * np.cos(4 * np.pi * x), 2, 1)
    assert_allclose(
        sw.Simulation("rayleigh-taylor", device=device).state,
        gas(density, 0, 0, 2.5 - 0.1 * density * y),
        rtol=1e-6,
    )
    corners = sw.Simulation("quadrants", cells=(2, 2), device=device).state
    assert_allclose(
        corners,
        gas([[0.138, 0.5323], [0.5323, 1.5]], [1.206, 0], [[1.206], [0]], [[0.029, 0.3], [0.3, 1.5]]),
        rtol=1e-6,
    )


@pytest.mark.parametrize(("equation", "scheme"), EVERY_SCHEME)
def test_a_restart_on_another_split(device, tmp_path, equation, scheme):
    state, options = (
        rippled(equation, 18, 25).astype("f4"),
        {"scheme": scheme, "boundaries": ("periodic", "wall")},
    )
    straight, stopped = (
        sw.Simulation(equation, state, device="cpu", **options),
        sw.Simulation(equation, state, device=device, shards=6, **options),
    )
    straight.advance(steps=20)
    stopped.advance(steps=7)
    stopped.save(tmp_path / "run.checkpoint")
    resumed = sw.Simulation.resume(tmp_path / "run.checkpoint", device="cpu", shards=4)
    resumed.advance(steps=13)
    assert (resumed.digest, resumed.time, resumed.steps) == (straight.digest, straight.time, 20)


def test_a_damaged_checkpoint_is_refused(tmp_path):
    path = tmp_path / "run.checkpoint"
    sw.Simulation("sod", cells=(6, 5)).save(path)
    whole = path.read_bytes()
    header_end = 32 + int.from_bytes(whole[16:24], "little")
    flips = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for at in [*range(0, header_end, 7), *range(-480, 0, 31)]
    ]
    for damaged in b"", whole[:40], whole[:-1], whole + b"x", *flips:
        path.write_bytes(damaged)
        with pytest.raises(sw.InputError, match=r"run\.checkpoint: cannot resume"):
            sw.Simulation.resume(path)


@pytest.mark.parametrize("shards", [1, 4])
def test_a_state_that_overflows_stops_at_its_cell_and_step(device, shards):
    state = gas(np.ones((12, 12)), 0, 0, 1).astype("f4")
    state[3, 8, 7] = 1e37
    simulation = sw.Simulation("euler", state, device=device, shards=shards)
    for _ in range(2):
        with pytest.raises(
            sw.InputError, match=r"after step 1, at time .*: cell \(x [5-9], y [6-9]\) has rho"
        ):
            simulation.advance(steps=50)
    assert simulation.steps == 1


def test_stopping_a_run_leaves_it_whole(device):
    def stop(_stage, fraction):
        if fraction > 0 and not stopped:
            stopped.append(fraction)
            raise KeyboardInterrupt

    stopped = []
    simulation = sw.Simulation("sod", cells=(16, 8), device=device, shards=2, progress=stop)
    with pytest.raises(KeyboardInterrupt):
        simulation.advance(steps=3000)
    simulation.advance(steps=3000 - simulation.steps)
    straight = sw.Simulation("sod", cells=(16, 8), device="cpu")
    straight.advance(steps=3000)
    assert simulation.digest == straight.digest


def test_a_grid_that_does_not_fit_names_the_shards_that_would_do(device, tmp_path):
    with pytest.raises(sw.BudgetError, match="at least") as refusal:
        sw.Simulation("vortex", memory="500KiB", device=device)
    shards = int(re.search(r"(\d+) shards with that much each would do", str(refusal.value))[1])
    simulation = sw.Simulation("vortex", memory="500KiB", shards=shards, device=device)
    simulation.advance(steps=2)
    simulation.save(tmp_path / "run.checkpoint")
    assert simulation.state.shape == (4, 256, 256)
    assert simulation.peak_bytes <= 500 * 1024
    with pytest.raises(sw.BudgetError):
        sw.Simulation("vortex", memory="500KiB", shards=shards - 1, device=device)
    with pytest.raises(sw.BudgetError, match="no count of shards"):
        sw.Simulation("vortex", cells=(2**30, 2**30), device=device)


STILL = gas(np.ones((4, 5)), 0, 0, 1)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (("navier-stokes", STILL), {}, "euler or shallow-water"),
        (("euler", STILL[:3]), {}, "4 variables, not 3"),
        (("euler", STILL[0]), {}, r"\(variables, ny, nx\)"),
        (
            ("euler", STILL * [[[1]], [[1]], [[1]], [[-1]]]),
            {},
            r"at the start: cell \(x 0, y 0\) .* pressure -1",
        ),
        (("euler", STILL), {"scheme": "waf"}, "no scheme 'waf': use one of .*hllc"),
        (("euler", STILL), {"cfl": 1.5}, "at most 1"),
        (("euler", STILL), {"cell_size": (1, 0)}, "positive"),
        (("euler", STILL), {"cells": (4, 5)}, "rho has 4 rows and 5 columns, and the grid 5 and 4"),
        (("euler", STILL), {"boundaries": {"west": "periodic"}}, "east side must be too"),
        (("euler", STILL), {"boundaries": {"wset": "wall"}}, "did you mean 'west'"),
        (("euler", STILL), {"boundaries": {"west": {"rho": 1, "p": -1}}}, "fixed side"),
        (("euler", STILL), {"manning": 0.03}, "for shallow water"),
        (("euler",), {}, "give a state"),
        (
            ("euler", STILL),
            {"regions": [{"rho": 1, "p": 1, "x": (7, 9)}]},
            "region 1 is empty, or lies outside",
        ),
        (("shallow-water", STILL[:3]), {"rain": [[0, 50], [600, 0]]}, "a tuple of its times"),
        (("shallow-water", -STILL[:3]), {}, "has h -1"),
        (
            ("shallow-water", STILL[:3]),
            {"bed": STILL[0], "scheme": "waf"},
            "floods take the scheme kp07-split",
        ),
        (("shallow-water",), {"bed": STILL[0] * np.inf}, "needs a bed within"),
        (("shallow-water",), {"bed": STILL[0], "rain": ([1, 1], [2, 3])}, "ascending"),
        (
            ("shallow-water",),
            {"bed": STILL[0], "inflows": [{"x": 9, "y": 1, "discharge": 1}]},
            "covers no cell",
        ),
    ],
)
def test_mistakes(arguments, options, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.Simulation(*arguments, **options)


@pytest.mark.parametrize(
    ("end", "cause"), [({}, "how far"), ({"until": -1}, "0 already"), ({"steps": -1}, "-1 steps")]
)
def test_mistakes_in_advancing(end, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.Simulation("euler", STILL).advance(**end)


def test_an_option_that_is_set_afterwards_is_refused():
    flood = sw.Simulation("shallow-water", bed=STILL[0], rain=50)
    for name in "rain", "manning", "inflows", "boundaries", "cfl", "scheme", "cell_size", "time":
        with pytest.raises(AttributeError, match=name):
            setattr(flood, name, 0)
    flood.label = "the user's own"
    assert flood.label == "the user's own"
