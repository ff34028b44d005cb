"""The fast engine, as Python sees it."""

from typing import Any

import numpy as np

from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import Cases, Flows, checked
from eneros_sim.powerflow.engines import SharedEngine, make_engine
from eneros_sim.powerflow.fast.batch import make_batch
from eneros_sim.powerflow.fast.newton import solve_cases
from eneros_sim.powerflow.fast.plan import make_plan
from eneros_sim.powerflow.islands import energised_islands, wiring_of

_NO_START = np.empty((0, 0))


class FastEngine(SharedEngine):
    def __init__(self, grid: Grid) -> None:
        super().__init__(grid, "fast")
        self._wiring = wiring_of(grid)
        self._plan = make_plan(grid)
        self._plan_fields = tuple(self._plan)
        self._idle_batches: list[tuple[Any, ...]] = []  # a running call holds its own, so threads can share an engine

    def solve(self, cases: Cases) -> Flows:
        if cases.settings:
            return self.solve_adjusted(cases)
        cases = checked(self._grid, cases)
        island = energised_islands(self._wiring, cases)
        states, outages, buses = island.shape
        count, branches, units = states * outages, len(self._plan.branches), len(self._plan.units)
        solved, voltage = np.empty(count, np.bool_), np.empty((count, buses), np.complex128)
        rest = [np.empty((count, width)) for width in (buses, branches, branches, units, units)]
        try:
            batch = self._idle_batches.pop()
        except IndexError:
            batch = tuple(make_batch(self._plan))
        inputs = (
            *cases[:7],
            _NO_START if cases.start_pu is None else cases.start_pu.view(np.float64).reshape(-1, 2 * buses),
        )
        outputs = (solved, island.reshape(count, buses), voltage.view(np.float64), *rest)
        waiting = np.arange(count)
        left = solve_cases(self._plan_fields, batch, inputs, outputs, waiting)
        self._idle_batches.append(batch)
        shaped = [table.reshape(states, outages, table.shape[1]) for table in rest]
        flows = Flows(solved.reshape(states, outages), island, voltage.reshape(island.shape), *shaped)
        for case in waiting[:left].tolist():
            self._solve_with_pivoting(cases, case // outages, case % outages, flows)
        return flows

    def _solve_with_pivoting(self, cases: Cases, state: int, position: int, flows: Flows) -> None:
        """A series capacitor can cancel a planned pivot. pandapower's solver chooses its pivots as it goes."""
        one = Cases._make([*(field[[state]] for field in cases[:6]), cases.outages[[position]], None, ()])
        for whole, part in zip(flows, make_engine(self._grid, "pandapower").solve(one), strict=True):
            whole[state, position] = part[0, 0]
