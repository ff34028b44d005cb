"""Everything about a grid that changes during an episode, as plain arrays."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Self, TypeVar

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.compiled import cached
from eneros_sim.grid.model import Grid
from eneros_sim.grid.settings import Settings
from eneros_sim.powerflow.engine import Cases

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
    def initial(cls, grid: Grid, load_scale: float = 1.0) -> Self:
        return cls(
            closed=np.concatenate([grid.branches.closed, grid.generators.closed, grid.feeds.closed]),
            locked_out=np.zeros(len(grid.switches), np.bool_),
            setpoint_mw=grid.generators.setpoint_mw.copy(),
            setpoint_vm_pu=grid.generators.setpoint_vm_pu.copy(),
            demand_mw=grid.loads.p_mw * load_scale,
            demand_mvar=grid.loads.q_mvar * load_scale,
            shed_mw=np.zeros(len(grid.loads)),
            faulted_bus=np.zeros(len(grid.buses), np.bool_),
            faulted_branch=np.zeros(len(grid.branches), np.bool_),
            stuck_bus=np.full(len(grid.branches), NOT_STUCK),
            overloaded_steps=np.zeros(len(grid.branches), np.int64),
            dropped_mw=np.zeros(len(grid.loads)),
        )

    def copy(self) -> Self:
        return type(self)(*map(np.ndarray.copy, _arrays_of(self)), *_others_of(self))

    def digest(self, *, with_parts: bool = True) -> str:
        """A fingerprint, by which the audit log shows that nothing changed between two records."""
        *numbers, settings, parts = *_arrays_of(self), *_others_of(self)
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


_ARRAYS = State.__slots__.index("shed_credit_points")  # the fields before it
_arrays_of, _others_of = attrgetter(*State.__slots__[:_ARRAYS]), attrgetter(*State.__slots__[_ARRAYS:])
_inputs_of = attrgetter(
    "closed", "faulted_branch", "setpoint_mw", "setpoint_vm_pu", "demand_mw", "demand_mvar", "shed_mw"
)


def cases_of(grid: Grid, states: Sequence[State], outages: Ints, start_pu: Complexes | None = None) -> Cases:
    count, units = len(states), len(grid.generators.names)
    on = np.empty((count, len(grid.branches.names)), np.bool_), np.empty((count, units), np.bool_)
    arrays = *on, *np.empty((2, count, units)), *np.empty((2, count, len(grid.buses.names)))
    for row, state in enumerate(states):
        _write_case(_inputs_of(state), state.imbalance_mw, grid.feeds.bus, grid.feeds.load, row, arrays)
    settings = tuple([state.settings for state in states])
    return Cases._make([*arrays, outages, start_pu, settings if any(settings) else ()])


@cached(boundscheck=True)
def _write_case(inputs: Any, imbalance_mw: float, feed_bus: Ints, feed_load: Ints, row: int, arrays: Any) -> None:
    closed, faulted, setpoint_mw, setpoint_vm_pu, demand_mw, demand_mvar, shed_mw = inputs
    branch_on, generator_on, case_mw, case_vm_pu, load_mw, load_mvar = arrays
    for branch in range(len(faulted)):
        # A faulted branch that is still closed hangs on a failed breaker, and its far end is open.
        branch_on[row, branch] = closed[branch] and not faulted[branch]
    for unit in range(len(setpoint_mw)):
        generator_on[row, unit] = closed[len(faulted) + unit]
        case_mw[row, unit], case_vm_pu[row, unit] = setpoint_mw[unit], setpoint_vm_pu[unit]
    for bus in range(load_mw.shape[1]):
        load_mw[row, bus] = load_mvar[row, bus] = 0.0
    unmetered = 1 + imbalance_mw / demand_mw.sum() if imbalance_mw else 1.0
    for feed, load in enumerate(feed_load):
        if closed[len(faulted) + len(setpoint_mw) + feed]:
            load_mw[row, feed_bus[feed]] += (demand_mw[load] - shed_mw[load]) * unmetered
            load_mvar[row, feed_bus[feed]] += demand_mvar[load] * (
                1 - shed_mw[load] / demand_mw[load] if shed_mw[load] else 1
            )
