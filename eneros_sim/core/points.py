"""Sums up the flows of a state and of its outages in points past their limits."""

from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE, NOISE_POINTS
from eneros_sim.physics.network import Network
from eneros_sim.physics.records import Record, Records, field, joined
from eneros_sim.physics.state import State, States
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE, Flows

NO_READING = -1
PRESENT = 0
NORMAL_LIMITS, EMERGENCY_LIMITS = range(2)  # which limits apply


class Points(Record):
    """All that the other kernels need of a screen. Case 0 is the present state."""

    solved: bool = field(bool)
    severity_points: float = field(float)  # S: past normal limits now. Infinite where there is no solution.
    worst_points: float = field(float)  # the largest share of S
    n1_points: float = field(float)  # N: past emergency limits, and load lost, summed over the outages
    drift_points: float = field(float)  # how far frequency is from nominal, inside its band
    unserved_mw: float = field(float)
    served_mw: Floats = field(float, "load")
    island: Ints = field(int, "bus")  # these six are the present flows, as in `Flows`
    generator_mw: Floats = field(float, "unit")
    branch_mw: Floats = field(float, "branch")
    branch_mva: Floats = field(float, "branch")
    vm_pu: Floats = field(float, "bus")
    deviation_hz: Floats = field(float, "bus")
    emergency_points: Floats = field(float, "reading")  # past emergency limits now
    outage_points: Floats = field(float, "case")
    worst_reading: Ints = field(int, "case")  # the one furthest past its emergency limit, or NO_READING
    lost_mw: Floats = field(float, "case")

    readings: Floats = joined(branch_mva, deviation_hz, float)  # the values that `Limits` bounds


def measured(flows: Flows) -> tuple[Ints, Complexes, Floats, Floats, Floats, Bools, Floats]:
    """A plain tuple, which numba takes from Python far faster than a named one."""
    return (
        flows.island,
        flows.voltage_pu,
        flows.deviation_hz,
        flows.branch_mva,
        flows.branch_mw,
        flows.solved,
        flows.generator_mw,
    )


@kernel
def _write_readings(flows: Any, row: int, case: int, readings: Floats) -> None:
    voltage, deviation_hz, mva = flows[1][row, case], flows[2][row, case], flows[3][row, case]
    vm_out, hz_out = readings[len(mva) : len(mva) + len(voltage)], readings[len(mva) + len(voltage) :]
    for at in range(len(mva)):
        readings[at] = mva[at]
    for bus in range(len(voltage)):
        vm_out[bus] = np.sqrt(voltage[bus].real ** 2 + voltage[bus].imag ** 2)
    for bus in range(len(voltage)):
        hz_out[bus] = deviation_hz[bus]


@kernel
def _points_past(network: Network, limits: int, island: Ints, readings: Floats, out: Floats) -> float:
    """Write each reading's points to `out`, and return their sum with each island's frequency counted once.

    The first loop has no branches, so that it runs on vectors. A reading that is not a number is infinitely far out.
    """
    low, high = (
        (network.emergency_low, network.emergency_high) if limits == EMERGENCY_LIMITS else (network.low, network.high)
    )
    scale, past = network.points_per_unit, 0
    for at in range(len(out)):
        value = readings[at]
        excess = low[at] - value if value < low[at] else value - high[at]
        out[at] = 0.0 if excess <= 0 else excess * scale[at] if excess < np.inf else np.inf
        past += not excess <= 0
    if not past:
        return 0.0
    total, branches = 0.0, len(out) - 2 * len(island)
    vm_out, hz_out = out[branches : branches + len(island)], out[branches + len(island) :]
    for at in range(branches):
        total += out[at]
    for bus in range(len(island)):
        if island[bus] == DEAD:
            vm_out[bus] = hz_out[bus] = 0.0
        total += vm_out[bus] + (hz_out[bus] if island[bus] == bus else 0.0)
    for at, first in enumerate(network.first_busbar):  # a substation's voltage counts once, at its worse busbar
        total -= min(vm_out[first], vm_out[len(island) - len(network.first_busbar) + at]) if total < np.inf else 0.0
    return total


