import copy

import numpy as np
import pandapower as pp
import pytest

from eneros_sim.analysis.export import to_pandapower
from eneros_sim.analysis.screen import PRESENT_ONLY, Screener, losses_mw
from eneros_sim.core.cases import cases_of
from eneros_sim.physics.state import State
from tests.powerflow.seeded_states import disagreements


def with_settings(grid, taps, shunt_mvar):
    state = State.initial(grid)
    for name, position in taps.items():
        state.tap_ratio[grid.branches.index[name]] = 1 + 0.0125 * position
    state.shunt_mvar[grid.buses.index["B9"]] = shunt_mvar - 19  # in place of the file's own
    return state


def exported(screener, state):
    return to_pandapower(screener.screen(state))


def solved_pu(net):
    pp.runpp(net, numba=False, lightsim2grid=False, tolerance_mva=1e-10)
    return net.res_bus.vm_pu.to_numpy()


@pytest.mark.parametrize("engine", ["fast", "pandapower"])
def test_taps_and_shunts_match_pandapowers_own_tap_changer_and_steps(screener, engine):
    grid, screener = screener.grid, Screener(screener.grid, engine)
    state = with_settings(grid, {"T4-7": 4, "T7-9": -3}, 9.5)  # T7-9 has no tap changer in the file
    flows = screener.screen(state, outages=PRESENT_ONLY).flows()
    net = exported(screener, state)
    assert solved_pu(net) == pytest.approx(abs(flows.voltage_pu), abs=1e-7)

    net.trafo, net.shunt = copy.deepcopy(grid.net.trafo), grid.net.shunt.assign(q_mvar=-9.5, step=1)
    rows = dict(zip(net.trafo.name, net.trafo.index, strict=True))
    net.trafo.loc[rows["T4-7"], ["tap_step_percent", "tap_pos"]] = 100 * (0.978 * 1.05 - 1), 1
    changer = {"tap_side": "hv", "tap_neutral": 0, "tap_step_percent": 1.25, "tap_pos": -3, "tap_changer_type": "Ratio"}
    net.trafo.loc[rows["T7-9"], list(changer)] = list(changer.values())
    assert solved_pu(net) == pytest.approx(abs(flows.voltage_pu), abs=1e-7)
    assert net.res_ext_grid.p_mw.sum() == pytest.approx(0, abs=1e-4)
    as_filed = screener.screen(State.initial(grid), outages=PRESENT_ONLY).flows()
    assert abs(as_filed.voltage_pu - flows.voltage_pu).max() > 0.01


def test_a_batch_of_states_with_other_settings_gives_each_its_own_flows(screener):
    grid = screener.grid
    low, high = with_settings(grid, {"T5-6": 2}, 0.0), with_settings(grid, {"T5-6": -2}, 28.5)
    states = [low, State.initial(grid), high, low.copy(), high.copy()]
    for together, state in zip(screener.screen_all(states), states, strict=True):
        alone = screener.screen(state)
        assert np.allclose(together.by_case.voltage_pu, alone.voltage_pu, atol=1e-8)
    assert len({state.digest() for state in states}) == 3


def test_the_engines_agree_on_every_outage_with_taps_and_shunts(screener):
    grid, rng = screener.grid, np.random.default_rng(0)
    states = [
        with_settings(grid, {"T4-9": rng.integers(-6, 7), "T5-6": rng.integers(-6, 7)}, rng.uniform(0, 30))
        for _ in range(3)
    ]
    cases = cases_of(grid, states, screener.outages)
    assert disagreements(screener.engine.solve(cases), Screener(grid, "pandapower").engine.solve(cases)) == []
    present, net = screener.screen(states[0]), exported(screener, states[0])
    assert solved_pu(net) == pytest.approx(present.vm_pu, abs=1e-7)
    assert losses_mw(grid, present) == pytest.approx(net.res_line.pl_mw.sum() + net.res_trafo.pl_mw.sum(), abs=1e-4)


@pytest.mark.parametrize("bus", [5, -1, 99])
def test_a_terminal_outside_its_substation_is_refused(screener, bus):
    state = State.initial(screener.grid)
    state.to_bus[0] = bus
    with pytest.raises(ValueError, match="outside its own substation"):
        screener.screen(state)
