"""What five minutes do to a state: timers run, storage fills or empties, and load and generation follow a profile."""

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel, portable
from eneros_sim.core.points import Points
from eneros_sim.core.profiles import ACTUAL, expected_change_mw, follow_profile
from eneros_sim.core.protection import is_overloaded
from eneros_sim.core.storage import run_storage
from eneros_sim.physics.network import Network
from eneros_sim.physics.records import Record, Records, field
from eneros_sim.physics.state import State, States, Timers
from eneros_sim.powerflow.engine import DEAD


class Clock(Record):
    step: int = field(int)  # the one that is open, counted from 0
    steps: int = field(int)
    moved_on: bool = field(bool)  # the last advance opened another step
    repair_due: bool = field(bool)  # a repair timer ran out in the last advance
    blacked_out: bool = field(bool)
    lost_steps: int = field(int)  # those that a blackout in the last advance has cut off
    done: bool = field(bool)


@cached(error_model="numpy")
def follow_load(network: Network, state: State, delta_mw: float, island: Ints | None = None) -> None:
    """Share a change among the running units by their droop gains, as far as their ranges go.

    Given a screen's `island`, it leaves out those that are dead.
    """
    gains = np.empty(len(state.unit_closed))
    for unit in range(len(gains)):
        gains[unit] = network.droop_mw_per_hz[unit] if state.unit_closed[unit] and not network.stiff[unit] else 0.0
        if island is not None and island[state.unit_bus[unit]] == DEAD:
            gains[unit] = 0.0
    while abs(delta_mw) > 1e-9:
        total_gain = left_mw = 0.0
        for gain in gains:
            total_gain += gain
        for unit in range(len(gains)):
            if gains[unit] > 0:
                wanted_mw = state.setpoint_mw[unit] + delta_mw * gains[unit] / total_gain
                state.setpoint_mw[unit] = min(max(wanted_mw, network.min_mw[unit]), network.max_mw[unit])
                left_mw += wanted_mw - state.setpoint_mw[unit]
                gains[unit] *= wanted_mw == state.setpoint_mw[unit]
        delta_mw = left_mw


@kernel
def _count_down(timers: Timers) -> bool:
    """Returns whether one has run out."""
    ran_out = False
    for at in range(len(timers)):
        ran_out |= timers[at] == 1
        timers[at] -= timers[at] > 0
    return ran_out


@kernel
def _unload_stranded_units(network: Network, state: State, screen: Points) -> None:
    """A unit that has spent a step on a dead bus comes back as one that was disconnected does: at its minimum."""
    for unit, bus in enumerate(state.unit_bus):
        if state.unit_closed[unit] and screen.island[bus] == DEAD and not network.stiff[unit]:
            state.setpoint_mw[unit] = network.min_mw[unit]


@cached()
def advance(
    network: Network, clocks: Records[Clock], states: States, screens: Records[Points], profiles: Floats
) -> int:
    """End the step of each episode that is not done, and count those in which a repair falls due.

    `profiles` are by [environment, step, ACTUAL or FORECAST, column], or are empty.
    """
    repairs = 0
    for env in range(len(states)):
        clock, state = clocks[env], states[env]
        clock.step += not clock.done
        clock.moved_on, clock.repair_due = not clock.done and clock.step < clock.steps, False
        if not clock.moved_on:
            continue
        for branch in range(len(state.overloaded_steps)):
            runs = is_overloaded(network, screens[env], branch)
            state.overloaded_steps[branch] = state.overloaded_steps[branch] + 1 if runs else 0
        _count_down(state.cooldown_steps)
        clock.repair_due = _count_down(state.repair_steps) | _count_down(state.bus_repair_steps)
        repairs += clock.repair_due
        _unload_stranded_units(network, state, screens[env])
        run_storage(network, state, screens[env])
        if clock.step < profiles.shape[1]:
            old, new = profiles[env, clock.step - 1], profiles[env, clock.step]
            follow_load(network, state, expected_change_mw(network, state, screens[env], old, new), screens[env].island)
            follow_profile(network, state, old[ACTUAL], new[ACTUAL])
    return repairs


@portable
def is_blacked_out(state: State) -> bool:
    """Whether no unit can run again."""
    blacked_out = True
    for unit, locked_out in enumerate(state.unit_locked_out):
        blacked_out &= locked_out and not state.repair_steps[len(state.branch_closed) + unit]
    return bool(blacked_out)


@entry_point
def find_ends(clocks: Records[Clock], states: States) -> int:
    """After an advance and its events, mark the episodes that are over. Returns the steps lost to blackouts."""
    lost_steps = 0
    for env in range(len(states)):
        clock, blacked_out = clocks[env], is_blacked_out(states[env])
        clock.blacked_out, clock.done = blacked_out, blacked_out or clock.step == clock.steps
        clock.lost_steps = clock.steps - clock.step if blacked_out and clock.moved_on else 0
        lost_steps += clock.lost_steps
    return lost_steps
