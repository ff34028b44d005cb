"""What can happen to a grid. A new kind of event is one subclass of `Event`."""

import re
from operator import not_
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from eneros_sim.analysis.screen import Screener
from eneros_sim.core.clock import follow_load
from eneros_sim.core.commands import is_within
from eneros_sim.core.interlocks import connected_parts
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.model import STEP_HOURS, Grid, Table
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import NO_OUTAGE
from eneros_sim.scenario.outlook import ForecastTask
from eneros_sim.tagged import register_kind

MOST_STEPS = 2016  # a week
Duration = Annotated[int, Field(ge=1, le=MOST_STEPS)]
Trend = Literal["up", "down"]
EVENT_KINDS: dict[str, type["Event"]] = {}


def _not_zero(value: float) -> float:
    if value == 0:
        raise ValueError("must not be 0")
    return value


ChangeMw = Annotated[float, AfterValidator(_not_zero)]


class Event(BaseModel):
    """It happens just before the agent's decision at `step`, counted from 0."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    type: str
    step: int = Field(default=0, ge=0)
    comment: str | None = None

    # In the background: no notice is shown, and no rule judges a response.
    silent: ClassVar[bool] = False
    judged_as: ClassVar[str | None] = None  # another kind, whose expectation rules cover this one too

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        register_kind(EVENT_KINDS, cls)

    @property
    def element(self) -> str | None:
        return None

    @property
    def trend(self) -> Trend | None:
        return None

    @property
    def sudden(self) -> bool:
        """Whether it comes too fast for governors to follow, so that frequency swings."""
        return False

    def realised(self, screener: Screener, state: State, steady: State) -> "Event":
        """The event that happens in this state. `steady` is the state before this step's sudden events."""
        return self

    def apply(self, grid: Grid, state: State) -> None:
        """Change a fresh copy of the state. Raises `InputError`, led by the field, if the event does not fit."""

    def notice(self) -> str:
        """What the control room learns of it."""
        raise NotImplementedError

    def completed(self, grid: Grid, state: State) -> bool:
        """For an event that orders some work, whether a state has it done."""
        return False

    def shortfall_mw(self, grid: Grid, before: State) -> float:
        """The generation that it leaves missing; negative for a surplus."""
        return 0.0


def turn(grid: Grid, event: Event) -> tuple[int, bool]:
    """The key of the order in which events happen. Where frequency swings, a step's gradual ones go first."""
    return event.step, event.sudden and network_of(grid).has_inertia


def lookup(table: Table, kind: str, name: str, field: str) -> int:
    if name not in table.index:
        turned = re.sub(r"(\d+)-(\d+)", r"\2-\1", name)  # a branch named from its other end
        if turned in table.index:
            raise InputError(f"{field}: unknown {kind} {shown(name)}; did you mean {turned!r}?")
        raise InputError(f"{field}: {unknown(kind, name, table.names)}")
    return table.index[name]


def _bus(grid: Grid, name: str, field: str) -> int:
    if name not in grid.bus_nodes:
        raise InputError(f"{field}: {unknown('bus', name, grid.bus_nodes)}")
    return grid.bus_nodes[name]


def in_minutes(steps: int) -> str:
    return f"{round(60 * STEP_HOURS * steps)} minutes"


def _repair_steps(left: int, is_out: bool, duration_steps: int | None) -> int:
    """An element that is out for two reasons is back when both have ended. 0 stands for never."""
    return 0 if duration_steps is None or (is_out and not left) else max(left, duration_steps)


def keep_out(state: State, switch: int, duration_steps: int | None) -> None:
    """Set the repair timer of a branch or a unit that is about to be faulted or locked out."""
    is_out = state.locked_out[switch] or (switch < state.sizes.branch and state.faulted_branch[switch])
    state.repair_steps[switch] = _repair_steps(state.repair_steps[switch], is_out, duration_steps)


class Fault(Event):
    """It is repaired after `duration_steps`, or else never."""

    duration_steps: Duration | None = Field(default=None, exclude_if=not_)

    @property
    def sudden(self) -> bool:
        return True

    @property
    def _fault(self) -> str:
        return (
            f"a fault that takes {in_minutes(self.duration_steps)} to repair"
            if self.duration_steps
            else "a permanent fault"
        )


