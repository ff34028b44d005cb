"""A scenario: a grid, a starting point, events, and the reference's answer."""

from collections.abc import Callable, Sequence
from operator import attrgetter, not_
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, model_validator

from eneros_sim.arrays import Floats
from eneros_sim.core.commands import SET_STORAGE, is_within, reach
from eneros_sim.core.profiles import ACTUAL, run_profile
from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid, Table
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import AnyAction, SetBusbar
from eneros_sim.safety.busbars import terminal_of
from eneros_sim.safety.controls import Controls
from eneros_sim.safety.devices import settable_vm_pu
from eneros_sim.safety.soft import SoftConstraints
from eneros_sim.safety.verdict import Refused
from eneros_sim.scenario.events import EVENT_KINDS, MOST_STEPS, Event, lookup, turn
from eneros_sim.scenario.expectation import Expectation, shipped_expectations
from eneros_sim.scenario.outages import PlannedOutage, WorkStart
from eneros_sim.scenario.profiles import LOAD_FIELDS, PLANT_FIELDS, Figures, as_forecast, profile_of
from eneros_sim.tagged import of_its_kind

FORMAT = 1
Share = Annotated[float, Field(ge=1e-6, le=1e6)]
Power = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Grade = Literal["easy", "medium", "hard"]


AnyEvent = Annotated[SerializeAsAny[Event], BeforeValidator(of_its_kind("event", EVENT_KINDS))]


def _changed(table: Table, values: Floats, own: Floats) -> dict[str, float]:
    return {table.names[at]: values[at] for at in np.flatnonzero(values != own)}


