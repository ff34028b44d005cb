"""Finds set-points that balance at nominal frequency, break no limit, and survive as many outages as they can."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.derive.program import Cut, Movable, SuccessiveLp, broken_limits
from eneros_sim.analysis.outages import screen_outages
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.core.cases import cases_of
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import POINT_HZ, POINT_HZ_PER_S, SECURE_POINTS, counted, readings
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import DEAD

MOST_BUSES_TO_SECURE = 1000  # above this, or on pandapower's engine, the dispatch is not moved for outages
_MOST_ROUNDS = 4
_MOST_BALANCING_STEPS = 12
_NOMINAL_HZ = 1e-6
_FIRST_GUESS_OF_LOSSES = 0.02
_CUTS_FOR_AN_OUTAGE = 3


class Security(NamedTuple):
    """What single outages do to a dispatch."""

    insecure: Ints
    cut_off_load: Ints  # those of them that leave load with no source
    worst_mva: Floats  # [branch]
    cuts: list[Cut]


def present_of(grid: Grid) -> Screen:
    return Screener(grid).screen(State.initial(grid), outages=PRESENT_ONLY)


def _with_setpoints(grid: Grid, setpoint_mw: Floats, setpoint_vm_pu: Floats) -> Grid:
    return replace(grid, generators=replace(grid.generators, setpoint_mw=setpoint_mw, setpoint_vm_pu=setpoint_vm_pu))


def balanced(grid: Grid, movable: Movable) -> Grid:
    """The file's slack takes up each island's difference as far as it can, and the others the rest by their room."""
    screener, state, units = Screener(grid), State.initial(grid), grid.generators
    state.setpoint_mw = np.where(units.stiff, units.setpoint_mw, units.setpoint_mw.clip(units.min_mw, units.max_mw))
    for step in range(_MOST_BALANCING_STEPS):
        present = screener.screen(state, outages=PRESENT_ONLY)
        flows, state = present.flows(), state.copy()
        if present.solved:
            state.setpoint_mw = np.where(units.stiff & units.closed, flows.generator_mw, state.setpoint_mw)
        if np.abs(flows.deviation_hz).max() < _NOMINAL_HZ if present.solved else step > 0:
            break
        for island in np.unique(flows.island[flows.island != DEAD]):
            inside = flows.island == island
            running = units.closed & inside[units.bus]
            if not (running & units.stiff).any():
                lack_mw = _lack_mw(grid, present, inside, running)
                for group in (movable.slack, ~movable.slack):
                    lack_mw -= _share(grid, state.setpoint_mw, running & movable.mw & group, lack_mw)
    return _with_setpoints(grid, state.setpoint_mw.copy(), units.setpoint_vm_pu)


def _lack_mw(grid: Grid, present: Screen, inside: Bools, running: Bools) -> float:
    """What one island's set-points lack of its load and losses at nominal frequency."""
    flows = present.flows()
    load_mw = cases_of(grid, [present.state], PRESENT_ONLY).load_mw[0, inside].sum()
    if present.solved:
        damped_mw = load_mw * grid.frequency.load_damping_per_hz * flows.deviation_hz[inside][0]
        needed_mw = flows.generator_mw[running].sum() - damped_mw
    else:
        needed_mw = load_mw * (1 + _FIRST_GUESS_OF_LOSSES) - grid.base_injection_mva.real[inside].sum()
    return float(needed_mw - present.state.setpoint_mw[running].sum())


def _share(grid: Grid, setpoint_mw: Floats, group: Bools, lack_mw: float) -> float:
    """Moves the group's set-points by up to `lack_mw` in all, and returns by how much."""
    room_mw = ((grid.generators.max_mw if lack_mw > 0 else grid.generators.min_mw) - setpoint_mw)[group]
    share = min(lack_mw / room_mw.sum(), 1.0) if room_mw.sum() else 0.0
    setpoint_mw[group] += share * room_mw
    return float(share * room_mw.sum())


def redispatched(grid: Grid, movable: Movable, cuts: Sequence[Cut] = ()) -> Grid:
    setpoint_mw, setpoint_vm_pu = SuccessiveLp(grid, present_of(grid), movable).solve(cuts)
    return balanced(_with_setpoints(grid, setpoint_mw, setpoint_vm_pu), movable)


def within_limits(grid: Grid, movable: Movable) -> Grid:
    """The balanced grid, with its set-points moved only if it then breaks a limit."""
    best = balanced(grid, movable)
    for _ in range(2):
        if not (before := present_of(best)).severity_points:
            break
        moved = redispatched(best, movable)
        after = present_of(moved)
        if after.severity_points >= before.severity_points or _breaks_another_limit(after, before):
            break
        best = moved
    return best


