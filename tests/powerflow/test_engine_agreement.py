"""The two engines against each other, and the fast one against plain calls of `runpp`."""

import copy

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.powerflow.engines import make_engine
from tests.powerflow.seeded_states import base_cases, disagreements, every_outage, seeded_cases, seeded_grid, with_units

# Solutions that one slack alone cannot reach, or that lie past a round with no balance or with a harmful release.
HARD_SEEDS = [90, 100, 133, 155, 213, 284, 1298]


def assert_engines_agree(grid, seeds):
    cases, fast = seeded_cases(grid, seeds, every_outage(grid)), make_engine(grid)
    referee = make_engine(grid, "pandapower").solve(cases)
    start_pu = fast.solve(base_cases(grid)).voltage_pu[0, 0]
    assert disagreements(fast.solve(cases), referee) == []
    assert disagreements(fast.solve(cases._replace(start_pu=start_pu)), referee) == []
    return referee


def test_engines_agree_on_seeded_states_of_ieee14():
    grid = load_grid("ieee14")
    flows = assert_engines_agree(grid, [*range(14), *HARD_SEEDS])
    units, live = grid.generators, flows.solved[..., None]
    assert 0.5 < flows.solved.mean() < 0.95
    assert (live & (flows.island > 0)).any()
    for output, limit in [(flows.generator_mvar, units.min_mvar), (flows.generator_mvar, units.max_mvar)]:
        assert np.isclose(output, limit)[..., limit != 0].any()
    assert np.isclose(flows.generator_mw, units.max_mw).any()


@pytest.mark.parametrize("seed", range(8))
def test_engines_agree_on_seeded_small_grids(seed):
    assert assert_engines_agree(seeded_grid(seed), range(seed, seed + 3)).solved.any()


def test_a_unit_leaves_its_setpoint_only_at_the_limit_on_that_side():
    grid = load_grid("ieee14")
    cases, units = seeded_cases(grid, range(300), every_outage(grid)), grid.generators
    flows = make_engine(grid).solve(cases)
    running, mvar = flows.generator_mw > 0, flows.generator_mvar
    excess_pu = abs(flows.voltage_pu[..., units.bus]) - cases.setpoint_vm_pu[:, None]
    low, high = running & (excess_pu < -1e-6), running & (excess_pu > 1e-6)
    assert low.any()
    assert high.any()
    assert abs(mvar - units.max_mvar)[low].max() < 1e-5
    assert abs(mvar - units.min_mvar)[high].max() < 1e-5


def test_the_fast_engine_matches_a_plain_loop_over_runpp_with_reactive_limits():
    net = pandapower.networks.case14()
    net.gen["min_q_mvar"] = -100.0  # runpp never releases a unit, so it is right only if all limits bind on one side
    limits = {field: [0, *net.gen[field.replace("_", "_q_")]] for field in ("min_mvar", "max_mvar")}
    grid = with_units(net, **limits)
    flows = make_engine(grid).solve(base_cases(grid, range(len(grid.branches))))
    assert np.isclose(flows.generator_mvar[..., 1:], limits["max_mvar"][1:]).any()
    for branch, (table, index) in enumerate(grid.branch_rows):
        outaged = copy.deepcopy(net)
        outaged[table].at[index, "in_service"] = False
        try:
            pp.runpp(outaged, enforce_q_lims=True, numba=False, lightsim2grid=False)
        except pp.LoadflowNotConverged:
            assert not flows.solved[0, branch]
        else:
            voltage_pu = outaged.res_bus.vm_pu * np.exp(1j * np.radians(outaged.res_bus.va_degree))
            assert flows.voltage_pu[0, branch] == pytest.approx(np.nan_to_num(voltage_pu), abs=1e-6)
