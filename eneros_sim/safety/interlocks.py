"""The words of the interlocks in `core.interlocks`, and the synchronising check, which takes a power flow."""

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screener
from eneros_sim.core import interlocks
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.safety.verdict import Objection

MOST_SLIP_HZ = 0.1


def closing_objection(screener: Screener, state: State, switch: int) -> Objection | None:
    """It is judged on the state just before the switch closes."""
    grid = screener.grid
    match interlocks.interlock(screener.network, state, switch):
        case interlocks.ONTO_OWN_FAULT, _, _:
            rule, problem = "onto_fault", "energises its own fault: leave it open."
        case interlocks.ONTO_FAULTED_BUS, bus, _:
            rule, problem = "onto_fault", _onto_faulted_bus(grid, state, bus)
        case interlocks.PARALLEL_FEEDS, feed, _:
            rule, problem = "parallel_feeds", f"feeds its load from two buses: open {grid.feeds.names[feed]} first."
        case interlocks.LOOP, _, _:
            rule = "loop"
            problem = "makes a loop in a grid that must stay radial: first open another branch of that loop."
        case interlocks.JOINS_UNITS, _, _ if slip := out_of_step(
            screener, state, state.from_bus[switch], state.to_bus[switch]
        ):
            rule = "out_of_step"
            problem = f"{slip}: balance both first, or close branches before the units behind them."
        case _:
            return None
    return Objection("interlock", rule, f"Closing {grid.switches.names[switch]} {problem}", grid.switches.names[switch])


def joins_units(screener: Screener, state: State, switch: int) -> bool:
    """Whether closing a switch joins two parts of the grid that each have a unit connected."""
    return interlocks.interlock(screener.network, state, switch)[2]


def _onto_faulted_bus(grid: Grid, state: State, bus: int) -> str:
    if state.faulted_bus[bus]:
        return f"closes onto the fault at {grid.buses.names[bus]}: leave it open."
    line = grid.branches.names[np.argmax((state.stuck_bus == bus) & state.branch_closed)]
    return f"closes onto the fault on {line}, which is still connected to {grid.buses.names[bus]}: open {line} first."


def out_of_step(screener: Screener, state: State, first_bus: int, second_bus: int) -> str | None:
    """Why these buses must not be joined, if they must not."""
    ends, present = [first_bus, second_bus], screener.screen(state, outages=PRESENT_ONLY)
    if not present.live[ends].all():
        return None
    if not present.solved:
        return "joins two live islands, one of which has no steady state"
    first_hz, second_hz = screener.grid.frequency.nominal_hz + present.deviation_hz[ends]
    if abs(first_hz - second_hz) <= MOST_SLIP_HZ:
        return None
    return f"joins live islands at {first_hz:.2f} and {second_hz:.2f} Hz, over {MOST_SLIP_HZ} Hz apart"
