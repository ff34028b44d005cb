"""The fast engine, as Python sees it."""

from functools import cached_property
from typing import Any

import numpy as np

from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import Cases, Engine, Flows, SharedEngine, WarmStart, checked
from eneros_sim.powerflow.fast.batch import make_batch
from eneros_sim.powerflow.fast.newton import solve_cases
from eneros_sim.powerflow.fast.plan import make_plan
from eneros_sim.powerflow.islands import energised_islands, wiring_of

_NO_START = np.empty((0, 0)), np.empty(0, np.int64), np.empty(0, np.bool_)
_NO_ADJUSTMENTS = (np.empty((0, 0)),) * 3


class FastEngine(SharedEngine):
    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self._wiring = wiring_of(grid)
        self._plan = make_plan(grid)
        self._plan_fields = tuple(self._plan)
        self._idle_batches: list[tuple[Any, ...]] = []  # a running call holds its own, so threads can share an engine

    def solve(self, cases: Cases) -> Flows:
        cases = checked(self._grid, cases)
        island = energised_islands(self._wiring, cases)
        shape = states, outages, _ = island.shape
        by_branch, by_unit = (states, outages, len(self._plan.branches)), (states, outages, len(self._plan.units))
        solved, voltage = np.empty((states, outages), np.bool_), np.empty(shape, np.complex128)
        rest = np.empty(shape), np.empty(by_branch), np.empty(by_branch), np.empty(by_unit), np.empty(by_unit)
        try:
            batch = self._idle_batches.pop()
        except IndexError:
            batch = tuple(make_batch(self._plan))
        start = cases.start_pu
        inputs = (
            *cases[:7],
            *((start[0].view(np.float64), *start[1:]) if isinstance(start, WarmStart) else _NO_START),
            *(cases.adjustments or _NO_ADJUSTMENTS),
        )
        waiting, flows = np.arange(states * outages), Flows._make((solved, island, voltage, *rest))
        by_case = [each.reshape(len(waiting), each.shape[2]) for each in (island, voltage.view(np.float64), *rest)]
        left = solve_cases(self._plan_fields, batch, inputs, (solved.reshape(-1), *by_case), waiting)
        self._idle_batches.append(batch)
        for case in waiting[:left].tolist() if left else ():
            self._solve_with_pivoting(cases, case // outages, case % outages, flows)
        return flows

    @cached_property
    def _pivoting(self) -> Engine:
        from eneros_sim.powerflow.runpp import PandapowerEngine  # it takes seconds, and few grids ever need it

        return PandapowerEngine(self._grid)

    def _solve_with_pivoting(self, cases: Cases, state: int, position: int, flows: Flows) -> None:
        """A series capacitor can cancel a planned pivot. pandapower's solver chooses its pivots as it goes."""
        one = cases.of_states([state])._replace(outages=cases.outages[[position]])
        for whole, part in zip(flows, self._pivoting.solve(one), strict=True):
            whole[state, position] = part[0, 0]
