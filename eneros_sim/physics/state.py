"""Everything about a grid that changes during an episode, as plain arrays."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.grid.settings import Settings
from eneros_sim.physics.engine import Cases

NOT_STUCK = -1


@dataclass(frozen=True)
class Part:
    """What a role or a scenario adds to a state: a frozen dataclass of plain values, which copies share.

    Its `repr` enters the digest, so it holds no set and no array.
    """

    def a_step_later(self) -> Self:
        """The part after five more minutes."""
        return self


PartT = TypeVar("PartT", bound=Part)


@dataclass(slots=True, eq=False)
class State:
    """A state is changed only while it is a fresh `copy()`; once it has been screened it is shared."""

    closed: Bools  # [switch]
    locked_out: Bools  # [switch]: a lost unit, planned work or a blackout: it cannot close again in this episode
    setpoint_mw: Floats  # [generator]
    setpoint_vm_pu: Floats  # [generator]
    demand_mw: Floats  # [load]
    demand_mvar: Floats  # [load]
    shed_mw: Floats  # [load]: held off by the agent or by relays
    faulted_bus: Bools  # [bus]
    faulted_branch: Bools  # [branch]
    stuck_bus: Ints  # [branch]: the end at which its breaker has failed, or NOT_STUCK
    overloaded_steps: Ints  # [branch]: steps in a row above its emergency rating
    dropped_mw: Floats  # [load]: what the agent's own plans took from served load and have not given back
    shed_credit_points: float = 0.0  # the N-1 margin which those plans earned and did not spend
    imbalance_mw: float = 0.0  # consumption that no meter shows, spread over the loads
    shed_debt_points: float = 0.0  # shedding that violations of the agent's own making must not pay for
    settings: Settings | None = None  # of taps and shunts, where a scenario offers them
    parts: tuple[Part, ...] = ()  # at most one of each type

    @classmethod
    def initial(cls, grid: Grid) -> Self:
        return cls(
            closed=np.concatenate([grid.branches.closed, grid.generators.closed, grid.feeds.closed]),
            locked_out=np.zeros(len(grid.switches), np.bool_),
            setpoint_mw=grid.generators.setpoint_mw.copy(),
            setpoint_vm_pu=grid.generators.setpoint_vm_pu.copy(),
            demand_mw=grid.loads.p_mw.copy(),
            demand_mvar=grid.loads.q_mvar.copy(),
            shed_mw=np.zeros(len(grid.loads)),
            faulted_bus=np.zeros(len(grid.buses), np.bool_),
            faulted_branch=np.zeros(len(grid.branches), np.bool_),
            stuck_bus=np.full(len(grid.branches), NOT_STUCK),
            overloaded_steps=np.zeros(len(grid.branches), np.int64),
            dropped_mw=np.zeros(len(grid.loads)),
        )

    def _values(self) -> list[object]:
        return [getattr(self, name) for name in self.__slots__]

    def copy(self) -> Self:
        return type(self)(*[value.copy() if type(value) is np.ndarray else value for value in self._values()])  # type: ignore[arg-type]

    def digest(self, *, with_parts: bool = True) -> str:
        """A fingerprint, by which the audit log shows that nothing changed between two records."""
        *numbers, settings, parts = self._values()
        added = "".join(repr(each) for each in (settings, with_parts and parts) if each)
        content = b"".join(np.asarray(value).tobytes() for value in numbers) + added.encode()
        return hashlib.sha256(content).hexdigest()[:16]

    def part(self, kind: type[PartT]) -> PartT | None:
        return next((part for part in self.parts if isinstance(part, kind)), None)

    def put(self, part: Part) -> None:
        """Add a part, or replace the one of its type."""
        self.parts = tuple({type(each): each for each in (*self.parts, part)}.values())

    def set_demand(self, demand_mw: Floats) -> None:
        """Change every load at its own power factor."""
        ratio = np.divide(demand_mw, self.demand_mw, out=np.ones_like(demand_mw), where=self.demand_mw != 0)
        self.demand_mw, self.demand_mvar = demand_mw, self.demand_mvar * ratio
        self.shed_mw = np.minimum(self.shed_mw, np.maximum(demand_mw, 0))
        self.dropped_mw = np.minimum(self.dropped_mw, np.maximum(demand_mw, 0))

    def open(self, grid: Grid, switch: int) -> None:
        """Open a switch. A unit that leaves the grid unloads, and so comes back at its minimum."""
        self.closed[switch] = False
        if switch < len(grid.branches):
            self.overloaded_steps[switch] = 0
        elif (unit := switch - len(grid.branches)) < len(grid.generators) and not grid.generators.stiff[unit]:
            self.setpoint_mw[unit] = grid.generators.min_mw[unit]

    def lock_out(self, grid: Grid, switch: int) -> None:
        self.open(grid, switch)
        self.locked_out[switch] = True


def cases_of(grid: Grid, states: Sequence[State], outages: Ints, start_pu: Complexes | None = None) -> Cases:
    closed = np.array([state.closed for state in states])
    load_mw, load_mvar = np.empty((2, len(states), len(grid.buses)))
    adjusted = False
    for row, state in enumerate(states):
        load_mw[row], load_mvar[row] = _bus_loads(grid, state)
        adjusted |= state.settings is not None
    return Cases(
        # A faulted branch that is still closed hangs on a failed breaker, and its far end is open.
        branch_on=closed[:, grid.branch_switches] & ~np.array([state.faulted_branch for state in states]),
        generator_on=closed[:, grid.generator_switches].copy(),
        setpoint_mw=np.array([state.setpoint_mw for state in states]),
        setpoint_vm_pu=np.array([state.setpoint_vm_pu for state in states]),
        load_mw=load_mw,
        load_mvar=load_mvar,
        outages=outages,
        start_pu=start_pu,
        settings=tuple(state.settings for state in states) if adjusted else (),
    )


def _bus_loads(grid: Grid, state: State) -> tuple[Floats, Floats]:
    p_mw, q_mvar = state.demand_mw, state.demand_mvar
    if state.shed_mw.any():
        p_mw, q_mvar = p_mw - state.shed_mw, q_mvar * (1 - state.shed_mw / np.where(p_mw > 0, p_mw, 1))
    if state.imbalance_mw:
        p_mw = p_mw * (1 + state.imbalance_mw / state.demand_mw.sum())
    fed = state.closed[grid.feed_switches]
    bus, load, count = grid.feeds.bus[fed], grid.feeds.load[fed], len(grid.buses)
    return np.bincount(bus, p_mw[load], count), np.bincount(bus, q_mvar[load], count)  # type: ignore[return-value]
