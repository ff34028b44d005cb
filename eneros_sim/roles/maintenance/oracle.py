"""The reference schedule: the exact optimum on the forecast, with every outage that the crews allow studied in AC."""

from itertools import combinations

import numpy as np

from eneros_sim.analysis.linear import LinearProgram
from eneros_sim.roles.maintenance.hazard import saving_dollars
from eneros_sim.roles.maintenance.simulator import OutageSimulator, fit_for_work
from eneros_sim.safety.day_actions import ServiceOrder

Outage = tuple[int, tuple[int, ...]]  # a day, counted from 0, and the assets that are out on it


def best_schedule(simulator: OutageSimulator) -> list[ServiceOrder]:
    """Each asset starts at most once; each day has at most one outage, which holds just the assets at work."""
    program, outages = LinearProgram(), _secure_outages(simulator)
    if not outages:
        return []
    taken = program.variables(list(outages.values()), high=1)
    on_day = np.array([day for day, _ in outages]) == np.arange(simulator.days)[:, None]
    program.constrain((taken, on_day), high=1)
    orders: dict[int, ServiceOrder] = {}
    for at, asset in enumerate(simulator.task.assets):
        days = np.arange(simulator.days - asset.service_days + 1)
        starts = program.variables([-saving_dollars(asset, day + 1) for day in days.tolist()], high=1)
        program.constrain((starts, 1), high=1)
        days_in = np.arange(simulator.days)[:, None] - days
        at_work, is_out = (days_in >= 0) & (days_in < asset.service_days), [at in out for _, out in outages]
        program.constrain((starts, at_work), (taken, -1 * (on_day & is_out)), low=0, high=0)
        orders |= {start: ServiceOrder(asset=asset.name, start_day=day) for day, start in enumerate(starts, 1)}
    x = program.solve(integer=True)
    chosen = [] if x is None else [order for start, order in orders.items() if x[start] > 0.5]
    return sorted(chosen, key=lambda order: order.start_day)


def _secure_outages(simulator: OutageSimulator) -> dict[Outage, float]:
    task = simulator.task
    outages: dict[Outage, float] = {}
    assets = range(len(task.assets))
    for together in (each for crews in range(task.crews) for each in combinations(assets, crews + 1)):
        out = np.tile(np.isin(assets, together), (simulator.days, 1))
        screens, dollars = simulator.outage_dollars(task.forecast_peak_mw, out)
        outages |= {(day, together): float(dollars[day]) for day in range(simulator.days) if fit_for_work(screens[day])}
    return outages