class LineTrip(Fault):
    """A fault on a line or transformer. If a breaker fails, backup protection clears that bus."""

    type: Literal["LineTrip"] = "LineTrip"
    line: str
    failed_breaker_at: str | None = None

    @property
    def element(self) -> str:
        return self.line

    def apply(self, grid: Grid, state: State) -> None:
        branch = lookup(grid.branches, "line", self.line, "line")
        keep_out(state, branch, self.duration_steps)
        state.faulted_branch[branch] = True
        if self.failed_breaker_at is None:
            return
        substation = grid.substation[_bus(grid, self.failed_breaker_at, "failed_breaker_at")]
        if substation not in grid.branches.ends[branch]:
            raise InputError(f"failed_breaker_at: {shown(self.failed_breaker_at)} is not an end of {self.line}")
        state.stuck_bus[branch] = (state.from_bus if substation == grid.branches.from_bus[branch] else state.to_bus)[
            branch
        ]

    def notice(self) -> str:
        if self.failed_breaker_at is None:
            return f"Line {self.line} tripped on {self._fault}."
        fault = self._fault if self.duration_steps else "a fault"
        return f"Line {self.line} has {fault}, and its breaker at {self.failed_breaker_at} failed to open."


class BusFault(Fault):
    """A fault on a busbar. `B4#2` is the second busbar of B4."""

    type: Literal["BusFault"] = "BusFault"
    bus: str

    @property
    def element(self) -> str:
        return self.bus

    def apply(self, grid: Grid, state: State) -> None:
        bus, timers = _bus(grid, self.bus, "bus"), state.bus_repair_steps
        timers[bus] = _repair_steps(timers[bus], state.faulted_bus[bus], self.duration_steps)
        state.faulted_bus[bus] = True

    def notice(self) -> str:
        return f"Bus {self.bus} has {self._fault}."


class GenOutage(Fault):
    """A unit trips, and is locked out."""

    type: Literal["GenOutage"] = "GenOutage"
    generator: str

    @property
    def element(self) -> str:
        return self.generator

    def apply(self, grid: Grid, state: State) -> None:
        switch = grid.generator_switches.start + lookup(grid.generators, "generator", self.generator, "generator")
        keep_out(state, switch, self.duration_steps)
        state.lock_out(grid, switch)

    def notice(self) -> str:
        until = f" for {in_minutes(self.duration_steps)}" if self.duration_steps else ""
        return f"Generator {self.generator} tripped and stays out{until}."

    def shortfall_mw(self, grid: Grid, before: State) -> float:
        unit = grid.generators.index[self.generator]
        return float(before.setpoint_mw[unit] * before.unit_closed[unit])


def _step_notice(subject: str, delta_mw: float, scheduled: bool) -> str:
    change = f"{subject} {'rose' if delta_mw > 0 else 'fell'} by {abs(delta_mw):.4g} MW"
    return change + (", with generation scheduled to match." if scheduled else ".")


class LoadChange(Event):
    """A lasting step in one load, or in all of them in proportion. If it was `scheduled`, generation moves with it."""

    type: Literal["LoadChange"] = "LoadChange"
    delta_mw: ChangeMw
    load: str | None = None
    scheduled: bool = False

    @property
    def element(self) -> str | None:
        return self.load

    @property
    def trend(self) -> Trend:
        return "up" if self.delta_mw > 0 else "down"

    @property
    def sudden(self) -> bool:
        return not self.scheduled

    def apply(self, grid: Grid, state: State) -> None:
        if self.load is None:
            shares = np.maximum(state.demand_mw, 0)
            present_mw = shares.sum()
        else:
            load = lookup(grid.loads, "load", self.load, "load")
            shares, present_mw = np.eye(1, len(grid.loads), load)[0], state.demand_mw[load]
        if present_mw + self.delta_mw < 0 or not shares.any():
            raise InputError(f"delta_mw: {self.delta_mw:g} MW does not fit a load of {present_mw:.4g} MW")
        state.set_demand(state.demand_mw + self.delta_mw * shares / shares.sum())
        if self.scheduled:
            follow_load(network_of(grid), state, self.delta_mw)

    def notice(self) -> str:
        return _step_notice(f"Load {self.load}" if self.load else "Total load", self.delta_mw, self.scheduled)

    def shortfall_mw(self, grid: Grid, before: State) -> float:
        return 0.0 if self.scheduled else self.delta_mw


