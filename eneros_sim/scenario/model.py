"""A scenario: a grid, a starting point, events, and the reference's answer."""

from operator import not_
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, model_validator

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid, Table
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import AnyAction
from eneros_sim.safety.controls import Controls
from eneros_sim.safety.devices import settable_vm_pu
from eneros_sim.safety.soft import SoftConstraints
from eneros_sim.scenario.events import EVENT_KINDS, Event, lookup
from eneros_sim.scenario.expectation import Expectation, shipped_expectations
from eneros_sim.tagged import of_its_kind

FORMAT = 1
MOST_STEPS = 2016  # a week
Grade = Literal["easy", "medium", "hard"]


AnyEvent = Annotated[SerializeAsAny[Event], BeforeValidator(of_its_kind("event", EVENT_KINDS))]


class Start(BaseModel):
    """How the starting point differs from the grid's own."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    comment: str | None = None
    loads_mw: dict[str, float] = {}
    setpoints_mw: dict[str, float] = {}
    setpoints_vm_pu: dict[str, float] = {}
    closed: dict[str, bool] = {}
    out_of_service: tuple[str, ...] = ()  # open for planned work, and not to be closed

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
        return state

    def _fill(self, field: str, values: Floats, table: Table, kind: str, low: Floats, high: Floats) -> None:
        for name, value in getattr(self, field).items():
            at = lookup(table, kind, name, f"start.{field}")
            if not low[at] <= value <= high[at]:
                raise InputError(f"start.{field}.{name}: {value:g} is outside {low[at]:g} to {high[at]:g}")
            values[at] = value


class Scenario(BaseModel):
    """One problem for one role. An agent sees none of this but the events that have happened."""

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
    events: tuple[AnyEvent, ...] = Field(min_length=1)
    expectations: tuple[Expectation, ...] = ()  # tried before the shipped rules
    witness: tuple[tuple[AnyAction, ...], ...] | None = None  # the reference's plans by step; the rest are empty

    @model_validator(mode="after")
    def _fits_its_steps(self) -> Self:
        for number, event in enumerate(self.events):
            if event.step >= self.steps:
                raise ValueError(f"events[{number}].step: {event.step} is past the last step, {self.steps - 1}")
        if len(self.witness or ()) > self.steps:
            raise ValueError(f"witness: it has more plans than the scenario has steps, {self.steps}")
        return self

    def first_state(self, grid: Grid) -> State:
        """Raises `InputError`, led by the field, for a name or value that does not fit the grid."""
        state = self.start.state(grid)
        if self.controls:
            self.controls.install(grid, state)
        if self.soft:
            self.soft.check(grid)
        return state

    @property
    def noticed_events(self) -> list[Event]:
        return sorted((event for event in self.events if not event.silent), key=lambda event: event.step)

    def expectation_for(self, event: Event) -> Expectation | None:
        rules = (*self.expectations, *shipped_expectations())
        return next((rule for rule in rules if rule.covers(self.role, event)), None)
