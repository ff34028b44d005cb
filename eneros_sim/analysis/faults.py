"""Where the faults of a state are, and which switches touch them."""

import numpy as np

from eneros_sim.arrays import Bools
from eneros_sim.core.interlocks import mark_fault_zone
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State


def switches_at(grid: Grid, buses: Bools) -> Bools:
    """The switches that connect something to any of these buses."""
    branches = buses[grid.branches.from_bus] | buses[grid.branches.to_bus]
    return np.concatenate([branches, buses[grid.generators.bus], buses[grid.feeds.bus]])


def fault_zone(grid: Grid, state: State) -> Bools:
    """The buses that are faulted, or tied to a faulted branch by a failed breaker."""
    zone = np.empty(len(grid.buses), np.bool_)
    mark_fault_zone(state, zone)
    return zone


def switches_on_faults(grid: Grid, state: State) -> Bools:
    """The switches that must be open for every fault to be isolated."""
    touching = switches_at(grid, state.faulted_bus)
    touching[grid.branch_switches] |= state.faulted_branch
    return touching


def faults_isolated(grid: Grid, state: State) -> bool:
    return not (switches_on_faults(grid, state) & state.closed).any()
