"""Builds the pandapower net that has exactly a MATPOWER case's equations."""

from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_sim.errors import InputError, shown
from eneros_sim.grid.io.files import check_rows
from eneros_sim.grid.io.m_file import Case
from eneros_sim.grid.io.net_tables import empty_net
from eneros_sim.grid.notes import note

# The columns that a table must have, and after the bar those that it may have.
_COLUMNS = {
    "bus": "bus_i type Pd Qd Gs Bs area Vm Va baseKV zone Vmax Vmin |",
    "gen": "bus Pg Qg Qmax Qmin Vg mBase status Pmax Pmin | Pc1 Pc2 Qc1min Qc1max Qc2min Qc2max ramp_agc ramp_10 "
    "ramp_30 ramp_q apf",
    "branch": "fbus tbus r x b rateA rateB rateC ratio angle status | angmin angmax",
    "dcline": "fbus tbus status Pf Pt Qf Qt Vf Vt Pmin Pmax QminF QmaxF QminT QmaxT loss0 loss1 |",
}
_MAY_BE_INFINITE = ("Qmax", "Qmin", "Pmax", "Pmin", "rate", "Vmax", "ramp", "mBase", "Pc", "Qc", "apf", "angm")
_DC_GRID = ("dcbus", "busdc")
_USED = (*_COLUMNS, "baseMVA", "gencost", "areas", "version")
_PQ, _PV, _REFERENCE, _ISOLATED = 1, 2, 3, 4
_KV_WHERE_UNSTATED = 100.0


def matpower_net(case: Case, *, classic: bool) -> tuple[Any, tuple[str, ...]]:
    """The net, and notes for the user."""
    base_mva = case.get("baseMVA", np.zeros(0))
    if base_mva.size != 1 or not 1e-9 < base_mva.item() < 1e9:
        raise InputError(f"baseMVA: must be one number above 0 (found {shown(base_mva.ravel().tolist())})")
    bus = _buses(case)
    net = empty_net()
    net.sn_mva = base_mva.item()
    _add_buses(net, bus)
    gen, branch = _table(case, "gen", bus), _table(case, "branch", bus)
    notes = _add_generators(net, bus, gen, _costs(case, gen))
    _add_branches(net, branch)
    for name, rows in (("gen", gen), ("branch", branch)):
        left_out = ~pd.RangeIndex(len(case[name])).to_series().isin(rows.index)
        notes += _note("Left out, since they are out of service and their values cannot be used", name, left_out)
    return net, notes + _unused_columns(gen, branch, classic) + _add_direct_current(net, case, bus, classic)


def _note(text: str, table: str, chosen: Any) -> tuple[str, ...]:
    return note(f"{text}: mpc.{table}, row", (str(row + 1) for row in chosen.index[chosen]))


def _unused_columns(gen: Any, branch: Any, classic: bool) -> tuple[str, ...]:
    gen, branch = gen[gen.status > 0], branch[branch.status > 0]
    angles, others = branch[["angmin", "angmax"]].abs(), branch[["rateB", "rateC"]].max(axis=1)
    notes = _note("Limits on the angle difference are not used", "branch", ((angles > 0) & (angles < 180)).any(axis=1))
    has_no_place = (others > 0) & ((branch.rateA <= 0) | (others < branch.rateA))
    notes += _note("rateB and rateC are not used below rateA, or without it", "branch", has_no_place)
    if not classic:
        has_ramp = (gen.ramp_agc > 0) | (gen.ramp_30 > 0)
        notes += _note("Only ramp_10 is read as a ramp", "gen", has_ramp & ~(gen.ramp_10 > 0))
        notes += _note("Capability curves are not used", "gen", (gen.Pc1 - gen.Pc2).abs() > 0)
        notes += _note("Participation factors (apf) are not used", "gen", gen.apf > 0)
        notes += _note(
            "Dispatchable loads are units here, with no fixed power factor", "gen", (gen.Pmin < 0) & (gen.Pmax == 0)
        )
    return notes


