"""The compiled count of points past limits, for every case of a batch."""

from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.compiled import cached, entry_point
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE, Flows

NO_READING = -1


def measured(flows: Flows) -> tuple[Ints, Complexes, Floats, Floats]:
    """The flows that limits bound, as a plain tuple, which numba takes from Python far faster than a named one."""
    return flows.island, flows.voltage_pu, flows.deviation_hz, flows.branch_mva


@entry_point
def case_points(flows: Any, state: int, case: int, low: Floats, high: Floats, scale: Floats, out: Floats) -> float:
    """Write each reading's points past low..high to `out`, and return their sum with each frequency counted once.

    The loops have no branches, so that they run on vectors. A reading that is not a number is infinitely far out.
    """
    island, voltage, deviation_hz, mva = (
        flows[0][state, case],
        flows[1][state, case],
        flows[2][state, case],
        flows[3][state, case],
    )
    vm_out, hz_out = out[len(mva) : len(mva) + len(island)], out[len(mva) + len(island) :]
    for at in range(len(mva)):
        out[at] = mva[at]
    for bus in range(len(island)):
        vm_out[bus] = np.sqrt(voltage[bus].real ** 2 + voltage[bus].imag ** 2)
    for bus in range(len(island)):
        hz_out[bus] = deviation_hz[bus]
    past = 0
    for at in range(len(out)):
        value = out[at]
        excess = low[at] - value if value < low[at] else value - high[at]
        out[at] = 0.0 if excess <= 0 else excess * scale[at] if excess < np.inf else np.inf
        past += not excess <= 0
    if not past:
        return 0.0
    total = 0.0
    for at in range(len(mva)):
        total += out[at]
    for bus in range(len(island)):
        if island[bus] == DEAD:
            vm_out[bus] = hz_out[bus] = 0.0
        total += vm_out[bus] + (hz_out[bus] if island[bus] == bus else 0.0)
    return total


@cached()
def count_points(
    flows: Any,
    solved: Bools,
    state: int,
    outages: Ints,
    in_service: tuple[Bools, Bools],
    loads: tuple[Floats, Floats, Bools, Ints, Ints],
    limits: Floats,
    point_mw: float,
) -> tuple[float, float, float, float, float, Floats, Floats, Ints, Floats, Floats]:
    """S, the worst violation, N, the frequency's distance from nominal inside its band, and unserved MW; then points
    past emergency limits by reading; points, worst reading and lost MW by outage; and served MW by load."""
    low, high, emergency_low, emergency_high, scale = limits[0], limits[1], limits[2], limits[3], limits[4]
    island, branch_on, generator_on = flows[0][state], in_service[0][state], in_service[1][state]
    scratch, emergency = np.empty(len(low)), np.empty(len(low))
    severity = case_points(flows, state, 0, low, high, scale, scratch)
    worst = scratch.max()
    case_points(flows, state, 0, emergency_low, emergency_high, scale, emergency)
    if not solved[state, 0]:
        severity = worst = np.inf

    drift = 0.0
    for bus in range(island.shape[1]):
        if island[0, bus] == bus:
            at = len(low) - island.shape[1] + bus
            drift += min(abs(flows[2][state, 0, bus]), high[at]) * scale[at]

    served_mw, lost_mw = _load_served_and_lost(island, *loads)
    points, worst_reading = np.zeros(len(outages)), np.full(len(outages), NO_READING)
    for case in range(1, len(outages)):
        outage = outages[case]
        if outage == NO_OUTAGE or not (
            branch_on[outage] if outage < len(branch_on) else generator_on[outage - len(branch_on)]
        ):
            continue
        points[case] = MOST_POINTS_PER_OUTAGE
        if solved[state, case]:
            past = case_points(flows, state, case, emergency_low, emergency_high, scale, scratch)
            points[case] = min(past + lost_mw[case] / point_mw, MOST_POINTS_PER_OUTAGE)
            if past:
                worst_reading[case] = _largest(scratch)
    unserved_mw = np.maximum(loads[0] - served_mw, 0.0).sum()
    return severity, worst, points.sum(), drift, unserved_mw, emergency, points, worst_reading, lost_mw, served_mw


@entry_point
def _largest(points: Floats) -> int:
    found, most = 0, 0.0
    for at in range(len(points)):
        if points[at] > most:
            found, most = at, points[at]
    return found


@cached()
def _load_served_and_lost(
    island: Ints, demand_mw: Floats, shed_mw: Floats, closed: Bools, feed_bus: Ints, feed_load: Ints
) -> tuple[Floats, Floats]:
    """MW served now by load, and MW of that lost by case. The feeds are the last of the switches."""
    served_mw, at_bus_mw, lost_mw = np.zeros(len(demand_mw)), np.zeros(island.shape[1]), np.zeros(len(island))
    for feed, load in enumerate(feed_load):
        if closed[len(closed) - len(feed_load) + feed] and island[0, feed_bus[feed]] != DEAD:
            served_mw[load] = demand_mw[load] - shed_mw[load]
            at_bus_mw[feed_bus[feed]] += max(served_mw[load], 0.0)
    for case in range(1, len(island)):
        dead = 0
        for bus in range(len(at_bus_mw)):
            dead += island[case, bus] == DEAD
        for bus in range(len(at_bus_mw) if dead else 0):
            lost_mw[case] += at_bus_mw[bus] if island[case, bus] == DEAD else 0.0
    return served_mw, lost_mw
