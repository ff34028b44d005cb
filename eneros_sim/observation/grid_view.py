"""Builds the grid's part of a `Situation` from a screen."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from eneros_sim.analysis.faults import switches_at
from eneros_sim.analysis.finding import Finding
from eneros_sim.analysis.findings import n1_findings, swing_findings
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.sensitivity import shortfalls_mw
from eneros_sim.arrays import Bools
from eneros_sim.core.interlocks import connected_parts
from eneros_sim.core.protection import STEPS_TO_TRIP, is_overloaded
from eneros_sim.grid.model import Grid, Table
from eneros_sim.observation import flexibility
from eneros_sim.observation.situation import BranchView, BusView, FaultView, GeneratorView, IslandView, LoadView
from eneros_sim.observation.violations import violations
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE
from eneros_sim.safety.devices import reachable_mw, settable_vm_pu

_MOST_N1_FINDINGS = 50


def grid_view(screener: Screener, screen: Screen, allowed: Collection[type], first: State) -> dict[str, Any]:
    """`first` is the state in which the episode began."""
    grid = screener.grid
    vm_pu = screen.vm_pu.tolist()
    in_service = screen.state.closed[: grid.generator_switches.stop].copy()
    in_service[grid.branch_switches] &= ~screen.state.faulted_branch
    screened = int(in_service[screen.outages[1:]].sum())
    return {
        "nominal_hz": grid.frequency.nominal_hz,
        "unit_mw": screener.unit_mw,
        "radial": grid.radial,
        "severity_points": screen.severity_points,
        "n1_points": screen.n1_points,
        "n1_outages": screened,
        "n1_excluded": int(in_service.sum()) - screened,
        "violations": violations(screener, screen, allowed),
        "n1_findings": n1_findings(screener, screen, _MOST_N1_FINDINGS),
        "worst_swings": _worst_swings(screener, screen),
        "faults": _faults(grid, screen.state),
        "dead_areas": _dead_areas(grid, screen),
        "islands": _islands(screener, screen),
        "generators": _generators(grid, screen, first),
        "plants": flexibility.plants(screen),
        "storage": flexibility.storage(screen),
        "substations": flexibility.substations(screen),
        "prices": flexibility.prices(screener.network, allowed),
        "loads": _loads(grid, screen),
        "branches": _branches(grid, screen),
        "buses": [BusView(name=name, vm_pu=value or None) for name, value in zip(grid.buses.names, vm_pu, strict=True)],
    }


def _worst_swings(screener: Screener, screen: Screen) -> list[Finding]:
    """Rounded, so that of twin units the first is named."""
    steepest, lowest = int(np.abs(screen.rocof_hz_per_s).round(9).argmax()), int(screen.nadir_hz.round(9).argmin())
    return swing_findings(screener, screen, steepest)[:1] + swing_findings(screener, screen, lowest)[1:]


def _faults(grid: Grid, state: State) -> list[FaultView]:
    faults = []
    for branch in np.flatnonzero(state.faulted_branch):
        name = grid.branches.names[branch]
        faults.append(FaultView(element=name, connected_by=[name] if state.closed[branch] else []))
    for bus in np.flatnonzero(state.faulted_bus):
        closed = np.flatnonzero(switches_at(grid, np.arange(len(grid.buses)) == bus, state) & state.closed)
        faults.append(FaultView(element=grid.buses.names[bus], connected_by=[grid.switches.names[at] for at in closed]))
    return faults


def _dead_areas(grid: Grid, screen: Screen) -> list[list[str]]:
    part, dead = connected_parts(screen.state, NO_OUTAGE), ~screen.live & ~flexibility.spare_busbars(grid, screen.state)
    return [_named(grid.buses, part == first) for first in np.unique(part[dead])]


def _named(table: Table, chosen: Bools) -> list[str]:
    return [table.names[at] for at in np.flatnonzero(chosen)]


def _islands(screener: Screener, screen: Screen) -> list[IslandView]:
    grid, flows, state = screener.grid, screen.flows(), screen.state
    inertia_mws = np.where(grid.generators.stiff, np.nan, screener.network.inertia_mws)
    return [
        IslandView(
            name=grid.buses.names[first],
            frequency_hz=grid.frequency.nominal_hz + float(flows.deviation_hz[first]),
            shortfall_mw=shortfall_mw,
            generators=_named(grid.generators, running := state.unit_closed & (flows.island[state.unit_bus] == first)),
            inertia_mws=_finite(inertia_mws[running].sum()) or None,
            plants=_named(grid.plants, flows.island[state.plant_bus] == first),
            storage=_named(grid.storage, flows.island[state.storage_bus] == first),
        )
        for first, shortfall_mw in shortfalls_mw(screener, screen).items()
    ]


def _generators(grid: Grid, screen: Screen, first: State) -> list[GeneratorView]:
    units, state, flows = grid.generators, screen.state, screen.flows()
    closed, out = state.unit_closed, state.unit_locked_out
    low_mw, high_mw = np.where(closed & ~units.stiff, reachable_mw(grid, state), state.setpoint_mw)
    stopped = ~(closed | out | first.unit_closed | units.closed.all())
    spurs = _spurs(grid, screen)
    low_pu, high_pu = settable_vm_pu(grid)
    return [
        GeneratorView(
            name=name,
            bus=grid.buses.names[state.unit_bus[at]],
            status="out" if out[at] else "open" if not closed[at] else "infeed" if units.stiff[at] else "running",
            setpoint_mw=state.setpoint_mw[at],
            p_mw=flows.generator_mw[at],
            min_mw=low_mw[at],
            max_mw=high_mw[at],
            setpoint_vm_pu=state.setpoint_vm_pu[at],
            min_vm_pu=low_pu[at],
            max_vm_pu=high_pu[at],
            q_mvar=flows.generator_mvar[at],
            capacity_mw=_finite(units.max_mw[at]),
            inertia_mws=_finite(units.inertia_mws[at]),
            stopped=bool(stopped[at]),
            spur=spurs.get(at),
        )
        for at, name in enumerate(units.names)
    ]


def _spurs(grid: Grid, screen: Screen) -> dict[int, str]:
    """By unit. An outage that starts a swing has split an island, and the smaller part that stays live is the spur."""
    state, spurs = screen.state, dict[int, str]()
    for case in np.flatnonzero((screen.rocof_hz_per_s != 0) & (screen.outages < len(grid.branches))).tolist():
        branch, island = screen.outages[case], screen.flows(case).island
        parts = island[[state.from_bus[branch], state.to_bus[branch]]]
        if DEAD not in parts:
            cut_off = island[state.unit_bus] == min(parts, key=lambda part: (island == part).sum())
            spurs |= dict.fromkeys(np.flatnonzero(cut_off & state.unit_closed).tolist(), grid.branches.names[branch])
    return spurs


def _loads(grid: Grid, screen: Screen) -> list[LoadView]:
    state = screen.state
    fed_by: dict[int, str] = {}
    others: dict[int, list[str]] = {}
    for name, load, closed in zip(grid.feeds.names, grid.feeds.load.tolist(), state.feed_closed, strict=True):
        if closed:
            fed_by[load] = name
        else:
            others.setdefault(load, []).append(name)
    return [
        LoadView(
            name=name,
            p_mw=state.demand_mw[at],
            served_mw=screen.served_mw[at],
            shed_mw=state.shed_mw[at],
            fed_by=fed_by.get(at),
            other_feeds=others.get(at, []),
        )
        for at, name in enumerate(grid.loads.names)
    ]


def _branches(grid: Grid, screen: Screen) -> list[BranchView]:
    branches, state, flows = grid.branches, screen.state, screen.flows()
    closed = state.branch_closed
    status = np.select(
        [state.faulted_branch, closed, state.branch_locked_out, branches.closed],
        ["faulted", "closed", "out", "open"],
        "normally open",
    ).tolist()
    return [
        BranchView(
            name=name,
            from_bus=grid.buses.names[state.from_bus[at]],
            to_bus=grid.buses.names[state.to_bus[at]],
            closed=bool(closed[at]),
            status=status[at],
            loading_percent=100 * flows.branch_mva[at] / branches.rating_mva[at],
            p_mw=flows.branch_mw[at],
            rating_mva=(rating_mva := _finite(branches.rating_mva[at])),
            emergency_percent=rating_mva and _finite(100 * branches.emergency_rating_mva[at] / rating_mva),
            steps_to_trip=STEPS_TO_TRIP - int(state.overloaded_steps[at])
            if is_overloaded(screen.screener.network, screen, at)
            else None,
        )
        for at, name in enumerate(branches.names)
    ]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
