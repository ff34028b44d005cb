"""The power balance of each bus, its derivatives, and the step that they lead to."""

from typing import Any

from eneros_sim.compiled import kernel
from eneros_sim.powerflow.engine import MAX_DEVIATION_HZ
from eneros_sim.powerflow.fast.batch import Batch
from eneros_sim.powerflow.fast.lanes import Lanes, double, flag, row, single, where
from eneros_sim.powerflow.fast.plan import SolverPlan

_LEAST_SLOPE_PU_PER_HZ = 1e-7  # keeps the Jacobian regular where every unit is saturated and no load is damped
_PAST_KINK_HZ = 1e-5
_LONGEST_STEP_RAD = 0.7
_LONGEST_RELATIVE_STEP = 0.2


@kernel
def squared_vm(bus: Any) -> Lanes:
    return bus.re * bus.re + bus.im * bus.im


@kernel
def mutual_powers(branch: Any, coupling: Lanes, start: Any, end: Any) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """v_from conj(y_ft v_to) and v_to conj(y_tf v_from), each as P and Q."""
    cos = coupling * (start.re * end.re + start.im * end.im)
    sin = coupling * (start.im * end.re - start.re * end.im)
    g_ft, b_ft, g_tf, b_tf = branch.y_ft.real, branch.y_ft.imag, branch.y_tf.real, branch.y_tf.imag
    return g_ft * cos + b_ft * sin, g_ft * sin - b_ft * cos, g_tf * cos - b_tf * sin, -g_tf * sin - b_tf * cos


@kernel
def governed_power(unit: Any, deviation_hz: Lanes) -> Lanes:
    """clip(setpoint - droop df, min, max)."""
    return min(max(unit.setpoint_p - unit.droop * deviation_hz, unit.min_p), unit.max_p)


@kernel
def balance_powers(plan: SolverPlan, batch: Batch) -> None:
    """lack = v conj(Y v) + load (1 + damping df) - fixed injection - the units' active power."""
    buses = batch.buses
    for index in range(len(buses)):
        bus, injection = row(buses, index), plan.buses[index].injection
        vm2 = squared_vm(bus)
        bus.lack_p = bus.g * vm2 + bus.load_p * (1.0 + plan.damping_per_hz * bus.deviation_hz) - bus.injection_p
        bus.lack_q = bus.load_q - bus.b * vm2 - injection.imag
    for index in range(len(plan.branches)):
        data, branch = plan.branches[index], row(batch.branches, index)
        start, end = row(buses, data.from_bus), row(buses, data.to_bus)
        from_p, from_q, to_p, to_q = mutual_powers(data, row(batch.couplings, index).value, start, end)
        start.lack_p += from_p
        start.lack_q += from_q
        end.lack_p += to_p
        end.lack_q += to_q
        branch.from_p, branch.from_q, branch.to_p, branch.to_q = from_p, from_q, to_p, to_q
    for index in range(len(plan.units)):
        bus = row(buses, plan.units[index].bus)
        bus.lack_p -= governed_power(row(batch.units, index), bus.deviation_hz)


@kernel
def measure_mismatch(plan: SolverPlan, batch: Batch) -> tuple[Lanes, Lanes]:
    """Write the right-hand side. Returns its largest entry, and the lowest |v|^2, or 0 where a number is lost."""
    largest, lowest_vm2, sound = single(0.0), double(1.0), flag(True)
    for index in range(len(batch.buses)):
        bus, node = row(batch.buses, index), row(batch.nodes, index)
        lack_q, known_size, vm2 = bus.lack_q, single(0.0), squared_vm(bus)
        if plan.buses[index].has_units:
            station = row(batch.stations, index)
            lack_q -= where(station.at_max, station.max_q, where(station.at_min, station.min_q, 0.0))
            excess = single(station.setpoint_vm * station.setpoint_vm - vm2) / single(2.0 * vm2)
            node.known_size = known_size = where((station.running > 0.0) & ~node.free_size, excess, 0.0)
        node.angle = angle = where(node.free_angle, -single(bus.lack_p), 0.0)
        node.size = size = where(node.free_size, -single(lack_q), 0.0)
        largest = max(largest, max(abs(known_size), max(abs(angle), abs(size))))
        lowest_vm2 = where(node.island < 0.0, lowest_vm2, min(lowest_vm2, vm2))
        sound &= abs(angle + size + known_size) >= 0.0
    return largest, where(sound, lowest_vm2, 0.0)


