"""The first swing of an island's frequency after a sudden imbalance. docs/physics.md states the model.

    swing equation   2 E / f0 × d(df)/dt = sum of turbine power - demand - damping × df
    TGOV1 valve      T1 d(valve)/dt = setpoint - droop × df - valve,   held between min_mw and max_mw
    TGOV1 turbine    power = valve × (1 + s T2) / (1 + s T3)

The demand is taken from the power flow that follows the disturbance, losses included, so a swing ends in that flow.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import kernel
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import MAX_DEVIATION_HZ

ROCOF_WINDOW_S = 0.5
RELAY_DELAY_S = 0.2  # measurement and breaker
# How far below the emergency band each stage of UFLS trips. At the last, the units' own relays do.
STAGES_BELOW_BAND_HZ = (0.0, 0.2, 0.4, 0.6, 0.8, 1.5)

_LONGEST_S = 60.0
_LEVEL_HZ_PER_S = 1e-5
_LEAST_STEPS_IN_WINDOW = 4
_STEPS_IN_TIME_CONSTANT = 3  # of inertia against all the island's droop and damping, which is its fastest loop
_LEAST_TIME_CONSTANT_S = 0.005  # H of about 0.05 s. It bounds the work where an island has next to no inertia.

_NUMBERS = ("setpoint_mw", "droop_mw_per_hz", "min_mw", "max_mw", "prompt_share", "valve_mw", "reheat_mw")
GOVERNOR = np.dtype([*((name, float) for name in _NUMBERS), ("valve_lag", float, 2), ("reheat_lag", float, 2)])


class Balance(NamedTuple):
    """A steady state, as in `Flows`."""

    island: Ints
    deviation_hz: Floats
    generator_mw: Floats


class Disturbance(NamedTuple):
    state: State  # after it
    lost_unit: int  # one that the state still has closed, or a negative number
    before: Balance
    after: Balance
    load_mw: Floats  # [bus], after it


class Shedding(NamedTuple):
    """The UFLS of one island. N-1 is judged before protection acts, so it has no stages."""

    stage_mw: float
    spent: int  # stages that were shed before the disturbance
    since: int  # and those shed since, which the flow after it already lacks
    opens_s: Floats  # room for the time at which each stage opens


@kernel
def _write_lag(lag_s: float, step_s: float, weights: Floats) -> None:
    """The shares of its gap, and of its input's change, by which a first-order lag moves in one step.

    They are exact for a ramp, but for a Padé approximant of exp(-step / lag). That is stable for any lag, 0 included.
    """
    steps = lag_s / step_s
    weights[0] = (steps + 0.5) / (steps * steps + steps + 0.5)
    weights[1] = 1 - steps * weights[0]


@kernel
def _responds(event: Disturbance, island: int, unit: int) -> bool:
    state = event.state
    return bool(
        state.unit_closed[unit] and unit != event.lost_unit and event.after.island[state.unit_bus[unit]] == island
    )


@kernel
def _start_governors(network: Network, event: Disturbance, island: int, step_s: float, governors: Any) -> int:
    """Set up one for each of the island's running units, and count them."""
    count = 0
    for unit in range(len(network.min_mw)):
        if _responds(event, island, unit):
            each, lag_s = governors[count], network.turbine_lag_s[unit]
            each.setpoint_mw, each.droop_mw_per_hz = event.state.setpoint_mw[unit], network.droop_mw_per_hz[unit]
            each.min_mw, each.max_mw = network.min_mw[unit], network.max_mw[unit]
            each.prompt_share = network.turbine_lead_s[unit] / lag_s if lag_s else 1.0
            each.valve_mw = each.reheat_mw = event.before.generator_mw[unit]
            _write_lag(network.governor_lag_s[unit], step_s, each.valve_lag)
            _write_lag(lag_s, step_s, each.reheat_lag)
            count += 1
    return count


@kernel
def _step_governors(governors: Any, hz: float, change_hz: float) -> float:
    """Returns the turbines' power at the end of a step in which the deviation changes so."""
    total_mw = 0.0
    for at in range(len(governors)):
        each = governors[at]
        gap_mw = each.setpoint_mw - each.droop_mw_per_hz * hz - each.valve_mw
        valve_mw = each.valve_mw + each.valve_lag[0] * gap_mw - each.valve_lag[1] * each.droop_mw_per_hz * change_hz
        valve_mw = min(max(valve_mw, each.min_mw), each.max_mw)
        gap_mw = each.valve_mw - each.reheat_mw
        each.reheat_mw += each.reheat_lag[0] * gap_mw + each.reheat_lag[1] * (valve_mw - each.valve_mw)
        each.valve_mw = valve_mw
        total_mw += each.reheat_mw + each.prompt_share * (valve_mw - each.reheat_mw)
    return total_mw


