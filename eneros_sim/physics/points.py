"""The compiled count of points past limits, for every case of a batch."""

import numpy as np
from numba import njit

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.physics.engine import DEAD, NO_OUTAGE, Flows
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE


@njit(cache=True, inline="always")  # type: ignore[untyped-decorator]
def _past(value: float, low: float, high: float, points_per_unit: float) -> float:
    if low <= value <= high:
        return 0.0
    return max(low - value, value - high) * points_per_unit if np.isfinite(value) else np.inf


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def case_points(flows: Flows, state: int, case: int, low: Floats, high: Floats, scale: Floats, out: Floats) -> float:
    """Write each reading's points past low..high to `out`, and return their sum with each frequency counted once."""
    mva, island = flows.branch_mva[state, case], flows.island[state, case]
    voltage, deviation_hz = flows.voltage_pu[state, case], flows.deviation_hz[state, case]
    total = 0.0
    for at in range(len(mva)):
        out[at] = _past(mva[at], low[at], high[at], scale[at])
        total += out[at]
    for bus in range(len(island)):
        v_at, f_at = len(mva) + bus, len(mva) + len(island) + bus
        if island[bus] == DEAD:
            out[v_at] = out[f_at] = 0.0
            continue
        vm_pu = np.sqrt(voltage[bus].real ** 2 + voltage[bus].imag ** 2)
        out[v_at] = _past(vm_pu, low[v_at], high[v_at], scale[v_at])
        out[f_at] = _past(deviation_hz[bus], low[f_at], high[f_at], scale[f_at])
        total += out[v_at] + (out[f_at] if island[bus] == bus else 0.0)
    return total


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def count_points(
    flows: Flows,
    state: int,
    outages: Ints,
    in_service: Bools,
    connected_mw: Floats,
    feed_bus: Ints,
    feed_load: Ints,
    fed: Bools,
    limits: Floats,
    point_mw: float,
) -> tuple[float, float, float, float, Floats, Floats, Floats, Floats]:
    """S, the worst violation, N and the frequency's distance from nominal inside its band; then points past emergency
    limits by reading, points and lost MW by outage, and served MW by load. Case 0 is the present state."""
    low, high, emergency_low, emergency_high, scale = limits[0], limits[1], limits[2], limits[3], limits[4]
    island = flows.island[state]
    scratch, emergency = np.empty(len(low)), np.empty(len(low))
    severity = case_points(flows, state, 0, low, high, scale, scratch)
    worst = scratch.max()
    case_points(flows, state, 0, emergency_low, emergency_high, scale, emergency)

    drift = 0.0
    for bus in range(island.shape[1]):
        if island[0, bus] == bus:
            at = len(low) - island.shape[1] + bus
            drift += min(abs(flows.deviation_hz[state, 0, bus]), high[at]) * scale[at]

    served_mw = np.zeros(len(connected_mw))
    points, lost_mw = np.zeros(len(outages)), np.zeros(len(outages))
    for feed in range(len(fed)):
        if fed[feed] and island[0, feed_bus[feed]] != DEAD:
            served_mw[feed_load[feed]] = connected_mw[feed_load[feed]]
            for case in range(1, len(outages)):
                if island[case, feed_bus[feed]] == DEAD:
                    lost_mw[case] += max(connected_mw[feed_load[feed]], 0.0)
    for case in range(1, len(outages)):
        if outages[case] == NO_OUTAGE or not in_service[outages[case]]:
            continue
        points[case] = MOST_POINTS_PER_OUTAGE
        if flows.solved[state, case]:
            past = case_points(flows, state, case, emergency_low, emergency_high, scale, scratch)
            points[case] = min(past + lost_mw[case] / point_mw, MOST_POINTS_PER_OUTAGE)
    if not flows.solved[state, 0]:
        severity = worst = np.inf
    return severity, worst, points.sum(), drift, emergency, points, lost_mw, served_mw
