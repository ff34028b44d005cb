"""The fast engine, as Python sees it."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.arrays import Ints
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import Cases, Engine, Flows, SharedEngine, Terminals, WarmStart, checked
from eneros_sim.powerflow.fast.batch import make_batch, needs_double_steps
from eneros_sim.powerflow.fast.lanes import LANES
from eneros_sim.powerflow.fast.newton import solve_cases
from eneros_sim.powerflow.fast.plan import SolverPlan, make_plan
from eneros_sim.powerflow.islands import energised_islands, wiring_of

_NO_START = np.empty((0, 0)), np.empty(0, np.int64), np.empty(0, np.bool_)
_NO_FLOATS, _NO_TERMINALS = (np.empty((0, 0)),) * 2, (np.empty((0, 0), np.int64),) * 3
_MOST_PLANS = 128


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
        start = cases.start_pu
        inputs = (
            *cases[:7],
            *((start[0].view(np.float64), *start[1:]) if isinstance(start, WarmStart) else _NO_START),
            *(cases.adjustments or _NO_FLOATS),
            *(cases.injections or _NO_FLOATS),
            *(cases.terminals or _NO_TERMINALS),
        )
        flows = Flows._make((solved, island, voltage, *rest))
        by_case = [each.reshape(solved.size, each.shape[2]) for each in (island, voltage.view(np.float64), *rest)]
        groups = (
            self._groups(cases.terminals, outages) if cases.terminals else [(self._unsplit, np.arange(solved.size))]
        )
        for (plan, plan_fields, idle_batches), waiting in groups:
            try:
                batch = idle_batches.pop()
            except IndexError:
                batch = tuple(make_batch(plan, self._double_steps))
            left = solve_cases(plan_fields, batch, inputs, (solved.reshape(-1), *by_case), waiting)
            idle_batches.append(batch)
            for case in waiting[:left].tolist() if left else ():
                self._solve_with_pivoting(cases, case // outages, case % outages, flows)
        return flows

    def _groups(self, terminals: Terminals, outages: int) -> Iterator[tuple[_Solver, Ints]]:
        """The cases by the second busbars that they use, since each one makes a plan slower.

        Where a state has too few cases to fill the lanes, all share one plan instead.
        """
        buses = np.concatenate(terminals, axis=1)
        used = np.zeros((len(buses), len(self._grid.buses)), np.bool_)
        used[np.arange(len(buses))[:, None], buses] = True
        used, cases = used[:, len(self._unsplit.plan.buses) :], np.arange(len(buses) * outages)
        if outages < LANES or len(buses) == 1:
            yield self._solver_for(used.any(axis=0).tobytes()), cases
            return
        states: dict[bytes, list[int]] = {}
        for state, flags in enumerate(used):
            states.setdefault(flags.tobytes(), []).append(state)
        for key, alike in states.items():
            yield self._solver_for(key), cases.reshape(-1, outages)[alike].ravel()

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