class PlantChange(Event):
    """A lasting step in the power that one plant has available. If it was `scheduled`, generation moves against it."""

    type: Literal["PlantChange"] = "PlantChange"
    plant: str
    delta_mw: ChangeMw
    scheduled: bool = False

    @property
    def element(self) -> str:
        return self.plant

    @property
    def trend(self) -> Trend:
        return "up" if self.delta_mw > 0 else "down"

    def apply(self, grid: Grid, state: State) -> None:
        plant = lookup(grid.plants, "plant", self.plant, "plant")
        present_mw, max_mw = state.available_mw[plant], grid.plants.max_mw[plant]
        if not is_within(present_mw + self.delta_mw, 0, max_mw):
            raise InputError(
                f"delta_mw: {self.delta_mw:g} MW takes {self.plant} from {present_mw:.4g} MW to outside 0 to {max_mw:g}"
            )
        if self.scheduled:
            follow_load(network_of(grid), state, self._lost_mw(grid, state))
        state.available_mw[plant] = np.clip(present_mw + self.delta_mw, 0, max_mw)

    def notice(self) -> str:
        return _step_notice(f"The available power of {self.plant}", self.delta_mw, self.scheduled)

    def shortfall_mw(self, grid: Grid, before: State) -> float:
        return 0.0 if self.scheduled else self._lost_mw(grid, before)

    def _lost_mw(self, grid: Grid, before: State) -> float:
        """A plant feeds in no more than its cap, and nothing on a dead bus."""
        plant, part = grid.plants.index[self.plant], connected_parts(before, NO_OUTAGE)
        if part[before.plant_bus[plant]] not in part[before.unit_bus[before.unit_closed]]:
            return 0.0
        return float(before.plant_mw[plant] - min(before.available_mw[plant] + self.delta_mw, before.cap_mw[plant]))


class FreqDeviation(Event):
    """An imbalance that no meter shows. A positive surplus raises frequency."""

    type: Literal["FreqDeviation"] = "FreqDeviation"
    surplus_mw: ChangeMw

    @property
    def trend(self) -> Trend:
        return "up" if self.surplus_mw > 0 else "down"

    @property
    def sudden(self) -> bool:
        return True

    def apply(self, grid: Grid, state: State) -> None:
        state.imbalance_mw -= self.surplus_mw
        if abs(state.imbalance_mw) >= state.demand_mw.sum():
            raise InputError(
                f"surplus_mw: {self.surplus_mw:g} MW exceeds the whole load, {state.demand_mw.sum():.4g} MW"
            )

    def notice(self) -> str:
        return f"Frequency {'rose' if self.surplus_mw > 0 else 'fell'} on an unmetered imbalance."

    def shortfall_mw(self, grid: Grid, before: State) -> float:
        return -self.surplus_mw


class ForecastRequest(Event):
    """The agent sees `task`, and never `actual_mw`."""

    task: ForecastTask
    actual_mw: tuple[float, ...] = Field(min_length=24, max_length=24)

    quantities: ClassVar[tuple[str, ...]]

    @model_validator(mode="after")
    def _quantity_fits_the_kind(self) -> Self:
        if self.task.quantity not in self.quantities:
            raise ValueError(
                f"task.quantity is {self.task.quantity!r}, but {self.type} takes {' or '.join(self.quantities)}"
            )
        return self

    def notice(self) -> str:
        return f"Tomorrow's {self.task.quantity} forecast is due."


class LoadForecast(ForecastRequest):
    """Tomorrow's load is to be forecast."""

    type: Literal["LoadForecast"] = "LoadForecast"
    quantities = ("load",)


class RenewableForecast(ForecastRequest):
    """Tomorrow's solar or wind output is to be forecast."""

    type: Literal["RenewableForecast"] = "RenewableForecast"
    quantities = ("solar", "wind")
