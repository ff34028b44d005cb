"""The gateway's checks of a service schedule, all on the forecast."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from eneros_sim.arrays import Bools
from eneros_sim.grid.model import Table
from eneros_sim.roles.day.periods import insecurity
from eneros_sim.roles.day.role import Study, refused
from eneros_sim.roles.maintenance.simulator import OutageSimulator, fit_for_work
from eneros_sim.roles.maintenance.task import ServiceTask
from eneros_sim.roles.planned_work import SERVICE_N1_POINTS
from eneros_sim.safety.day_actions import ServiceOrder
from eneros_sim.safety.devices import position

_MOST_OBJECTIONS = 3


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


def study(simulator: OutageSimulator, out: Bools) -> Study:
    """One objection for each set of assets whose window is not secure, by its first such day."""
    working = np.flatnonzero(out.any(axis=1)).tolist()
    screens = simulator.peaks([simulator.task.forecast_peak_mw[day] for day in working], out[working]).screens
    objections = {}
    for day, screen in zip(working, screens, strict=True):
        names = tuple(compress((asset.name for asset in simulator.task.assets), out[day]))
        if names not in objections and not fit_for_work(screen):
            when = f"Day {day + 1} is not secure with {' and '.join(names)} out"
            if screen.n1_points > SERVICE_N1_POINTS:
                when += f" ({screen.n1_points:.1f} points of N-1 risk, at most {SERVICE_N1_POINTS:g})"
            advice = "Service them on different days." if len(names) > 1 else "Move it to days with less load."
            objections[names] = insecurity(simulator.screener, screen, when, advice)
    return Study(list(objections.values())[:_MOST_OBJECTIONS], screens)
