"""A state's AC power flow and N-1 screen, summed up in points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.core.points import count_points, measured
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import POINT_LOAD_UNITS, SECURE_POINTS, limits_of, unit_mw
from eneros_sim.physics.state import State, cases_of
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE, Cases, Flows
from eneros_sim.powerflow.engines import make_engine

PRESENT_ONLY: Ints = np.array([NO_OUTAGE])


@dataclass(slots=True, eq=False)
class Screen:
    state: State
    outages: Ints  # [case]; case 0 is the present state
    batch: Flows
    row: int
    severity_points: float  # S: past normal limits now. Infinite where the present state has no solution.
    worst_points: float
    n1_points: float  # N: past emergency limits, and load lost, summed over outages
    drift_points: float  # how far frequency is from nominal, inside its band
    unserved_mw: float
    emergency_points: Floats  # [reading]: past emergency limits now
    outage_points: Floats  # [case]
    worst_reading: Ints  # [case]: the one furthest past its emergency limit after that outage, or NO_READING
    lost_mw: Floats  # [case]
    served_mw: Floats  # [load]

    def flows(self, case: int = 0) -> Flows:
        """The flows of one case, without the state and outage axes."""
        return Flows(*(array[self.row, case] for array in self.batch))

    @property
    def solved(self) -> bool:
        return bool(self.batch.solved[self.row, 0])

    @property
    def live(self) -> Bools:
        return self.batch.island[self.row, 0] != DEAD  # type: ignore[no-any-return]

    @property
    def secure(self) -> bool:
        return self.severity_points <= SECURE_POINTS and self.n1_points <= SECURE_POINTS


class Screener:
    """One grid with one engine. It holds no state, so episodes and threads may share it."""

    def __init__(self, grid: Grid, engine: str = "fast") -> None:
        self.grid = grid
        self.engine = make_engine(grid, engine)
        self.limits = limits_of(grid)
        self.unit_mw = unit_mw(grid)
        self.point_mw = POINT_LOAD_UNITS * self.unit_mw
        self.outages: Ints = np.concatenate([PRESENT_ONLY, grid.contingencies])
        self._limit_rows = np.array(self.limits)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def screen(self, state: State, *, near: Screen | None = None, outages: Ints | None = None) -> Screen:
        return self.screen_all([state], near=near, outages=outages)[0]

    def screen_all(
        self, states: Sequence[State], *, near: Screen | None = None, outages: Ints | None = None
    ) -> list[Screen]:
        """Screen states in one batch, against `outages` (led by NO_OUTAGE) or else the grid's whole N-1 set."""
        outages = self.outages if outages is None else outages
        cases = cases_of(self.grid, states, outages, _start_pu(near, states, outages) if near and near.solved else None)
        flows = self.engine.solve(cases)
        return [self._summed_up(state, cases, flows, row) for row, state in enumerate(states)]

    def _summed_up(self, state: State, cases: Cases, flows: Flows, row: int) -> Screen:
        loads = state.demand_mw, state.shed_mw, state.closed, self.grid.feeds.bus, self.grid.feeds.load
        in_service = cases.branch_on, cases.generator_on
        points = count_points(
            measured(flows), flows.solved, row, cases.outages, in_service, loads, self._limit_rows, self.point_mw
        )
        return Screen(state, cases.outages, flows, row, *points)


def _start_pu(near: Screen, states: Sequence[State], outages: Ints) -> Complexes:
    """Where only power has moved, each outage starts from its own last solution; else all from the intact grid's."""
    old, new = near.state, states[0]
    same_network = (
        len(states) == 1
        and outages.tobytes() == near.outages.tobytes()
        and new.settings is None
        and new.closed.tobytes() == old.closed.tobytes()
        and new.setpoint_vm_pu.tobytes() == old.setpoint_vm_pu.tobytes()
    )
    return near.batch.voltage_pu[near.row if same_network else (near.row, 0)]  # type: ignore[no-any-return]


def losses_mw(grid: Grid, present: Screen) -> float:
    """What the sources give and the loads do not take: branch losses, and the draw of shunts."""
    flows, feeds = present.flows(), grid.feeds
    deviation_hz = flows.deviation_hz[feeds.bus[: len(grid.loads)]]
    taken_mw = present.served_mw @ (1 + grid.frequency.load_damping_per_hz * deviation_hz)
    return float(flows.generator_mw.sum() + grid.buses.fixed_injection_mva.real[present.live].sum() - taken_mw)
