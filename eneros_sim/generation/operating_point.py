"""Random starting points: a busy hour of a series, with a dispatch near the grid's own."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener, Screens, losses_mw
from eneros_sim.analysis.sensitivity import shortfalls_mw
from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel
from eneros_sim.core.clock import follow_load
from eneros_sim.core.points import measured
from eneros_sim.errors import InputError
from eneros_sim.physics.limits import NOISE_POINTS, SECURE_POINTS
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State, States, set_demand
from eneros_sim.powerflow.engine import DEAD
from eneros_sim.scenario.series import Series

_BUSY_SHARE_OF_HOURS = 0.25
_PEAK_PERCENTILE = 98
_MOST_SHIFT_IN_RAMPS = 0.4
# How far each try goes from the base case towards its hour. The last ones are for a grid that has little room.
_REACH_OF_TRIES = (1.0,) * 12 + (0.5, 0.25, 0.1)
_TRIM_STEP_PU = 0.002
_QUICK_CASES = 32  # whole batches of the fast engine


class _Season(NamedTuple):
    """What every draw on one grid and series starts from."""

    base: Screens
    base_losses_mw: float
    busy_shares: Floats  # [busy hour, load shape], as shares of the base case, which stands for a shape's peak
    busy_available_mw: Floats  # [busy hour, plant]
    running: Ints  # the units whose set-points move
    digits: int  # of a load in MW


def draw_starts(
    screener: Screener, series: Series, rngs: Sequence[Generator], quick: bool
) -> tuple[dict[int, Screen], dict[int, Screen]]:
    """By stream, a start that is balanced and as secure as the base case; and the last try of those that find none."""
    season, failed = _season(screener, series), dict[int, Screen]()
    if not quick or len(screener.outages) <= _QUICK_CASES:
        return _starts(screener, season, dict(enumerate(rngs)), screener.outages, quick, failed), failed
    starts: dict[int, Screen] = {}
    for at, rng in enumerate(rngs):
        sample = rng.choice(screener.outages[1:], _QUICK_CASES - 1, replace=False)
        starts |= _starts(screener, season, {at: rng}, np.concatenate([PRESENT_ONLY, sample]), quick, failed)
    return starts, failed


def _starts(
    screener: Screener,
    season: _Season,
    rngs: dict[int, Generator],
    outages: Ints,
    quick: bool,
    failed: dict[int, Screen],
) -> dict[int, Screen]:
    base, network = screener.base, screener.network
    starts: dict[int, Screen] = {}
    trims_pu, unsound = dict[int, float](), dict[int, Screen]()
    for attempt, reach in enumerate(_REACH_OF_TRIES):
        waiting = {at: rng for at, rng in rngs.items() if at not in starts}
        if not waiting:
            break
        hours = np.array([rng.integers(len(season.busy_shares)) for rng in waiting.values()])
        shifts = np.array([rng.uniform(-1, 1, len(season.running)) for rng in waiting.values()])
        states, near = States.of([base.state] * len(waiting)), season.base
        ramps, losses = _MOST_SHIFT_IN_RAMPS * 0.7**attempt, season.base_losses_mw * quick
        conditions = season.busy_shares[hours], season.busy_available_mw[hours]
        _move_to_hours(network, states, conditions, reach, 10.0**season.digits, season.running, ramps, shifts, losses)
        if any(trims_pu.values()):
            trimmed_pu = (base.state.setpoint_vm_pu + [[trims_pu[at]] for at in waiting]).round(4)
            rows = np.flatnonzero([trims_pu[at] for at in waiting])
            states.column("setpoint_vm_pu")[rows] = trimmed_pu.clip(network.min_vm_pu, network.max_vm_pu)[rows]
        if not quick:
            near = screener.screen_batch(states, near=near, outages=PRESENT_ONLY)
            states = States.of([balanced(screener, present) for present in near])
        _round_setpoints(network, states, season.running, 10.0 ** (season.digits - 1))
        screens = screener.screen_batch(states, near=near, outages=outages)
        sound = near.column("solved") & (screens.column("severity_points") <= base.severity_points + NOISE_POINTS)
        sound &= screens.column("n1_points") <= base.n1_points + SECURE_POINTS / 2
        starts |= {at: screens[row] for row, at in enumerate(waiting) if sound[row]}
        unsound = {at: screens[row] for row, at in enumerate(waiting) if not sound[row]}
        trims_pu = {at: trims_pu.get(at, 0.0) + _voltage_trim_pu(screen) for at, screen in unsound.items()}
    failed |= unsound
    return dict(sorted(starts.items()))


def _voltage_trim_pu(screen: Screen) -> float:
    """The base case's voltage set-points suit its own load. This shift of them all suits the screen's hour better."""
    if not 0 < screen.severity_points < np.inf:
        return 0.0
    buses, live = screen.screener.grid.buses, screen.live
    under_pu, over_pu = (buses.min_vm_pu - screen.vm_pu)[live], (screen.vm_pu - buses.max_vm_pu)[live]
    up, down = (np.ceil(past_pu.max(initial=0) / _TRIM_STEP_PU - 1e-3) for past_pu in (under_pu, over_pu))
    return float((up - down) * _TRIM_STEP_PU)


def balanced(screener: Screener, present: Screen) -> State:
    """The state with its area control error shared among the running units."""
    state = present.state.copy()
    follow_load(screener.network, state, float(sum(shortfalls_mw(screener, present).values())))
    return state


@kernel
def _towards(base: float, hour: float, reach: float) -> float:
    return reach * hour + (1 - reach) * base


@cached(error_model="numpy")
def _move_to_hours(
    network: Network,
    states: States,
    conditions: tuple[Floats, Floats],
    reach: float,
    steps_per_mw: float,
    running: Ints,
    ramps: float,
    shifts: Floats,
    base_losses_mw: float,
) -> None:
    """From the base case: scale the loads, give the plants their weather, idle the storage, shift each unit, and
    balance. Losses go with the square of the load.
    """
    shares, available_mw = conditions
    for env in range(len(states)):
        state, base_load_mw, load_mw, shifted_mw = states[env], 0.0, 0.0, 0.0
        for load in range(len(state.demand_mw)):
            base_load_mw += state.demand_mw[load]
            demand_mw = state.demand_mw[load] * _towards(1.0, shares[env, load % shares.shape[1]], reach)
            set_demand(state, load, np.trunc(demand_mw * steps_per_mw) / steps_per_mw)
            load_mw += state.demand_mw[load]
        for plant, base_mw in enumerate(state.available_mw):
            hour_mw = _towards(base_mw, available_mw[env, plant], reach)
            state.available_mw[plant] = np.trunc(hour_mw * steps_per_mw) / steps_per_mw
            shifted_mw += state.available_mw[plant] - base_mw
        for storage, base_mw in enumerate(state.storage_mw):
            state.storage_mw[storage] = _towards(base_mw, 0.0, reach)
            shifted_mw += state.storage_mw[storage] - base_mw
        for at in range(len(running)):
            unit = running[at]
            wanted_mw = state.setpoint_mw[unit] + ramps * network.ramp_mw[unit] * shifts[env, at]
            reached_mw = min(max(wanted_mw, network.min_mw[unit]), network.max_mw[unit])
            shifted_mw += reached_mw - state.setpoint_mw[unit]
            state.setpoint_mw[unit] = reached_mw
        more_losses_mw = base_losses_mw * ((load_mw / base_load_mw) ** 2 - 1) if base_load_mw else 0.0
        follow_load(network, state, load_mw - base_load_mw - shifted_mw + more_losses_mw)


@entry_point
def _round_setpoints(network: Network, states: States, running: Ints, steps_per_mw: float) -> None:
    for env in range(len(states)):
        for unit in running:
            rounded_mw = np.rint(states[env].setpoint_mw[unit] * steps_per_mw) / steps_per_mw
            states[env].setpoint_mw[unit] = min(max(rounded_mw, network.min_mw[unit]), network.max_mw[unit])


def with_planned_outages(screener: Screener, starts: Mapping[int, tuple[Screen, Generator]]) -> dict[int, Screen]:
    """Take out a branch that the grid can spare within its normal limits, from each start that has one."""
    by_outages: dict[int, dict[int, State]] = {}  # a large grid's starts each have their own sample
    for at, (start, rng) in starts.items():
        (flows, row), spare = start.flows_and_row, np.empty(len(start.outages), np.int64)
        if count := _find_spare_branches(screener.network, measured(flows), row, start.outages, spare):
            state = by_outages.setdefault(id(start.outages), {})[at] = start.state.copy()
            state.lock_out(screener.grid, spare.item(rng.integers(count)))
    weakened: dict[int, Screen] = {}
    for states in by_outages.values():
        near = Screens.of([starts[at][0] for at in states])
        screens = screener.screen_batch(States.of([*states.values()]), near=near, outages=near.outages)
        sound = screens.column("severity_points") <= near.column("severity_points")
        weakened |= {at: screens.of_state(row, state) for row, (at, state) in enumerate(states.items()) if sound[row]}
    return weakened


@entry_point
def _find_spare_branches(network: Network, flows: Any, row: int, outages: Ints, spare: Ints) -> int:
    island, branch_mva, solved, count = flows[0][row], flows[3][row], flows[5][row], 0
    for case in range(1, len(outages)):
        harmless = solved[case] and outages[case] < len(network.rating_mva)
        for branch in range(len(network.rating_mva)):
            harmless &= branch_mva[case, branch] <= network.rating_mva[branch]
        for bus in range(island.shape[1]):
            harmless &= (island[case, bus] == DEAD) == (island[0, bus] == DEAD)
        spare[count] = outages[case]
        count += harmless
    return count


@lru_cache(maxsize=16)
def _season(screener: Screener, series: Series) -> _Season:
    grid, shapes = screener.grid, np.transpose(series.load_shapes or [np.ones(series.hours)])
    if not (peaks := np.percentile(shapes, _PEAK_PERCENTILE, axis=0)).all():
        raise InputError("series: a load is 0 in nearly all hours of this split; fill in its gaps, or leave it out")
    shares = np.minimum(shapes / peaks, 1.0)
    total = shares @ np.bincount(np.arange(len(grid.loads)) % shares.shape[1], grid.loads.p_mw, shares.shape[1])
    busy, plants = total >= np.quantile(total, 1 - _BUSY_SHARE_OF_HOURS), grid.plants
    available_mw = np.tile(plants.available_mw, (busy.sum(), 1))  # which stays where the series has no such weather
    for plant, kind in enumerate(plants.kind):
        if kind in series.columns:
            available_mw[:, plant] = plants.max_mw[plant] * series.columns[kind][busy]
    return _Season(
        Screens.of([screener.base]),
        losses_mw(grid, screener.base),
        np.ascontiguousarray(shares[busy]),
        available_mw,
        np.flatnonzero(grid.generators.closed & ~grid.generators.stiff),
        2 - round(math.log10(screener.unit_mw)),
    )
