"""Sums up the flows of a state and of its outages in points past their limits."""

from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel, portable
from eneros_sim.core.cases import write_loads
from eneros_sim.core.frequency import GOVERNOR, Balance, Disturbance, Shedding, swing
from eneros_sim.core.interlocks import ends
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE, NOISE_POINTS, POINT_HZ, POINT_HZ_PER_S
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
    # These three are 0 unless the outage loses a unit or splits an island, and leaves no stiff infeed.
    rocof_hz_per_s: Floats = field(float, "case")
    nadir_hz: Floats = field(float, "case")  # from nominal; after a surplus, the peak
    nadir_points: Floats = field(float, "case")  # past the emergency band, and past where frequency then settles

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


@portable
def rocof_points(network: Network, rocof_hz_per_s: float) -> float:
    return max(abs(rocof_hz_per_s) - network.max_rocof_hz_per_s, 0.0) / POINT_HZ_PER_S


@kernel
def _balance(flows: Any, row: int, case: int) -> Balance:
    return Balance(flows[0][row, case], flows[2][row, case], flows[6][row, case])


@kernel
def _splits(island: Ints, case: int) -> bool:
    moved = 0
    for bus in range(island.shape[1]):
        moved += island[case, bus] != island[PRESENT, bus]
    return moved > 0


@kernel
def _write_swing(network: Network, event: Disturbance, struck: int, governors: Any, out: Any, case: int) -> None:
    """Of the parts of the island that was struck, the steeper RoCoF and the lower nadir stand."""
    (rocofs, nadirs, nadir_points), steepest, lowest = out, 0.0, np.inf
    for island in range(len(event.load_mw)):
        if event.after.island[island] == island and event.before.island[island] == struck:
            rocof, nadir_hz, _ = swing(network, event, island, Shedding(0.0, 0, 0, rocofs[:0]), governors)
            if abs(rocof) >= steepest:
                rocofs[case], steepest = rocof, abs(rocof)
            if nadir_hz < lowest:
                counted_hz = min(event.after.deviation_hz[island], -network.emergency_band_hz)
                nadirs[case] = lowest = nadir_hz
                nadir_points[case] = max(counted_hz - nadir_hz, 0.0) / POINT_HZ


@kernel
def _write_swings(network: Network, state: State, flows: Any, row: int, outages: Ints, room: Any, out: Any) -> None:
    (every, governors, load), before, solved = room, _balance(flows, row, int(PRESENT)), flows[5][row]
    write_loads(network, state, load[0], load[1])
    for case in range(1, len(outages) if solved[PRESENT] else 0):
        outage, unit = outages[case], outages[case] - len(state.branch_closed)
        if solved[case] and _in_service(state, outage) and (every or unit >= 0 or _splits(flows[0][row], case)):
            event = Disturbance(state, unit, before, _balance(flows, row, case), load[0])
            _write_swing(network, event, before.island[ends(state, outage)[0]], governors, out, case)


@cached(error_model="numpy")
def write_swings(network: Network, state: State, flows: Any, row: int, outages: Ints, every: bool, out: Any) -> None:
    """Write the RoCoF, nadir and nadir points of `every` outage, or of those that lose a unit or split an island.

    A case with no swing is left as it is.
    """
    room = every, np.empty(len(state.unit_closed), GOVERNOR), np.empty((2, len(state.faulted_bus)))
    _write_swings(network, state, flows, row, outages, room, out)


@cached(error_model="numpy")
def count_points(network: Network, states: States, flows: Any, outages: Ints, all_points: Records[Points]) -> None:
    """Fill in points that are all 0."""
    scratch = np.empty((2, len(network.low)))
    for row in range(len(states)):
        state, points = states[row], all_points[row]
        _count_present(network, flows, row, points, scratch[0])
        _count_load(network, state, flows[0][row], points, scratch[0, : len(points.island)])
        if network.has_inertia:
            swings = points.rocof_hz_per_s, points.nadir_hz, points.nadir_points
            write_swings(network, state, flows, row, outages, False, swings)
        for case in range(len(outages)):
            points.worst_reading[case] = NO_READING
            if not case or not _in_service(state, outages[case]):
                continue
            points.outage_points[case] = MOST_POINTS_PER_OUTAGE
            if flows[5][row, case]:
                past = case_points(network, flows, row, case, int(EMERGENCY_LIMITS), scratch)
                total = past + points.lost_mw[case] / network.point_mw
                if network.has_inertia:
                    total += rocof_points(network, points.rocof_hz_per_s[case]) + points.nadir_points[case]
                points.outage_points[case] = min(total, MOST_POINTS_PER_OUTAGE)
                if past:
                    points.worst_reading[case] = _largest(scratch[1])
            points.n1_points += points.outage_points[case]
