"""What must not be closed, or moved to another busbar. The gateway, the mask and the search for moves all ask here."""

import numpy as np

from eneros_sim.arrays import Bools, Ints
from eneros_sim.compiled import cached, entry_point, kernel
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import NOT_STUCK, State, second_busbar
from eneros_sim.powerflow.engine import NO_OUTAGE
from eneros_sim.powerflow.islands import connect

# The last is no objection yet: it takes a power flow to say whether the two islands are in step.
FREE, ONTO_OWN_FAULT, ONTO_FAULTED_BUS, PARALLEL_FEEDS, LOOP, COOLING_DOWN, JOINS_UNITS = range(7)
NOWHERE = -1


@kernel
def ends(state: State, switch: int) -> tuple[int, int]:
    """The buses that a switch touches, the lower first. A unit or a feed has the same one twice."""
    unit = switch - len(state.branch_closed)
    if unit < 0:
        return min(state.from_bus[switch], state.to_bus[switch]), max(state.from_bus[switch], state.to_bus[switch])
    bus = state.unit_bus[unit] if unit < len(state.unit_bus) else state.feed_bus[unit - len(state.unit_bus)]
    return bus, bus


@entry_point
def mark_fault_zone(state: State, zone: Bools) -> None:
    """Mark the buses that are faulted, or tied to a faulted branch by a failed breaker."""
    for bus in range(len(zone)):
        zone[bus] = state.faulted_bus[bus]
    for branch in range(len(state.stuck_bus)):
        if state.stuck_bus[branch] != NOT_STUCK and state.branch_closed[branch]:
            zone[state.stuck_bus[branch]] = True


@kernel
def faulted_end(state: State, zone: Bools, switch: int) -> int:
    first, second = ends(state, switch)
    return first if zone[first] else second if zone[second] else NOWHERE


@kernel
def touches_fault(state: State, zone: Bools, switch: int) -> bool:
    return (switch < len(state.faulted_branch) and state.faulted_branch[switch]) or faulted_end(
        state, zone, switch
    ) >= 0


@kernel
def other_feed(network: Network, state: State, feed: int) -> int:
    """The first closed feed of the same load."""
    for other in range(len(state.feed_closed)):
        if state.feed_closed[other] and network.feed_load[other] == network.feed_load[feed]:
            return other
    return NOWHERE


@cached()
def connected_parts(state: State, without_branch: int) -> Ints:
    """For each bus, the lowest bus that closed and healthy branches join it to."""
    conducts, part = np.empty(len(state.branch_closed), np.bool_), np.empty(len(state.faulted_bus), np.int64)
    for branch in range(len(conducts)):
        conducts[branch] = state.branch_closed[branch] and not state.faulted_branch[branch]
    connect(state.from_bus, state.to_bus, conducts, without_branch, part)
    return part


@kernel
def _has_unit(state: State, part: Ints, bus: int) -> bool:
    found = False
    for unit in range(len(state.unit_closed)):
        found |= state.unit_closed[unit] and part[state.unit_bus[unit]] == part[bus]
    return found


@kernel
def has_twin(state: State, branch: int, first: int, second: int) -> bool:
    """Whether another branch conducts between these buses, the lower first. Parallel circuits are no loop."""
    found = False
    for other in range(len(state.branch_closed)):
        conducts = state.branch_closed[other] and not state.faulted_branch[other]
        found |= conducts and other != branch and ends(state, other) == (first, second)
    return found


@cached()
def interlock(network: Network, state: State, switch: int) -> tuple[int, int, bool]:
    """The first interlock against closing an open switch, the bus or feed to blame, and whether it joins units."""
    is_branch, feed = switch < len(state.branch_closed), switch - len(state.branch_closed) - len(state.unit_closed)
    zone, part = np.empty(len(state.faulted_bus), np.bool_), connected_parts(state, int(NO_OUTAGE))
    mark_fault_zone(state, zone)
    first, second = ends(state, switch)
    joins_units = part[first] != part[second] and _has_unit(state, part, first) and _has_unit(state, part, second)
    bus, other = faulted_end(state, zone, switch), other_feed(network, state, feed) if feed >= 0 else NOWHERE
    if is_branch and state.faulted_branch[switch]:
        code = ONTO_OWN_FAULT
    elif bus != NOWHERE:
        code = ONTO_FAULTED_BUS
    elif other != NOWHERE:
        code = PARALLEL_FEEDS
    elif is_branch and network.radial and part[first] == part[second] and not has_twin(state, switch, first, second):
        code = LOOP
    else:
        code = JOINS_UNITS if joins_units else FREE
    return code, other if code == PARALLEL_FEEDS else bus, joins_units


@kernel
def switch_of(state: State, terminal: int) -> int:
    """Past the last switch for a plant or a storage unit."""
    return terminal - len(state.branch_closed) * (terminal >= len(state.branch_closed))


@kernel
def is_on_load(state: State, terminal: int) -> bool:
    """Plants and storage have no switch here: their own protection takes them off a faulted busbar."""
    switch = switch_of(state, terminal)
    return bool(
        state.closed[switch] if switch < len(state.closed) else not state.faulted_bus[state.terminal_bus[terminal]]
    )


@cached()
def busbar_interlock(network: Network, now: State, state: State, terminal: int) -> tuple[int, bool]:
    """The first interlock against moving a terminal to its other busbar, and whether it moves on load.

    A move on load needs the bus coupler closed, which joins the two busbars for a moment.
    """
    branches, first = len(state.branch_closed), network.normal_bus[terminal]
    second, zone = second_busbar(network, state, first), np.empty(len(state.faulted_bus), np.bool_)
    target = first + second - state.terminal_bus[terminal]
    mark_fault_zone(state, zone)
    if not is_on_load(state, terminal):
        has_switch = switch_of(state, terminal) < len(state.closed)
        return ONTO_FAULTED_BUS if zone[target] and not has_switch else FREE, False
    if zone[first] or zone[second]:
        return ONTO_FAULTED_BUS, True
    if now.cooldown_steps[second - len(zone)]:
        return COOLING_DOWN, True
    if network.radial and terminal < 2 * branches:
        branch = terminal % branches
        part, far = connected_parts(state, branch), state.terminal_bus[(terminal + branches) % (2 * branches)]
        if part[far] == part[target] and not has_twin(state, branch, min(far, target), max(far, target)):
            return LOOP, True
    part = connected_parts(state, int(NO_OUTAGE))
    joins_units = part[first] != part[second] and _has_unit(state, part, first) and _has_unit(state, part, second)
    return JOINS_UNITS if joins_units else FREE, True


@entry_point
def mark_closable(state: State, zone: Bools, out: Bools) -> None:
    """The open switches that are in service, and clear of every fault."""
    for switch in range(len(out)):
        out[switch] = not (state.closed[switch] or state.locked_out[switch] or touches_fault(state, zone, switch))
