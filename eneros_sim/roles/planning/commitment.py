"""Unit commitment: the cheapest path through the day, given what each set of running units costs in each hour."""

from collections.abc import Mapping, Sequence

import numpy as np

from eneros_sim.analysis.linear import LinearProgram
from eneros_sim.arrays import Bools, Ints
from eneros_sim.roles.day.task import HOURS
from eneros_sim.roles.planning.task import PlannedUnit

Option = tuple[int, tuple[bool, ...]]  # an hour, and which units run in it


def commit(units: Sequence[PlannedUnit], dollars: Mapping[Option, float]) -> Bools | None:
    """[hour, unit]: one option an hour, with start-up costs and minimum up and down times. None if there is no way."""
    options = [
        (hour, on)
        for hour, on in dollars
        if all(hour >= unit.held_h or runs == unit.running for unit, runs in zip(units, on, strict=True))
    ]
    hours, on = np.array([hour for hour, _ in options]), np.array([on for _, on in options], np.bool_)
    if len(set(hours)) < HOURS:
        return None
    program, in_hour = LinearProgram(), hours == np.arange(HOURS)[:, None]
    chosen = program.variables([dollars[option] for option in options], high=1)
    program.constrain((chosen, in_hour), low=1, high=1)
    for unit, runs in zip(units, on.T, strict=True):
        _add_timing(program, unit, [chosen[now & runs] for now in in_hour])
    x = program.solve(integer=True)
    return None if x is None else on[(in_hour * x[chosen]).argmax(axis=1)]


def _add_timing(program: LinearProgram, unit: PlannedUnit, running: list[Ints]) -> None:
    """on(h) − on(h−1) = start(h) − stop(h); recent starts ≤ on(h); recent stops ≤ 1 − on(h)."""
    start, stop = program.variables([(unit.start_cost, 0.0)] * HOURS, high=1).T
    for hour in range(HOURS):
        on, carried = (running[hour], 1), float(unit.running and not hour)
        less_before = [(running[hour - 1], -1)] if hour else []
        program.constrain(on, *less_before, (start[hour], -1), (stop[hour], 1), low=carried, high=carried)
        program.constrain(on, (start[hour::-1][: unit.min_up_h], -1), low=0)
        program.constrain(on, (stop[hour::-1][: unit.min_down_h], 1), high=1)
