"""A screen: a state's AC power flow and its N-1 contingency analysis, summed up in points."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Ints
from eneros_sim.core.cases import cases_of, find_changes
from eneros_sim.core.points import Points, count_points, measured
from eneros_sim.core.rules import is_secure
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import Limits
from eneros_sim.physics.network import network_of
from eneros_sim.physics.records import Records, Sizes
from eneros_sim.physics.state import State, States
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE, Flows, WarmStart
from eneros_sim.powerflow.engines import make_engine

PRESENT_ONLY: Ints = np.array([NO_OUTAGE])


class Screen(Points):
    """One state's screen. It never changes."""

    screener: "Screener"
    state: State
    outages: Ints  # [case]; case 0 is the present state
    voltage_pu: Complexes  # [case, bus], from which nearby states are solved
    solved_in: tuple[Flows, int] | None  # a batch's flows and its row, unless they were let go to save memory

    @property
    def flows_and_row(self) -> tuple[Flows, int]:
        if self.solved_in is None:
            start = WarmStart(self.voltage_pu, np.zeros(1, np.int64), np.ones(1, np.bool_))
            cases = cases_of(self.screener.grid, [self.state], self.outages, start)
            self.solved_in = self.screener.engine.solve(cases), 0
        return self.solved_in

    def flows(self, case: int | slice = 0) -> Flows:
        """The flows of one case, without the state and outage axes."""
        flows, row = self.flows_and_row
        return Flows._make([array[row, case] for array in flows])

    @property
    def by_case(self) -> Flows:
        """The flows of every case, without the state axis."""
        return self.flows(slice(None))

    @property
    def live(self) -> Bools:
        return self.island != DEAD  # type: ignore[no-any-return]

    @property
    def secure(self) -> bool:
        return is_secure(self)


class Screens(Records[Screen]):
    """The screen of each environment, all against the same outages. It never changes."""

    def __init__(
        self,
        screener: "Screener",
        states: States,
        outages: Ints,
        points: bytearray | int,
        voltage_pu: Complexes,
        flows: Flows | None = None,
        flow_rows: Sequence[int] | None = None,
    ) -> None:
        """`flow_rows` gives each environment's row in `flows`, or -1. By default they are in the same order."""
        super().__init__(Screen, _with_cases(states.sizes, len(outages)), points)
        self.screener, self.states, self.outages, self.voltage_pu = screener, states, outages, voltage_pu
        self._flows, self._flow_rows = flows, flow_rows

    @classmethod
    def of(cls, screens: Sequence[Screen]) -> Self:
        first, states = screens[0], States.of([screen.state for screen in screens])
        if len(screens) == 1:
            flows, row = first.solved_in or (None, -1)
            return cls(first.screener, states, first.outages, first.memory, first.voltage_pu[None], flows, [row])
        points = bytearray().join([screen.memory for screen in screens])
        return cls(first.screener, states, first.outages, points, np.array([screen.voltage_pu for screen in screens]))

    def __getitem__(self, env: int) -> Screen:
        return self.of_state(env, self.states[env])

    def of_state(self, env: int, state: State) -> Screen:
        """The same as `self[env]`, for a caller that has the state at hand."""
        screen, row = Screen(self.sizes, self.memory_of(env)), env if self._flow_rows is None else self._flow_rows[env]
        screen.screener, screen.state, screen.outages = self.screener, state, self.outages
        screen.voltage_pu = self.voltage_pu[env]
        screen.solved_in = (self._flows, row) if self._flows and row >= 0 else None
        return screen

    def take(self, envs: Ints) -> "Screens":
        """Here and in `replaced`, `envs` are in rising order, so as many as the batch has are the whole batch."""
        if len(envs) == self.count:
            return self
        return Screens(self.screener, self.states.take(envs), self.outages, self.memory_at(envs), self.voltage_pu[envs])

    def replaced(self, envs: Ints, others: "Screens", states: States | None = None) -> "Screens":
        """With the others in the places of these environments. `states` spares the work of merging theirs."""
        if len(envs) == self.count:
            return others
        states = states or self.states.replaced(envs, others.states)
        merged = Screens(self.screener, states, self.outages, self.memory[:], self.voltage_pu.copy())
        merged.rows()[envs], merged.voltage_pu[envs] = others.rows(), others.voltage_pu
        return merged

    def for_states(self, states: States) -> "Screens":
        """The same screens, for states that differ in nothing that a screen depends on."""
        return Screens(self.screener, states, self.outages, self.memory, self.voltage_pu, self._flows, self._flow_rows)

    def without_flows(self) -> "Screens":
        """The flows of the outages are most of a screen's memory, and the next step needs only their voltages."""
        return Screens(self.screener, self.states, self.outages, self.memory, self.voltage_pu)


