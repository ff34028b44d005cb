"""The small linear programme behind the expert, the oracle and the gateway's projection."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Floats


class Row(NamedTuple):
    """A soft limit: each unit by which `excess + slopes · moves` stays above 0 costs `price`."""

    excess: float
    slopes: Floats
    price: float


def least_cost_moves(low: Floats, high: Floats, price_up: Floats, price_down: Floats, rows: Sequence[Row]) -> Floats:
    """Minimise Σ price_up·max(x, 0) + Σ price_down·max(−x, 0) + Σ price·max(excess + slopes·x, 0), low ≤ x ≤ high."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import, and most commands never get here

    slopes = np.reshape([row.slopes for row in rows], (len(rows), len(low)))
    result = milp(
        np.concatenate([price_up, price_down, [row.price for row in rows]]),
        bounds=Bounds(0, np.concatenate([np.maximum(high, 0), np.maximum(-low, 0), np.full(len(rows), np.inf)])),
        constraints=[
            LinearConstraint(np.hstack([slopes, -slopes, -np.eye(len(rows))]), ub=[-row.excess for row in rows])
        ]
        if rows
        else [],
    )
    if result.x is None:
        raise RuntimeError(f"a programme that is always feasible failed: {result.message}")
    up, down = np.split(result.x[: 2 * len(low)], 2)
    return up - down  # type: ignore[no-any-return]


def tidy(value: float, low: float, high: float, step: float) -> float:
    """The nearest multiple of `step` in the range; the nearest bound, where the range holds none."""
    first, last = math.ceil(round(low / step, 6)), math.floor(round(high / step, 6))
    if first > last:
        return float(min(max(value, low), high))
    return round(min(max(round(value / step), first), last) * step, 9)
