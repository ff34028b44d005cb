"""A day-long scenario: loads and plants follow one real day, and faults come at random."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from itertools import compress

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.arrays import Floats
from eneros_sim.core.clock import follow_load
from eneros_sim.core.profiles import ACTUAL, FORECAST
from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.errors import InputError
from eneros_sim.generation.draw import scenario_of
from eneros_sim.generation.operating_point import balanced
from eneros_sim.generation.plausible import check_plausible
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.model import Scenario, Timeline, try_events
from eneros_sim.scenario.profiles import figures_of
from eneros_sim.scenario.recorded_days import recorded_day
from eneros_sim.scenario.series import Series

STEPS_IN_A_DAY = 288
FAULTS_IN_A_DAY = 2.0
_LEAST_SHARE = 0.01  # so that a load can rise again by a factor
_FIRM_SHARE_OF_PLANTS = 0.5  # of their forecast, on which the day's commitment counts
_UNCURTAILED_SHARES = np.linspace(1, 0, 11)
_STEPS_IN_AN_HOUR = STEPS_IN_A_DAY // 24
_HOUR, _STEP_OF_HOUR = np.divmod(np.arange(STEPS_IN_A_DAY), _STEPS_IN_AN_HOUR)
_PAST_HOUR = _STEP_OF_HOUR[:, None] / _STEPS_IN_AN_HOUR


def draw_day(
    screener: Screener,
    role: str,
    choose_family: Callable[[], Family],
    series: Series,
    rng: np.random.Generator,
    recorded: Sequence[date] = (),
) -> Timeline:
    """One of the grid's `recorded` days, if any are given, or else one of the series.

    The number of faults is Poisson. Each is sized on the base case, and lasts for the rest of the day.
    """
    grid, base, number = screener.grid, screener.base, int(rng.integers(len(recorded) or series.days))
    if recorded:
        day, profile = recorded[number], _recorded_profile(grid, recorded[number])
    else:
        day, profile = series.date_of(number), _series_profile(grid, series, number)
    state = _at_midnight(screener, _committed(base, profile) if recorded else base.state.copy(), profile)
    faults, stopped = list[Event](), set(compress(grid.generators.names, ~state.unit_closed))
    for step in np.sort(rng.integers(STEPS_IN_A_DAY, size=rng.poisson(FAULTS_IN_A_DAY))).tolist():
        try:
            drawn = choose_family().draw(Draw(screener, base, series, rng))
            events = [event.model_copy(update={"step": step + event.step}) for event in drawn]
            if all(event.step < STEPS_IN_A_DAY and event.element not in stopped for event in events):
                check_plausible(grid, _load_mw(grid, profile[step, ACTUAL]), events)
                try_events(grid, state, [*faults, *events], profile)
                faults += events
        except (NoDraw, InputError):  # a change that was sized on the base case may be too large for the night
            continue
    return Timeline.of(
        state, STEPS_IN_A_DAY, faults, partial(_scenario, grid, state, faults, role, day, profile), profile
    )


def _scenario(grid: Grid, state: State, faults: Sequence[Event], role: str, day: date, profile: Floats) -> Scenario:
    return scenario_of(
        grid, state, faults, id=f"day-{day}", role=role, steps=STEPS_IN_A_DAY, **figures_of(grid, profile)
    )


def _load_mw(grid: Grid, row: Floats) -> Floats:
    """A day's load figures are shares of the base case."""
    return grid.loads.p_mw * np.resize(row[: len(row) - len(grid.plants)], len(grid.loads))


def _series_profile(grid: Grid, series: Series, day: int) -> Floats:
    """Where plants follow the series, the forecast is persistence: yesterday's load and sun, and no change in wind."""
    if not (shapes := len(series.load_shapes)):
        raise InputError("the series has no load column; add one named load")
    actual = _series_day(grid, series, day)
    forecast = np.full_like(actual, np.nan)
    if not np.isnan(actual[0, shapes:]).all():
        repeats = np.array([True] * shapes + [kind == "solar" for kind in grid.plants.kind])
        forecast = np.where(repeats, _series_day(grid, series, day - 1) if day else actual[0], actual[:1])
    return np.stack(np.broadcast_arrays(actual, forecast), axis=1)


