"""From states to the cases that an engine solves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Ints
from eneros_sim.compiled import entry_point, kernel
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import Network, network_of
from eneros_sim.physics.state import State, States, same_bytes
from eneros_sim.powerflow.engine import Adjustments, Cases, CheckedCases, WarmStart


def cases_of(
    grid: Grid, states: States | Sequence[State], outages: Ints, start: WarmStart | Complexes | None = None
) -> Cases:
    states, network = states if isinstance(states, States) else States.of(states), network_of(grid)
    if states.sizes != network.sizes:
        raise ValueError(f"these states are not of {grid.name}: they have {states.sizes}")
    count, (buses, branches, units, *_) = len(states), states.sizes
    on = np.empty((count, branches), np.bool_), np.empty((count, units), np.bool_)
    arrays = *on, np.empty((count, units)), np.empty((count, units)), np.empty((count, buses)), np.empty((count, buses))
    terminals = grid.branches.from_bus, grid.branches.to_bus, grid.generators.bus
    adjusted, rewired, finite = _write_cases(network, states, terminals, arrays)
    if rewired:
        raise ValueError(
            f"the engines solve each branch and unit of {grid.name} only at the bus that the grid gives it"
        )
    adjustments = Adjustments._make(states.column(name).copy() for name in Adjustments._fields) if adjusted else None
    sound = finite and not adjusted and outages.dtype == np.int64 and (start is None or type(start) is WarmStart)
    return (CheckedCases if sound else Cases)(*arrays, outages, start, adjustments)


@kernel
def _write_loads(network: Network, state: State, load_mw: Any, load_mvar: Any) -> None:
    total_mw = 0.0
    for demand_mw in state.demand_mw:
        total_mw += demand_mw
    unmetered = 1 + state.imbalance_mw / total_mw if state.imbalance_mw else 1.0
    for bus in range(len(load_mw)):
        load_mw[bus] = load_mvar[bus] = 0.0
    for feed in range(len(state.feed_closed)):
        if state.feed_closed[feed]:
            load, bus = network.feed_load[feed], state.feed_bus[feed]
            demand_mw, shed_mw = state.demand_mw[load], state.shed_mw[load]
            load_mw[bus] += (demand_mw - shed_mw) * unmetered
            load_mvar[bus] += state.demand_mvar[load] * (1 - shed_mw / demand_mw if shed_mw else 1.0)


@entry_point
def _write_cases(network: Network, states: States, terminals: Any, arrays: Any) -> tuple[bool, bool, bool]:
    """Returns whether any state adjusts taps, shunts or injections, any moves a terminal, and all are finite."""
    branch_on, generator_on, setpoint_mw, setpoint_vm_pu, load_mw, load_mvar = arrays
    adjusted, rewired, total = False, False, 0.0
    for env in range(len(states)):
        state = states[env]
        for branch in range(len(state.branch_closed)):
            # A faulted branch that is still closed hangs on a failed breaker, and its far end is open.
            branch_on[env, branch] = state.branch_closed[branch] and not state.faulted_branch[branch]
            adjusted |= state.tap_ratio[branch] != 1
            rewired |= state.from_bus[branch] != terminals[0][branch] or state.to_bus[branch] != terminals[1][branch]
        for unit in range(len(state.unit_closed)):
            generator_on[env, unit] = state.unit_closed[unit]
            setpoint_mw[env, unit], setpoint_vm_pu[env, unit] = state.setpoint_mw[unit], state.setpoint_vm_pu[unit]
            total += state.setpoint_mw[unit] + state.setpoint_vm_pu[unit]
            rewired |= state.unit_bus[unit] != terminals[2][unit]
        for bus in range(len(state.shunt_mvar)):
            adjusted |= state.shunt_mvar[bus] != 0 or state.injection_mw[bus] != 0
        for bus in state.feed_bus:
            rewired |= not 0 <= bus < len(state.shunt_mvar)
        if not rewired:
            _write_loads(network, state, load_mw[env], load_mvar[env])
        for bus in range(load_mw.shape[1]):
            total += load_mw[env, bus] + load_mvar[env, bus]
    return adjusted, rewired, abs(total) < np.inf


@entry_point
def find_changes(
    states: States, near: States, near_cases: int, comparable: bool, changed: Ints, first: Ints, by_outage: Bools
) -> int:
    """List and count the environments that must be solved, and fill in their `WarmStart`. `near` may be one for all."""
    count, one_each = 0, len(near) == len(states)
    for env in range(len(states)):
        state, other = states[env], near[env * one_each]
        if not (comparable and same_bytes(state.flow_inputs, other.flow_inputs)):
            changed[count], first[count] = env, env * one_each * near_cases
            by_outage[count] = comparable and same_bytes(state.configuration, other.configuration)
            count += 1
    return count
