"""What five minutes do to a state: timers run, storage fills or empties, and load and generation follow a profile."""

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.compiled import cached, entry_point, kernel
from eneros_sim.core.points import Points
from eneros_sim.core.protection import is_overloaded
from eneros_sim.core.storage import run_storage
from eneros_sim.physics.network import Network
from eneros_sim.physics.records import Record, Records, field
from eneros_sim.physics.state import State, States, set_demand


class Clock(Record):
    step: int = field(int)  # the one that is open, counted from 0
    steps: int = field(int)
    moved_on: bool = field(bool)  # the last advance opened another step
    blacked_out: bool = field(bool)  # no unit can run again
    lost_steps: int = field(int)  # those that a blackout in the last advance has cut off
    done: bool = field(bool)


@cached(error_model="numpy")
def follow_load(network: Network, state: State, delta_mw: float) -> None:
    """Share a change among the running units by their droop gains, as far as their ranges go."""
    gains = np.empty(len(state.unit_closed))
    for unit in range(len(gains)):
        gains[unit] = network.droop_mw_per_hz[unit] if state.unit_closed[unit] and not network.stiff[unit] else 0.0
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
def _scale_loads(network: Network, state: State, old: Floats, new: Floats) -> float:
    """Loads take the columns of the profile in turn. Returns the change in the load that is connected."""
    change_mw = 0.0
    for feed in range(len(state.feed_closed)):
        change_mw -= state.demand_mw[network.feed_load[feed]] * state.feed_closed[feed]
    for load in range(len(state.demand_mw)):
        set_demand(state, load, state.demand_mw[load] * (new[load % len(new)] / old[load % len(new)]))
    for feed in range(len(state.feed_closed)):
        change_mw += state.demand_mw[network.feed_load[feed]] * state.feed_closed[feed]
    return change_mw


@cached()
def advance(network: Network, clocks: Records[Clock], states: States, screens: Records[Points], shares: Floats) -> None:
    """End the step of each episode that is not done. `shares` are by [environment, step, column], or are empty."""
    for env in range(len(states)):
        clock, state = clocks[env], states[env]
        clock.step += not clock.done
        clock.moved_on = not clock.done and clock.step < clock.steps
        if not clock.moved_on:
            continue
        for branch in range(len(state.overloaded_steps)):
            runs = is_overloaded(network, screens[env], branch)
            state.overloaded_steps[branch] = state.overloaded_steps[branch] + 1 if runs else 0
        for at in range(len(state.cooldown_steps)):
            state.cooldown_steps[at] -= state.cooldown_steps[at] > 0
        run_storage(network, state, screens[env])
        if clock.step < shares.shape[1]:
            follow_load(
                network, state, _scale_loads(network, state, shares[env, clock.step - 1], shares[env, clock.step])
            )


@entry_point
def find_ends(clocks: Records[Clock], states: States) -> int:
    """After an advance and its events, mark the episodes that are over. Returns the steps lost to blackouts."""
    lost_steps = 0
    for env in range(len(states)):
        clock, blacked_out = clocks[env], True
        for locked_out in states[env].unit_locked_out:
            blacked_out &= locked_out
        clock.blacked_out, clock.done = blacked_out, blacked_out or clock.step == clock.steps
        clock.lost_steps = clock.steps - clock.step if blacked_out and clock.moved_on else 0
        lost_steps += clock.lost_steps
    return lost_steps
