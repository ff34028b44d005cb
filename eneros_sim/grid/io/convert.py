"""From a pandapower net to a `Grid` as the file gives it: operating data that the file lacks is NaN."""

import copy
import json
from functools import partial
from typing import Any

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError
from eneros_sim.grid.io.admittances import Admittances, admittances
from eneros_sim.grid.io.net_tables import BRANCH_ENDS, UNLIMITED, numbers, pandapower_errors
from eneros_sim.grid.io.normalise import normalise
from eneros_sim.grid.io.ratings import ratings
from eneros_sim.grid.model import Branches, Buses, Feeds, Frequency, Generators, Grid, Loads, Table
from eneros_sim.grid.notes import listed
from eneros_sim.grid.topology import components

_DYNAMICS = ("inertia_mws", "governor_lag_s", "turbine_lead_s", "turbine_lag_s")  # only operating data give these


def convert(source: Any, name: str, *, classic: bool) -> Grid:
    with pandapower_errors("the net"):
        net, plants, storage, bus_nodes, stubs, unmodelled, notes = normalise(source, classic=classic)
        model = admittances(net)
        buses, branches, generators = _buses(net, model), _branches(net, model), _generators(net)
    _check_finite(branches, sum(model[:4]), "has no finite admittance; check its impedance and ratio")
    _check_finite(buses, model.shunt_pu + model.fixed_injection_mva, "an element there has no finite power")
    _check_islands(net, branches)
    loads = Loads(tuple(net.load.name), numbers(net.load, "p_mw"), numbers(net.load, "q_mvar"))
    return Grid(
        name=name,
        base_mva=float(net.sn_mva),
        buses=buses,
        branches=branches,
        generators=generators,
        loads=loads,
        feeds=_feeders(net, buses),
        frequency=Frequency(float(net.f_hz), np.nan, np.nan, np.nan),
        contingencies=np.arange(len(branches) + len(generators)),
        radial=False,
        make_net=partial(copy.copy, net),
        branch_rows=tuple((table, int(row)) for table in BRANCH_ENDS for row in net[table].index),
        bus_nodes=bus_nodes,
        bus_xy=_coordinates(net),
        unsecurable=np.zeros(0, np.int64),
        plants=plants,
        storage=storage,
        unmodelled=unmodelled,
        notes=notes,
        classic=classic,
        cost_curves=tuple(net.gen.name[net.gen.in_service & (net.gen.has_cost_curve == 1)]),
        stubs=stubs,
    )


def _check_finite(table: Table, values: Any, cause: str) -> None:
    for at in np.flatnonzero(~np.isfinite(values))[:1]:
        raise InputError(f"{table.names[at]}: {cause}")


def _check_islands(net: Any, branches: Branches) -> None:
    """Both engines find islands from the branches and units alone, and hold an island's stiff units at one angle."""
    island = components(len(net.bus), branches.from_bus[branches.closed], branches.to_bus[branches.closed])
    slacks = net.gen[net.gen.slack & net.gen.in_service]
    for _, together in slacks.groupby(island[slacks.bus]):
        if np.ptp(together.va_degree.fillna(0.0)) > 1e-9:
            raise InputError(
                f"{listed(together.name)}: slacks of one island at different angles; keep one as the slack"
            )
    for link in net.tcsc[net.tcsc.in_service].itertuples():
        if island[link.from_bus] != island[link.to_bus]:
            raise InputError(f"tcsc[{link.Index}]: is the only link between its buses; replace it with an impedance")
    for converter in net.vsc.index[net.vsc.in_service & (net.vsc.control_mode_ac == "slack")]:
        raise InputError(f"vsc[{converter}]: a converter cannot be a slack here; replace it with an ext_grid")


def _limit(table: Any, column: str) -> Floats:
    values = numbers(table, column)
    return np.where(np.abs(values) < UNLIMITED, values, np.nan)


def _buses(net: Any, model: Admittances) -> Buses:
    # pandapower writes 0 and 2 for "no limit".
    low, high = numbers(net.bus, "min_vm_pu"), numbers(net.bus, "max_vm_pu")
    return Buses(
        names=tuple(net.bus.name),
        min_vm_pu=np.where(low > 0, low, np.nan),
        max_vm_pu=np.where(high < 2, high, np.nan),
        emergency_min_vm_pu=np.full(len(net.bus), np.nan),
        emergency_max_vm_pu=np.full(len(net.bus), np.nan),
        shunt_pu=model.shunt_pu,
        fixed_injection_mva=model.fixed_injection_mva,
    )


def _branches(net: Any, model: Admittances) -> Branches:
    tables = [net[table] for table in BRANCH_ENDS]
    ends = [net[table][list(columns)].to_numpy(np.int64) for table, columns in BRANCH_ENDS.items()]
    start, end = np.concatenate(ends).T.copy()
    return Branches(
        names=tuple(name for table in tables for name in table.name),
        from_bus=start,
        to_bus=end,
        y_ff_pu=model.y_ff_pu,
        y_ft_pu=model.y_ft_pu,
        y_tf_pu=model.y_tf_pu,
        y_tt_pu=model.y_tt_pu,
        closed=np.concatenate([table.in_service.to_numpy(bool) for table in tables]),
        **ratings(net),
    )


def _generators(net: Any) -> Generators:
    units = net.gen
    return Generators(
        names=tuple(units.name),
        bus=np.array(units.bus, np.int64),
        setpoint_mw=numbers(units, "p_mw"),
        setpoint_vm_pu=numbers(units, "vm_pu"),
        min_mw=_limit(units, "min_p_mw"),
        max_mw=_limit(units, "max_p_mw"),
        min_mvar=_limit(units, "min_q_mvar"),
        max_mvar=_limit(units, "max_q_mvar"),
        ramp_mw=_limit(units, "ramp_mw"),
        droop_mw_per_hz=np.full(len(units), np.nan),
        cost_per_mwh=_limit(units, "cost_per_mwh"),
        stiff=np.array(units.slack, dtype=bool),
        closed=np.array(units.in_service, dtype=bool),
        **{name: np.full(len(units), np.nan) for name in _DYNAMICS},
    )


def _feeders(net: Any, buses: Buses) -> Feeds:
    names = tuple(f"{load}@{buses.names[bus]}" for load, bus in zip(net.load.name, net.load.bus, strict=True))
    return Feeds(names, np.arange(len(names)), np.array(net.load.bus, np.int64), np.array(net.load.in_service, bool))


def _coordinates(net: Any) -> Floats | None:
    try:
        xy = np.array([json.loads(point)["coordinates"][:2] for point in net.bus.geo], dtype=np.float64)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return xy if xy.shape == (len(net.bus), 2) and np.isfinite(xy).all() else None
