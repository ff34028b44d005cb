"""A day-long scenario: load follows one day of a real series, and faults come at random."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.analysis.sensitivity import shortfalls_mw
from eneros_sim.arrays import Floats
from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.scenario.events import Event, follow_load
from eneros_sim.scenario.model import Scenario, Start
from eneros_sim.scenario.series import Series

STEPS_IN_A_DAY = 288
FAULTS_IN_A_DAY = 2.0
_LEAST_SHARE = 0.01  # so that a load can rise again by a factor


class LoadCurve(Event):
    """Each load moves on along its curve, and scheduled generation with it. No scenario file holds this."""

    silent: ClassVar[bool] = True
    factors: tuple[float, ...]

    def apply(self, grid: Grid, state: State) -> None:
        fed = np.bincount(grid.feeds.load, state.closed[grid.feed_switches], len(grid.loads)) > 0
        before_mw = state.demand_mw
        state.set_demand(before_mw * self.factors)
        follow_load(grid, state, float((state.demand_mw - before_mw) @ fed))


def draw_day(
    screener: Screener, role: str, choose_family: Callable[[], Family], series: Series, rng: np.random.Generator
) -> Scenario:
    """The number of faults is Poisson. Each is sized on the base case, and lasts for the rest of the day."""
    grid, day = screener.grid, int(rng.integers(series.days))
    base, shares = screener.screen(State.initial(grid)), _shares(series, day, len(grid.loads))
    curve = [
        LoadCurve(type="LoadCurve", step=step, factors=factors)
        for step, factors in enumerate((shares[1:] / shares[:-1]).tolist(), start=1)
    ]
    faults: list[Event] = []
    for step in np.sort(rng.integers(STEPS_IN_A_DAY, size=rng.poisson(FAULTS_IN_A_DAY))).tolist():
        try:
            drawn = choose_family().draw(Draw(screener, base, series, rng))
        except NoDraw:
            continue
        events = [event.model_copy(update={"step": step + event.step}) for event in drawn]
        if _fit(grid, [*faults, *events], shares):
            faults += events
    return Scenario(
        id=f"day-{series.date_of(day)}",
        grid=grid.name,
        role=role,
        steps=STEPS_IN_A_DAY,
        start=_balanced_start(screener, base, grid.loads.p_mw * shares[0]),
        events=(*curve, *faults),
    )


def _shares(series: Series, day: int, loads: int) -> Floats:
    """[step, load]: shares of the base case, on straight lines between the hours."""
    hourly = np.array([series.load_factors(min(24 * day + hour, series.hours - 1), loads) for hour in range(25)])
    hour, within = np.divmod(np.arange(STEPS_IN_A_DAY), STEPS_IN_A_DAY // 24)
    weight = within[:, None] / (STEPS_IN_A_DAY // 24)
    return np.maximum(hourly[hour] * (1 - weight) + hourly[hour + 1] * weight, _LEAST_SHARE)  # type: ignore[no-any-return]


def _fit(grid: Grid, events: Sequence[Event], shares: Floats) -> bool:
    """A fall in load that was sized on the base case may be more than there is at night."""
    state, share = State.initial(grid), np.ones(len(grid.loads))
    for event in sorted(events, key=lambda event: event.step):
        if event.step >= STEPS_IN_A_DAY:
            return False
        state.set_demand(state.demand_mw * shares[event.step] / share)
        share = shares[event.step]
        try:
            event.apply(grid, state)
        except InputError:
            return False
    return True


def _balanced_start(screener: Screener, base: Screen, demand_mw: Floats) -> Start:
    grid, state = screener.grid, base.state.copy()
    state.set_demand(demand_mw)
    follow_load(grid, state, float((demand_mw - base.state.demand_mw).sum()))
    present = screener.screen(state.copy(), near=base, outages=PRESENT_ONLY)
    follow_load(grid, state, sum(shortfalls_mw(screener, present).values()))
    moved = np.flatnonzero(state.setpoint_mw != base.state.setpoint_mw)
    return Start(
        loads_mw=dict(zip(grid.loads.names, demand_mw.tolist(), strict=True)),
        setpoints_mw={grid.generators.names[at]: state.setpoint_mw[at] for at in moved},
    )
