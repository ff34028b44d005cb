"""The reference schedule: the exact optimum on the forecast, with every outage that the crews allow studied in AC."""

from itertools import combinations

import numpy as np

from eneros_sim.roles.day.program import Choices
from eneros_sim.roles.maintenance.hazard import saving_dollars
from eneros_sim.roles.maintenance.outages import Yard, fit_for_work
from eneros_sim.safety.day_actions import ServiceOrder

Outage = tuple[int, tuple[int, ...]]  # a day, counted from 0, and the assets that are out on it


def best_schedule(yard: Yard) -> list[ServiceOrder]:
    """Each asset starts at most once; each day has at most one outage, which holds just the assets at work."""
    choices, outages, orders = Choices(), _secure_outages(yard), []
    for outage, dollars in outages.items():
        choices.add(outage, dollars)
    by_day = [[outage for outage in outages if outage[0] == day] for day in range(yard.days)]
    for options in by_day:
        choices.require([(outage, 1) for outage in options], high=1)
    for at, asset in enumerate(yard.task.assets):
        starts = [
            ServiceOrder(asset=asset.name, start_day=day + 1) for day in range(yard.days - asset.service_days + 1)
        ]
        for order in starts:
            choices.add(order, -saving_dollars(asset, order.start_day))
        choices.require([(order, 1) for order in starts], high=1)
        for day, options in enumerate(by_day):
            at_work = [(order, 1) for order in starts[max(day - asset.service_days + 1, 0) : day + 1]]
            choices.require([*at_work, *((outage, -1) for outage in options if at in outage[1])], 0, 0)
        orders += starts
    chosen = (outages and choices.cheapest()) or set()
    return sorted((order for order in orders if order in chosen), key=lambda order: order.start_day)


def _secure_outages(yard: Yard) -> dict[Outage, float]:
    task = yard.task
    outages: dict[Outage, float] = {}
    assets = range(len(task.assets))
    for together in (each for crews in range(task.crews) for each in combinations(assets, crews + 1)):
        out = np.tile(np.isin(assets, together), (yard.days, 1))
        screens, dollars = yard.outage_dollars(task.forecast_peak_mw, out)
        outages |= {(day, together): float(dollars[day]) for day in range(yard.days) if fit_for_work(screens[day])}
    return outages
