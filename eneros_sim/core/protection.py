"""What trips next: fault clearing, under-frequency load shedding (UFLS) and overload relays.

`analysis.cascade` repeats these kernels, with a power flow after each trip, until nothing more trips.
"""

import numpy as np

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel, portable
from eneros_sim.core.cases import write_loads
from eneros_sim.core.frequency import GOVERNOR, STAGES_BELOW_BAND_HZ, Balance, Disturbance, Shedding, swing
from eneros_sim.core.interlocks import NOWHERE, ends, faulted_end, mark_fault_zone, other_feed, touches_fault
from eneros_sim.core.points import Points
from eneros_sim.physics.network import Network
from eneros_sim.physics.records import Record, Records, field
from eneros_sim.physics.state import NOT_STUCK, State, States, open_switch, same_bytes
from eneros_sim.powerflow.engine import DEAD

INSTANT_TRIP_LOADING = 1.5
STEPS_TO_TRIP = 2
SHED_STAGE = 0.1
MOST_SHED_STAGES = len(STAGES_BELOW_BAND_HZ) - 1

NO_TRIP, OUT_OF_STEP, FAULT, PARALLELED_FEEDS, UNDER_FREQUENCY, COLLAPSE, OVERLOAD, NADIR = range(8)


class Relays(Record):
    """One environment's next trip, and what its relays remember within a step."""

    cause: int = field(int)
    opens: Bools = field(bool, "switch")
    shed_mw: Floats = field(float, "load")
    blacks_out: bool = field(bool)
    loading: float = field(float)  # of an overloaded branch, as a share of its rating
    failing_buses: Bools = field(bool, "bus")
    shed_stages: Ints = field(int, "bus")
    out_of_step: Ints = field(int, "switch")  # given: 1, 2 and so on for those that were closed out of step
    collapsed_island: int = field(int)  # given, where the power flow has no solution
    swinging: bool = field(bool)  # a sudden change waits for a power flow. The next three are from just before it.
    start_mw: Floats = field(float, "unit")
    start_hz: Floats = field(float, "bus")
    start_stages: Ints = field(int, "bus")
    tripped_stages: Ints = field(int, "bus")  # these two are of the last swing, at each island's first bus
    nadir_hz: Floats = field(float, "bus")


@portable
def is_overloaded(network: Network, screen: Points, branch: int) -> bool:
    """Whether a branch's trip timer runs."""
    return bool(screen.branch_mva[branch] > network.emergency_rating_mva[branch])


@kernel
def _reset(relays: Relays) -> None:
    relays.cause, relays.blacks_out = NO_TRIP, False
    for switch in range(len(relays.opens)):
        relays.opens[switch] = False
    for load in range(len(relays.shed_mw)):
        relays.shed_mw[load] = 0.0


@kernel
def _open(state: State, relays: Relays, switch: int, cause: int) -> None:
    if state.closed[switch]:
        relays.opens[switch], relays.cause = True, cause


@kernel
def _clear_faults(state: State, zone: Bools, relays: Relays) -> None:
    """The nearest working breakers around each fault open. A load feeds no fault, so its feeder stays closed."""
    mark_fault_zone(state, zone)
    branches = len(state.branch_closed)
    for switch in range(branches + len(state.unit_closed)):
        if touches_fault(state, zone, switch) and (switch >= branches or state.stuck_bus[switch] == NOT_STUCK):
            _open(state, relays, switch, int(FAULT))


@cached()
def find_short_circuits(network: Network, states: States, all_relays: Records[Relays]) -> int:
    """Set each environment's next trip among those that need no power flow, and count those that have one."""
    count, zone = 0, np.empty(len(states[0].faulted_bus), np.bool_)
    for env in range(len(states)):
        state, relays = states[env], all_relays[env]
        _reset(relays)
        for switch in range(len(state.closed)):
            if relays.out_of_step[switch]:
                _open(state, relays, switch, int(OUT_OF_STEP))
        if relays.cause == NO_TRIP:
            _clear_faults(state, zone, relays)
        if relays.cause == NO_TRIP:
            first_feed = len(state.branch_closed) + len(state.unit_closed)
            for tie in range(len(state.demand_mw), len(state.feed_closed)):
                if state.feed_closed[tie] and other_feed(network, state, tie) != tie:
                    _open(state, relays, first_feed + tie, int(PARALLELED_FEEDS))
        count += relays.cause != NO_TRIP
    return count


@kernel
def _start_swing(before: Points, relays: Relays) -> None:
    relays.swinging = before.solved
    for unit in range(len(relays.start_mw)):
        relays.start_mw[unit] = before.generator_mw[unit]
    for bus in range(len(relays.start_hz)):
        relays.start_hz[bus], relays.start_stages[bus] = before.deviation_hz[bus], relays.shed_stages[bus]


@entry_point
def start_swings(steady: States, screens: Records[Points], states: States, all_relays: Records[Relays]) -> None:
    """Note each steady state that sudden events have left, from its screen."""
    for env in range(len(states)):
        if not same_bytes(steady[env].flow_inputs, states[env].flow_inputs):
            _start_swing(screens[env], all_relays[env])


