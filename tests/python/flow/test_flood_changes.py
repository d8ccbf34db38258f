"""A flood with every feature on any split and through a checkpoint, and changes along the way."""

import numpy as np
import pytest
import shardwork as sw
from flow_oracle import water
from numpy.testing import assert_allclose, assert_array_equal
from recorded_digests import STUDIES, study


@pytest.mark.parametrize("shards", [1, 2, 3, 4])
@pytest.mark.parametrize("coarsen", STUDIES)
def test_the_bytes_are_the_same_on_any_split_and_through_a_checkpoint(device, tmp_path, coarsen, shards):
    straight, paused = study(coarsen, device="cpu"), study(coarsen, device=device, shards=shards)
    straight.advance(steps=80)
    paused.advance(steps=30)
    paused.save(tmp_path / "flood.checkpoint")
    resumed = sw.Simulation.resume(tmp_path / "flood.checkpoint", device=device, shards=5 - shards)
    resumed.advance(steps=50)
    assert resumed.digest == straight.digest == STUDIES[coarsen]
    assert (resumed.flows(), resumed.ledger()) == (straight.flows(), straight.ledger())
    assert all(flow != 0 for name, flow in straight.flows().items() if name != "pump1")
    assert abs(straight.ledger()["error"]) < 1e-5 * straight.ledger()["stored"]
    for name in straight.field_names:
        assert_array_equal(resumed.field(name), straight.field(name), name)


@pytest.mark.parametrize("coarsen", [1, 2])
def test_the_forcing_can_change_and_the_ledger_goes_on(device, coarsen):
    flood = sw.Simulation(
        "shallow-water", bed=np.zeros((10, 10)), cell_size=10, rain=36, coarsen=coarsen, device=device
    )
    flood.advance(100)
    flood.set_forcing(rain=0, inflows=[{"point": (50, 50), "discharge": 0.5}])
    flood.advance(200)
    assert flood.totals()["h"] == pytest.approx(10 + 50)
    flood.set_forcing(
        inflows=[], pumps=[{"name": "out", "polygon": [(0, 0), (99, 0), (99, 99), (0, 99)], "discharge": 0.1}]
    )
    flood.advance(300)
    assert flood.ledger() == pytest.approx(
        {"initial": 0, "in": 60, "out": 10, "stored": 50, "error": 0}, abs=1e-6
    )


def test_a_sides_level_can_change(device):
    options = {"level": 1, "manning": 0.2, "boundaries": {"west": {"level": 1}}, "device": device}
    bay = sw.Simulation("shallow-water", bed=np.zeros((2, 10)), **options)
    bay.set_forcing(boundaries={"west": {"level": 1.5}})
    bay.advance(600)
    assert_allclose(bay.field("level"), 1.5, atol=0.01)


@pytest.mark.parametrize("coarsen", [1, 2])
def test_a_new_state_is_booked_and_flows_on(device, coarsen):
    bed = np.zeros((8, 300))
    depth = np.where(np.arange(300) > 279, 1.0, bed)
    options = {"bed": bed, "coarsen": coarsen, "device": device, "shards": 2}
    flood, fresh = (
        sw.Simulation("shallow-water", water(each), **options) for each in (depth[:, ::-1] / 2, depth)
    )
    flood.advance(steps=3)
    flood.state = water(depth)
    for each in flood, fresh:
        each.advance(steps=20)
    assert_allclose(flood.state, fresh.state, atol=1e-12)
    assert flood.ledger() == pytest.approx(
        {"initial": 80, "in": 80, "out": 0, "stored": 160, "error": 0}, abs=1e-6
    )


def test_a_gas_can_be_given_a_new_state(device):
    gas, other = (sw.Simulation("sod", cells=(40, 4), device=device) for _ in range(2))
    start = gas.state
    gas.advance(steps=10)
    gas.state = start
    for each in gas, other:
        each.advance(steps=10)
    assert_array_equal(gas.state, other.state)


def test_a_change_that_is_refused_changes_nothing(device):
    flood, untouched = (study(1, device=device, shards=2) for _ in range(2))
    with pytest.raises(sw.InputError):
        flood.state = -1 - flood.state
    with pytest.raises(sw.InputError, match="covers no cell"):
        flood.set_forcing(rain=5, pumps=[{"point": (-9, 0), "discharge": 1}])
    with pytest.raises(sw.InputError, match="cannot change its kind"):
        flood.set_forcing(boundaries="open")
    with pytest.raises(sw.InputError, match="did you mean 'rain'"):
        flood.set_forcing(rains=5)
    for each in flood, untouched:
        each.advance(steps=10)
    assert (flood.digest, flood.ledger()) == (untouched.digest, untouched.ledger())
