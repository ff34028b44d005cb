"""What a switch must not be closed onto. The gateway, the action mask and the search for moves all ask here."""

import numpy as np

from eneros_sim.arrays import Bools, Ints
from eneros_sim.compiled import cached, entry_point, kernel
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import NOT_STUCK, State
from eneros_sim.powerflow.engine import NO_OUTAGE
from eneros_sim.powerflow.islands import connect

# The last is no objection yet: it takes a power flow to say whether the two islands are in step.
FREE, ONTO_OWN_FAULT, ONTO_FAULTED_BUS, PARALLEL_FEEDS, LOOP, JOINS_UNITS = range(6)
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
    elif is_branch and network.radial and part[first] == part[second]:
        code = LOOP
    else:
        code = JOINS_UNITS if joins_units else FREE
    return code, other if code == PARALLEL_FEEDS else bus, joins_units


@entry_point
def mark_closable(state: State, zone: Bools, out: Bools) -> None:
    """The open switches that are in service, and clear of every fault."""
    for switch in range(len(out)):
        out[switch] = not (state.closed[switch] or state.locked_out[switch] or touches_fault(state, zone, switch))
