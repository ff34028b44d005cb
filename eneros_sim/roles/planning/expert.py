"""A planner's rules of thumb: a priority list, and the operating guides."""

from collections.abc import Sequence

import numpy as np

from eneros_sim.arrays import Bools, Floats
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.day.task import HOURS, out_at, spans
from eneros_sim.roles.day.units import Unit, column, in_proportion
from eneros_sim.roles.planning.blocks import blocks_for
from eneros_sim.roles.planning.simulator import firm_mw
from eneros_sim.roles.planning.task import PlannedUnit, PlanningView
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.day_actions import UnitBlock

# By try: firm capacity over the forecast, and the load that the base points are set for, over the forecast.
_CAUTION = ((1.0, 1.02), (1.03, 1.06), (1.06, 1.12), (np.inf, 1.06))
_WORTH_RUNNING = 0.8  # of its minimum: between a guide that runs a unit and one that does not


def priority_list(units: Sequence[Unit], available: Bools, load_mw: Floats) -> Bools:
    """[hour, unit]: the cheapest units, until the load is covered without the largest."""
    on = np.zeros_like(available)
    for at in np.argsort(column(units, "cost_per_mwh"), kind="stable"):
        on[:, at] = available[:, at] & (firm_mw(units, on) < load_mw)
    return on


def by_size_mw(units: Sequence[Unit], on: Bools, load_mw: Floats) -> Floats:
    """[hour, unit]: the load, shared among the running units by their size."""
    max_mw = on * column(units, "max_mw")
    return in_proportion(max_mw, on * column(units, "min_mw"), max_mw, load_mw)


def expert(situation: Situation) -> Decision:
    """After each rejection it allows for more load, and so leans less on the cheapest unit. At last it runs all."""
    view = PlanningView.model_validate(situation.task)
    units, load_mw = view.units, np.array(view.forecast_mw)
    reserve, margin = _CAUTION[min(situation.rejections, len(_CAUTION) - 1)]
    available = np.array([[unit.name not in out_at(view.work, hour) for unit in units] for hour in range(HOURS)])
    listed = priority_list(units, available, reserve * load_mw)
    output_mw = _guided_mw(view, by_size_mw(units, listed, load_mw), margin * load_mw)
    wanted = listed | (output_mw > _WORTH_RUNNING * column(units, "min_mw"))
    on = np.transpose([_within_timing(unit, wanted[:, at], available[:, at]) for at, unit in enumerate(units)])
    return explained(
        [block.order(units, output_mw) for block in blocks_for(units, on, output_mw)], "by a priority list"
    )


def _guided_mw(view: PlanningView, otherwise_mw: Floats, load_mw: Floats) -> Floats:
    """Between the guides for what is out in each hour, and in proportion above them."""
    output_mw = otherwise_mw.copy()
    for hour in range(HOURS):
        guides = [guide for guide in view.guides if tuple(sorted(guide.out)) == out_at(view.work, hour)]
        guides.sort(key=lambda guide: guide.load_mw)
        for at, unit in enumerate(view.units if guides else ()):
            loads_mw, outputs_mw = (
                [each.load_mw for each in guides],
                [each.output_mw.get(unit.name, 0) for each in guides],
            )
            output_mw[hour, at] = max(load_mw[hour] / loads_mw[-1], 1.0) * np.interp(
                load_mw[hour], loads_mw, outputs_mw
            )
    return output_mw


def _within_timing(unit: PlannedUnit, wanted: Bools, available: Bools) -> Bools:
    on = wanted.copy()
    on[: unit.held_h] = unit.running
    for first, _ in spans(on):
        if first or not unit.running:
            on[first : first + unit.min_up_h] = True
    on &= available
    for first, end in spans(~on):
        if end < HOURS and end - first < unit.min_down_h and (first or unit.running):
            bridged = available[first:end].all()
            on[first : end if bridged else first + unit.min_down_h] = bridged
    return on


def explained(orders: Sequence[UnitBlock], how: str) -> Decision:
    names = ", ".join(dict.fromkeys(order.generator for order in orders))
    return Decision(rationale=f"I commit {names} {how}, to cover the forecast with reserve.", actions=list(orders))
