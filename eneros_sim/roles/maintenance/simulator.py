"""What it does to the grid to have assets out: the gateway's checks of a schedule, and the cost of an outage."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.arrays import Bools, Floats
from eneros_sim.grid.model import Table
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE, SECURE_POINTS
from eneros_sim.roles.day.periods import Periods, insecurity, with_stranded_units
from eneros_sim.roles.day.role import Study, refused
from eneros_sim.roles.day.task import HOURS, spans
from eneros_sim.roles.day.units import followed, in_proportion, in_turn
from eneros_sim.roles.maintenance.task import AssetView, MaintenanceView, ServiceTask
from eneros_sim.roles.planned_work import SERVICE_N1_POINTS
from eneros_sim.safety.day_actions import ServiceOrder
from eneros_sim.safety.devices import position

DOLLARS_PER_N1_POINT_DAY = 500.0
DOLLARS_PER_SEVERITY_POINT_DAY = 20_000.0
_MEAN_LOAD_SHARE_OF_PEAK = 0.8
_MOST_OBJECTIONS = 3


def fit_for_work(screen: Screen) -> bool:
    """All load is fed within normal limits, and a further outage would do limited harm."""
    return screen.severity_points <= SECURE_POINTS and screen.n1_points <= SERVICE_N1_POINTS and not screen.unserved_mw


class Peaks(NamedTuple):
    """Some days' peak hours, each with some assets out."""

    screens: list[Screen]
    dollars: Floats  # of the whole day: dearer fuel, and exposure


@dataclass(frozen=True)
class OutageSimulator:
    """The assets in their grid. It holds nothing that the asset manager may not know."""

    screener: Screener
    start: Screen
    task: ServiceTask

    @property
    def days(self) -> int:
        return len(self.task.forecast_peak_mw)

    def peaks(self, peak_mw: Sequence[float], assets_out: Bools) -> Peaks:
        """`assets_out` is by [day, asset]. The running units share the load as they do in `start`."""
        grid, load_mw = self.screener.grid, np.array(peak_mw)
        out = np.zeros((len(load_mw), len(grid.switches)), np.bool_)
        out[:, [grid.switches.index[asset.name] for asset in self.task.assets]] = assets_out
        out = with_stranded_units(grid, self.start.state, out)
        on, periods = ~out[:, grid.generator_switches], Periods(self.screener, self.start, load_mw, out)
        operated = periods.operate(lambda wanted_mw: self._as_usual_mw(on, wanted_mw))
        screens = periods.screens(operated)
        price = grid.generators.cost_per_mwh
        fuel = HOURS * in_turn(_MEAN_LOAD_SHARE_OF_PEAK * load_mw, on * grid.generators.max_mw, price) @ price
        return Peaks(screens, fuel + [self._exposure(*each) for each in zip(screens, load_mw.tolist(), strict=True)])

    def outage_dollars(self, peak_mw: Sequence[float], assets_out: Bools) -> tuple[list[Screen], Floats]:
        """Each day's peak, and what the day costs more than it would with nothing out."""
        with_work, without = self.peaks(peak_mw, assets_out), self.peaks(peak_mw, np.zeros_like(assets_out))
        return with_work.screens, np.maximum(with_work.dollars - without.dollars, 0)

    def view(self) -> MaintenanceView:
        task, count = self.task, len(self.task.assets)
        alone = self.peaks(task.forecast_peak_mw * count, np.eye(count, dtype=np.bool_).repeat(self.days, axis=0))
        fit = np.reshape([fit_for_work(screen) for screen in alone.screens], (count, self.days))
        assets = tuple(
            AssetView(**dict(asset), secure_days=tuple((first + 1, end) for first, end in spans(days)))
            for asset, days in zip(task.assets, fit, strict=True)
        )
        return MaintenanceView(crews=task.crews, forecast_peak_mw=task.forecast_peak_mw, assets=assets)

    def study(self, orders: Sequence[ServiceOrder]) -> Study:
        """One objection for each set of assets whose window is not secure, by its first such day."""
        out = assets_out(self.task, orders)
        working = np.flatnonzero(out.any(axis=1)).tolist()
        screens = self.peaks([self.task.forecast_peak_mw[day] for day in working], out[working]).screens
        objections = {}
        for day, screen in zip(working, screens, strict=True):
            names = tuple(compress((asset.name for asset in self.task.assets), out[day]))
            if names not in objections and not fit_for_work(screen):
                when = f"Day {day + 1} is not secure with {' and '.join(names)} out"
                if screen.n1_points > SERVICE_N1_POINTS:
                    when += f" ({screen.n1_points:.1f} points of N-1 risk, at most {SERVICE_N1_POINTS:g})"
                advice = "Service them on different days." if len(names) > 1 else "Move it to days with less load."
                objections[names] = insecurity(self.screener, screen, when, advice)
        return Study(list(objections.values())[:_MOST_OBJECTIONS], screens)

    def _as_usual_mw(self, on: Bools, wanted_mw: Floats) -> Floats:
        """In proportion to the usual set-points; what a unit at its limit leaves goes to the cheapest with room."""
        units = self.screener.grid.generators
        low_mw, high_mw = on * units.min_mw, on * units.max_mw
        base_mw = in_proportion(on * self.start.state.setpoint_mw, low_mw, high_mw, wanted_mw)
        return followed(base_mw, low_mw, high_mw, units.cost_per_mwh, wanted_mw)

    def _exposure(self, screen: Screen, load_mw: float) -> float:
        lost_mw = round(load_mw - float(screen.served_mw.sum()) * screen.solved, 6)
        severity_points = screen.severity_points if screen.solved else MOST_POINTS_PER_OUTAGE
        present_points = severity_points + lost_mw / self.screener.point_mw
        return DOLLARS_PER_SEVERITY_POINT_DAY * present_points + DOLLARS_PER_N1_POINT_DAY * screen.n1_points


def assets_out(task: ServiceTask, orders: Sequence[ServiceOrder]) -> Bools:
    """[day, asset]. Raises `Refused` for an order that does not fit the days or the crews."""
    listed, days = Table(tuple(asset.name for asset in task.assets)), len(task.forecast_peak_mw)
    out = np.zeros((days, len(listed)), np.bool_)
    for order in orders:
        at = position(listed, "asset", order.asset)
        name, length = order.asset, task.assets[at].service_days
        if out[:, at].any():
            raise refused("twice", f"{name} is serviced twice: give it one order.", name)
        if not 1 <= order.start_day <= days - length + 1:
            message = (
                f"{name} cannot start on day {order.start_day}: its {length} days must lie within days 1 to {days}."
            )
            raise refused("days", message, name)
        out[order.start_day - 1 : order.start_day - 1 + length, at] = True
    for day in np.flatnonzero(out.sum(axis=1) > task.crews)[:1]:
        names = ", ".join(compress(listed.names, out[day]))
        raise refused("crews", f"Day {day + 1} has work on {names}, and {task.crews} can be done at once: move some.")
    return out