@cached(error_model="numpy")
def follow_swings(
    network: Network, first: States, states: States, screens: Records[Points], all_relays: Records[Relays]
) -> None:
    """Find the stages of UFLS that trip on the way down to each island's nadir."""
    governors, load = np.empty(len(network.min_mw), GOVERNOR), np.empty((3, len(screens[0].island)))
    opens_s = np.empty(len(STAGES_BELOW_BAND_HZ))
    for env in range(len(states)):
        screen, relays = screens[env], all_relays[env]
        if not (relays.swinging and screen.solved):
            continue
        relays.swinging, first_mw, load_mw = False, load[0], load[1]
        write_loads(network, first[env], first_mw, load[2])
        write_loads(network, states[env], load_mw, load[2])
        after = Balance(screen.island, screen.deviation_hz, screen.generator_mw)
        before = Balance(screen.island, relays.start_hz, relays.start_mw)
        event = Disturbance(states[env], int(NOWHERE), before, after, load_mw)
        for island in range(len(screen.island)):
            if screen.island[island] == island:
                stage_mw, spent = 0.0, relays.start_stages[island]
                for bus in range(len(first_mw)):
                    stage_mw += SHED_STAGE * max(first_mw[bus], 0.0) * (screen.island[bus] == island)
                shedding = Shedding(stage_mw, spent, relays.shed_stages[island] - spent, opens_s)
                _, relays.nadir_hz[island], relays.tripped_stages[island] = swing(
                    network, event, island, shedding, governors
                )


@kernel
def _shed_or_black_out(
    network: Network, first: State, state: State, screen: Points, island: int, relays: Relays
) -> None:
    """Shed one more stage of the load that a failing island had at `first`, or black it out once half has gone."""
    failing = relays.failing_buses
    for bus in range(len(failing)):
        failing[bus] = screen.island[bus] == island
        relays.shed_stages[bus] += failing[bus]
        relays.blacks_out |= failing[bus] and relays.shed_stages[bus] > MOST_SHED_STAGES
    if relays.blacks_out:
        for switch in range(len(state.branch_closed) + len(state.unit_closed)):
            relays.opens[switch] = state.closed[switch] and faulted_end(state, failing, switch) != NOWHERE
        return
    for feed in range(len(state.feed_closed)):
        if state.feed_closed[feed] and failing[state.feed_bus[feed]]:
            load = network.feed_load[feed]
            relays.shed_mw[load] = SHED_STAGE * max(first.demand_mw[load] - first.shed_mw[load], 0.0)


@kernel
def _trip_overload(network: Network, state: State, screen: Points, relays: Relays) -> None:
    """The most heavily loaded branch of those that are due trips."""
    worst, most = NOWHERE, 0.0
    for branch in range(len(state.branch_closed)):
        if is_overloaded(network, screen, branch):
            loading = screen.branch_mva[branch] / network.rating_mva[branch]
            due = loading > INSTANT_TRIP_LOADING or state.overloaded_steps[branch] >= STEPS_TO_TRIP
            if due and round(loading, 6) > most:  # rounded, so that twin circuits trip in one order
                worst, most, relays.loading = branch, round(loading, 6), loading
    if worst != NOWHERE:
        _open(state, relays, worst, int(OVERLOAD))
        _start_swing(screen, relays)


@kernel
def _island_owing_a_stage(screen: Points, relays: Relays) -> int:
    for bus in range(len(screen.island)):
        if screen.island[bus] == bus and relays.shed_stages[bus] < relays.tripped_stages[bus]:
            return bus
    return DEAD


@entry_point
def find_relay_trips(
    network: Network, first: States, states: States, screens: Records[Points], all_relays: Records[Relays]
) -> int:
    """Set each environment's next trip among those that follow from its flows, and count those that have one."""
    count = 0
    for env in range(len(states)):
        state, screen, relays, lowest = states[env], screens[env], all_relays[env], 0
        _reset(relays)
        for bus in range(len(screen.deviation_hz)):
            lowest = bus if screen.deviation_hz[bus] < screen.deviation_hz[lowest] else lowest
        owing = _island_owing_a_stage(screen, relays) if network.has_inertia and screen.solved else DEAD
        if owing != DEAD:
            # A swing that blacks its island out has no nadir to report.
            relays.cause = NADIR if relays.tripped_stages[owing] <= MOST_SHED_STAGES else UNDER_FREQUENCY
            _shed_or_black_out(network, first[env], state, screen, owing, relays)
        elif not screen.solved or screen.deviation_hz[lowest] < -network.emergency_band_hz:
            relays.cause = UNDER_FREQUENCY if screen.solved else COLLAPSE
            island = screen.island[lowest] if screen.solved else relays.collapsed_island
            _shed_or_black_out(network, first[env], state, screen, island, relays)
        else:
            _trip_overload(network, state, screen, relays)
        count += relays.cause != NO_TRIP
    return count


@entry_point
def carry_out_trips(network: Network, states: States, all_relays: Records[Relays]) -> None:
    for env in range(len(states)):
        state, relays = states[env], all_relays[env]
        for switch in range(len(state.closed)):
            if relays.opens[switch]:
                open_switch(network, state, switch)
            if relays.blacks_out:
                first, second = ends(state, switch)
                if relays.failing_buses[first] or relays.failing_buses[second]:
                    state.locked_out[switch], state.repair_steps[switch] = True, 0  # no repair may unlock it
        for load in range(len(state.shed_mw)):
            state.shed_mw[load] += relays.shed_mw[load]
