"""Put cases into the lanes of a batch, and give them voltages to start from."""

import math
from typing import NamedTuple

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.compiled import kernel
from eneros_sim.powerflow.fast.batch import Batch
from eneros_sim.powerflow.fast.elimination import share_largest
from eneros_sim.powerflow.fast.equations import governed_power, squared_vm
from eneros_sim.powerflow.fast.lanes import LANES, Lanes, flag, row, single, sqrt, where
from eneros_sim.powerflow.fast.plan import SolverPlan
from eneros_sim.powerflow.fast.transfer import gather, read_rows

_OFF_SETPOINT_PU = 1e-6


class Inputs(NamedTuple):
    """`Cases`, with the fields of its optional groups spelt out. Those have no rows where it has none."""

    branch_on: Bools
    generator_on: Bools
    setpoint_mw: Floats
    setpoint_vm_pu: Floats
    load_mw: Floats
    load_mvar: Floats
    outages: Ints
    start_pu: Floats  # real and imaginary parts in turn
    first_start: Ints
    start_by_outage: Bools
    tap_ratio: Floats
    shunt_mvar: Floats
    injection_mw: Floats
    injection_mvar: Floats
    from_bus: Ints
    to_bus: Ints
    unit_bus: Ints


@kernel
def load_network(plan: SolverPlan, batch: Batch, cases: Inputs, island: Ints) -> None:
    """Islands, loads, closed branches, and the diagonal of the admittance matrix."""
    outage, per_mva = row(batch.status, 0).outage, 1.0 / plan.base_mva
    read_rows(island, batch.case, batch.staged)
    for index in range(len(plan.buses)):
        data, bus, node = plan.buses[index], row(batch.buses, index), row(batch.nodes, index)
        node.island = row(batch.staged, data.source).value
        node.free_angle = node.free_size = node.island >= 0.0
        bus.load_p = gather(cases.load_mw, batch.state, data.source) * per_mva
        bus.load_q = gather(cases.load_mvar, batch.state, data.source) * per_mva
        bus.g, bus.b, bus.deviation_hz = data.shunt.real, data.shunt.imag, 0.0
        bus.injection_p = data.injection.real
        if len(cases.tap_ratio):
            bus.b += gather(cases.shunt_mvar, batch.state, data.source) * per_mva
        if len(cases.injection_mw):
            bus.injection_p += gather(cases.injection_mw, batch.state, data.source) * per_mva
            bus.load_q -= gather(cases.injection_mvar, batch.state, data.source) * per_mva
    for index in range(len(plan.branches)):
        data = plan.branches[index]
        on = gather(cases.branch_on, batch.state, data.source) & ~(outage == data.source)
        if len(cases.from_bus):
            on &= gather(cases.from_bus, batch.state, data.source) == plan.buses[data.from_bus].source
            on &= gather(cases.to_bus, batch.state, data.source) == plan.buses[data.to_bus].source
        coupling = where(on, 1.0, 0.0)
        if len(cases.tap_ratio):
            coupling /= gather(cases.tap_ratio, batch.state, data.source)
        row(batch.couplings, index).value = coupling
        start, end = row(batch.buses, data.from_bus), row(batch.buses, data.to_bus)
        start.g += coupling * coupling * data.y_ff.real
        start.b += coupling * coupling * data.y_ff.imag
        end.g += where(on, data.y_tt.real, 0.0)
        end.b += where(on, data.y_tt.imag, 0.0)


@kernel
def load_stations(plan: SolverPlan, batch: Batch, cases: Inputs) -> None:
    """Which units run, and the set-point and reactive range that those of a bus have together."""
    outage = row(batch.status, 0).outage
    for index in plan.unit_buses:
        station = row(batch.stations, index)
        station.running = station.stiff = station.setpoint_vm = station.min_q = station.max_q = station.idle_q = 0.0
        station.at_min = station.at_max = False
    for index in range(len(plan.units)):
        data = plan.units[index]
        station, node = row(batch.stations, data.bus), row(batch.nodes, data.bus)
        on = gather(cases.generator_on, batch.state, data.source) & ~(outage == cases.branch_on.shape[1] + data.source)
        if len(cases.unit_bus):
            on &= gather(cases.unit_bus, batch.state, data.source) == plan.buses[data.bus].source
        on &= node.island >= 0.0
        row(batch.units, index).on = on
        station.running += on
        station.stiff += on & data.stiff
        station.setpoint_vm += where(on, gather(cases.setpoint_vm_pu, batch.state, data.source), 0.0)
        station.min_q += where(on, data.min_q, 0.0)
        station.max_q += where(on, data.max_q, 0.0)
        station.idle_q += where(on, min(max(0.0, data.min_q), data.max_q), 0.0)
        node.free_size &= ~on
        node.free_angle &= ~(on & data.stiff)
    for index in plan.unit_buses:
        station = row(batch.stations, index)
        station.setpoint_vm /= max(station.running, 1.0)