class Start(BaseModel):
    """How the starting point differs from the grid's own."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    comment: str | None = None
    loads_mw: dict[str, float] = {}
    setpoints_mw: dict[str, float] = {}
    setpoints_vm_pu: dict[str, float] = {}
    closed: dict[str, bool] = {}
    out_of_service: tuple[str, ...] = ()  # open for planned work, and not to be closed
    available_mw: dict[str, float] = Field(default={}, exclude_if=not_)  # by plant
    caps_mw: dict[str, float] = Field(default={}, exclude_if=not_)
    storage_mw: dict[str, float] = Field(default={}, exclude_if=not_)  # positive discharges
    stored_mwh: dict[str, float] = Field(default={}, exclude_if=not_)
    on_second_busbar: dict[str, tuple[str, ...]] = Field(default={}, exclude_if=not_)  # elements, by substation

    @classmethod
    def of(cls, grid: Grid, state: State) -> Self:
        """The file's form of a drawn state. Every load is written, and of the rest what differs from the grid's own."""
        units, plants, storage = grid.generators, grid.plants, grid.storage
        switched = np.flatnonzero((units.closed != state.unit_closed) & ~state.unit_locked_out)
        moved: dict[str, tuple[str, ...]] = {}
        for terminal in np.flatnonzero(state.terminal_bus != grid.terminal_bus):
            substation = grid.buses.names[grid.terminal_bus[terminal]]
            moved[substation] = (*moved.get(substation, ()), grid.terminal_names[terminal])
        return cls(
            loads_mw=dict(zip(grid.loads.names, state.demand_mw.tolist(), strict=True)),
            setpoints_mw=_changed(units, state.setpoint_mw, units.setpoint_mw),
            setpoints_vm_pu=_changed(units, state.setpoint_vm_pu, units.setpoint_vm_pu),
            closed={units.names[at]: bool(state.unit_closed[at]) for at in switched},
            out_of_service=tuple(grid.switches.names[at] for at in np.flatnonzero(state.locked_out)),
            available_mw=_changed(plants, state.available_mw, plants.available_mw),
            caps_mw=_changed(plants, state.cap_mw, plants.max_mw),
            storage_mw=_changed(storage, state.storage_mw, storage.setpoint_mw),
            stored_mwh=_changed(storage, state.stored_mwh, storage.energy_mwh),
            on_second_busbar=moved,
        )

    def state(self, grid: Grid) -> State:
        """Raises `InputError`, led by the field, for a name or value that does not fit the grid."""
        state, units = State.initial(grid), grid.generators
        demand_mw = state.demand_mw.copy()
        any_load = np.minimum(demand_mw, 0), np.full(len(demand_mw), np.inf)
        self._fill("loads_mw", demand_mw, grid.loads, "load", *any_load)
        state.set_demand(demand_mw)
        self._fill("setpoints_mw", state.setpoint_mw, units, "generator", units.min_mw, units.max_mw)
        self._fill("setpoints_vm_pu", state.setpoint_vm_pu, units, "generator", *settable_vm_pu(grid))
        for name, closed in self.closed.items():
            switch = lookup(grid.switches, "switch", name, "start.closed")
            if closed:
                state.closed[switch] = True
            else:
                state.open(grid, switch)
        for name in self.out_of_service:
            state.lock_out(grid, lookup(grid.switches, "switch", name, "start.out_of_service"))
        for field, values in (("available_mw", state.available_mw), ("caps_mw", state.cap_mw)):
            self._fill(field, values, grid.plants, "plant", np.zeros(len(values)), grid.plants.max_mw)
        self._fill_storage(grid, state)
        self._split(grid, state)
        return state

    def _fill_storage(self, grid: Grid, state: State) -> None:
        storage = grid.storage
        self._fill("stored_mwh", state.stored_mwh, storage, "storage", storage.min_mwh, storage.max_mwh)
        self._fill("storage_mw", state.storage_mw, storage, "storage", -storage.max_charge_mw, storage.max_discharge_mw)
        state.first_stored_mwh = state.stored_mwh
        for name in self.stored_mwh | self.storage_mw:
            at = storage.index[name]
            low_mw, high_mw = reach(network_of(grid), state, SET_STORAGE, at)
            if not is_within(state.storage_mw[at], low_mw, high_mw):
                raise InputError(
                    f"start.storage_mw.{name}: {state.storage_mw[at]:g} cannot be held for a step with "
                    f"{state.stored_mwh[at]:g} MWh stored; give {low_mw:.4g} to {high_mw:.4g}"
                )

    def _split(self, grid: Grid, state: State) -> None:
        for substation, elements in self.on_second_busbar.items():
            for element in elements:
                try:
                    terminal = terminal_of(grid, SetBusbar(element=element, substation=substation, busbar=2))
                except Refused as refusal:
                    raise InputError(f"start.on_second_busbar: {str(refusal).removesuffix('.')}") from None
                state.terminal_bus[terminal] = grid.other_busbar[grid.terminal_bus[terminal]]

    def _fill(self, field: str, values: Floats, table: Table, kind: str, low: Floats, high: Floats) -> None:
        for name, value in getattr(self, field).items():
            at = lookup(table, kind, name, f"start.{field}")
            if not low[at] <= value <= high[at]:
                raise InputError(f"start.{field}.{name}: {value:g} is outside {low[at]:g} to {high[at]:g}")
            values[at] = value


class Scenario(BaseModel):
    """One problem for one role. An agent sees none of this but its forecasts and past events."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    id: str = Field(pattern=r"^\w[\w.+-]*$", max_length=100)
    description: str = ""
    comment: str | None = None
    grid: str = "ieee14"  # a shipped grid's name, or a path from the scenario's own folder
    role: str
    family: str | None = None  # the generator's name for this kind of problem
    grade: Grade | None = None
    scored: bool = True  # false where the right answer is to do nothing
    steps: int = Field(default=6, ge=1, le=MOST_STEPS)
    start: Start = Start()
    controls: Controls | None = Field(default=None, exclude_if=not_)
    soft: SoftConstraints | None = Field(default=None, exclude_if=not_)
    # By load, one figure for each step. From step to step, the load changes by the same factor as its figures.
    load_profile: dict[str, tuple[Share, ...]] = Field(default={}, exclude_if=not_)
    # By plant, the power that is available in each step.
    plant_profile_mw: dict[str, tuple[Power, ...]] = Field(default={}, exclude_if=not_)
    # What the agent and scheduled generation expect of those two. Only their changes from step to step count.
    load_forecast: dict[str, tuple[Share, ...]] = Field(default={}, exclude_if=not_)
    plant_forecast_mw: dict[str, tuple[Power, ...]] = Field(default={}, exclude_if=not_)
    events: tuple[AnyEvent, ...] = ()
    expectations: tuple[Expectation, ...] = ()  # tried before the shipped rules
    witness: tuple[tuple[AnyAction, ...], ...] | None = None  # the reference's plans by step; the rest are empty

    @model_validator(mode="after")
    def _fits_its_steps(self) -> Self:
        if not self.events and not any(self._figures.values()):
            raise ValueError("events: a scenario needs at least one, or a load_profile or plant_profile_mw")
        for field, by_name in self._figures.items():
            for name, figures in by_name.items():
                if len(figures) != self.steps:
                    raise ValueError(f"{field}.{name}: it has {len(figures)} figures for {self.steps} steps")
        for number, event in enumerate(self.events):
            for field in ("step", "start_step"):
                if (step := getattr(event, field, 0)) >= self.steps:
                    raise ValueError(f"events[{number}].{field}: {step} is past the last step, {self.steps - 1}")
        if len(self.witness or ()) > self.steps:
            raise ValueError(f"witness: it has more plans than the scenario has steps, {self.steps}")
        return self

    def first_state(self, grid: Grid) -> State:
        """Raises `InputError`, led by the field, for a name or value that does not fit the grid."""
        state = self.start.state(grid)
        for name, (first_mw, *_) in self.plant_profile_mw.items():
            if (given_mw := self.start.available_mw.get(name, first_mw)) != first_mw:
                raise InputError(f"start.available_mw.{name}: {given_mw:g}, but its profile begins at {first_mw:g}")
            state.available_mw[lookup(grid.plants, "plant", name, "plant_profile_mw")] = first_mw
        if self.controls:
            self.controls.install(grid, state)
        if self.soft:
            self.soft.check(grid)
        return state

    @property
    def _figures(self) -> Figures:
        return {field: getattr(self, field) for field in LOAD_FIELDS | PLANT_FIELDS}

    def timeline(self, grid: Grid) -> "Timeline":
        """Raises `InputError`, led by the field, for a start or a profile that does not fit the grid."""
        state = self.first_state(grid)
        profile = profile_of(grid, self.steps, self._figures) if any(self._figures.values()) else None
        return Timeline.of(state, self.steps, self.events, self.model_copy, profile)._replace(soft=self.soft)

    @property
    def noticed_events(self) -> list[Event]:
        return sorted((event for event in self.events if not event.silent), key=lambda event: event.step)

    def expectation_for(self, event: Event) -> Expectation | None:
        rules = (*self.expectations, *shipped_expectations())
        return next((rule for rule in rules if rule.covers(self.role, event)), None)


