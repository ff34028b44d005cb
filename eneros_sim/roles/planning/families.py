"""The kinds of day that a planner meets."""

from collections.abc import Callable
from functools import partial
from itertools import compress

import numpy as np

from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.roles.day.draws import draw_days, forecast_of
from eneros_sim.roles.day.periods import with_stranded_units
from eneros_sim.roles.day.task import Work, out_at, out_for
from eneros_sim.roles.day.units import column
from eneros_sim.roles.planning.dispatch import cheapest_secure
from eneros_sim.roles.planning.simulator import DaySimulator, firm_mw
from eneros_sim.roles.planning.task import MOST_UNITS, DayAhead, DayTask, Guide, Midnight, view_of

Schedule = Callable[[Draw], tuple[Work, ...]]

# The hours in which work may start, and how long it may last. A unit that matters can be spared only at night.
_BY_DAY = range(5, 13), range(5, 11)
_BY_NIGHT = range(1, 3), range(4, 7)
_MOST_HOURS_UNCHANGED = 12


def _work_on(draw: Draw, names: tuple[str, ...], starts: range, lasts_h: range) -> tuple[Work, ...]:
    """On one element; a unit that it cuts off is listed too."""
    grid, first = draw.screener.grid, draw.choose(starts)
    work = Work(element=draw.element(names), from_hour=first, to_hour=first + draw.choose(lasts_h))
    out = with_stranded_units(grid, draw.start.state, out_for(grid, [work]))[first]
    return tuple(work.model_copy(update={"element": name}) for name in compress(grid.switches.names, out))


def _draw(draw: Draw, schedule: Schedule, peak_share: tuple[float, float]) -> list[DayAhead]:
    grid, rng = draw.screener.grid, draw.rng
    [actual_mw] = draw_days(draw, 1, peak_share)
    if len(grid.generators) > MOST_UNITS:
        raise NoDraw(f"planning takes at most {MOST_UNITS} units")
    all_on = dict.fromkeys(grid.generators.names, Midnight(running=True, for_h=1))
    task = DayTask(forecast_mw=forecast_of(actual_mw, rng), midnight=all_on, work=schedule(draw))
    day = DaySimulator(draw.screener, draw.start, view_of(grid, task))
    guides, at_midnight = _guides(day), _guide(day, 0)
    # Work on a unit that the night can do without would change nothing.
    if any(work.element in all_on.keys() - at_midnight.output_mw for work in task.work[:1]):
        raise NoDraw("the work is on a unit that the night can do without")
    midnight = {
        name: Midnight(running=name in at_midnight.output_mw, for_h=int(rng.integers(1, _MOST_HOURS_UNCHANGED + 1)))
        for name in all_on
    }
    task = task.model_copy(update={"midnight": midnight, "guides": guides})
    return [DayAhead(task=task, actual_mw=tuple(actual_mw.tolist()))]


def _guides(day: DaySimulator) -> tuple[Guide, ...]:
    """For the lightest and the heaviest hour of each state of the maintenance schedule."""
    hours_of: dict[tuple[str, ...], list[int]] = {}
    for hour in np.argsort(day.forecast_mw, kind="stable").tolist():
        hours_of.setdefault(out_at(day.view.work, hour), []).append(hour)
    # The hardest hours come first, since most draws end there.
    studied = [hour for _, hours in sorted(hours_of.items(), reverse=True) for hour in (hours[-1], hours[0])]
    return tuple(reversed([_guide(day, hour) for hour in studied]))


def _guide(day: DaySimulator, hour: int) -> Guide:
    """With the fewest units, cheapest first, that can run the hour securely."""
    units, load_mw = day.view.units, day.forecast_mw[hour]
    rank = np.argsort(np.argsort(column(units, "cost_per_mwh"), kind="stable"))
    sets = (rank <= np.arange(len(rank))[:, None]) & day.available[hour]
    sets = sets[firm_mw(units, sets) >= load_mw]
    if not len(sets):
        raise NoDraw("the units cannot cover an hour with reserve")
    output_mw, screens = cheapest_secure(day, sets, np.full(len(sets), load_mw), [hour] * len(sets))
    for on, row, screen in zip(sets, output_mw.tolist(), screens, strict=True):
        if screen.secure and not screen.unserved_mw:
            outputs = {unit.name: round(mw) for unit, mw in compress(zip(units, row, strict=True), on)}
            return Guide(load_mw=load_mw, out=out_at(day.view.work, hour), output_mw=outputs)
    raise NoDraw("an hour has no secure dispatch")


def _family(name: str, peak_share: tuple[float, float], schedule: Schedule) -> Family:
    """`peak_share` is of the grid's base case. Work is given the lighter days, as it would be."""
    draw = partial(_draw, schedule=schedule, peak_share=peak_share)
    return Family(name, draw, {"planning": 8}, steps=1)


FAMILIES = (
    _family("plan-clear-day", (0.8, 1.08), lambda draw: ()),
    _family(
        "plan-unit-work", (0.75, 0.95), lambda draw: _work_on(draw, draw.screener.grid.generators.names, *_BY_NIGHT)
    ),
    _family("plan-branch-work", (0.7, 1.0), lambda draw: _work_on(draw, draw.screener.grid.branches.names, *_BY_DAY)),
)
