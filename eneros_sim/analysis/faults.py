"""Where the faults of a state are, and which switches touch them."""

import numpy as np

from eneros_sim.arrays import Bools
from eneros_sim.core.interlocks import mark_fault_zone
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State


def switches_at(grid: Grid, buses: Bools, state: State | None = None) -> Bools:
    """The switches that connect something to any of these buses, in a state or else with no substation split."""
    touching, branches = buses[state.terminal_bus if state else grid.terminal_bus], len(grid.branches)
    touching[branches : 2 * branches] |= touching[:branches]
    return touching[branches : branches + len(grid.switches)]


def fault_zone(grid: Grid, state: State) -> Bools:
    """The buses that are faulted, or tied to a faulted branch by a failed breaker."""
    zone = np.empty(len(grid.buses), np.bool_)
    mark_fault_zone(state, zone)
    return zone


def switches_on_faults(grid: Grid, state: State) -> Bools:
    """The switches that must be open for every fault to be isolated."""
    touching = switches_at(grid, state.faulted_bus, state)
    touching[grid.branch_switches] |= state.faulted_branch
    return touching


def faults_isolated(grid: Grid, state: State) -> bool:
    return not (switches_on_faults(grid, state) & state.closed).any()
