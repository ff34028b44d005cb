"""A fresh scenario: an operating point from a real series, and one family's events."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener, losses_mw
from eneros_sim.analysis.sensitivity import shortfalls_mw
from eneros_sim.arrays import Floats, Ints
from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.errors import InputError
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE
from eneros_sim.scenario.events import follow_load
from eneros_sim.scenario.model import Scenario, Start
from eneros_sim.scenario.series import Series

_BUSY_SHARE_OF_HOURS = 0.25
_PEAK_PERCENTILE = 98
_MOST_SHIFT_IN_RAMPS = 0.4
_MOST_TRIES = 12
_QUICK_CASES = 32  # one batch of the fast engine


def draw_scenario(
    screener: Screener,
    role: str,
    family: Family,
    series: Series,
    rng: np.random.Generator,
    may_fault: Callable[[str], bool] = lambda element: True,
    *,
    quick: bool = False,
) -> Scenario:
    """Uncertified: it may be trivial, or have no cure. Raises `NoDraw`.

    A `quick` draw estimates the losses, and on a large grid tries its start against a sample of the outages.
    """
    start = draw_start(screener, series, rng, quick)
    if rng.random() < family.planned_outage_share:
        start = _with_planned_outage(screener, start, rng)
    start, controls, soft = family.prepare(Draw(screener, start, series, rng, may_fault))
    events = family.draw(Draw(screener, start, series, rng, may_fault))
    grid, state = screener.grid, start.state
    movable = np.flatnonzero(state.setpoint_mw != grid.generators.setpoint_mw)
    standby = np.flatnonzero(grid.generators.closed & ~(state.closed | state.locked_out)[grid.generator_switches])
    return Scenario(
        id=family.name,
        description=" ".join(event.notice() for event in events if not event.silent),
        grid=grid.name,
        role=role,
        family=family.name,
        scored=family.scored,
        steps=family.steps,
        start=Start(
            loads_mw=dict(zip(grid.loads.names, state.demand_mw.tolist(), strict=True)),
            setpoints_mw={grid.generators.names[at]: state.setpoint_mw[at] for at in movable},
            closed={grid.generators.names[at]: False for at in standby},
            out_of_service=tuple(grid.switches.names[at] for at in np.flatnonzero(state.locked_out)),
        ),
        controls=controls,
        soft=soft,
        events=tuple(events),
        expectations=family.expectations,
    )


def draw_start(screener: Screener, series: Series, rng: np.random.Generator, quick: bool) -> Screen:
    """One of the series' busy hours with a dispatch near the grid's own, balanced, and as secure as its base case."""
    grid, units = screener.grid, screener.grid.generators
    base, base_losses_mw, hours, shares = _base_and_hours(screener, series)
    digits, running = 2 - round(math.log10(screener.unit_mw)), units.closed & ~units.stiff
    low_mw, high_mw, ramp_mw = units.min_mw[running], units.max_mw[running], units.ramp_mw[running]
    shape_of, outages = np.arange(len(grid.loads)) % shares.shape[1], screener.outages
    if quick and len(outages) > _QUICK_CASES:
        outages = np.concatenate([PRESENT_ONLY, rng.choice(grid.contingencies, _QUICK_CASES - 1, replace=False)])
    base_load_mw, base_setpoints_mw = base.state.demand_mw.sum(), base.state.setpoint_mw.sum()
    for attempt in range(_MOST_TRIES):
        state = base.state.copy()
        demand_mw = grid.loads.p_mw * shares[hours[rng.integers(len(hours))], shape_of]
        state.set_demand(np.trunc(demand_mw * 10**digits) / 10**digits)
        shift_mw = _MOST_SHIFT_IN_RAMPS * 0.7**attempt * ramp_mw * rng.uniform(-1, 1, len(ramp_mw))
        state.setpoint_mw[running] = (state.setpoint_mw[running] + shift_mw).clip(low_mw, high_mw)
        load_mw, near = state.demand_mw.sum(), base
        change_mw = load_mw - base_load_mw - (state.setpoint_mw.sum() - base_setpoints_mw)
        change_mw += base_losses_mw * ((load_mw / base_load_mw) ** 2 - 1) if quick and base_load_mw else 0.0
        follow_load(grid, state, float(change_mw))
        if not quick:
            near = screener.screen(state, near=base, outages=PRESENT_ONLY)
            if not near.solved:
                continue
            state = state.copy()
            follow_load(grid, state, sum(shortfalls_mw(screener, near).values()))
        state.setpoint_mw[running] = state.setpoint_mw[running].round(digits - 1).clip(low_mw, high_mw)
        start = screener.screen(state, near=near, outages=outages)
        if start.severity_points <= base.severity_points and start.n1_points <= base.n1_points + SECURE_POINTS / 2:
            return start
    raise NoDraw("no busy hour gives a start as secure as the base case")


def _with_planned_outage(screener: Screener, start: Screen, rng: np.random.Generator) -> Screen:
    """Take out a branch that the grid can spare within its normal limits, if it has one."""
    grid, live = screener.grid, start.batch.island[start.row] != DEAD
    within = (start.batch.branch_mva[start.row] <= grid.branches.rating_mva).all(axis=1) & start.batch.solved[start.row]
    spare = start.outages[within & (live == live[0]).all(axis=1)]
    spare = spare[(spare != NO_OUTAGE) & (spare < len(grid.branches))]
    if not len(spare):
        return start
    state = start.state.copy()
    state.lock_out(grid, int(rng.choice(spare)))
    weakened = screener.screen(state, near=start, outages=start.outages)
    return weakened if weakened.severity_points <= start.severity_points else start


@lru_cache(maxsize=16)
def _base_and_hours(screener: Screener, series: Series) -> tuple[Screen, float, Ints, Floats]:
    """The base case, its losses, the busy hours, and [hour, load shape] as shares of the base case, a shape's peak."""
    base = screener.screen(State.initial(screener.grid))
    shapes = np.transpose(series.load_shapes or [np.ones(series.hours)])
    if not (peaks := np.percentile(shapes, _PEAK_PERCENTILE, axis=0)).all():
        raise InputError("series: a load is 0 in nearly all hours of this split; fill in its gaps, or leave it out")
    shares = np.minimum(shapes / peaks, 1.0)
    weights = np.bincount(
        np.arange(len(screener.grid.loads)) % shares.shape[1], screener.grid.loads.p_mw, shares.shape[1]
    )
    total = shares @ weights
    return (
        base,
        losses_mw(screener.grid, base),
        np.flatnonzero(total >= np.quantile(total, 1 - _BUSY_SHARE_OF_HOURS)),
        shares,
    )
