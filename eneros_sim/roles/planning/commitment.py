"""Unit commitment: the cheapest path through the day, given what each set of running units costs in each hour."""

from collections.abc import Mapping, Sequence

import numpy as np

from eneros_sim.arrays import Bools
from eneros_sim.roles.day.program import Choices
from eneros_sim.roles.day.task import HOURS
from eneros_sim.roles.planning.task import PlannedUnit

Option = tuple[int, tuple[bool, ...]]  # an hour, and which units run in it


def commit(units: Sequence[PlannedUnit], dollars: Mapping[Option, float]) -> Bools | None:
    """[hour, unit]: one option an hour, with start-up costs and minimum up and down times. None if there is no way."""
    choices = Choices()
    by_hour: list[list[Option]] = [[] for _ in range(HOURS)]
    for option, cost in dollars.items():
        hour, on = option
        if all(hour >= unit.held_h or runs == unit.running for unit, runs in zip(units, on, strict=True)):
            choices.add(option, cost)
            by_hour[hour].append(option)
    for options in by_hour:
        choices.require([(option, 1) for option in options], 1, 1)
    for at, unit in enumerate(units):
        _add_timing(choices, unit, [[option for option in options if option[1][at]] for options in by_hour])
    chosen = choices.cheapest()
    if chosen is None:
        return None
    return np.array([option[1] for options in by_hour for option in options if option in chosen])


def _add_timing(choices: Choices, unit: PlannedUnit, running: list[list[Option]]) -> None:
    """on(h) − on(h−1) = start(h) − stop(h); recent starts ≤ on(h); recent stops ≤ 1 − on(h)."""
    for hour in range(HOURS):
        start, stop = ("start", unit.name, hour), ("stop", unit.name, hour)
        choices.add(start, unit.start_cost)
        choices.add(stop, 0.0)
        on = [(option, 1) for option in running[hour]]
        less_before = [(option, -1) for option in running[hour - 1]] if hour else []
        carried = float(unit.running and not hour)
        choices.require([*on, *less_before, (start, -1), (stop, 1)], carried, carried)
        choices.require([*on, *((("start", unit.name, hour - ago), -1) for ago in range(unit.min_up_h))], low=0)
        choices.require([*on, *((("stop", unit.name, hour - ago), 1) for ago in range(unit.min_down_h))], high=1)