class Screener:
    """One grid with one engine and one N-1 set. It holds no state, so episodes and threads may share it."""

    def __init__(self, grid: Grid, engine: str = "fast", contingencies: Sequence[str] | None = None) -> None:
        self.grid, self.network = grid, network_of(grid)
        self.limits = Limits._make([getattr(self.network, name) for name in Limits._fields])
        self.engine = make_engine(grid, engine)
        self.unit_mw, self.point_mw = self.network.unit_mw, self.network.point_mw
        chosen = grid.contingencies if contingencies is None else _outages_named(grid, contingencies)
        self.outages: Ints = np.concatenate([PRESENT_ONLY, chosen])

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @cached_property
    def base(self) -> Screen:
        """The grid as its file has it."""
        return self.screen(State.initial(self.grid))

    def screen(self, state: State, *, near: Screen | None = None, outages: Ints | None = None) -> Screen:
        return self.screen_all([state], near=near, outages=outages)[0]

    def screen_all(
        self, states: Sequence[State], *, near: Screen | None = None, outages: Ints | None = None
    ) -> list[Screen]:
        if not states:
            return []
        screens = self.screen_batch(States.of(states), near=Screens.of([near]) if near else None, outages=outages)
        return [screens.of_state(env, state) for env, state in enumerate(states)]

    def screen_batch(self, states: States, *, near: Screens | None = None, outages: Ints | None = None) -> Screens:
        """Screen against `outages`, which NO_OUTAGE leads, or else the whole N-1 set.

        `near` has a nearby screen for each state, or one for all, and only saves time. A state with the same flows as
        its near one is not solved again. Where only power has moved, each outage starts from its last solution.
        """
        outages, count = self.outages if outages is None else outages, len(states)
        if near is None:
            return self._solved(states, outages, None)
        if len(near) not in (1, count) or near.states.layout is not states.layout:
            raise ValueError(f"{count} states need one nearby screen of their own grid, or one each")
        comparable = near.screener is self and (outages is near.outages or np.array_equal(outages, near.outages))
        changed, first, by_outage = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.bool_)
        found = find_changes(states, near.states, len(near.outages), comparable, changed, first, by_outage)
        start = WarmStart(near.voltage_pu.reshape(-1, states.sizes.bus), first[:found], by_outage[:found])
        if found == count:
            return self._solved(states, outages, start)
        near = near.take(np.zeros(count, np.int64)) if len(near) < count else near
        if not found:
            return near.for_states(states)
        return near.replaced(changed[:found], self._solved(states.take(changed[:found]), outages, start), states)

    def _solved(self, states: States, outages: Ints, start: WarmStart | None) -> Screens:
        cases = cases_of(self.grid, states, outages, start)
        flows = self.engine.solve(cases)
        screens = Screens(self, states, outages, len(states), flows.voltage_pu, flows)
        count_points(self.network, states, measured(flows), outages, screens)
        return screens


@cache
def _with_cases(sizes: Sizes, cases: int) -> Sizes:
    return sizes._replace(case=cases)


def _outages_named(grid: Grid, names: Sequence[str]) -> Ints:
    if not isinstance(names, list | tuple | np.ndarray) or not all(isinstance(name, str) for name in names):
        raise InputError(f"contingencies: must be a list of names of branches and units (found {shown(names)})")
    known = grid.branches.index | grid.generators.index
    for name in names:
        if name not in known:
            raise InputError(f"contingencies: {unknown('branch or unit', str(name), known)}")
    return np.unique(np.array([grid.switches.index[name] for name in names], np.int64))


def losses_mw(grid: Grid, present: Screen) -> float:
    """What the sources give and the loads do not take: branch losses, and the draw of shunts."""
    [load_mw] = cases_of(grid, [present.state], PRESENT_ONLY).load_mw
    drawn_mw = load_mw * (1 + grid.frequency.load_damping_per_hz * present.deviation_hz)
    return float(present.generator_mw.sum() + injected_mw(grid, present) - drawn_mw[present.live].sum())


def injected_mw(grid: Grid, present: Screen) -> float:
    """What the live buses are given beside the generators' output."""
    state, live = present.state, present.live
    controlled_mw = state.plant_mw[live[state.plant_bus]].sum() + state.storage_mw[live[state.storage_bus]].sum()
    return float(grid.buses.fixed_injection_mva.real[live].sum() + controlled_mw)
