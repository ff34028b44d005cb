"""The lossless DC model in which the market clears."""

import numpy as np

from eneros_sim.arrays import Bools, Floats
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.powerflow.islands import find_islands

MOST_BUSES = 60  # the oracle clears the market for some thousands of hours


def why_no_dc_model(grid: Grid, state: State) -> str | None:
    branches = grid.branches
    if len(grid.buses) > MOST_BUSES:
        return f"the market takes at most {MOST_BUSES} buses, and it has {len(grid.buses)}"
    if not np.allclose(branches.y_ft_pu, branches.y_tf_pu) or not branches.y_ft_pu.imag.all():
        return "the market's DC model takes no phase shift, and no branch without reactance"
    if find_islands(grid, state.closed[grid.branch_switches]).any():
        return "its buses are not all joined in the scenario's start"
    return None


def shift_factors(grid: Grid, closed: Bools) -> Floats:
    """[branch, bus]: the flow caused by 1 MW that enters at a bus and leaves at the first one."""
    branches = grid.branches
    # -1 / y_ft is the series impedance times the tap ratio.
    susceptance = closed / (-1 / branches.y_ft_pu).imag
    each_bus = np.eye(len(grid.buses))
    incidence = (each_bus[branches.from_bus] - each_bus[branches.to_bus])[:, 1:]
    flow_per_angle = susceptance[:, None] * incidence
    factors = np.linalg.solve(incidence.T @ flow_per_angle, flow_per_angle.T).T
    return np.pad(factors, ((0, 0), (1, 0)))
