"""Where the faults of a state are, and which switches touch them."""

import numpy as np

from eneros_sim.arrays import Bools
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import NOT_STUCK, State


def switches_at(grid: Grid, buses: Bools) -> Bools:
    """The switches that connect something to any of these buses."""
    branches = buses[grid.branches.from_bus] | buses[grid.branches.to_bus]
    return np.concatenate([branches, buses[grid.generators.bus], buses[grid.feeds.bus]])


def fault_zone(grid: Grid, state: State) -> Bools:
    """The buses that are faulted, or tied to a faulted branch by a failed breaker."""
    zone = state.faulted_bus.copy()
    zone[state.stuck_bus[(state.stuck_bus != NOT_STUCK) & state.closed[grid.branch_switches]]] = True
    return zone


def switches_on_faults(grid: Grid, state: State) -> Bools:
    """The switches that must be open for every fault to be isolated."""
    touching = switches_at(grid, state.faulted_bus)
    touching[grid.branch_switches] |= state.faulted_branch
    return touching


def faults_isolated(grid: Grid, state: State) -> bool:
    return not (switches_on_faults(grid, state) & state.closed).any()
