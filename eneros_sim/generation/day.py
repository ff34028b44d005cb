"""A day-long scenario: load follows one day of a real series, and faults come at random."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from itertools import cycle

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screener
from eneros_sim.arrays import Floats
from eneros_sim.core.clock import follow_load
from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.errors import InputError
from eneros_sim.generation.draw import scenario_of
from eneros_sim.generation.operating_point import balanced
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.model import Scenario, Timeline, try_events
from eneros_sim.scenario.series import Series

STEPS_IN_A_DAY = 288
FAULTS_IN_A_DAY = 2.0
_LEAST_SHARE = 0.01  # so that a load can rise again by a factor
_HOUR, _STEP_OF_HOUR = np.divmod(np.arange(STEPS_IN_A_DAY), STEPS_IN_A_DAY // 24)
_PAST_HOUR = _STEP_OF_HOUR[:, None] / (STEPS_IN_A_DAY // 24)


def draw_day(
    screener: Screener, role: str, choose_family: Callable[[], Family], series: Series, rng: np.random.Generator
) -> Timeline:
    """The number of faults is Poisson. Each is sized on the base case, and lasts for the rest of the day."""
    grid, base, day = screener.grid, screener.base, int(rng.integers(series.days))
    if not series.load_shapes:
        raise InputError("the series has no load column; add one named load")
    hours = np.minimum(24 * day + np.arange(25), series.hours - 1)
    shares, state = _shares(np.transpose([shape[hours] for shape in series.load_shapes])), base.state.copy()
    state.set_demand(grid.loads.p_mw * np.resize(shares[0], len(grid.loads)))
    follow_load(screener.network, state, float((state.demand_mw - base.state.demand_mw).sum()))
    state = balanced(screener, screener.screen(state, near=base, outages=PRESENT_ONLY))
    faults: list[Event] = []
    for step in np.sort(rng.integers(STEPS_IN_A_DAY, size=rng.poisson(FAULTS_IN_A_DAY))).tolist():
        try:
            drawn = choose_family().draw(Draw(screener, base, series, rng))
            events = [event.model_copy(update={"step": step + event.step}) for event in drawn]
            if all(event.step < STEPS_IN_A_DAY for event in events):
                try_events(grid, state, [*faults, *events], shares)
                faults += events
        except (
            NoDraw,
            InputError,
        ):  # a fall in load that was sized on the base case may be more than there is at night
            continue
    to_scenario = partial(_scenario, grid, state, faults, role, series.date_of(day), shares)
    return Timeline.of(state, STEPS_IN_A_DAY, faults, to_scenario, shares)


def _scenario(grid: Grid, state: State, faults: Sequence[Event], role: str, day: date, shares: Floats) -> Scenario:
    profile = dict(zip(grid.loads.names, cycle(shares.T.tolist()), strict=False))
    fields = {"id": f"day-{day}", "role": role, "steps": STEPS_IN_A_DAY, "load_profile": profile}
    return scenario_of(grid, state, faults, **fields)


def _shares(hourly: Floats) -> Floats:
    """[step, load shape]: shares of the base case, on straight lines between the hours."""
    return np.maximum(hourly[_HOUR] * (1 - _PAST_HOUR) + hourly[_HOUR + 1] * _PAST_HOUR, _LEAST_SHARE)  # type: ignore[no-any-return]
