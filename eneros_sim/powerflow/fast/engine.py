"""The fast engine, as Python sees it."""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import Cases, Engine, Flows, SharedEngine, Terminals, WarmStart, checked
from eneros_sim.powerflow.fast.batch import make_batch, needs_double_steps
from eneros_sim.powerflow.fast.newton import solve_cases
from eneros_sim.powerflow.fast.plan import SolverPlan, make_plan
from eneros_sim.powerflow.islands import energised_islands, wiring_of

_NO_START = np.empty((0, 0)), np.empty(0, np.int64), np.empty(0, np.bool_)
_NO_FLOATS, _NO_TERMINALS = (np.empty((0, 0)),) * 2, (np.empty((0, 0), np.int64),) * 3
_MOST_PLANS = 64


class _Solver(NamedTuple):
    plan: SolverPlan
    plan_fields: tuple[Any, ...]
    idle_batches: list[tuple[Any, ...]]  # a running call holds its own, so threads can share an engine


class FastEngine(SharedEngine):
    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self._wiring = wiring_of(grid)
        self._solver_for = lru_cache(_MOST_PLANS)(self._new_solver)
        self._unsplit = self._new_solver(b"")
        self._double_steps = needs_double_steps(self._unsplit.plan)

    def solve(self, cases: Cases) -> Flows:
        cases = checked(self._grid, cases)
        island = energised_islands(self._wiring, cases)
        shape = states, outages, _ = island.shape
        by_branch, by_unit = (states, outages, cases.branch_on.shape[1]), (states, outages, cases.generator_on.shape[1])
        solved, voltage = np.empty((states, outages), np.bool_), np.empty(shape, np.complex128)
        rest = np.empty(shape), np.empty(by_branch), np.empty(by_branch), np.empty(by_unit), np.empty(by_unit)
        plan, plan_fields, idle_batches = self._solver_with(cases.terminals) if cases.terminals else self._unsplit
        try:
            batch = idle_batches.pop()
        except IndexError:
            batch = tuple(make_batch(plan, self._double_steps))
        start = cases.start_pu
        inputs = (
            *cases[:7],
            *((start[0].view(np.float64), *start[1:]) if isinstance(start, WarmStart) else _NO_START),
            *(cases.adjustments or _NO_FLOATS),
            *(cases.injections or _NO_FLOATS),
            *(cases.terminals or _NO_TERMINALS),
        )
        waiting, flows = np.arange(states * outages), Flows._make((solved, island, voltage, *rest))
        by_case = [each.reshape(len(waiting), each.shape[2]) for each in (island, voltage.view(np.float64), *rest)]
        left = solve_cases(plan_fields, batch, inputs, (solved.reshape(-1), *by_case), waiting)
        idle_batches.append(batch)
        for case in waiting[:left].tolist() if left else ():
            self._solve_with_pivoting(cases, case // outages, case % outages, flows)
        return flows

    def _solver_with(self, terminals: Terminals) -> _Solver:
        used = np.zeros(len(self._grid.buses), np.bool_)
        for buses in terminals:
            used[buses] = True
        return self._solver_for(used[len(self._unsplit.plan.buses) :].tobytes())

    def _new_solver(self, used: bytes) -> _Solver:
        """`used` has a flag for each second busbar."""
        first = len(self._grid.buses) - len(used)
        plan = make_plan(self._grid, [first + at for at, flag in enumerate(used) if flag])
        return _Solver(plan, tuple(plan), [])

    @cached_property
    def _pivoting(self) -> Engine:
        from eneros_sim.powerflow.runpp import PandapowerEngine  # it takes seconds, and few grids ever need it

        return PandapowerEngine(self._grid)

    def _solve_with_pivoting(self, cases: Cases, state: int, position: int, flows: Flows) -> None:
        """A series capacitor can cancel a planned pivot. pandapower's solver chooses its pivots as it goes."""
        one = cases.of_states([state])._replace(outages=cases.outages[[position]])
        for whole, part in zip(flows, self._pivoting.solve(one), strict=True):
            whole[state, position] = part[0, 0]
