"""A market cleared hour by hour as a DC optimal power flow, whose duals are the nodal prices."""

from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.linear import LinearProgram
from eneros_sim.arrays import Floats, Ints

_ROUNDING_MW = 1e-6


class Offers(NamedTuple):
    """Blocks of energy, each of which may be taken in any part."""

    bus: Ints  # [block]
    price: Floats  # [block]
    size_mw: Floats  # [hour, block]


class Cleared(NamedTuple):
    award_mw: Floats  # [hour, block]
    price: Floats  # [hour, bus]
    cost: Floats  # [hour]: of the awards, at the prices offered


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
