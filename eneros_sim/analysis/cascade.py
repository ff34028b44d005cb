"""Deterministic protection: fault clearing, load-shedding relays and overload trips, which may cascade."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.arrays import Bools, Ints
from eneros_sim.core.faults import fault_zone, switches_at
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import NOT_STUCK, State
from eneros_sim.powerflow.engine import DEAD

INSTANT_TRIP_LOADING = 1.5
STEPS_TO_TRIP = 2
SHED_STAGE = 0.1
MOST_SHED_STAGES = 5


class Trip(NamedTuple):
    """One action of protection."""

    reason: str
    opened: tuple[str, ...]
    shed_mw: float
    before: State
    after: State

    def __str__(self) -> str:
        return f"{self.reason}: " + (
            f"opened {', '.join(self.opened)}" if self.opened else f"shed {self.shed_mw:.4g} MW"
        )


def settle(
    screener: Screener, state: State, *, near: Screen | None = None, out_of_step: Iterable[int] = ()
) -> tuple[Screen, list[Trip]]:
    """Let protection act until nothing more trips. The screen that it returns always has a solution.

    `near` is the latest screen. Where it is of this very state, it is used as it is.
    """
    grid = screener.grid
    trips: list[Trip] = []
    for reason, switches in (("closed out of step", list(out_of_step)), *_short_circuits(grid, state)):
        if switches := [switch for switch in switches if state.closed[switch]]:
            trips.append(_opened(grid, state, switches, reason))
            state = trips[-1].after

    stages = np.zeros(len(grid.buses), np.int64)
    stage_mw = SHED_STAGE * np.maximum(state.demand_mw - state.shed_mw, 0)
    screen = near if near and near.state is state else screener.screen(state, near=near)
    while trip := _relay_action(screener, screen, stages, stage_mw) or _overload_trip(grid, screen):
        trips.append(trip)
        screen = screener.screen(trip.after, near=screen, outages=PRESENT_ONLY)
    return (screen if screen.state is state else screener.screen(screen.state, near=screen)), trips


def running_timers(grid: Grid, screen: Screen) -> tuple[Bools, Ints]:
    """Which branches are above their emergency rating, and for how many whole steps each has been."""
    overloaded = screen.batch.branch_mva[screen.row, 0] > grid.branches.emergency_rating_mva
    return overloaded, screen.state.overloaded_steps * overloaded


def timers_advanced(grid: Grid, screen: Screen) -> State:
    """The state after one more step of these flows; the same object where no timer runs."""
    overloaded = screen.batch.branch_mva[screen.row, 0] > grid.branches.emergency_rating_mva
    parts = screen.state.parts and tuple(part.a_step_later() for part in screen.state.parts)
    if not overloaded.any() and not screen.state.overloaded_steps.any() and parts == screen.state.parts:
        return screen.state
    state = screen.state.copy()
    state.parts = parts
    state.overloaded_steps = np.where(overloaded, state.overloaded_steps + 1, 0)
    return state


def _short_circuits(grid: Grid, state: State) -> list[tuple[str, list[int]]]:
    """The nearest working breakers around each fault, and each tie that parallels a feeder."""
    fed, loads = state.closed[grid.feed_switches], len(grid.loads)
    found = []
    if state.faulted_bus.any() or state.faulted_branch.any():
        around = switches_at(grid, fault_zone(grid, state))
        around[grid.branch_switches] |= state.faulted_branch
        around[grid.branch_switches] &= state.stuck_bus == NOT_STUCK
        around[grid.feed_switches] = False  # a load feeds no fault, so its feeder stays closed
        found.append(("fault", np.flatnonzero(around).tolist()))
    if fed[loads:].any():
        closed = np.flatnonzero(fed)
        first_of_load = closed[np.unique(grid.feeds.load[closed], return_index=True)[1]]
        found.append(("paralleled feeds", (np.setdiff1d(closed, first_of_load) + grid.feed_switches.start).tolist()))
    return found


def _relay_action(screener: Screener, screen: Screen, stages: np.ndarray, stage_mw: np.ndarray) -> Trip | None:
    """Shed one more stage in a failing island, or black it out once half its load has gone."""
    grid, before = screener.grid, screen.state
    failing = _failing_island(screener, screen)
    if failing is None:
        return None
    cause, buses = failing
    stages[buses] += 1
    if stages[buses].max() > MOST_SHED_STAGES:
        area = switches_at(grid, buses)
        area[grid.feed_switches] = False
        trip = _opened(grid, before, np.flatnonzero(area & before.closed).tolist(), f"blackout after {cause}")
        trip.after.locked_out |= switches_at(grid, buses)
        return trip
    after = before.copy()
    loads = grid.feeds.load[before.closed[grid.feed_switches] & buses[grid.feeds.bus]]
    after.shed_mw[loads] += stage_mw[loads]
    return Trip(cause, (), float(stage_mw[loads].sum()), before, after)


def _failing_island(screener: Screener, screen: Screen) -> tuple[str, Bools] | None:
    grid, island = screener.grid, screen.batch.island[screen.row, 0]
    if screen.solved:
        deviation_hz = screen.batch.deviation_hz[screen.row, 0]
        lowest = deviation_hz.argmin()
        too_low = deviation_hz[lowest] < -grid.frequency.emergency_band_hz
        return ("under-frequency", island == island[lowest]) if too_low else None
    # Solve each island alone, so that a healthy one keeps its load.
    areas = [island == first for first in np.unique(island[island != DEAD])]
    if len(areas) == 1:
        return "collapse", areas[0]
    alone = [screen.state.copy() for _ in areas]
    for state, buses in zip(alone, areas, strict=True):
        state.closed[grid.generator_switches] &= buses[grid.generators.bus]
    solved = [each.solved for each in screener.screen_all(alone, outages=PRESENT_ONLY)]
    return "collapse", areas[int(np.argmin(solved))]


def _overload_trip(grid: Grid, screen: Screen) -> Trip | None:
    """The most heavily loaded branch of those that are due to trip."""
    branches, mva = grid.branches, screen.batch.branch_mva[screen.row, 0]
    overloaded = mva > branches.emergency_rating_mva
    if not overloaded.any():
        return None
    loading = mva / branches.rating_mva
    due = overloaded & ((loading > INSTANT_TRIP_LOADING) | (screen.state.overloaded_steps >= STEPS_TO_TRIP))
    if not due.any():
        return None
    branch = int(np.argmax(np.round(loading, 6) * due))  # rounded, so that twin circuits trip in one order
    return _opened(grid, screen.state, [branch], f"overload at {100 * loading[branch]:.0f} %")


def _opened(grid: Grid, before: State, switches: list[int], reason: str) -> Trip:
    after = before.copy()
    for switch in switches:
        after.open(grid, switch)
    return Trip(reason, tuple(grid.switches.names[switch] for switch in switches), 0.0, before, after)
