"""A market cleared hour by hour as a DC optimal power flow, whose duals are the nodal prices."""

from typing import NamedTuple

import numpy as np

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
    from scipy import sparse
    from scipy.optimize import linprog

    hours, per_block, load_flow_mw = len(load_mw), shift_factors[:, offers.bus], load_mw @ shift_factors.T
    cell = np.arange(offers.size_mw.size).reshape(offers.size_mw.shape)
    totals = sparse.kron(sparse.eye_array(hours), np.ones((1, len(offers.bus))))
    bounds = np.transpose([np.zeros(cell.size), offers.size_mw.ravel()])
    watched = np.zeros((2, *load_flow_mw.shape), np.bool_)  # [direction, hour, branch]
    while True:
        direction, hour, branch = np.nonzero(watched)
        sign = 1 - 2 * direction
        entries = (sign[:, None] * per_block[branch]).ravel()
        places = np.arange(len(hour)).repeat(len(offers.bus)), cell[hour].ravel()
        result = linprog(
            np.tile(offers.price, hours),
            A_ub=sparse.coo_array((entries, places), shape=(len(hour), cell.size)),
            b_ub=limit_mw[branch] + sign * load_flow_mw[hour, branch],
            A_eq=totals,
            b_eq=load_mw.sum(axis=1),
            bounds=bounds,
            options={"presolve": False},
        )
        if not result.success:
            raise RuntimeError(f"the market did not clear: {result.message}")
        flow_mw = result.x[cell] @ per_block.T - load_flow_mw
        overloaded = (np.array([flow_mw, -flow_mw]) > limit_mw + _ROUNDING_MW) & ~watched
        if not overloaded.any():
            break
        watched |= overloaded
    congestion = np.zeros_like(load_flow_mw)
    np.add.at(congestion, (hour, branch), sign * result.ineqlin.marginals)
    price = result.eqlin.marginals[:, None] + congestion @ shift_factors
    return Cleared(np.maximum(result.x[cell], 0), price, result.x[cell] @ offers.price)