@kernel
def load_governors(plan: SolverPlan, batch: Batch, cases: Inputs) -> None:
    """Each unit's droop curve, flat in a stiff island, and the bus at which each other island finds its frequency."""
    for index in range(len(plan.buses)):
        row(batch.shared, index).value = ~row(batch.nodes, index).free_angle
    share_largest(plan, batch)
    for index in range(len(plan.buses)):
        node = row(batch.nodes, index)
        node.balances = node.droops = row(batch.shared, index).value == 0.0
        for link in range(plan.buses[index].first_link, plan.buses[index].end_link):
            node.balances &= ~(row(batch.nodes, plan.links[link].later).island == node.island)
    for index in range(len(plan.units)):
        data, unit = plan.units[index], row(batch.units, index)
        governs = unit.on & row(batch.nodes, data.bus).droops
        setpoint = gather(cases.setpoint_mw, batch.state, data.source) * (1.0 / plan.base_mva)
        unit.setpoint_p = where(unit.on & (not data.stiff), setpoint, 0.0)
        unit.min_p = where(governs, data.min_p, unit.setpoint_p)
        unit.max_p = where(governs, data.max_p, unit.setpoint_p)
        unit.droop = where(governs, data.droop, 0.0)


@kernel
def start_from(plan: SolverPlan, batch: Batch, cases: Inputs) -> Lanes:
    """Start from a nearby solution, or each outage from its own. Returns the lanes that energise a bus dead in it.

    A busbar that was dead starts from the other one of its substation.
    """
    uncovered, start_pu, status = flag(False), cases.start_pu, batch.status[0]
    for lane in range(LANES):
        state = batch.state[lane]
        position = batch.case[lane] - state * len(cases.outages) if cases.start_by_outage[state] else 0
        batch.start[lane] = min(max(cases.first_start[state] + position, 0), len(start_pu) - 1)
        status.starts_at_limits[lane] = -1 if cases.start_by_outage[state] else 0
    read_rows(start_pu, batch.start, batch.staged)
    for index in range(len(plan.buses)):
        bus, column = row(batch.buses, index), 2 * plan.buses[index].source
        re, im = row(batch.staged, column).value, row(batch.staged, column + 1).value
        if plan.buses[index].has_other_busbar:
            other = 2 * plan.buses[index].other_busbar
            dead = (re == 0.0) & (im == 0.0)
            re, im = (
                where(dead, row(batch.staged, other).value, re),
                where(dead, row(batch.staged, other + 1).value, im),
            )
        energised = row(batch.nodes, index).island >= 0.0
        bus.re, bus.im = where(energised, re, 0.0), where(energised, im, 0.0)
        uncovered |= energised & (re == 0.0) & (im == 0.0)
    _start_at_limits(plan, batch)
    return uncovered


@kernel
def _start_at_limits(plan: SolverPlan, batch: Batch) -> None:
    """A bus that was below its set-point was at the top of its range, and one above it at the bottom."""
    status = row(batch.status, 0)
    for index in plan.unit_buses:
        station, node, vm = (
            row(batch.stations, index),
            row(batch.nodes, index),
            sqrt(squared_vm(row(batch.buses, index))),
        )
        may_give_way = status.starts_at_limits & (station.running > 0.0) & (station.stiff == 0.0)
        station.at_max = may_give_way & (vm < station.setpoint_vm - _OFF_SETPOINT_PU) & (station.max_q < math.inf)
        station.at_min = may_give_way & (vm > station.setpoint_vm + _OFF_SETPOINT_PU) & (station.min_q > -math.inf)
        node.free_size |= station.at_max | station.at_min
        status.rounds = where(station.at_max | station.at_min, 1.0, status.rounds)


@kernel
def pose_direct_current_flow(plan: SolverPlan, batch: Batch) -> None:
    """The linear system P = b (angle_from - angle_to - shift)."""
    nodes, blocks = batch.nodes, batch.blocks
    for index in range(len(plan.buses)):
        data, node = plan.buses[index], row(nodes, index)
        node.angle = row(batch.buses, index).injection_p - data.shunt.real - row(batch.buses, index).load_p
        node.size = node.known_size = 0.0
        row(blocks, index).q_size = 1.0
    for index in range(len(plan.units)):
        data, unit = plan.units[index], row(batch.units, index)
        row(nodes, data.bus).angle += governed_power(unit, row(batch.buses, data.bus).deviation_hz)
    for index in range(len(plan.branches)):
        data = plan.branches[index]
        b = single(row(batch.couplings, index).value * data.susceptance)
        flow = -b * data.shift_rad
        row(nodes, data.from_bus).angle -= flow
        row(nodes, data.to_bus).angle += flow
        row(blocks, data.from_bus).p_angle += b
        row(blocks, data.to_bus).p_angle += b
        row(blocks, data.from_block).p_angle -= b
        row(blocks, data.to_block).p_angle -= b


@kernel
def start_from_direct_current_flow(batch: Batch) -> None:
    """Start at the solved angles, and 1 pu."""
    for index in range(len(batch.buses)):
        bus, node = batch.buses[index], batch.nodes[index]
        for lane in range(LANES):
            angle, energised = float(node.angle[lane]), node.island[lane] >= 0
            bus.re[lane], bus.im[lane] = (math.cos(angle), math.sin(angle)) if energised else (0.0, 0.0)


@kernel
def start_at_setpoints(plan: SolverPlan, batch: Batch) -> None:
    """Put each bus that holds its voltage at its set-point, and at angle 0 if one of them is stiff."""
    for index in plan.unit_buses:
        bus, station = row(batch.buses, index), row(batch.stations, index)
        holds = (station.running > 0.0) & ~(station.at_min | station.at_max)
        scale = where(holds, station.setpoint_vm / sqrt(squared_vm(bus)), 1.0)
        bus.re = where(station.stiff > 0.0, station.setpoint_vm, bus.re * scale)
        bus.im = where(station.stiff > 0.0, 0.0, bus.im * scale)
