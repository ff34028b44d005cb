"""A numeric policy's side of a step: its observation, its action mask, and the commands that its action stands for."""

from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel
from eneros_sim.core.arrangements import lower_arrangement, mark_arrangements, mark_places
from eneros_sim.core.commands import CLOSE, CURTAIL, OPEN, SET_OUTPUT, SET_STORAGE, append
from eneros_sim.core.interlocks import connected_parts, ends, has_twin, touches_fault
from eneros_sim.core.points import Points
from eneros_sim.core.protection import is_overloaded
from eneros_sim.core.storage import sustainable_mw
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import NO_OUTAGE

OBSERVATION_BOUND = 10.0
FORECAST_AT = (1, 3, 12)  # steps ahead


@kernel
def _write_flexibility(network: Network, state: State, screen: Points, movable: Ints, out: Floats) -> None:
    """Each part is empty on a grid without such equipment. `movable` are the terminals that have two busbars."""
    plants, storage = len(state.cap_mw), len(state.storage_mw)
    power = out[3 * plants :]
    busbar = power[3 * storage :]
    cooldown = busbar[len(movable) :]
    swing = cooldown[len(state.cooldown_steps) :]
    for at, available_mw in enumerate(state.available_mw):
        out[at], out[plants + at] = available_mw, state.cap_mw[at]
        out[2 * plants + at] = max(available_mw - state.cap_mw[at], 0.0)
    for at, stored_mwh in enumerate(state.stored_mwh):
        power[at], power[storage + at] = state.storage_mw[at], stored_mwh
        power[2 * storage + at] = state.first_stored_mwh[at] - stored_mwh
    for at, terminal in enumerate(movable):
        busbar[at] = state.terminal_bus[terminal] != network.normal_bus[terminal]
    for at, steps in enumerate(state.cooldown_steps):
        cooldown[at] = steps
    if network.has_inertia:
        swing[0] = swing[1] = 0.0
        for case, rocof in enumerate(screen.rocof_hz_per_s):
            swing[0], swing[1] = max(swing[0], abs(rocof)), max(swing[1], -screen.nadir_hz[case])


@kernel
def _write_entries(network: Network, state: State, screen: Points, movable: Ints, out: Floats) -> None:
    """In the order of `envs.encoder.Encoder.parts`, before scaling."""
    branches, units, buses, loads = len(screen.branch_mw), len(state.unit_bus), len(screen.vm_pu), len(state.demand_mw)
    for switch in range(len(state.closed)):
        out[switch] = state.closed[switch]
    unavailable = out[len(state.closed) :]
    faulted_bus = unavailable[branches + units :]
    flow = faulted_bus[2 * buses :]
    voltage = flow[2 * branches :]
    setpoint = voltage[buses:]
    demand = setpoint[2 * units :]
    for at in range(branches):
        # A branch that is in service has no use for its entry in "unavailable", so its trip timer counts down there.
        timer = state.overloaded_steps[at] * is_overloaded(network, screen, at)
        unavailable[at] = (state.branch_locked_out[at] | state.faulted_branch[at]) - timer
        flow[at] = screen.branch_mw[at]
        flow[branches + at] = max(100 * screen.branch_mva[at] / network.rating_mva[at], 100)
    for at in range(buses):
        dead = screen.vm_pu[at] == 0
        faulted_bus[at], faulted_bus[buses + at], voltage[at] = state.faulted_bus[at], dead, screen.vm_pu[at] + dead
    for at in range(units):
        unavailable[branches + at], setpoint[at] = state.unit_locked_out[at], state.setpoint_mw[at]
        setpoint[units + at] = network.nominal_hz + screen.deviation_hz[state.unit_bus[at]] * state.unit_closed[at]
    for at in range(loads):
        demand[at], demand[loads + at] = state.demand_mw[at], state.demand_mw[at] - screen.served_mw[at]
    demand[2 * loads], demand[2 * loads + 1] = np.log1p(screen.severity_points), np.log1p(screen.n1_points)
    _write_flexibility(network, state, screen, movable, demand[2 * loads + 2 :])


@kernel
def _write_outlook(state: State, load_mw: Floats, available_mw: Floats, steps_to_outage: Ints, out: Floats) -> None:
    """The changes that are forecast, and how near each repair and each piece of planned work is."""
    plants, elements = len(state.cap_mw), len(state.branch_closed) + len(state.unit_closed)
    available = out[len(FORECAST_AT) :]
    work = available[len(FORECAST_AT) * plants :]
    repair = work[elements:]
    for at, steps in enumerate(FORECAST_AT):
        out[at] = 0.0
        for load, demand_mw in enumerate(state.demand_mw):
            out[at] += load_mw[steps - 1, load] - demand_mw
        for plant in range(plants):
            available[at * plants + plant] = available_mw[steps - 1, plant] - state.available_mw[plant]
    for at in range(elements):
        work[at], repair[at] = _nearness(steps_to_outage[at]), _nearness(state.repair_steps[at])
    for bus, steps in enumerate(state.bus_repair_steps):
        repair[elements + bus] = _nearness(steps)


@kernel
def _nearness(steps: int) -> float:
    return 1 / steps if steps else 0.0


@cached(error_model="numpy")
def write_observations(network: Network, states: Any, screens: Any, outlook: Any, scales: Any, out: Any) -> None:
    """An entry reads 0 at its `zero`, and changes by 1 with its `one`. Any outlook comes last."""
    load_mw, available_mw, steps_to_outage = outlook
    zero, one, movable, outlook_at = scales
    readings = np.empty(len(zero))
    for env in range(len(states)):
        _write_entries(network, states[env], screens[env], movable, readings)
        if outlook_at < len(zero):
            _write_outlook(states[env], load_mw[env], available_mw[env], steps_to_outage[env], readings[outlook_at:])
        for at in range(len(zero)):
            out[env, at] = min(max((readings[at] - zero[at]) / one[at], -OBSERVATION_BOUND), OBSERVATION_BOUND)