def _series_day(grid: Grid, series: Series, day: int) -> Floats:
    """[step, column], on straight lines between the hours. A plant of a kind that the series lacks has no figures."""
    hours, plants = np.minimum(24 * day + np.arange(25), series.hours - 1), grid.plants
    columns = [shape[hours] for shape in series.load_shapes]
    for kind, max_mw in zip(plants.kind, plants.max_mw, strict=True):
        columns.append(max_mw * series.columns[kind][hours] if kind in series.columns else np.full(25, np.nan))
    hourly, least = np.transpose(columns), [_LEAST_SHARE] * len(series.load_shapes) + [0.0] * len(plants)
    return np.maximum(hourly[_HOUR] * (1 - _PAST_HOUR) + hourly[_HOUR + 1] * _PAST_HOUR, least)  # type: ignore[no-any-return]


def _recorded_profile(grid: Grid, day: date) -> Floats:
    """The hourly forecast is put on straight lines between the hours' middles, as a schedule ramps."""
    actual, forecast = (
        np.hstack([each.load_mw / grid.loads.p_mw, each.available_mw]) for each in recorded_day(grid, day)
    )
    middles, steps = np.arange(_STEPS_IN_AN_HOUR // 2, STEPS_IN_A_DAY, _STEPS_IN_AN_HOUR), np.arange(STEPS_IN_A_DAY)
    return np.stack([actual, np.transpose([np.interp(steps, middles, each) for each in forecast[middles].T])], axis=1)


def _committed(base: Screen, profile: Floats) -> State:
    """The cheapest units run that cover the forecast's peak without the largest. So do those that hold a voltage up."""
    grid, state, vm_pu = base.screener.grid, base.state.copy(), np.abs(base.voltage_pu)
    units, loads = grid.generators, len(grid.loads)
    sagging = base.outages[((vm_pu > 0) & (vm_pu < grid.buses.min_vm_pu)).any(axis=1)]
    must_run = np.isin(np.arange(len(units)) + grid.generator_switches.start, sagging)
    load_mw, plants_mw = profile[:, FORECAST, :loads] @ grid.loads.p_mw, profile[:, FORECAST, loads:].sum(axis=1)
    needed_mw = (load_mw - _FIRM_SHARE_OF_PLANTS * plants_mw).max() + units.max_mw.max()
    merit_order = np.argsort(np.where(must_run, -np.inf, units.cost_per_mwh), kind="stable")
    state.unit_closed[merit_order] = np.cumsum(units.max_mw[merit_order]) - units.max_mw[merit_order] < needed_mw
    state.setpoint_mw = np.where(state.unit_closed, state.setpoint_mw, units.min_mw)
    return state


def _at_midnight(screener: Screener, state: State, profile: Floats) -> State:
    """Balanced, with the plants curtailed as little as the lines and the units' minimum outputs call for."""
    grid, base, first = screener.grid, screener.base, profile[0, ACTUAL]
    state.set_demand(_load_mw(grid, first))
    first_mw = first[len(first) - len(grid.plants) :]
    state.available_mw = np.where(np.isnan(first_mw), state.available_mw, first_mw)
    change_mw = (state.demand_mw - base.state.demand_mw).sum()
    change_mw += base.state.setpoint_mw @ base.state.unit_closed - state.setpoint_mw @ state.unit_closed
    trials = [state.copy() for _ in _UNCURTAILED_SHARES[: None if state.available_mw.any() else 1]]
    for trial, share in zip(trials, _UNCURTAILED_SHARES, strict=False):
        trial.cap_mw = np.where(
            share * state.available_mw < state.available_mw, share * state.available_mw, state.cap_mw
        )
        follow_load(screener.network, trial, float(change_mw - (trial.plant_mw - base.state.plant_mw).sum()))
    starts = [balanced(screener, each) for each in screener.screen_all(trials, near=base, outages=PRESENT_ONLY)]
    if len(starts) == 1:
        return starts[0]
    screens = screener.screen_all(starts, near=base, outages=PRESENT_ONLY)
    return min(screens, key=_surplus_points).state


def _surplus_points(screen: Screen) -> float:
    """The violations that curtailment is for, to the nearest whole point: overloads and frequency."""
    limits, buses = screen.screener.limits, len(screen.vm_pu)
    points = np.maximum(np.abs(screen.readings) - limits.high, 0) * limits.points_per_unit
    return round(points[: -2 * buses].sum() + points[-buses:].max()) if screen.solved else np.inf