def _refuse(table: str, column: Any, bad: Any, cause: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(f"{table}, row {column.index[row] + 1}, {column.name}: {cause} (found {column.iloc[row]:g})")


def _sound(table: str, rows: Any, column: str, bad: Any, cause: str) -> Any:
    """The rows that are not bad. A bad one refuses the case, unless it is out of service."""
    _refuse(table, rows[column], bad & ~(rows.get("status", 1) <= np.zeros(len(rows))), cause)
    return rows[~bad]


def _table(case: Case, name: str, bus: Any = None) -> Any:
    needed, optional = (part.split() for part in _COLUMNS[name].split("|"))
    values = case.get(name)
    if values is None or not values.size:
        raise InputError(f"{name}: the table is missing or empty; is this a MATPOWER case?")
    check_rows(name, len(values))
    if values.shape[1] < len(needed):
        raise InputError(f"{name}: has {values.shape[1]} columns, and needs {len(needed)}")
    columns = (needed + optional)[: values.shape[1]]
    rows = pd.DataFrame(values[:, : len(columns)], columns=columns)
    for column in columns:
        if not column.startswith(_MAY_BE_INFINITE):
            rows = _sound(name, rows, column, ~(rows[column].abs() < 1e12), "must be a finite number")
        if column in ("bus", "fbus", "tbus"):
            rows = _sound(name, rows, column, ~rows[column].isin(bus.index), "there is no such bus")
            rows = rows.astype({column: np.int64})
    if name == "branch":
        rows = _sound(
            name, rows, "x", np.hypot(rows.r, rows.x) < 1e-12, "r and x are both 0; give the branch an impedance"
        )
        rows = _sound(name, rows, "ratio", (rows.ratio != 0) & (rows.ratio < 1e-6), "must be 0 or above")
    return rows.reindex(columns=needed + optional)


def _buses(case: Case) -> Any:
    bus = _table(case, "bus")
    _refuse("bus", bus.bus_i, (bus.bus_i < 0) | (bus.bus_i % 1 != 0), "must be a whole number")
    _refuse("bus", bus.bus_i, bus.bus_i.duplicated(), "an earlier row has this number")
    _refuse("bus", bus.type, ~bus.type.isin([_PQ, _PV, _REFERENCE, _ISOLATED]), "must be 1, 2, 3 or 4")
    return bus.set_index(bus.bus_i.astype(np.int64).to_numpy())


def _add_buses(net: Any, bus: Any) -> None:
    vn_kv = bus.baseKV.where(bus.baseKV > 1e-6, _KV_WHERE_UNSTATED)
    pp.create_buses(net, len(bus), vn_kv.to_numpy(), index=bus.index, in_service=(bus.type != _ISOLATED).to_numpy())
    net.bus = net.bus.assign(min_vm_pu=bus.Vmin, max_vm_pu=bus.Vmax)
    loads, shunts = bus[(bus.Pd != 0) | (bus.Qd != 0)], bus[(bus.Gs != 0) | (bus.Bs != 0)]
    if len(loads):
        pp.create_loads(net, loads.index, loads.Pd.to_numpy(), loads.Qd.to_numpy())
    if len(shunts):
        pp.create_shunts(net, shunts.index, -shunts.Bs.to_numpy(), shunts.Gs.to_numpy(), vn_kv[shunts.index].to_numpy())


def _add_generators(net: Any, bus: Any, gen: Any, costs: Any) -> tuple[str, ...]:
    gen = gen.assign(on=gen.status > 0, type=bus.type[gen.bus].to_numpy()).join(costs)
    _refuse("gen", gen.Vg, gen.on & (gen.type != _PQ) & (gen.Vg <= 0), "must be above 0")
    fixed, units = gen[gen.on & (gen.type == _PQ)], gen[~gen.on | (gen.type != _PQ)]
    running = units[units.on & (units.type != _ISOLATED)]
    if running.empty:
        raise InputError("gen: no unit is in service on a bus of type 2 or 3")
    # As in MATPOWER, the first PV bus stands in for a missing reference, and a bus's last unit sets its voltage.
    references = running[running.type == _REFERENCE].bus
    references = references if len(references) else bus.index[bus.index.isin(running.bus)][:1]
    slack = running[running.bus.isin(references)].drop_duplicates("bus").index
    vm_pu = units.bus.map(running.groupby("bus").Vg.last()).fillna(units.Vg.where(units.Vg > 0, 1.0))
    pp.create_gens(net, units.bus.to_numpy(), units.Pg.to_numpy(), vm_pu.to_numpy(), index=units.index)
    net.gen = net.gen.assign(
        in_service=units.on,
        slack=units.index.isin(slack),
        va_degree=bus.Va[units.bus].to_numpy(),
        min_p_mw=units.Pmin,
        max_p_mw=units.Pmax,
        min_q_mvar=units.Qmin,
        max_q_mvar=units.Qmax,
        ramp_mw=units.ramp_10.where(units.ramp_10 > 0) / 2,
        cost_per_mwh=units.cost,
        has_cost_curve=units.has_curve,
    )
    if len(fixed):
        pp.create_sgens(net, fixed.bus.to_numpy(), fixed.Pg.to_numpy(), fixed.Qg.to_numpy())
        net.sgen["is_plant"] = False
    return note("Units on PQ buses are fixed injections, as in MATPOWER: at", (f"B{at}" for at in fixed.bus))


def _costs(case: Case, gen: Any) -> Any:
    """A polynomial's slope in the middle of the unit's range or a piecewise cost's mean slope, and if there is more."""
    gencost, units = case.get("gencost", np.zeros((0, 0))), len(case["gen"])
    costs, has_curve = np.full(units, np.nan), np.zeros(units, bool)
    if len(gencost) >= units and gencost.shape[1] >= 5:
        middles_mw = np.nan_to_num((gen.Pmin + gen.Pmax).reindex(range(units)).to_numpy() / 2, posinf=0, neginf=0)
        with np.errstate(all="ignore"):
            for unit, (model, _, _, count, *terms) in enumerate(gencost[:units]):
                if model == 2 and 1 <= count <= len(terms):
                    costs[unit] = np.polyval(np.polyder([0, *terms[: int(count)]]), middles_mw[unit])
                    has_curve[unit] = any(terms[: max(int(count) - 2, 0)]) or terms[int(count) - 1] != 0
                elif model == 1 and 4 <= 2 * count <= len(terms):
                    last = 2 * int(count) - 2
                    costs[unit] = (terms[last + 1] - terms[1]) / (terms[last] - terms[0])
                    has_curve[unit] = count > 2 or not np.isclose(terms[1], costs[unit] * terms[0])
        has_curve |= gencost[:units, 1:3].any(axis=1)  # start-up and shut-down
        if len(gencost) == 2 * units:  # the second half prices reactive power
            has_curve |= gencost[units:, 4:].any(axis=1)
    return pd.DataFrame({"cost": costs, "has_curve": has_curve})


def _add_branches(net: Any, branch: Any) -> None:
    buses = net.bus
    rating = branch.rateA.where(branch.rateA > 0)
    # Many files repeat rateA in rateB and rateC, which states no emergency rating.
    emergency = branch[["rateB", "rateC"]].max(axis=1)
    branch = branch.assign(
        from_kv=buses.vn_kv[branch.fbus].to_numpy(),
        to_kv=buses.vn_kv[branch.tbus].to_numpy(),
        tap=branch.ratio.where(branch.ratio != 0, 1.0),
        in_service=(branch.status > 0)
        & buses.in_service[branch.fbus].to_numpy()
        & buses.in_service[branch.tbus].to_numpy(),
        rating_mva=rating.fillna(0.0),  # a blank would let a transformer's sn_mva, which is only its base, be its limit
        emergency_rating_mva=emergency.where(emergency > rating),
    )
    is_line = (branch.ratio == 0) & (branch.angle == 0) & (branch.from_kv == branch.to_kv)
    # pandapower's transformer has no place for line charging, and finds its reactance as a root.
    is_trafo = ~is_line & (branch.b == 0) & (branch.x.abs() > 1e-3 * branch.r.abs())
    kinds = {
        "line": (is_line, _add_lines),
        "trafo": (is_trafo, _add_trafos),
        "impedance": (~is_line & ~is_trafo, _add_two_ports),
    }
    for table, (chosen, add) in kinds.items():
        if chosen.any():
            add(net, branch[chosen])
            for column in ("in_service", "rating_mva", "emergency_rating_mva"):
                net[table][column] = branch[column][chosen].to_numpy()


def _add_lines(net: Any, rows: Any) -> None:
    base_ohm = (rows.from_kv**2 / net.sn_mva).to_numpy()
    pp.create_lines_from_parameters(
        net,
        rows.fbus.to_numpy(),
        rows.tbus.to_numpy(),
        length_km=1.0,
        r_ohm_per_km=rows.r.to_numpy() * base_ohm,
        x_ohm_per_km=rows.x.to_numpy() * base_ohm,
        c_nf_per_km=rows.b.to_numpy() / base_ohm / (2 * np.pi * net.f_hz) * 1e9,
        max_i_ka=(rows.rating_mva / (np.sqrt(3) * rows.from_kv)).replace(0.0, 99999.0).to_numpy(),
    )


def _add_trafos(net: Any, rows: Any) -> None:
    """The from bus is the "hv" side whatever its voltage, since that is where both programs put the ratio."""
    pp.create_transformers_from_parameters(
        net,
        rows.fbus.to_numpy(),
        rows.tbus.to_numpy(),
        sn_mva=net.sn_mva,
        vn_hv_kv=(rows.from_kv * rows.tap).to_numpy(),
        vn_lv_kv=rows.to_kv.to_numpy(),
        vkr_percent=100 * rows.r.to_numpy(),
        vk_percent=100 * np.copysign(np.hypot(rows.r, rows.x), rows.x).to_numpy(),
        pfe_kw=0.0,
        i0_percent=0.0,
        shift_degree=rows.angle.to_numpy(),
    )


def _add_two_ports(net: Any, rows: Any) -> None:
    """An asymmetric impedance with a shunt at each end can take any two-port's four admittances."""
    z, charging = (rows.r + 1j * rows.x).to_numpy(), 0.5j * rows.b.to_numpy()
    ratio = rows.tap.to_numpy() * np.exp(1j * np.radians(rows.angle.to_numpy()))
    z_ft, z_tf = z * ratio.conj(), z * ratio
    y_from, y_to = (1 / z + charging) / abs(ratio) ** 2 - 1 / z_ft, 1 / z + charging - 1 / z_tf
    net.impedance = pd.DataFrame(
        {"from_bus": rows.fbus.to_numpy(), "to_bus": rows.tbus.to_numpy(), "sn_mva": net.sn_mva, "letter": "T"}
        | {"rft_pu": z_ft.real, "xft_pu": z_ft.imag, "rtf_pu": z_tf.real, "xtf_pu": z_tf.imag}
        | {"gf_pu": y_from.real, "bf_pu": y_from.imag, "gt_pu": y_to.real, "bt_pu": y_to.imag}
    )


def _add_direct_current(net: Any, case: Case, bus: Any, classic: bool) -> tuple[str, ...]:
    present = [name for name, values in case.items() if values.size]
    if not classic and (dc_grid := next((name for name in _DC_GRID if name in present), None)):
        raise InputError(f"{dc_grid}: neither engine solves this DC grid; --classic leaves it out, as MATPOWER does")
    links = case.get("dcline", np.zeros((0, 0)))
    has_links = links.size > 0 and not (links[:, 2:3] <= 0).all()
    left_out = [f"mpc.{name}" for name in present if name not in _USED or (name == "dcline" and classic and has_links)]
    notes = note("Left out, as in MATPOWER's default power flow:", left_out)
    return notes + (_add_links(net, _table(case, "dcline", bus)) if links.size and not classic else ())


def _add_links(net: Any, links: Any) -> tuple[str, ...]:
    """MATPOWER takes Pf from the from bus and gives Pf less the loss to the other, whichever way the power flows.

    pandapower's p_mw is what the sending end takes, so a reversed link is given by the power at its to bus.
    """
    links = links[links.status > 0]
    loss_mw = links.loss0 + links.loss1 * links.Pf
    sent_mw = links.Pf.where(links.Pf > 0, links.Pf - loss_mw)
    _refuse(
        "dcline", links.loss0, (links.Pf <= 0) & (sent_mw > 0), "the link would feed both its ends; correct its loss"
    )
    # A bus holds one voltage: that of its unit, or else of its first terminal.
    held_pu = net.gen[net.gen.in_service].groupby("bus").vm_pu.first().to_dict()
    for end, column in (("fbus", "Vf"), ("tbus", "Vt")):
        _refuse("dcline", links[column], (links[column] <= 0) & ~links[end].isin(held_pu), "must be above 0")
    for link in links.itertuples():
        pp.create_dcline(
            net,
            link.fbus,
            link.tbus,
            p_mw=sent_mw[link.Index],
            loss_percent=0.0,
            loss_mw=loss_mw[link.Index],
            vm_from_pu=held_pu.setdefault(link.fbus, link.Vf),
            vm_to_pu=held_pu.setdefault(link.tbus, link.Vt),
            min_q_from_mvar=link.QminF,
            max_q_from_mvar=link.QmaxF,
            min_q_to_mvar=link.QminT,
            max_q_to_mvar=link.QmaxT,
        )
    overruled = (links.fbus.map(held_pu) != links.Vf) | (links.tbus.map(held_pu) != links.Vt)
    return _note("Vf or Vt gives way to the voltage that another source holds at that bus", "dcline", overruled)
