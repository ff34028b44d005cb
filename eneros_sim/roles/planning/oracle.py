"""The reference plan: security-constrained unit commitment in AC, on the forecast alone."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from eneros_sim.analysis.linear import LinearProgram
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.roles.day.draws import FORECAST_ERROR
from eneros_sim.roles.day.task import HOURS
from eneros_sim.roles.day.units import column
from eneros_sim.roles.planning.blocks import blocks_for
from eneros_sim.roles.planning.checks import schedule_of
from eneros_sim.roles.planning.dispatch import MUST_BE_SECURE, SecureDispatch, cheapest_secure
from eneros_sim.roles.planning.simulator import DOLLARS_PER_POINT_HOUR, DaySimulator, firm_mw
from eneros_sim.roles.planning.task import PlannedUnit
from eneros_sim.safety.day_actions import UnitBlock

Option = tuple[int, tuple[bool, ...]]  # an hour, and which units run in it

# One heavier day stands for all the days above the forecast.
_HEAVY_DAY, _HEAVY_DAY_CHANCE = 1 + 1.2 * FORECAST_ERROR, 0.35


def best_plan(day: DaySimulator) -> list[UnitBlock]:
    """Empty where no secure commitment is found."""
    options = _secure_options(day)
    on = commit(day.view.units, {option: dollars for option, (dollars, _) in options.items()})
    if on is None:
        return []
    return _in_blocks(day, on, np.array([options[hour, tuple(on[hour].tolist())][1] for hour in range(HOURS)]))


def _secure_options(day: DaySimulator) -> dict[Option, tuple[float, Floats]]:
    """Each set of units that can run an hour securely, with its expected cost and its cheapest secure outputs."""
    units = day.view.units
    sets = np.array(list(product((False, True), repeat=len(units))))
    possible = (firm_mw(units, sets) >= day.forecast_mw[:, None]) & ~(sets & ~day.available[:, None]).any(axis=2)
    hours, chosen = np.nonzero(possible)
    if not possible.any(axis=1).all():
        return {}
    on, load_mw = sets[chosen], day.forecast_mw[hours]
    output_mw, screens = cheapest_secure(day, on, load_mw, hours.tolist())
    dollars = output_mw @ column(units, "cost_per_mwh") + on @ column(units, "no_load_cost_per_h")

    # What is left on a heavier day, even with the best dispatch, is the price of too thin a commitment.
    _, heavy = cheapest_secure(day, on, _HEAVY_DAY * load_mw, hours.tolist())
    points = np.array([screen.severity_points + screen.n1_points for screen in heavy])
    dollars += _HEAVY_DAY_CHANCE * DOLLARS_PER_POINT_HOUR * np.minimum(points, 1e3)
    return {
        (int(hours[row]), tuple(on[row].tolist())): (float(dollars[row]), output_mw[row])
        for row, screen in enumerate(screens)
        if screen.secure and not screen.unserved_mw
    }


def _in_blocks(day: DaySimulator, on: Bools, output_mw: Floats) -> list[UnitBlock]:
    """The base points that are secure on the forecast, within the ramps, and cheapest with a heavier day in view."""
    units = day.view.units
    blocks = blocks_for(units, on, output_mw)
    base_mw = schedule_of(day, [block.order(units, output_mw) for block in blocks]).base_mw
    twice = np.vstack([on, on])
    dispatch = SecureDispatch(
        day,
        day.periods(twice, np.append(day.forecast_mw, _HEAVY_DAY * day.forecast_mw), [*range(HOURS)] * 2),
        twice,
        weight=np.repeat([1 - _HEAVY_DAY_CHANCE, _HEAVY_DAY_CHANCE], HOURS),
        dollars_per_point=np.repeat([MUST_BE_SECURE, _HEAVY_DAY_CHANCE * DOLLARS_PER_POINT_HOUR], HOURS),
        ties=[
            (block.first, period, block.unit)
            for block in blocks
            if not block.follows
            for period in (*range(block.first + 1, block.end), *range(HOURS + block.first, HOURS + block.end))
        ],
        ramps=[(hour - 1, hour) for hour in range(1, HOURS)],
    )
    solved_mw = dispatch.solve(np.vstack([base_mw, base_mw])).output_mw
    return [block.order(units, solved_mw) for block in blocks]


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
