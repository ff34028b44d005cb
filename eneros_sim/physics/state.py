"""Everything about a grid that changes during an episode. To keep something new, add a field to `State`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.compiled import entry_point, kernel
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import Network, network_of
from eneros_sim.physics.records import Record, Records, Sizes, field, joined

NOT_STUCK = NO_BUSBAR = -1
Bytes = NDArray[np.uint8]
Timers = NDArray[np.int16]


@dataclass(frozen=True)
class Part:
    """What a role or a scenario adds to a state: a frozen dataclass of plain values, which copies share.

    Its `repr` enters the digest, so it holds no set and no array.
    """

    def a_step_later(self) -> Self:
        """The part after five more minutes."""
        return self


PartT = TypeVar("PartT", bound=Part)


class State(Record):
    """A state is changed only while it is a fresh `copy()`. Once it has been screened, it is shared."""

    setpoint_mw: Floats = field(float, "unit")
    demand_mw: Floats = field(float, "load")
    demand_mvar: Floats = field(float, "load")
    shed_mw: Floats = field(float, "load")  # held off by the agent or by relays
    available_mw: Floats = field(float, "plant")  # what the weather allows
    cap_mw: Floats = field(float, "plant")  # what curtailment allows; a plant gives the lower of the two
    storage_mw: Floats = field(float, "storage")  # positive discharges; always within what its energy allows
    imbalance_mw: float = field(float)  # consumption that no meter shows, spread over the loads

    setpoint_vm_pu: Floats = field(float, "unit")
    tap_ratio: Floats = field(float, "branch")  # the high-voltage turns, as a share of the grid's own
    shunt_mvar: Floats = field(float, "bus")  # switched in beside the grid's own, at 1 pu
    from_bus: Ints = field(int, "branch")  # these six give the bus at which each terminal is connected
    to_bus: Ints = field(int, "branch")
    unit_bus: Ints = field(int, "unit")
    feed_bus: Ints = field(int, "feed")
    plant_bus: Ints = field(int, "plant")
    storage_bus: Ints = field(int, "storage")
    branch_closed: Bools = field(bool, "branch")
    unit_closed: Bools = field(bool, "unit")
    feed_closed: Bools = field(bool, "feed")
    faulted_branch: Bools = field(bool, "branch")

    # A lost unit, planned work or a blackout: the switch cannot close again in this episode.
    branch_locked_out: Bools = field(bool, "branch")
    unit_locked_out: Bools = field(bool, "unit")
    feed_locked_out: Bools = field(bool, "feed")
    faulted_bus: Bools = field(bool, "bus")
    stuck_bus: Ints = field(int, "branch")  # the end at which its breaker has failed, or NOT_STUCK
    overloaded_steps: Ints = field(int, "branch")  # steps in a row above its emergency rating
    # Steps until a fault is repaired or planned work ends, or 0 where none will be.
    repair_steps: Timers = field(np.int16, "switch")
    bus_repair_steps: Timers = field(np.int16, "bus")
    cooldown_steps: Timers = field(np.int16, "second_busbar")  # until its substation may be rearranged again
    stored_mwh: Floats = field(float, "storage")
    first_stored_mwh: Floats = field(float, "storage")  # what is missing of this at the end is paid for

    # The gateway's accounts, which `core.rules` keeps.
    dropped_mw: Floats = field(float, "load")  # what the agent's plans took from served load and have not given back
    shed_credit_points: float = field(float)  # the N-1 margin which those plans earned and did not spend
    shed_debt_points: float = field(float)  # shedding that violations of the agent's own making must not pay for

    closed: Bools = joined(branch_closed, feed_closed, bool)  # these two are in the order of `Grid.switches`
    locked_out: Bools = joined(branch_locked_out, feed_locked_out, bool)
    terminal_bus: Ints = joined(from_bus, storage_bus, int)  # in the order of `Grid.terminal_bus`
    flow_inputs: Bytes = joined(setpoint_mw, faulted_branch, np.uint8)  # all that a screen depends on
    configuration: Bytes = joined(setpoint_vm_pu, faulted_branch, np.uint8)  # the same, without the powers

    __slots__ = ("parts",)  # so that a misspelt field is an error

    def __init__(self, sizes: Sizes, memory: bytearray | None = None, parts: tuple[Part, ...] = ()) -> None:
        super().__init__(sizes, memory)
        self.parts = parts  # at most one of each type; kernels do not see them

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.sizes, self.memory[:], self.parts)

    @classmethod
    def initial(cls, grid: Grid, load_scale: float = 1.0) -> Self:
        state, branches, units = cls(network_of(grid).sizes), grid.branches, grid.generators
        state.setpoint_mw, state.setpoint_vm_pu = units.setpoint_mw, units.setpoint_vm_pu
        state.demand_mw, state.demand_mvar = grid.loads.p_mw * load_scale, grid.loads.q_mvar * load_scale
        state.available_mw, state.cap_mw = grid.plants.available_mw, grid.plants.max_mw
        state.storage_mw, state.terminal_bus = grid.storage.setpoint_mw, grid.terminal_bus
        state.stored_mwh = state.first_stored_mwh = grid.storage.energy_mwh
        state.branch_closed, state.unit_closed, state.feed_closed = branches.closed, units.closed, grid.feeds.closed
        state.tap_ratio[:], state.stuck_bus[:] = 1.0, NOT_STUCK
        return state

    def copy(self) -> Self:
        return type(self)(self.sizes, self.memory[:], self.parts)

    def same_grid_as(self, other: "State") -> bool:
        """Whether the two are equal, apart from their parts."""
        return self.memory == other.memory

    def digest(self) -> str:
        """A fingerprint, by which the audit log shows that nothing changed between two records."""
        parts = repr(self.parts) if self.parts else ""
        return hashlib.sha256(self.memory + parts.encode()).hexdigest()[:16]

    def part(self, kind: type[PartT]) -> PartT | None:
        return next((part for part in self.parts if isinstance(part, kind)), None)

    def put(self, part: Part) -> None:
        """Add a part, or replace the one of its type."""
        self.parts = tuple({type(each): each for each in (*self.parts, part)}.values())

    @property
    def plant_mw(self) -> Floats:
        """What each plant gives while its bus is live."""
        return np.minimum(self.available_mw, self.cap_mw)

    def set_demand(self, demand_mw: Floats) -> None:
        """Change every load at its own power factor."""
        _set_demands(self, np.array(demand_mw, float).reshape(self.sizes.load))

    def open(self, grid: Grid, switch: int) -> None:
        _open_switch(network_of(grid), self, range(self.sizes.switch)[switch])

    def lock_out(self, grid: Grid, switch: int) -> None:
        self.open(grid, switch)
        self.locked_out[switch] = True


class States(Records[State]):
    """The state of each environment."""

    def __init__(self, sizes: Sizes, memory: bytearray, parts: dict[int, tuple[Part, ...]]) -> None:
        super().__init__(State, sizes, memory)
        self.parts = parts  # of the environments that have any

    @classmethod
    def of(cls, states: Sequence[State]) -> Self:
        parts = {env: state.parts for env, state in enumerate(states) if state.parts}
        return cls(states[0].sizes, bytearray().join([state.memory for state in states]), parts)

    def __getitem__(self, env: int) -> State:
        return State(self.sizes, self.memory_of(env), self.parts.get(env, ()))

    def __setitem__(self, env: int, state: State) -> None:
        self.memory[env * len(state.memory) : (env + 1) * len(state.memory)] = state.memory
        self.parts.pop(env, None)
        if state.parts:
            self.parts[env] = state.parts

    def copy(self) -> Self:
        return type(self)(self.sizes, self.memory[:], self.parts.copy())

    def take(self, envs: Ints) -> Self:
        parts = {at: self.parts[env] for at, env in enumerate(envs.tolist() if self.parts else ()) if env in self.parts}
        return type(self)(self.sizes, self.memory_at(envs), parts)

    def replaced(self, envs: Ints, others: "States") -> Self:
        """A copy with the others in the places of these environments."""
        states = self.copy()
        states.rows()[envs] = others.rows()
        for at, env in enumerate(envs.tolist() if self.parts or others.parts else ()):
            states[env] = others[at]
        return states


@kernel
def same_bytes(first: Bytes, second: Bytes) -> bool:
    differences = np.uint8(0)
    for at in range(len(first)):  # with no early exit, it runs on vectors
        differences |= first[at] ^ second[at]
    return bool(differences == 0)


@kernel
def second_busbar(network: Network, state: State, substation: int) -> int:
    """The bus of a substation's second busbar, or NO_BUSBAR."""
    for at, first in enumerate(network.first_busbar):
        if first == substation:
            return len(state.faulted_bus) - len(network.first_busbar) + at
    return NO_BUSBAR


@kernel
def set_demand(state: State, load: int, demand_mw: float) -> None:
    if state.demand_mw[load] != 0:
        state.demand_mvar[load] *= demand_mw / state.demand_mw[load]
    state.demand_mw[load] = demand_mw
    state.shed_mw[load] = min(state.shed_mw[load], max(demand_mw, 0.0))
    state.dropped_mw[load] = min(state.dropped_mw[load], max(demand_mw, 0.0))


@entry_point
def _set_demands(state: State, demand_mw: Floats) -> None:
    for load in range(len(demand_mw)):
        set_demand(state, load, demand_mw[load])


@kernel
def open_switch(network: Network, state: State, switch: int) -> None:
    """A unit that leaves the grid unloads, and so comes back at its minimum."""
    state.closed[switch], unit = False, switch - len(state.branch_closed)
    if unit < 0:
        state.overloaded_steps[switch] = 0
    elif unit < len(state.unit_closed) and not network.stiff[unit]:
        state.setpoint_mw[unit] = network.min_mw[unit]


@entry_point
def _open_switch(network: Network, state: State, switch: int) -> None:
    open_switch(network, state, switch)
