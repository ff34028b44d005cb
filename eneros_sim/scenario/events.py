"""What can happen to a grid. A new kind of event is one subclass of `Event`."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from eneros_sim.core.clock import follow_load
from eneros_sim.core.commands import is_within
from eneros_sim.core.interlocks import connected_parts
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.model import Grid, Table
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import NO_OUTAGE
from eneros_sim.scenario.outlook import ForecastTask
from eneros_sim.tagged import register_kind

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

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        register_kind(EVENT_KINDS, cls)

    @property
    def element(self) -> str | None:
        return None

    @property
    def trend(self) -> Trend | None:
        return None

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


class LineTrip(Event):
    """A permanent fault on a line or transformer. If a breaker fails, backup protection clears that bus."""

    type: Literal["LineTrip"] = "LineTrip"
    line: str
    failed_breaker_at: str | None = None

    @property
    def element(self) -> str:
        return self.line

    def apply(self, grid: Grid, state: State) -> None:
        branch = lookup(grid.branches, "line", self.line, "line")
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
            return f"Line {self.line} tripped on a permanent fault."
        return f"Line {self.line} has a fault, and its breaker at {self.failed_breaker_at} failed to open."


class BusFault(Event):
    """A permanent fault on a busbar."""

    type: Literal["BusFault"] = "BusFault"
    bus: str

    @property
    def element(self) -> str:
        return self.bus

    def apply(self, grid: Grid, state: State) -> None:
        state.faulted_bus[_bus(grid, self.bus, "bus")] = True

    def notice(self) -> str:
        return f"Bus {self.bus} has a permanent fault."


class GenOutage(Event):
    """A unit trips, and stays out."""

    type: Literal["GenOutage"] = "GenOutage"
    generator: str

    @property
    def element(self) -> str:
        return self.generator

    def apply(self, grid: Grid, state: State) -> None:
        switch = grid.generator_switches.start + lookup(grid.generators, "generator", self.generator, "generator")
        state.lock_out(grid, switch)

    def notice(self) -> str:
        return f"Generator {self.generator} tripped and stays out."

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
