"""A market cleared hour by hour as a lossless DC optimal power flow, whose duals are the nodal prices."""

from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.linear import LinearProgram
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.powerflow.islands import find_islands

_ROUNDING_MW = 1e-6
MOST_BUSES = 60  # the oracle clears the market for some thousands of hours


class Offers(NamedTuple):
    """Blocks of energy, each of which may be taken in any part."""

    bus: Ints  # [block]
    price: Floats  # [block]
    size_mw: Floats  # [hour, block]


class Cleared(NamedTuple):
    award_mw: Floats  # [hour, block]
    price: Floats  # [hour, bus]
    cost: Floats  # [hour]: of the awards, at the prices offered


def why_no_dc_model(grid: Grid, state: State) -> str | None:
    branches = grid.branches
    if len(grid.buses) > MOST_BUSES:
        return f"the market takes at most {MOST_BUSES} buses, and it has {len(grid.buses)}"
    if not np.allclose(branches.y_ft_pu, branches.y_tf_pu) or not branches.y_ft_pu.imag.all():
        return "the market's DC model takes no phase shift, and no branch without reactance"
    if find_islands(grid, state.branch_closed).any():
        return "its buses are not all joined in the scenario's start"
    return None


def shift_factors(grid: Grid, closed: Bools) -> Floats:
    """[branch, bus]: the flow caused by 1 MW that enters at a bus and leaves at the first one."""
    branches = grid.branches
    # -1 / y_ft is the series impedance times the tap ratio.
    susceptance = closed / (-1 / branches.y_ft_pu).imag
    each_bus = np.eye(grid.substation_count)
    incidence = (each_bus[branches.from_bus] - each_bus[branches.to_bus])[:, 1:]
    flow_per_angle = susceptance[:, None] * incidence
    factors = np.linalg.solve(incidence.T @ flow_per_angle, flow_per_angle.T).T
    return np.pad(factors, ((0, 0), (1, 0)))[:, grid.substation]


def clear(shift_factors: Floats, limit_mw: Floats, offers: Offers, load_mw: Floats) -> Cleared:
    """min Σ price × award, with awards = load and |flow| ≤ limit. `load_mw` is by [hour, bus].

    A branch joins the program once it is found overloaded, since few ever are.
    """
    per_block, load_flow_mw, total_mw = shift_factors[:, offers.bus], load_mw @ shift_factors.T, load_mw.sum(axis=1)
    watched = np.zeros((2, *load_flow_mw.shape), np.bool_)  # [direction, hour, branch]
    while True:
        direction, hour, branch = np.nonzero(watched)
        program, sign = LinearProgram(), 1 - 2 * direction
        awards = program.variables(offers.price, high=offers.size_mw)
        room_mw = limit_mw[branch] + sign * load_flow_mw[hour, branch]
        limits = program.constrain((awards[hour], sign[:, None] * per_block[branch]), high=room_mw)
        balance = program.constrain((awards, 1), low=total_mw, high=total_mw)
        if (solution := program.solve_with_duals(presolve=False)) is None:
            raise RuntimeError("the market did not clear: HiGHS found no optimum")
        x, duals = solution
        flow_mw = x[awards] @ per_block.T - load_flow_mw
        overloaded = (np.array([flow_mw, -flow_mw]) > limit_mw + _ROUNDING_MW) & ~watched
        if not overloaded.any():
            break
        watched |= overloaded
    congestion = np.zeros_like(load_flow_mw)
    np.add.at(congestion, (hour, branch), sign * duals[limits])
    return Cleared(
        np.maximum(x[awards], 0), duals[balance, None] + congestion @ shift_factors, x[awards] @ offers.price
    )
