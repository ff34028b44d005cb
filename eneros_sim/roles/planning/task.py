"""What a day-ahead planner is given, and the day that really comes."""

from typing import Annotated, Literal

from pydantic import Field

from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.roles.day.task import Data, Hourly, Positive, ScheduleRequest, Work, equipment, out_for
from eneros_sim.roles.day.units import Unit, units_of
from eneros_sim.scenario.events import lookup

MOST_UNITS = 8  # the oracle studies every set of running units in every hour


class Midnight(Data):
    """How a unit enters the day."""

    running: bool
    for_h: Annotated[int, Field(ge=1, le=1_000_000)]


class Guide(Data):
    """From the operating studies: a secure dispatch at one load, with the fewest units of the merit order."""

    load_mw: Positive
    out: tuple[str, ...] = ()
    output_mw: dict[str, Annotated[float, Field(ge=0, le=1e9)]]


class DayTask(Data):
    forecast_mw: Hourly
    midnight: dict[str, Midnight]
    work: tuple[Work, ...] = Field(default=(), max_length=20)
    guides: tuple[Guide, ...] = Field(default=(), max_length=20)


class DayAhead(ScheduleRequest):
    """Tomorrow's commitment and dispatch are to be planned."""

    type: Literal["DayAhead"] = "DayAhead"
    task: DayTask
    actual_mw: Hourly

    @property
    def element(self) -> str | None:
        return self.task.work[0].element if self.task.work else None

    def check(self, grid: Grid, state: State) -> None:
        if len(grid.generators) > MOST_UNITS:
            raise InputError(
                f"type: DayAhead plans at most {MOST_UNITS} units, and {grid.name} has {len(grid.generators)}"
            )
        for name in self.task.midnight:
            lookup(grid.generators, "generator", name, "task.midnight")
        if missing := [name for name in grid.generators.names if name not in self.task.midnight]:
            raise InputError(f"task.midnight: {missing[0]} is missing; say of every unit whether it is running")
        out_for(grid, self.task.work)
        for number, guide in enumerate(self.task.guides):
            for name in guide.output_mw:
                lookup(grid.generators, "generator", name, f"task.guides[{number}].output_mw")
            for name in guide.out:
                equipment(grid, name, f"task.guides[{number}].out")

    def notice(self) -> str:
        work = "".join(
            f" {each.element} is out from {each.from_hour}:00 to {each.to_hour}:00." for each in self.task.work
        )
        return f"Tomorrow's plan is due, for a forecast peak of {max(self.task.forecast_mw):g} MW.{work}"


class PlannedUnit(Unit, Midnight):
    @property
    def held_h(self) -> int:
        """The first hours of the day, in which it must stay as it is."""
        if self.running:
            return max(self.min_up_h - self.for_h, 0)
        return max(self.min_down_h - self.for_h, self.start_h)


class PlanningView(Data):
    """All that a planner sees: the task, with the grid's units."""

    forecast_mw: Hourly
    units: tuple[PlannedUnit, ...]
    work: tuple[Work, ...]
    guides: tuple[Guide, ...]


def view_of(grid: Grid, task: DayTask) -> PlanningView:
    units = tuple(PlannedUnit(**dict(unit), **dict(task.midnight[unit.name])) for unit in units_of(grid))
    return PlanningView(forecast_mw=task.forecast_mw, units=units, work=task.work, guides=task.guides)
