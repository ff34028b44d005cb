import numpy as np
import pandapower as pp
import pytest

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.powerflow.engines import make_engine
from eneros_sim.powerflow.export import solved_network
from tests.powerflow.seeded_states import base_cases, seeded_cases, seeded_grid


def assert_runpp_finds_the_same(grid, cases):
    flows = make_engine(grid).solve(cases)
    net = solved_network(grid, cases, flows)
    pp.runpp(net, numba=False)
    voltage_pu = net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))
    assert np.nan_to_num(voltage_pu) == pytest.approx(flows.voltage_pu[0, 0], abs=1e-6)
    assert net.res_gen.p_mw.to_numpy() == pytest.approx(flows.generator_mw[0, 0], abs=1e-4)
    loadings = np.nan_to_num([*net.res_line.loading_percent, *net.res_trafo.loading_percent])
    assert loadings == pytest.approx(100 * flows.branch_mva[0, 0] / grid.branches.rating_mva, abs=1e-3)
    return flows


@pytest.mark.parametrize("grid_seed", [None, 0, 1, 2])
def test_plain_runpp_solves_seeded_states_to_the_same_voltages(grid_seed):
    grid = load_grid("ieee14") if grid_seed is None else seeded_grid(grid_seed)
    flows = make_engine(grid).solve(seeded_cases(grid, range(20 if grid_seed is None else 5)))
    seeds = np.flatnonzero(flows.voltage_pu.any(axis=(1, 2)))
    assert len(seeds) > 1
    for seed in seeds:
        assert_runpp_finds_the_same(grid, seeded_cases(grid, [seed]))


def test_two_live_islands_and_a_dead_bus_are_exported():
    grid = load_grid("ieee14")
    branch_on = ~np.isin(grid.branches.names, ["T5-6", "L10-11", "L13-14", "L9-14"])
    flows = assert_runpp_finds_the_same(grid, base_cases(grid, branch_on=branch_on))
    assert set(flows.island.ravel()) == {-1, 0, 5}
    assert grid.net.line.in_service.all()


def test_a_state_without_a_solution_is_refused():
    grid = load_grid("ieee14")
    cases = base_cases(grid, load_mw=10 * base_cases(grid).load_mw[0])
    with pytest.raises(ValueError, match="no power-flow solution"):
        solved_network(grid, cases, make_engine(grid).solve(cases))