def _breaks_another_limit(after: Screen, before: Screen) -> bool:
    return bool((broken_limits(after) & ~broken_limits(before)).any())


def secured(grid: Grid, movable: Movable) -> tuple[Grid, Security]:
    """Of a few rounds that each add the limits which outages broke, the one with the fewest insecure outages."""
    best, security = grid, security_of(grid)
    if len(grid.buses) > MOST_BUSES_TO_SECURE or grid.unmodelled or not (movable.mw.any() or movable.vm_pu.any()):
        return best, security
    cuts, latest, before = [], security, present_of(grid)
    allowed_points = before.severity_points + SECURE_POINTS / 10
    for _ in range(_MOST_ROUNDS):
        if not latest.cuts:
            break
        cuts += latest.cuts
        grid = redispatched(grid, movable, cuts)
        if not (present := present_of(grid)).solved:
            break
        latest = security_of(grid)
        no_worse = present.severity_points <= allowed_points and not _breaks_another_limit(present, before)
        if no_worse and len(latest.insecure) < len(security.insecure):
            best, security = grid, latest
    return best, security


def security_of(grid: Grid) -> Security:
    screener, present = Screener(grid), present_of(grid)
    none = np.zeros(0, np.int64)
    total = Security(none, none, present.flows().branch_mva, [])
    for part in screen_outages(screener, present, grid.contingencies, partial(_security, screener)):
        total = Security(
            np.concatenate([total.insecure, part.insecure]),
            np.concatenate([total.cut_off_load, part.cut_off_load]),
            np.maximum(total.worst_mva, part.worst_mva),
            total.cuts + part.cuts,
        )
    return total


def _security(screener: Screener, screen: Screen) -> Security:
    insecure, cuts_off = screen.outage_points > 0, screen.lost_mw > 0
    curable = insecure & ~cuts_off & screen.by_case.solved & (len(screener.grid.buses) <= MOST_BUSES_TO_SECURE)
    return Security(
        screen.outages[insecure],
        screen.outages[cuts_off],
        screen.by_case.branch_mva.max(axis=0),
        [cut for case in np.flatnonzero(curable).tolist() for cut in _cuts(screener, screen, case)],
    )


def _cuts(screener: Screener, screen: Screen, case: int) -> list[Cut]:
    """The worst readings after one outage, each as a linear function of the base case."""
    grid, limits, before, after = screener.grid, screener.limits, screen.flows(), screen.flows(case)
    branches, outage, values = len(grid.branches), int(screen.outages[case]), readings(after)
    base = np.concatenate([before.branch_mw, before.generator_mw, np.abs(before.voltage_pu)])
    past = np.maximum(values - limits.emergency_high, limits.emergency_low - values).clip(min=0)
    points = past * limits.points_per_unit * counted(after)
    cuts = []
    for reading in np.argsort(-points, kind="stable")[: min(_CUTS_FOR_AN_OUTAGE, np.count_nonzero(points))].tolist():
        if reading < branches:  # it keeps its own flow, and takes a share of what the lost element carried
            taken = (after.branch_mw - before.branch_mw)[reading] / base[outage] if base[outage] else 0.0
            slopes = {reading: 1.0, outage: float(np.clip(taken, -1, 1))}
            sign = np.sign(after.branch_mw[reading])
        elif reading < branches + len(grid.buses):  # it follows its own voltage
            slopes = {reading + len(grid.generators): 1.0}
            sign = 1.0 if values[reading] > limits.emergency_high[reading] else -1.0
        else:  # frequency is off in proportion to what the lost element carried
            slopes, sign = {outage: abs(values[reading]) / (base[outage] or np.inf)}, 1.0
        weights = {at: sign * slope * limits.points_per_unit[reading] for at, slope in slopes.items()}
        cuts.append(Cut(weights, sum(weight * base[at] for at, weight in weights.items()) - points[reading]))
    for size, limit in (  # RoCoF and nadir, in points, are in proportion to it too
        np.array([abs(screen.rocof_hz_per_s[case]), screener.network.max_rocof_hz_per_s]) / POINT_HZ_PER_S,
        np.array([-screen.nadir_hz[case], grid.frequency.emergency_band_hz]) / POINT_HZ,
    ):
        if size > limit and base[outage]:
            cuts.append(Cut({outage: size / base[outage]}, limit))
    return cuts
