"""The parts from which a schedule's task is made, and the event that sets one."""

from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from eneros_sim.arrays import Bools
from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import unit_mw
from eneros_sim.physics.state import State
from eneros_sim.scenario.events import Event, lookup

HOURS = 24
ROUNDING_MW = 1e-3  # by which a schedule may miss a limit

Positive = Annotated[float, Field(ge=1e-3, le=1e9)]
Hourly = Annotated[tuple[Positive, ...], Field(min_length=HOURS, max_length=HOURS)]


class Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Work(Data):
    """A branch or unit that is out for maintenance from `from_hour` until `to_hour`."""

    element: str
    from_hour: int = Field(ge=0, lt=HOURS)
    to_hour: int = Field(gt=0, le=HOURS)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.from_hour >= self.to_hour:
            raise ValueError(f"from_hour {self.from_hour} must be before to_hour {self.to_hour}")
        return self


class ScheduleRequest(Event):
    """The agent sees a subclass's `task`, and none of its other fields."""

    def apply(self, grid: Grid, state: State) -> None:
        if problem := unsuited(grid):
            raise InputError(f"type: {self.type} cannot run on {grid.name}, since {problem}")
        if not state.unit_closed.all():
            raise InputError(f"type: {self.type} needs every unit to be closed in the scenario's start")
        if state.demand_mw.sum() <= 0:
            raise InputError(f"type: {self.type} needs load in the scenario's start, to share its own among the buses")
        self.check(grid, state)

    def check(self, grid: Grid, state: State) -> None:
        """Raises `InputError`, led by the field, if the task does not fit the grid."""
        raise NotImplementedError


def unsuited(grid: Grid) -> str | None:
    """Why nothing can be scheduled on this grid."""
    units = grid.generators
    if units.stiff.any() or len(units) < 2:
        return "it needs two or more units and no infeed that takes the balance"
    if not (np.isfinite(units.max_mw).all() and (units.max_mw > 0).all() and (units.min_mw >= 0).all()):
        return "each unit needs a finite max_mw above 0, and a min_mw of 0 or more"
    if not (units.cost_per_mwh > 0).all():
        return "each unit needs a cost_per_mwh above 0"
    if unit_mw(grid) < 1:
        return "its costs are those of a transmission grid, with 100 MW of load or more"
    return None


def equipment(grid: Grid, name: str, field: str) -> int:
    """A branch's or unit's position among the switches."""
    switch = lookup(grid.switches, "branch or unit", name, field)
    if switch >= grid.feed_switches.start:
        raise InputError(f"{field}: {name} is a load's feed; name a branch or a unit")
    return switch


def out_for(grid: Grid, schedule: Iterable[Work]) -> Bools:
    """[hour, switch]"""
    out = np.zeros((HOURS, len(grid.switches)), np.bool_)
    for number, work in enumerate(schedule):
        out[work.from_hour : work.to_hour, equipment(grid, work.element, f"task.work[{number}].element")] = True
    return out


def out_at(schedule: Iterable[Work], hour: int) -> tuple[str, ...]:
    return tuple(sorted({work.element for work in schedule if work.from_hour <= hour < work.to_hour}))


def spans(chosen: Bools) -> list[tuple[int, int]]:
    """Each unbroken run of true values, as its first position and the one after its last."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def hours_text(chosen: Bools) -> str:
    return "hours " + ", ".join(f"{first}-{end}" for first, end in spans(chosen))
