"""What a switch must not be closed onto, judged on the state just before it closes."""

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screener
from eneros_sim.core.faults import fault_zone, switches_at
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import DEAD
from eneros_sim.powerflow.islands import find_islands
from eneros_sim.safety.verdict import Objection

MOST_SLIP_HZ = 0.1


def closing_objection(screener: Screener, state: State, switch: int) -> Objection | None:
    name = screener.grid.switches.names[switch]
    for rule, interlock in _INTERLOCKS.items():
        if problem := interlock(screener, state, switch):
            return Objection("interlock", rule, f"Closing {name} {problem}", name)
    return None


def _onto_fault(screener: Screener, state: State, switch: int) -> str | None:
    grid = screener.grid
    if switch < len(grid.branches) and state.faulted_branch[switch]:
        return "energises its own fault: leave it open."
    for bus in np.flatnonzero(fault_zone(grid, state)):
        if not switches_at(grid, np.arange(len(grid.buses)) == bus)[switch]:
            continue
        if state.faulted_bus[bus]:
            return f"closes onto the fault at {grid.buses.names[bus]}: leave it open."
        line = grid.branches.names[np.argmax((state.stuck_bus == bus) & state.closed[grid.branch_switches])]
        return (
            f"closes onto the fault on {line}, which is still connected to {grid.buses.names[bus]}: open {line} first."
        )
    return None


def _parallel_feeds(screener: Screener, state: State, switch: int) -> str | None:
    grid = screener.grid
    feed = switch - grid.feed_switches.start
    if feed < 0:
        return None
    others = np.flatnonzero(state.closed[grid.feed_switches] & (grid.feeds.load == grid.feeds.load[feed]))
    return f"feeds its load from two buses: open {grid.feeds.names[others[0]]} first." if len(others) else None


def joins_units(screener: Screener, state: State, switch: int) -> bool:
    """Whether closing a switch joins two parts of the grid that each have a unit connected."""
    grid = screener.grid
    if switch >= len(grid.branches):
        return False
    part = find_islands(grid, state.closed[grid.branch_switches] & ~state.faulted_branch)
    ends = {part[grid.branches.from_bus[switch]], part[grid.branches.to_bus[switch]]}
    return len(ends & set(part[grid.generators.bus[state.closed[grid.generator_switches]]])) == 2


def _ends_joined(screener: Screener, state: State, branch: int) -> bool:
    grid = screener.grid
    part = find_islands(grid, state.closed[grid.branch_switches] & ~state.faulted_branch)
    return bool(part[grid.branches.from_bus[branch]] == part[grid.branches.to_bus[branch]])


def _loop(screener: Screener, state: State, switch: int) -> str | None:
    if screener.grid.radial and switch < len(screener.grid.branches) and _ends_joined(screener, state, switch):
        return "makes a loop in a grid that must stay radial: first open another branch of that loop."
    return None


def _out_of_step(screener: Screener, state: State, switch: int) -> str | None:
    grid = screener.grid
    if not joins_units(screener, state, switch):
        return None
    ends = [grid.branches.from_bus[switch], grid.branches.to_bus[switch]]
    flows = screener.screen(state, outages=PRESENT_ONLY).flows()
    if (flows.island[ends] == DEAD).any():
        return None
    repair = "balance both first, or close branches before the units behind them."
    if not flows.solved:
        return f"joins two live islands, one of which has no steady state: {repair}"
    first_hz, second_hz = grid.frequency.nominal_hz + flows.deviation_hz[ends]
    if abs(first_hz - second_hz) <= MOST_SLIP_HZ:
        return None
    return f"joins live islands at {first_hz:.2f} and {second_hz:.2f} Hz, over {MOST_SLIP_HZ} Hz apart: {repair}"


_INTERLOCKS = {"onto_fault": _onto_fault, "parallel_feeds": _parallel_feeds, "loop": _loop, "out_of_step": _out_of_step}
