"""A solved case as a pandapower net."""

import copy
from typing import Any

import numpy as np
import pandapower

from eneros_sim.arrays import Ints
from eneros_sim.grid.io.net_tables import BRANCH_ENDS
from eneros_sim.grid.io.ratings import rated_current
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.adjusted import adjusted
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE, Cases, Flows
from eneros_sim.powerflow.runpp_copies import loads_by_bus

_NO_FLOW_PU = 1e-9


def solved_network(grid: Grid, cases: Cases, flows: Flows) -> Any:
    """The first state, with no outage, as a net for `runpp`. `analysis.export` adds its plants and storage.

    `runpp` knows no frequency, so units and loads are written as they came out: after droop, damping and reactive
    limits. Each bus has one load. An island without a stiff unit gets an `ext_grid` that gives only its angle.
    """
    position = list(cases.outages).index(NO_OUTAGE)
    flow = Flows._make(field[0, position] for field in flows)
    if not flow.solved:
        raise ValueError(f"this state of {grid.name} has no power-flow solution, so there is no net to export")
    grid = adjusted(grid, cases.adjustments)
    units, energised = grid.generators, flow.island != DEAD
    net = copy.deepcopy(grid.net)
    net.bus["in_service"] = energised
    from_bus, to_bus, unit_bus = (each[0] for each in cases.terminals_on(grid))
    ends, tables = np.stack([from_bus, to_bus], axis=-1), np.array([table for table, _ in grid.branch_rows])
    for table, (start, end) in BRANCH_ENDS.items():
        own = tables == table
        net[table] = net[table].assign(in_service=cases.branch_on[0, own], **{start: from_bus[own], end: to_bus[own]})
    _write_limits(net, grid, flow, ends, tables)
    damping = 1 + grid.frequency.load_damping_per_hz * flow.deviation_hz
    loads = loads_by_bus(grid).assign(p_mw=cases.load_mw[0] * damping, q_mvar=cases.load_mvar[0])
    net.load = loads[(loads.p_mw != 0) | (loads.q_mvar != 0)].copy()

    running = cases.generator_on[0] & energised[unit_bus]
    vm_pu = np.where(running, abs(flow.voltage_pu[unit_bus]), cases.setpoint_vm_pu[0])
    net.gen = net.gen.assign(bus=unit_bus, in_service=running, p_mw=flow.generator_mw, vm_pu=vm_pu)
    unit_island = flow.island[unit_bus]
    for island in np.setdiff1d(unit_island[running], unit_island[running & units.stiff]):
        bus = unit_bus[np.argmax(np.where(running & (unit_island == island), flow.generator_mw, -np.inf))]
        voltage = flow.voltage_pu[bus]
        pandapower.create_ext_grid(net, bus, abs(voltage), np.angle(voltage, deg=True), name="angle reference")
    return net


def _write_limits(net: Any, grid: Grid, flow: Flows, ends: Ints, tables: Any) -> None:
    """`runpp` knows only current limits, so each rating is written as the current that it comes to in this state."""
    branches = grid.branches
    currents_mva = np.abs(branches.currents_pu(flow.voltage_pu[ends])) * grid.base_mva
    for table, column in (("line", "max_i_ka"), ("trafo", "df")):
        rows, own = net[table], tables == table
        # A line's derating is kept, unless the file left it blank or at 0.
        rows["df"] = rows.df.where(rows.df > 0, 1.0)
        rows[column] = 1.0
        each_mva, circuits, rated_vm_pu = rated_current(net, table)
        measured_mva, compared_mva = (currents_mva[own] * rated_vm_pu).max(axis=1), flow.branch_mva[own]
        is_loaded = compared_mva > _NO_FLOW_PU * grid.base_mva
        ratio = np.divide(measured_mva, compared_mva, out=np.ones(len(rows)), where=is_loaded)
        with np.errstate(all="ignore"):  # a branch with no rating has no share of one
            rows[column] = branches.full_load_mva[own] * ratio / (each_mva * circuits)
            percent = np.array([branches.rating_mva, branches.emergency_rating_mva]) / branches.full_load_mva * 100
        rows["max_loading_percent"], rows["max_loading_percent_nminus1"] = percent[:, own]
        net[table] = rows.drop(columns=["rating_mva", "emergency_rating_mva", "from_star", "to_star"], errors="ignore")
