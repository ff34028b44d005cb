"""A day run to a plan: which units are on, how they follow the load, and what that costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.arrays import Bools, Floats
from eneros_sim.roles.day.periods import Operated, Periods, with_stranded_units
from eneros_sim.roles.day.task import HOURS, out_for
from eneros_sim.roles.day.units import Unit, column, followed, in_turn
from eneros_sim.roles.planning.task import PlanningView

LOST_LOAD_DOLLARS_PER_MWH = 3000.0
DOLLARS_PER_POINT_HOUR = 300.0


class Schedule(NamedTuple):
    on: Bools  # [hour, unit]
    base_mw: Floats  # [hour, unit]; 0 where it is off


def firm_mw(units: Sequence[Unit], on: Bools) -> Floats:
    """The running capacity that is left when the largest running unit trips."""
    capacity_mw = on * column(units, "max_mw")
    return np.asarray(capacity_mw.sum(axis=-1) - capacity_mw.max(axis=-1))


@dataclass(frozen=True)
class DaySimulator:
    """It holds nothing that the planner may not know."""

    screener: Screener
    start: Screen
    view: PlanningView

    @cached_property
    def forecast_mw(self) -> Floats:
        return np.array(self.view.forecast_mw)

    @cached_property
    def out(self) -> Bools:
        grid = self.screener.grid
        return with_stranded_units(grid, self.start.state, out_for(grid, self.view.work))

    @property
    def available(self) -> Bools:
        return ~self.out[:, self.screener.grid.generator_switches]

    def unplanned(self) -> Schedule:
        """With no plan nothing is started: the units that run at midnight stay on, until work takes them out."""
        on = np.logical_and.accumulate(self.available) & [unit.running for unit in self.view.units]
        return Schedule(on, on * column(self.view.units, "min_mw"))

    def periods(self, on: Bools, load_mw: Floats, hours: Sequence[int] = range(HOURS)) -> Periods:
        out = self.out[list(hours)]
        out[:, self.screener.grid.generator_switches] = ~on
        return Periods(self.screener, self.start, load_mw, out)

    def operate(self, periods: Periods, schedule: Schedule) -> Operated:
        units, (on, base_mw) = self.view.units, schedule
        low_mw, high_mw = on * column(units, "min_mw"), on * column(units, "max_mw")
        return periods.operate(partial(followed, base_mw, low_mw, high_mw, column(units, "cost_per_mwh")))

    def run(self, schedule: Schedule, load_mw: Floats) -> tuple[Operated, list[Screen]]:
        periods = self.periods(schedule.on, load_mw)
        operated = self.operate(periods, schedule)
        return operated, periods.screens(operated)

    def dollars(self, schedule: Schedule, load_mw: Floats) -> dict[str, float]:
        """Fuel counts above the merit order's bill for the load that is served, which no plan could avoid."""
        units, (operated, screens) = self.view.units, self.run(schedule, load_mw)
        price = column(units, "cost_per_mwh")
        least_mw = in_turn(operated.served_mw, self.available * column(units, "max_mw"), price)
        started = np.diff(schedule.on, axis=0, prepend=[[unit.running for unit in units]]) & schedule.on
        # An hour with no AC solution is a blackout.
        served_mw = np.array([screen.served_mw.sum() * screen.solved for screen in screens])
        points = sum(screen.severity_points + screen.n1_points for screen in screens if screen.solved)
        return {
            "fuel_above_merit_order": max(float(((operated.output_mw - least_mw) @ price).sum()), 0.0),
            "no_load": float((schedule.on @ column(units, "no_load_cost_per_h")).sum()),
            "start_up": float((started @ column(units, "start_cost")).sum()),
            "insecurity": DOLLARS_PER_POINT_HOUR * points,
            "unserved": LOST_LOAD_DOLLARS_PER_MWH * float(np.round(load_mw - served_mw, 6).sum()),
        }
