import numpy as np
import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.physics.state import State
from eneros_sim.safety.devices import reachable_mw


@pytest.mark.parametrize(("grid", "steps"), [("ieee14", 300), ("ieee30", 100), ("ieee118", 10)])
def test_outages_that_start_from_their_last_solution_end_where_a_cold_start_does(grid, steps):
    screener, rng = screener_for(grid, "fast"), np.random.default_rng(0)
    base, units = State.initial(screener.grid), screener.grid.generators
    warm, limit_changes, was_limited = screener.screen(base), 0, False
    for _ in range(steps):
        state = base.copy()
        state.setpoint_mw = rng.uniform(*reachable_mw(screener.grid, base))
        state.demand_mvar *= rng.uniform(0.5, 2.0)
        warm, cold = screener.screen(state, near=warm), screener.screen(state)
        assert (warm.by_case.solved == cold.by_case.solved).all()
        assert np.abs(warm.by_case.voltage_pu - cold.by_case.voltage_pu).max() < 1e-6
        limited = np.isclose(warm.by_case.generator_mvar, units.max_mvar)
        limit_changes, was_limited = limit_changes + (limited != was_limited).sum(), limited
    assert limit_changes > steps
