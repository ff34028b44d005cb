"""The gateway's checks of a day plan, all on the forecast."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from eneros_sim.analysis.screen import Screen
from eneros_sim.arrays import Bools, Floats
from eneros_sim.roles.day.periods import insecurity
from eneros_sim.roles.day.role import Study, refused
from eneros_sim.roles.day.task import HOURS, ROUNDING_MW, hours_text, spans
from eneros_sim.roles.day.units import column
from eneros_sim.roles.planning.simulator import DaySimulator, Schedule, firm_mw
from eneros_sim.roles.planning.task import PlannedUnit
from eneros_sim.safety.day_actions import UnitBlock
from eneros_sim.safety.devices import position
from eneros_sim.safety.verdict import Objection, Refused

MOST_BLOCKS_FOR_A_UNIT = 4
_MOST_SPANS_NAMED = 3
_TRIAL_SHARE_OF_CAPACITY = 0.15


def schedule_of(day: DaySimulator, blocks: Sequence[UnitBlock]) -> Schedule:
    """Raises `Refused` for a block that does not fit its unit or the day."""
    units = day.view.units
    on, base_mw, count = np.zeros((HOURS, len(units)), np.bool_), np.zeros((HOURS, len(units))), [0] * len(units)
    for block in blocks:
        at, hours = position(day.screener.grid.generators, "generator", block.generator), _hours(block)
        unit, name = units[at], block.generator
        count[at] += 1
        if not unit.min_mw - ROUNDING_MW <= block.p_mw <= unit.max_mw + ROUNDING_MW:
            message = f"{name} cannot have a base point of {block.p_mw:g} MW: give {unit.min_mw:g} to {unit.max_mw:g}."
            raise refused("range", f"{message} Where it is off, give it no block.", name)
        if (twice := hours & on[:, at]).any():
            raise refused("overlap", f"{name} has two blocks in {hours_text(twice)}: give it one at a time.", name)
        if (barred := hours & ~day.available[:, at]).any():
            raise refused("available", f"Maintenance keeps {name} off in {hours_text(barred)}: leave them out.", name)
        if count[at] > MOST_BLOCKS_FOR_A_UNIT:
            raise refused("blocks", f"{name} has more than {MOST_BLOCKS_FOR_A_UNIT} blocks: join some.", name)
        on[hours, at], base_mw[hours, at] = True, np.clip(block.p_mw, unit.min_mw, unit.max_mw)
    return Schedule(on, base_mw)


def _hours(block: UnitBlock) -> Bools:
    if not 0 <= block.from_hour < block.to_hour <= HOURS:
        message = (
            f"{block.generator} cannot run from hour {block.from_hour} to {block.to_hour}: "
            f"a block needs 0 <= from_hour < to_hour <= {HOURS}."
        )
        raise refused("hours", message, block.generator)
    return (np.arange(HOURS) >= block.from_hour) & (np.arange(HOURS) < block.to_hour)


def study(day: DaySimulator, schedule: Schedule) -> Study:
    """Raises `Refused` for timings and ramps that a unit cannot keep."""
    for unit, on, available in zip(day.view.units, schedule.on.T, day.available.T, strict=True):
        _check_timing(unit, on, available)
    operated, screens = day.run(schedule, day.forecast_mw)
    for unit, output_mw in zip(day.view.units, operated.output_mw.T, strict=True):
        _check_ramps(unit, output_mw)
    return Study(_short_reserve(day, schedule.on) or _insecure_hours(day, schedule, screens), screens)


def _check_timing(unit: PlannedUnit, on: Bools, available: Bools) -> None:
    """A run that reaches the end of the day may be finished tomorrow, and one that meets maintenance is cut short."""
    name = unit.name
    for first, _ in spans(on):
        if not unit.running and first < unit.held_h:
            message = f"{name} is off at midnight and cannot run before hour {unit.held_h}: start it later."
            raise refused("start_up_time", message, name)
    # A unit that runs at midnight and has no block at hour 0 ends its run there.
    runs = [(-unit.for_h, 0)] if unit.running and not on[0] else []
    runs += [(-unit.for_h if unit.running and not first else first, end) for first, end in spans(on)]
    for first, end in runs:
        if end < HOURS and available[end] and end - first < unit.min_up_h:
            message = (
                f"{name} stops at hour {end} after {end - first} h, and its minimum up time is {unit.min_up_h} h: "
                f"run it until hour {min(first + unit.min_up_h, HOURS)}."
            )
            raise refused("min_up_time", message, name)
    for (_, stop), (restart, _) in pairwise(runs):
        if restart - stop < unit.min_down_h:
            message = (
                f"{name} is off from hour {stop} to {restart}, and its minimum down time is {unit.min_down_h} h: "
                "keep it on, or off for longer."
            )
            raise refused("min_down_time", message, name)


def _check_ramps(unit: PlannedUnit, output_mw: Floats) -> None:
    """The output with which a running unit leaves yesterday is left free."""
    before_mw = np.append(output_mw[0] * unit.running, output_mw[:-1])
    for hour in np.flatnonzero(np.abs(output_mw - before_mw) > unit.ramp_mw_per_h + ROUNDING_MW)[:1]:
        old_mw, new_mw = float(before_mw[hour]), float(output_mw[hour])
        message = (
            f"{unit.name} would go from {old_mw:.1f} to {new_mw:.1f} MW at hour {hour}, and ramps "
            f"{unit.ramp_mw_per_h:g} MW an hour: change the base points around that hour in smaller steps."
        )
        raise Refused(Objection("device", "ramp", message, unit.name, None, old_mw, new_mw, unit.ramp_mw_per_h, "MW"))


def _short_reserve(day: DaySimulator, on: Bools) -> list[Objection]:
    left_mw = firm_mw(day.view.units, on)
    short_mw = day.forecast_mw - left_mw
    if short_mw.max() <= 0:
        return []
    hour = int(short_mw.argmax())
    firm, load = float(left_mw[hour]), float(day.forecast_mw[hour])
    message = (
        f"Reserve is short in {hours_text(short_mw > 0)}. At hour {hour} the running units without the largest "
        f"can give {firm:g} MW, for a load of {load:g} MW: run more units."
    )
    return [Objection("n1", "reserve", message, after=firm, limit=load, unit="MW")]


def _insecure_hours(day: DaySimulator, schedule: Schedule, screens: list[Screen]) -> list[Objection]:
    """One objection for each of the worst runs of hours, by its worst hour."""
    insecure = np.array([not screen.secure or screen.unserved_mw > 0 for screen in screens])
    points = np.array([_points(screen) for screen in screens])
    worst_runs = sorted(spans(insecure), key=lambda span: -points[slice(*span)].max())[:_MOST_SPANS_NAMED]
    objections = []
    for first, end in sorted(worst_runs):
        hour = first + int(points[first:end].argmax())
        when = f"Hours {first}-{end} are not secure. At hour {hour}"
        objections.append(insecurity(day.screener, screens[hour], when, _advice(day, schedule, hour, points[hour])))
    return objections


def _points(screen: Screen) -> float:
    return screen.severity_points + screen.n1_points + screen.unserved_mw


def _advice(day: DaySimulator, schedule: Schedule, hour: int, points: float) -> str:
    """The one change to one unit that helps most in that hour, found by trying each in AC."""
    units = day.view.units
    moves = [(at, sign) for at in np.flatnonzero(day.available[hour]).tolist() for sign in (1, -1)]
    on, base_mw = (np.tile(array[hour], (len(moves), 1)) for array in schedule)
    for row, (at, sign) in enumerate(moves):
        on[row, at] |= sign > 0
        base_mw[row, at] += sign * _TRIAL_SHARE_OF_CAPACITY * units[at].max_mw
    base_mw = on * np.clip(base_mw, column(units, "min_mw"), column(units, "max_mw"))
    periods = day.periods(on, np.full(len(moves), day.forecast_mw[hour]), [hour] * len(moves))
    tried = [round(_points(screen), 3) for screen in periods.screens(day.operate(periods, Schedule(on, base_mw)))]
    if not min(tried) < round(points, 3):
        return "No small change to one unit helps: run other units, or share the load more evenly."
    at, sign = moves[int(np.argmin(tried))]
    if not schedule.on[hour, at]:
        return f"Running {units[at].name} helps most."
    return f"A {'higher' if sign > 0 else 'lower'} base point for {units[at].name} helps most."
