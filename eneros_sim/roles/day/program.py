"""A mixed-integer linear program, written one variable and one row at a time and solved by HiGHS."""

from collections.abc import Hashable, Iterable

import numpy as np

Terms = Iterable[tuple[Hashable, float]]


class Choices:
    """Yes-or-no variables under any keys. One that was never added is 0."""

    def __init__(self) -> None:
        self._columns: dict[Hashable, int] = {}
        self._costs: list[float] = []
        self._entries: list[tuple[float, int, int]] = []
        self._bounds: list[tuple[float, float]] = []

    def add(self, key: Hashable, cost: float) -> None:
        self._columns[key] = len(self._costs)
        self._costs.append(cost)

    def require(self, terms: Terms, low: float = -np.inf, high: float = np.inf) -> None:
        row = len(self._bounds)
        self._entries += [(factor, row, self._columns[key]) for key, factor in terms if key in self._columns]
        self._bounds.append((low, high))

    def cheapest(self) -> set[Hashable] | None:
        """The keys that are chosen; None if no choice meets every row."""
        from scipy.optimize import LinearConstraint, milp
        from scipy.sparse import coo_array

        factors, rows, columns = zip(*self._entries, strict=True)
        matrix = coo_array((factors, (rows, columns)), shape=(len(self._bounds), len(self._costs)))
        rules = LinearConstraint(matrix, *np.transpose(self._bounds))
        result = milp(self._costs, constraints=rules, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 1e-7})
        return {key for key, at in self._columns.items() if result.x[at] > 0.5} if result.success else None