@kernel
def _largest(points: Floats) -> int:
    """Of those that only the solver's last digits tell apart, the first."""
    found, most = 0, 0.0
    for at in range(len(points)):
        if points[at] > most * (1 + NOISE_POINTS):
            found, most = at, points[at]
    return found


@kernel
def _count_present(network: Network, flows: Any, row: int, points: Points, scratch: Floats) -> None:
    island = flows[0][row, 0]
    _write_readings(flows, row, int(PRESENT), points.readings)
    for branch in range(len(points.branch_mw)):
        points.branch_mw[branch] = flows[4][row, 0, branch]
    for unit in range(len(points.generator_mw)):
        points.generator_mw[unit] = flows[6][row, 0, unit]
    points.solved = flows[5][row, 0]
    points.severity_points = _points_past(network, int(NORMAL_LIMITS), island, points.readings, scratch)
    points.worst_points = scratch[_largest(scratch)]
    _points_past(network, int(EMERGENCY_LIMITS), island, points.readings, points.emergency_points)
    if not points.solved:
        points.severity_points = points.worst_points = np.inf
    for bus in range(len(island)):
        points.island[bus] = island[bus]
        if island[bus] == bus:
            at = len(scratch) - len(island) + bus
            points.drift_points += min(abs(points.deviation_hz[bus]), network.high[at]) * network.points_per_unit[at]


@kernel
def _count_load(network: Network, state: State, island: Ints, points: Points, at_bus_mw: Floats) -> None:
    """The load that is served now, and how much of it each outage cuts off. `island` is by [case, bus]."""
    for bus in range(len(at_bus_mw)):
        at_bus_mw[bus] = 0.0
    for feed in range(len(state.feed_closed)):
        load, bus = network.feed_load[feed], state.feed_bus[feed]
        if state.feed_closed[feed] and island[0, bus] != DEAD:
            points.served_mw[load] = state.demand_mw[load] - state.shed_mw[load]
            at_bus_mw[bus] += max(points.served_mw[load], 0.0)
    for load in range(len(state.demand_mw)):
        points.unserved_mw += max(state.demand_mw[load] - points.served_mw[load], 0.0)
    for case in range(1, len(island)):
        dead = 0
        for bus in range(len(at_bus_mw)):
            dead += island[case, bus] == DEAD
        for bus in range(len(at_bus_mw) if dead else 0):
            points.lost_mw[case] += at_bus_mw[bus] if island[case, bus] == DEAD else 0.0


@kernel
def _in_service(state: State, outage: int) -> bool:
    if outage == NO_OUTAGE or (outage < len(state.faulted_branch) and state.faulted_branch[outage]):
        return False
    return bool(state.closed[outage])


@entry_point
def case_points(network: Network, flows: Any, row: int, case: int, limits: int, out: Floats) -> float:
    """Write the points of each reading of one case to the second row of `out`, and return their sum."""
    _write_readings(flows, row, case, out[0])
    return _points_past(network, limits, flows[0][row, case], out[0], out[1])


@cached(error_model="numpy")
def count_points(network: Network, states: States, flows: Any, outages: Ints, all_points: Records[Points]) -> None:
    """Fill in points that are all 0."""
    scratch = np.empty((2, len(network.low)))
    for row in range(len(states)):
        state, points = states[row], all_points[row]
        _count_present(network, flows, row, points, scratch[0])
        _count_load(network, state, flows[0][row], points, scratch[0, : len(points.island)])
        for case in range(len(outages)):
            points.worst_reading[case] = NO_READING
            if not case or not _in_service(state, outages[case]):
                continue
            points.outage_points[case] = MOST_POINTS_PER_OUTAGE
            if flows[5][row, case]:
                past = case_points(network, flows, row, case, int(EMERGENCY_LIMITS), scratch)
                points.outage_points[case] = min(past + points.lost_mw[case] / network.point_mw, MOST_POINTS_PER_OUTAGE)
                if past:
                    points.worst_reading[case] = _largest(scratch[1])
            points.n1_points += points.outage_points[case]
