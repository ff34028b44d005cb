import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.powerflow.engine import DEAD
from eneros_sim.powerflow.islands import energised_islands, find_islands, wiring_of
from tests.powerflow.seeded_states import every_outage, seeded_cases, seeded_grid


def lowest_by_scipy(grid, branch_on):
    ends = grid.branches.from_bus[branch_on], grid.branches.to_bus[branch_on]
    _, part = connected_components(sparse.coo_array((np.ones(branch_on.sum()), ends), [len(grid.buses)] * 2), False)
    return np.unique(part, return_index=True)[1][part]


def test_each_bus_gets_the_lowest_bus_that_it_reaches():
    grid, rng = load_grid("ieee14"), np.random.default_rng(0)
    for share in np.linspace(0, 1, 50):
        branch_on = rng.random(len(grid.branches)) < share
        assert list(find_islands(grid, branch_on)) == list(lowest_by_scipy(grid, branch_on))


def test_switch_states_of_another_grid_are_refused():
    with pytest.raises(ValueError, match="20 branches"):
        find_islands(load_grid("ieee14"), np.ones(3, bool))


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_an_island_is_energised_by_a_stiff_unit_or_by_a_governed_one_with_load(seed):
    grid = load_grid("ieee14") if seed is None else seeded_grid(seed)
    cases, units = seeded_cases(grid, range(20), every_outage(grid)), grid.generators
    governed = (units.droop_mw_per_hz > 0) | (grid.frequency.load_damping_per_hz > 0)
    found = energised_islands(wiring_of(grid), cases)
    for state, position in np.ndindex(found.shape[:2]):
        on = np.r_[cases.branch_on[state], cases.generator_on[state]]
        on &= np.arange(len(on)) != cases.outages[position]
        lowest, running = lowest_by_scipy(grid, on[grid.branch_switches]), on[grid.generator_switches]
        loaded = set(lowest[cases.load_mw[state] != 0])
        live = set(lowest[units.bus[running & units.stiff]]) | (set(lowest[units.bus[running & governed]]) & loaded)
        assert list(found[state, position]) == [bus if bus in live else DEAD for bus in lowest]
