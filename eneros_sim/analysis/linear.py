"""Linear programs, solved by HiGHS: the one builder, and the small program behind redispatch and projection."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eneros_sim.arrays import Floats, Ints

# Variables and their factors, which broadcast to [row, term]. The factors may also be a sparse [row, variable] matrix.
Terms = tuple[Ints, Any]


class LinearProgram:
    """Minimise cost · x, with bounds on each variable and each row.

    Variables and rows reach HiGHS in the order in which they were added, and that order decides between equal optima.
    We import scipy late, because it is slow to load and most commands solve no program.
    """

    def __init__(self) -> None:
        self._variables = np.empty((3, 0))  # cost, low, high
        self._rows = np.empty((2, 0))  # low, high
        self._entries: list[tuple[Floats, Ints, Ints]] = []  # factor, row, variable

    def variables(self, cost: ArrayLike, low: ArrayLike = 0.0, high: ArrayLike = np.inf) -> Ints:
        """New variables, as positions in the solution, in the shape to which the arguments broadcast."""
        added, first = np.array(np.broadcast_arrays(cost, low, high)), self._variables.shape[1]
        self._variables = np.hstack([self._variables, added.reshape(3, -1)])
        return np.arange(first, self._variables.shape[1]).reshape(added.shape[1:])

    def constrain(self, *terms: Terms, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> Ints:
        """New rows, low ≤ Σ factor × variable ≤ high, as positions in the duals. Flat terms make one row.

        Each of the terms must span all the new rows: they do not broadcast against each other.
        """
        first = self._rows.shape[1]
        for variables, factors in terms:
            if hasattr(factors, "tocoo"):
                matrix = factors.tocoo()
                self._entries.append((matrix.data, first + matrix.row, variables[matrix.col]))
            else:
                variables, matrix = np.broadcast_arrays(variables, np.atleast_2d(factors))
                at = np.nonzero(matrix)
                self._entries.append((matrix[at], first + at[0], variables[at]))
        count = matrix.shape[0]
        self._rows = np.hstack([self._rows, [np.broadcast_to(low, count), np.broadcast_to(high, count)]])
        return np.arange(first, first + count)

    def solve(self, *, integer: bool = False) -> Floats | None:
        """The value of each variable; None if there is no optimum."""
        from scipy.optimize import milp

        cost, *bounds = self._variables
        rows = (self._matrix(), *self._rows)
        result = milp(cost, integrality=integer, bounds=bounds, constraints=rows, options={"mip_rel_gap": 1e-7})
        return result.x if result.success else None

    def solve_with_duals(self, *, method: str = "highs", presolve: bool = True) -> tuple[Floats, Floats] | None:
        """Also d cost / d bound of each row. A row must be an equation, or have an upper bound alone."""
        from scipy.optimize import linprog

        (cost, *bounds), (low, high), matrix = self._variables, self._rows, self._matrix().tocsr()
        equal = low == high
        assert np.isneginf(low[~equal]).all()
        rows = matrix[~equal], high[~equal], matrix[equal], high[equal]
        result = linprog(cost, *rows, np.transpose(bounds), method=method, options={"presolve": presolve})
        if not result.success:
            return None
        duals = np.empty(len(equal))
        duals[equal], duals[~equal] = result.eqlin.marginals, result.ineqlin.marginals
        return result.x, duals

    def _matrix(self) -> Any:
        from scipy.sparse import csc_array

        factors, *places = map(np.concatenate, zip(*self._entries, strict=True))
        shape = self._rows.shape[1], self._variables.shape[1]
        return csc_array((factors, tuple(np.array(places, np.int32))), shape=shape, dtype=np.float64)


class Row(NamedTuple):
    """A soft limit: each unit by which `excess + slopes · moves` stays above 0 costs `price`."""

    excess: float
    slopes: Floats
    price: float


def least_cost_moves(low: Floats, high: Floats, price_up: Floats, price_down: Floats, rows: Sequence[Row]) -> Floats:
    """Minimise Σ price_up·max(x, 0) + Σ price_down·max(−x, 0) + Σ price·max(excess + slopes·x, 0), low ≤ x ≤ high."""
    program = LinearProgram()
    up, down = program.variables([price_up, price_down], high=np.maximum([high, -low], 0))
    past = program.variables([row.price for row in rows])
    slopes = np.reshape([row.slopes for row in rows], (len(rows), len(low)))
    program.constrain((up, slopes), (down, -slopes), (past[:, None], -1), high=[-row.excess for row in rows])
    if (x := program.solve()) is None:
        raise RuntimeError("HiGHS found no optimum of a program that is always feasible")
    return np.asarray(x[up] - x[down])


def round_to_step(value: float, low: float, high: float, step: float) -> float:
    """The nearest multiple of `step` in the range; the nearest bound, where the range holds none."""
    first, last = math.ceil(round(low / step, 6)), math.floor(round(high / step, 6))
    if first > last:
        return float(min(max(value, low), high))
    return round(min(max(round(value / step), first), last) * step, 9)