@kernel
def _stages_open(shedding: Shedding, tripped: int, time_s: float, step_s: float) -> float:
    """Each is spread over one step around its time, so that the energy shed does not depend on the steps."""
    stages = 0.0
    for stage in range(shedding.spent, tripped):
        stages += min(max((time_s - shedding.opens_s[stage]) / step_s + 0.5, 0.0), 1.0)
    return stages


@kernel
def _trip_stages(network: Network, shedding: Shedding, tripped: int, line: Any, step_s: float) -> int:
    """Time the stages whose thresholds a step falls through. `line` is its start, and its deviation at both ends."""
    time_s, hz, next_hz = line
    while tripped < len(shedding.opens_s):
        threshold_hz = -network.emergency_band_hz - STAGES_BELOW_BAND_HZ[tripped]
        if next_hz >= threshold_hz:
            break
        share = (hz - threshold_hz) / (hz - next_hz) if hz > threshold_hz else 0.0
        shedding.opens_s[tripped] = time_s + share * step_s + RELAY_DELAY_S
        tripped += 1
    return tripped


@kernel
def swing(
    network: Network, event: Disturbance, island: int, shedding: Shedding, governors: Any
) -> tuple[float, float, int]:
    """An island's RoCoF, its nadir (its peak, after a surplus), and the count of stages that have tripped by then.

    The first two are NaN where it has a stiff infeed, or no governor. `governors` is room for a GOVERNOR for each unit.
    """
    inertia_mws = droop_mw_per_hz = damping_mw_per_hz = start_mw = settled_mw = 0.0
    for unit in range(len(network.min_mw)):
        if _responds(event, island, unit):
            inertia_mws += np.nan if network.stiff[unit] else network.inertia_mws[unit]
            droop_mw_per_hz += network.droop_mw_per_hz[unit]
            start_mw += event.before.generator_mw[unit]
            settled_mw += event.after.generator_mw[unit]
    if not (inertia_mws >= 0 and inertia_mws + droop_mw_per_hz > 0):
        return np.nan, np.nan, shedding.spent
    for bus in range(len(event.load_mw)):
        damping_mw_per_hz += event.load_mw[bus] * network.load_damping_per_hz * (event.after.island[bus] == island)
    start_hz, settled_hz = event.before.deviation_hz[island], event.after.deviation_hz[island]
    demand_mw = settled_mw - damping_mw_per_hz * settled_hz + shedding.since * shedding.stage_mw

    stiffness = droop_mw_per_hz + abs(damping_mw_per_hz)
    per_mw = 1 / max(2 * inertia_mws / network.nominal_hz, _LEAST_TIME_CONSTANT_S * stiffness)  # in Hz/s
    window = max(math.ceil(ROCOF_WINDOW_S * _STEPS_IN_TIME_CONSTANT * stiffness * per_mw), _LEAST_STEPS_IN_WINDOW)
    step_s = ROCOF_WINDOW_S / window
    running = governors[: _start_governors(network, event, island, step_s, governors)]

    # Adams-Bashforth predicts each step for the governors, and the trapezoidal rule then takes it.
    hz, slope = start_hz, (start_mw - demand_mw - damping_mw_per_hz * start_hz) * per_mw
    sign, last_slope = (1.0 if slope > 0 else -1.0), slope
    rocof, furthest_hz, tripped = 0.0, sign * start_hz, shedding.spent
    for step in range(1, int(_LONGEST_S / step_s)):
        change_hz = step_s * (1.5 * slope - 0.5 * last_slope)
        surplus_mw = _step_governors(running, hz, change_hz) - demand_mw - damping_mw_per_hz * (hz + change_hz)
        next_slope = (surplus_mw + shedding.stage_mw * _stages_open(shedding, tripped, step * step_s, step_s)) * per_mw
        turns_s = step_s * slope / (slope - next_slope) if sign * slope > 0 > sign * next_slope else 0.0
        next_hz = hz + step_s * (slope + next_slope) / 2
        reached_hz = max(sign * next_hz, sign * (hz + slope * turns_s / 2))
        tripped = _trip_stages(network, shedding, tripped, ((step - 1) * step_s, hz, sign * reached_hz), step_s)
        hz, slope, last_slope, furthest_hz = next_hz, next_slope, slope, max(furthest_hz, reached_hz)
        if step == window:
            rocof = (hz - start_hz) / ROCOF_WINDOW_S
        if step >= window and (sign * slope < _LEVEL_HZ_PER_S or furthest_hz > MAX_DEVIATION_HZ):
            break
    if tripped == shedding.spent:  # or else frequency will not settle where the power flow has it
        furthest_hz = max(furthest_hz, sign * settled_hz)
    return rocof, sign * min(furthest_hz, MAX_DEVIATION_HZ), tripped