@entry_point
def lower_dispatch(network: Network, states: Any, shares: Floats, ramp_mw: Floats, commands: Any) -> None:
    """For units, then plants, then storage. A move stops at the end of the range, and what cannot move ignores it."""
    units, plants = len(network.min_mw), len(network.plant_max_mw)
    for env in range(len(states)):
        state = states[env]
        for at in range(len(ramp_mw)):
            change_mw = min(max(shares[env, at], -1.0), 1.0) * ramp_mw[at]
            if at < units:
                operation, element, now_mw = int(SET_OUTPUT), at, state.setpoint_mw[at]
                change_mw *= state.unit_closed[at]
                p_mw = min(max(now_mw + change_mw, network.min_mw[at]), network.max_mw[at])
            elif at < units + plants:
                operation, element, now_mw = int(CURTAIL), at - units, state.cap_mw[at - units]
                p_mw = _next_cap_mw(network, state, element, change_mw)
            else:
                operation, element = int(SET_STORAGE), at - units - plants
                now_mw, (low_mw, high_mw) = state.storage_mw[element], sustainable_mw(network, state, element)
                p_mw = min(max(now_mw + change_mw, low_mw), high_mw)
            if change_mw and p_mw != now_mw:
                append(commands, env, operation, element, p_mw)


@kernel
def _next_cap_mw(network: Network, state: State, plant: int, change_mw: float) -> float:
    """A plant that is to give all that it can is released, so that it follows the weather again."""
    p_mw = max(min(state.cap_mw[plant], state.available_mw[plant]) + change_mw, 0.0)
    if p_mw < state.available_mw[plant]:
        return float(p_mw)
    return float(network.plant_max_mw[plant] if change_mw > 0 else state.cap_mw[plant])


@cached()
def lower_switching(network: Network, states: Any, choices: Ints, tables: Any, commands: Any) -> None:
    """Closing a feed opens the load's other one first, since the two may never run in parallel."""
    opens, closes = int(OPEN), int(CLOSE)
    exchanges, terminals, apart = tables
    places = np.empty(len(network.normal_bus) + 1, np.int64)
    for env in range(len(states)):
        state, switch = states[env], choices[env] - 1
        first_feed = len(state.branch_closed) + len(state.unit_closed)
        at = switch - len(state.closed) - len(exchanges)
        if at >= 0:
            if at < len(apart):
                mark_places(network, state, places)
                lower_arrangement(places, terminals[at], apart[at], commands, env)
        elif switch >= len(state.closed):
            append(commands, env, opens, exchanges[switch - len(state.closed), 0], 0.0)
            append(commands, env, closes, exchanges[switch - len(state.closed), 1], 0.0)
        elif switch >= 0:
            for feed in range(len(state.feed_closed) if switch >= first_feed and not state.closed[switch] else 0):
                if state.feed_closed[feed] and network.feed_load[feed] == network.feed_load[switch - first_feed]:
                    append(commands, env, opens, first_feed + feed, 0.0)
            append(commands, env, opens if state.closed[switch] else closes, switch, 0.0)


@kernel
def _mark_seen_fault_zone(state: State, screen: Points, zone: Bools) -> None:
    """The observation does not say which breaker has failed, only that it has left a bus dead and tied to the fault."""
    for bus in range(len(zone)):
        zone[bus] = state.faulted_bus[bus]
    for branch in range(len(state.branch_closed)):
        if state.faulted_branch[branch] and state.branch_closed[branch]:
            for bus in (state.from_bus[branch], state.to_bus[branch]):
                zone[bus] |= screen.vm_pu[bus] == 0


@cached()
def write_masks(network: Network, states: Any, screens: Any, tables: Any, out: Bools) -> None:
    """The switching actions that nothing in the observation rules out. It does not show a feed's lock-out."""
    zone = np.empty(len(states[0].faulted_bus), np.bool_)
    exchanges, terminals, _ = tables
    places = np.empty(len(network.normal_bus) + 1, np.int64)
    for env in range(len(states)):
        state, allowed = states[env], out[env, 1:]
        _mark_seen_fault_zone(state, screens[env], zone)
        out[env, 0], first_feed = True, len(state.branch_closed) + len(state.unit_closed)
        for switch in range(len(state.closed)):
            barred = touches_fault(state, zone, switch) or (switch < first_feed and state.locked_out[switch])
            allowed[switch] = state.closed[switch] or not barred
        for at in range(len(exchanges)):
            branch, tie = exchanges[at, 0], exchanges[at, 1]
            possible = (
                allowed[tie] and not state.closed[tie] and state.closed[branch] and not state.faulted_branch[branch]
            )
            if possible:
                part = connected_parts(state, branch)
                possible = part[state.from_bus[tie]] != part[state.to_bus[tie]]
            allowed[len(state.closed) + at] = possible
        if len(terminals):
            mark_places(network, state, places)
            mark_arrangements(network, state, zone, places, tables, allowed[len(state.closed) + len(exchanges) :])
        if network.radial:
            part = connected_parts(state, int(NO_OUTAGE))
            for branch in range(len(state.branch_closed)):
                first, second = ends(state, branch)
                allowed[branch] &= (
                    state.closed[branch] or part[first] != part[second] or has_twin(state, branch, first, second)
                )
