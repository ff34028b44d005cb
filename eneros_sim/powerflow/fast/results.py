"""Write the solved lanes of a batch into the flows. The other lanes write zeros."""

from typing import NamedTuple

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.compiled import kernel
from eneros_sim.powerflow.fast.batch import Batch
from eneros_sim.powerflow.fast.equations import governed_power, mutual_powers, squared_vm
from eneros_sim.powerflow.fast.lanes import Lanes, RecordArray, any_lane, row, sqrt, where
from eneros_sim.powerflow.fast.plan import SolverPlan
from eneros_sim.powerflow.fast.transfer import write_rows


class Results(NamedTuple):
    """`Flows`, with one row for each case."""

    solved: Bools
    island: Ints
    voltage_pu: Floats  # real and imaginary parts in turn
    deviation_hz: Floats
    branch_mva: Floats
    branch_mw: Floats
    generator_mw: Floats
    generator_mvar: Floats


@kernel
def refer_angles(plan: SolverPlan, batch: Batch) -> None:
    """Turn each island without a stiff unit so that its lowest bus has angle 0: v <- v conj(v_lowest) / |v_lowest|."""
    for first in range(len(plan.buses)):
        node, source = row(batch.nodes, first), plan.buses[first].source
        if not any_lane(node.droops & (node.island == source)):
            continue
        lowest = row(batch.buses, first)
        per_vm = 1.0 / sqrt(squared_vm(lowest))
        cos, sin = lowest.re * per_vm, lowest.im * per_vm
        for index in range(len(plan.buses)):
            bus, turns = row(batch.buses, index), node.droops & (row(batch.nodes, index).island == source)
            re, im = bus.re, bus.im
            bus.re, bus.im = where(turns, re * cos + im * sin, re), where(turns, im * cos - re * sin, im)


@kernel
def _clear(staged: RecordArray, columns: int) -> None:
    for column in range(columns):
        row(staged, column).value = 0.0


@kernel
def _stage(staged: RecordArray, column: int, is_first: bool, on: Lanes, value: Lanes) -> None:
    """A plan may have an element several times in a row, of which at most one is on."""
    place = row(staged, column)
    place.value = where(on, value, 0.0) if is_first else where(on, value, place.value)


@kernel
def write_buses(plan: SolverPlan, batch: Batch, results: Results) -> None:
    solved, staged = row(batch.status, 0).solved, batch.staged
    stale = plan.buses_in_grid if len(plan.buses) < plan.buses_in_grid else 0  # the plan does not write a spare busbar
    _clear(staged, 2 * stale)
    for index in range(len(plan.buses)):
        bus, source = row(batch.buses, index), plan.buses[index].source
        row(staged, 2 * source).value = where(solved, bus.re, 0.0)
        row(staged, 2 * source + 1).value = where(solved, bus.im, 0.0)
    write_rows(results.voltage_pu, batch.case, staged)
    _clear(staged, stale)
    for index in range(len(plan.buses)):
        row(staged, plan.buses[index].source).value = where(solved, row(batch.buses, index).deviation_hz, 0.0)
    write_rows(results.deviation_hz, batch.case, staged)


@kernel
def write_branches(plan: SolverPlan, batch: Batch, results: Results) -> None:
    """S_from = conj(y_ff) |v_from|^2 + v_from conj(y_ft v_to), and likewise at the other end."""
    solved, count = row(batch.status, 0).solved, results.branch_mw.shape[1]
    for index in range(len(plan.branches)):
        data, coupling = plan.branches[index], row(batch.couplings, index).value
        on = solved & (coupling > 0.0)
        start, end = row(batch.buses, data.from_bus), row(batch.buses, data.to_bus)
        from_p, from_q, to_p, to_q = mutual_powers(data, coupling, start, end)
        from_vm2, to_vm2 = squared_vm(start), squared_vm(end)
        tapped_vm2 = coupling * coupling * from_vm2
        from_p, from_q = from_p + data.y_ff.real * tapped_vm2, from_q - data.y_ff.imag * tapped_vm2
        to_p, to_q = to_p + data.y_tt.real * to_vm2, to_q - data.y_tt.imag * to_vm2
        from_s2, to_s2 = from_p * from_p + from_q * from_q, to_p * to_p + to_q * to_q
        if data.by_current:
            from_s2 = where(from_vm2 > 0.0, from_s2 * data.from_rated_vm2 / from_vm2, 0.0)
            to_s2 = where(to_vm2 > 0.0, to_s2 * data.to_rated_vm2 / to_vm2, 0.0)
        is_first = index == 0 or plan.branches[index - 1].source != data.source
        _stage(batch.staged, data.source, is_first, on, sqrt(max(from_s2, to_s2)) * plan.base_mva)
        _stage(batch.staged, count + data.source, is_first, on, from_p * plan.base_mva)
    write_rows(results.branch_mva, batch.case, batch.staged)
    write_rows(results.branch_mw, batch.case, batch.staged[count:])


@kernel
def write_units(plan: SolverPlan, batch: Batch, results: Results) -> None:
    """Stiff units share what their bus lacks equally. All share its reactive power by their room in that direction."""
    solved, count = row(batch.status, 0).solved, results.generator_mw.shape[1]
    for index in range(len(plan.units)):
        data, unit = plan.units[index], row(batch.units, index)
        bus, station, on = row(batch.buses, data.bus), row(batch.stations, data.bus), solved & unit.on
        p = bus.lack_p / station.stiff if data.stiff else governed_power(unit, bus.deviation_hz)
        idle, extra = min(max(0.0, data.min_q), data.max_q), bus.lack_q - station.idle_q
        room = where(extra > 0.0, data.max_q, data.min_q) - idle
        all_room = where(extra > 0.0, station.max_q, station.min_q) - station.idle_q
        q = min(max(idle + where(all_room == 0.0, 0.0, extra * room / all_room), data.min_q), data.max_q)
        is_first = index == 0 or plan.units[index - 1].source != data.source
        _stage(batch.staged, data.source, is_first, on, p * plan.base_mva)
        _stage(batch.staged, count + data.source, is_first, on, q * plan.base_mva)
    write_rows(results.generator_mw, batch.case, batch.staged)
    write_rows(results.generator_mvar, batch.case, batch.staged[count:])
