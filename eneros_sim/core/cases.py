"""From states to the cases that an engine solves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Ints
from eneros_sim.compiled import entry_point, kernel
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import Network, network_of
from eneros_sim.physics.state import NO_BUSBAR, State, States, same_bytes, second_busbar
from eneros_sim.powerflow.engine import Adjustments, Cases, CheckedCases, Injections, Terminals, WarmStart

_NO_INJECTIONS = np.empty((2, 0, 0))


def cases_of(
    grid: Grid, states: States | Sequence[State], outages: Ints, start: WarmStart | Complexes | None = None
) -> Cases:
    states, network = states if isinstance(states, States) else States.of(states), network_of(grid)
    if (sizes := states.sizes) != network.sizes:
        raise ValueError(f"these states are not of {grid.name}: they have {sizes}")
    count, (buses, branches, units, *_), injects = len(states), sizes, sizes.plant or sizes.storage
    on = np.empty((count, branches), np.bool_), np.empty((count, units), np.bool_)
    arrays = *on, np.empty((count, units)), np.empty((count, units)), np.empty((count, buses)), np.empty((count, buses))
    injected = np.zeros((2, count, buses)) if injects else _NO_INJECTIONS
    adjusted, split, misplaced, finite = _write_cases(network, states, arrays, injected)
    if misplaced:
        raise ValueError(f"a state of {grid.name} connects an element outside its own substation")
    adjustments = Adjustments._make(states.column(name).copy() for name in Adjustments._fields) if adjusted else None
    terminals = Terminals._make(states.column(name).copy() for name in Terminals._fields) if split else None
    sound = finite and not adjusted and outages.dtype == np.int64 and (start is None or type(start) is WarmStart)
    injections = Injections(injected[0], injected[1]) if injects else None
    return (CheckedCases if sound else Cases)(*arrays, outages, start, adjustments, injections, terminals)


@kernel
def write_loads(network: Network, state: State, load_mw: Any, load_mvar: Any) -> None:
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


@kernel
def _write_injections(network: Network, state: State, p_mw: Any, q_mvar: Any) -> float:
    """Returns their sum."""
    total = 0.0
    for plant, bus in enumerate(state.plant_bus):
        output_mw = min(state.available_mw[plant], state.cap_mw[plant])
        p_mw[bus] += output_mw
        q_mvar[bus] += output_mw * network.mvar_per_mw[plant]
        total += state.available_mw[plant] + state.cap_mw[plant]
    for storage, bus in enumerate(state.storage_bus):
        p_mw[bus] += state.storage_mw[storage]
        total += state.storage_mw[storage]
    return total


@entry_point
def _write_cases(network: Network, states: States, arrays: Any, injected: Any) -> tuple[bool, bool, bool, bool]:
    """Returns whether any state moves a tap or shunt, is split, or misplaces an element, and whether all are finite."""
    branch_on, generator_on, setpoint_mw, setpoint_vm_pu, load_mw, load_mvar = arrays
    adjusted, split, total = False, False, 0.0
    for env in range(len(states)):
        state, moved = states[env], 0
        for terminal in range(len(network.normal_bus)):
            moved += state.terminal_bus[terminal] != network.normal_bus[terminal]
        for terminal in range(len(network.normal_bus) if moved else 0):
            bus, first = state.terminal_bus[terminal], network.normal_bus[terminal]
            if bus != first and (bus == NO_BUSBAR or bus != second_busbar(network, state, first)):
                return adjusted, split, True, False
        split |= moved > 0
        for branch in range(len(state.branch_closed)):
            # A faulted branch that is still closed hangs on a failed breaker, and its far end is open.
            branch_on[env, branch] = state.branch_closed[branch] and not state.faulted_branch[branch]
            adjusted |= state.tap_ratio[branch] != 1
        for unit in range(len(state.unit_closed)):
            generator_on[env, unit] = state.unit_closed[unit]
            setpoint_mw[env, unit], setpoint_vm_pu[env, unit] = state.setpoint_mw[unit], state.setpoint_vm_pu[unit]
            total += state.setpoint_mw[unit] + state.setpoint_vm_pu[unit]
        for bus in range(len(state.shunt_mvar)):
            adjusted |= state.shunt_mvar[bus] != 0
        write_loads(network, state, load_mw[env], load_mvar[env])
        if injected.shape[1]:
            total += _write_injections(network, state, injected[0, env], injected[1, env])
        for bus in range(load_mw.shape[1]):
            total += load_mw[env, bus] + load_mvar[env, bus]
    return adjusted, split, False, abs(total) < np.inf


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