@kernel
def clear_jacobian(plan: SolverPlan, batch: Batch) -> None:
    """Leave only the frequency's column: damping load, and the droop of each unit that is within its range."""
    for index in range(len(batch.blocks)):
        block = row(batch.blocks, index)
        block.p_angle = block.p_size = block.q_angle = block.q_size = 0.0
    for index in range(len(batch.nodes)):
        node = row(batch.nodes, index)
        node.angle_per_hz, node.size_per_hz = plan.damping_per_hz * single(row(batch.buses, index).load_p), 0.0
    for index in range(len(plan.units)):
        unit, bus = row(batch.units, index), plan.units[index].bus
        asked = unit.setpoint_p - unit.droop * row(batch.buses, bus).deviation_hz
        slope = where((asked >= unit.min_p) & (asked <= unit.max_p), unit.droop, 0.0)
        row(batch.nodes, bus).angle_per_hz += single(where(unit.on, max(slope, _LEAST_SLOPE_PU_PER_HZ), 0.0))


@kernel
def _add_mutual_term(own: Any, across: Any, p: Lanes, q: Lanes) -> None:
    """S = p + jq grows with both magnitudes, turns by j with its own angle, and by -j with the far one."""
    own.p_angle -= q
    own.p_size += p
    own.q_angle += p
    own.q_size += q
    across.p_angle += q
    across.p_size += p
    across.q_angle -= p
    across.q_size += q


@kernel
def fill_jacobian(plan: SolverPlan, batch: Batch) -> None:
    """The derivatives of `lack` by each angle, and by each magnitude relative to itself."""
    blocks = batch.blocks
    for index in range(len(batch.buses)):
        bus, own = row(batch.buses, index), row(blocks, index)
        twice_vm2 = 2.0 * squared_vm(bus)
        own.p_size, own.q_size = bus.g * twice_vm2, -bus.b * twice_vm2
    for index in range(len(plan.branches)):
        data, branch = plan.branches[index], row(batch.branches, index)
        _add_mutual_term(row(blocks, data.from_bus), row(blocks, data.from_block), branch.from_p, branch.from_q)
        _add_mutual_term(row(blocks, data.to_bus), row(blocks, data.to_block), branch.to_p, branch.to_q)


@kernel
def _share_before_kink(plan: SolverPlan, batch: Batch) -> Lanes:
    """The share of the frequency step at which a saturated unit comes back into its range.

    Newton's method would jump to and fro across the steep part of the droop curve, so the step stops there.
    """
    share = double(1.0)
    for index in range(len(plan.units)):
        unit, bus = row(batch.units, index), plan.units[index].bus
        deviation_hz = row(batch.buses, bus).deviation_hz
        beyond = unit.setpoint_p - unit.droop * deviation_hz - governed_power(unit, deviation_hz)
        relief = unit.droop * row(batch.nodes, bus).step_hz
        reached = (abs(beyond) + unit.droop * _PAST_KINK_HZ) / abs(relief)
        share = where(beyond * relief > 0.0, min(share, reached), share)
    return share


@kernel
def take_step(plan: SolverPlan, batch: Batch, damped: bool) -> None:
    """Move the active lanes: v <- v (1 + size) exp(j angle), where (1 + jh) / (1 - jh) stands for exp(2jh)."""
    status, longest, at_bound = row(batch.status, 0), single(1.0), flag(False)
    active = status.active
    if damped:
        for index in range(len(batch.nodes)):
            node = row(batch.nodes, index)
            longest = max(longest, max(abs(node.angle) / _LONGEST_STEP_RAD, abs(node.size) / _LONGEST_RELATIVE_STEP))
    share = 1.0 / longest
    share_hz = min(share, _share_before_kink(plan, batch))
    for index in range(len(batch.buses)):
        bus, node = row(batch.buses, index), row(batch.nodes, index)
        half, size = 0.5 * share * node.angle, share * node.size
        # The factor less 1 is small near the solution, so single precision does not limit the voltage.
        sin = 2.0 * half * (1.0 + size) / (1.0 + half * half)
        real, imag = double(size - half * sin), double(sin)
        re, im = bus.re, bus.im
        bus.re = where(active, re + (re * real - im * imag), re)
        bus.im = where(active, im + (re * imag + im * real), im)
        deviation_hz = min(max(bus.deviation_hz + share_hz * node.step_hz, -MAX_DEVIATION_HZ), MAX_DEVIATION_HZ)
        bus.deviation_hz = where(active, deviation_hz, bus.deviation_hz)
        at_bound |= abs(deviation_hz) >= MAX_DEVIATION_HZ
    status.steps_at_bound = where(at_bound, status.steps_at_bound + 1.0, 0.0)