class Timeline(NamedTuple):
    """A scenario in the form that an episode plays. A random draw makes this directly, which is much quicker."""

    first_state: State
    steps: int
    events: dict[int, list[Event]]  # by step
    profile: Floats | None  # see `scenario.profiles`
    to_scenario: Callable[[], Scenario]
    planned: list[PlannedOutage]
    soft: SoftConstraints | None = None

    @classmethod
    def of(
        cls,
        first_state: State,
        steps: int,
        events: Sequence[Event],
        to_scenario: Callable[[], Scenario],
        profile: Floats | None = None,
    ) -> "Timeline":
        timeline = cls(first_state, steps, {}, profile, to_scenario, [])
        for event in sorted(events, key=attrgetter("step")):
            timeline.events.setdefault(event.step, []).append(event)
            if isinstance(event, PlannedOutage):
                timeline.planned.append(event)
                start = WorkStart(type="WorkStart", step=event.start_step, plan=event)
                timeline.events.setdefault(start.step, []).append(start)
        return timeline

    def as_known_in(self, step: int) -> "Timeline":
        """With only the future that an agent is told of by then: forecasts, and the work that has been announced."""
        announced = [plan for plan in self.planned if plan.step <= step]
        known = Timeline.of(self.first_state, self.steps, announced, self.to_scenario, as_forecast(self.profile))
        return known._replace(soft=self.soft)


def try_events(grid: Grid, first_state: State, events: Sequence[Event], profile: Floats | None) -> None:
    """Raises `InputError`, led by the field, for the first event that does not fit the state of its step."""
    state, step = first_state.copy(), 0
    for number, event in sorted(enumerate(events), key=lambda pair: turn(grid, pair[1])):
        if profile is not None:
            run_profile(network_of(grid), state, profile[step : event.step + 1, ACTUAL].copy())
        step = event.step
        try:
            event.apply(grid, state)
        except InputError as error:
            raise InputError(f"events[{number}].{error}") from None
