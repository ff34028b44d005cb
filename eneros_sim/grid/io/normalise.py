"""Rewrites any pandapower net into the plain form that `Grid.net` promises, with the same power flow."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandapower.build_branch import _trafo_df_from_trafo3w

from eneros_sim.errors import InputError
from eneros_sim.grid.io.admittances import admittances, with_default_options
from eneros_sim.grid.io.generators import gather_generators, share_voltage_setpoints
from eneros_sim.grid.io.net_tables import (
    BRANCH_ENDS,
    BUS_COLUMNS,
    FIXED_INJECTIONS,
    ONLY_IN_PANDAPOWER,
    VOLTAGE_DEPENDENCE,
    numbers,
    vetted,
)
from eneros_sim.grid.io.plants import LETTERS, mark_plants, take_plants, take_storage
from eneros_sim.grid.io.unused import unused_notes
from eneros_sim.grid.model import Plants, Storage
from eneros_sim.grid.notes import note
from eneros_sim.grid.topology import components

# An open coupler becomes a branch, so that it can be closed: it then drops this much voltage at the grid's whole load.
_COUPLER_DROP_PU = 1e-3
_SWITCH_R_TO_X = 2.0  # as pandapower splits a switch's z_ohm
_STAR_BAND_PU = (0.8, 1.2)  # a star point is no real bus, and has no band of its own


class Normalised(NamedTuple):
    net: Any
    plants: Plants
    storage: Storage
    bus_nodes: dict[str, int]
    stubs: tuple[tuple[int, int], ...]
    unmodelled: tuple[str, ...]
    notes: tuple[str, ...]


def normalise(source: Any, *, classic: bool) -> Normalised:
    net = vetted(source)
    net.bus = net.bus.sort_index()
    own_buses = net.bus.index
    mark_plants(net, classic=classic)
    notes = unused_notes(source, net, classic=classic)
    notes += _fold_loads(net, classic)
    gather_generators(net, classic=classic)
    _mark_open_ends(net)
    notes += _split_three_windings(net)
    _take_out_at_dead_buses(net)
    _neutralise_idle_rows(net)
    if not net.gen.in_service.any():
        raise InputError("the grid has no source: put an ext_grid or a gen in service")
    node = _nodes(net)
    _add_couplers(net, node)
    _name_elements(net)
    bus_nodes = dict(zip(net.bus.name[own_buses], node[own_buses].tolist(), strict=True))
    _renumber(net, node)
    notes += share_voltage_setpoints(net)
    stubs, opened = _open_stubs(net, classic)
    (plants, on_plants), (storage, on_storage) = take_plants(net), take_storage(net)
    return Normalised(net, plants, storage, bus_nodes, stubs, _unmodelled(net), notes + opened + on_plants + on_storage)


def _append(net: Any, table: str, rows: Any) -> None:
    """Adds rows under new indices. Flags that they lack are false."""
    if rows.empty:
        return
    old = net[table]
    rows.index = np.arange(len(rows)) + (old.index.max() + 1 if len(old) else 0)
    rows = rows.assign(**{flag: False for flag in old.select_dtypes(bool) if flag not in rows})
    columns = old.columns.union(rows.columns, sort=False)
    parts = [part.dropna(axis=1, how="all") for part in (old, rows) if len(part)]
    net[table] = pd.concat(parts).reindex(columns=columns)


def _fold_loads(net: Any, classic: bool) -> tuple[str, ...]:
    loads = net.load.assign(
        p_mw=net.load.p_mw * net.load.scaling, q_mvar=net.load.q_mvar * net.load.scaling, scaling=1.0
    )
    own = loads[VOLTAGE_DEPENDENCE].fillna(0.0)
    is_active = loads.in_service & net.bus.in_service[loads.bus].to_numpy()
    shared = _shared_dependence(net, own[is_active]) if own.to_numpy().any() else own.to_numpy()
    loads[VOLTAGE_DEPENDENCE] = shared
    # A negative load is generation: it cannot be shed or lost.
    feeds_in = (loads.p_mw < 0) & ~own.any(axis=1) & (not classic)
    sources = loads.loc[feeds_in, ["bus", "p_mw", "q_mvar", "scaling", "in_service"]]
    _append(net, "sgen", sources.assign(p_mw=-sources.p_mw, q_mvar=-sources.q_mvar))
    net.load = loads[~feeds_in].copy()
    changed = [f"load[{row}]" for row in loads.index[is_active & ~np.isclose(own, shared).all(axis=1)]]
    text = "As in runpp, these take the voltage dependence that their node's loads share, and not their own:"
    return note(text, changed)


def _shared_dependence(net: Any, active: Any) -> Any:
    """By load, what runpp gives its node: the plain mean over one bus's loads, the last that it meets in a set."""
    node, by_bus = _nodes(net), active.groupby(net.load.bus).mean()
    deciding_bus = {node[bus]: bus for bus in set(net.load.bus) if bus in by_bus.index}
    return by_bus.reindex(net.load.bus.map(node).map(deciding_bus)).fillna(0.0).to_numpy()


def _open_at(net: Any, kind: str, rows: Any, end: str) -> Any:
    switches = net.switch[(net.switch.et == kind) & ~net.switch.closed]
    opened = set(zip(switches.element, switches.bus, strict=True))
    return np.array([pair in opened for pair in zip(rows.index, rows[end], strict=True)], dtype=bool)


def _mark_open_ends(net: Any) -> None:
    for kind, table in (("l", "line"), ("t", "trafo")):
        for flag, end in zip(("open_start", "open_end"), BRANCH_ENDS[table], strict=True):
            net[table][flag] = _open_at(net, kind, net[table], end)
            if table == "line":  # pandapower keeps a line to a bus out of service alive from its other end
                net.line[flag] |= ~net.bus.in_service[net.line[end]].to_numpy()


def _split_three_windings(net: Any) -> tuple[str, ...]:
    """Each becomes pandapower's own equivalent: three transformers that meet at a new bus."""
    units = net.trafo3w
    if units.empty:
        return ()
    low, high = _STAR_BAND_PU
    stars = net.bus.loc[units.hv_bus].filter(["vn_kv", "geo"]).assign(in_service=True, min_vm_pu=low, max_vm_pu=high)
    _append(net, "bus", stars)
    star_buses = net.bus.index[-len(units) :].to_numpy()
    prepared = with_default_options(net)
    prepared["_pd2ppc_lookups"] = {"aux": {"trafo3w": star_buses}}
    hv, mv, lv = (_open_at(net, "t3", units, f"{side}_bus") for side in ("hv", "mv", "lv"))
    closed = np.zeros(len(units), bool)
    windings = pd.DataFrame(_trafo_df_from_trafo3w(prepared)).assign(
        open_start=np.concatenate([hv, closed, closed]),
        open_end=np.concatenate([closed, mv, lv]),
        from_star=np.repeat([0.0, 1.0, 1.0], len(units)),
        to_star=np.repeat([1.0, 0.0, 0.0], len(units)),
        max_loading_percent_nminus1=np.tile(numbers(units, "max_loading_percent_nminus1"), 3),
    )
    _append(net, "trafo", windings.filter(regex="^(?!leakage)"))
    for column in net.trafo.filter(regex="^leakage"):
        net.trafo[column] = net.trafo[column].fillna(0.5)
    net.trafo3w = units.iloc[:0]
    return note("Three-winding transformers are three branches each, meeting at", (f"B{bus}" for bus in star_buses))


def _bus_columns(net: Any) -> list[tuple[str, str]]:
    tables = ("gen", "load", *BRANCH_ENDS, *FIXED_INJECTIONS, *ONLY_IN_PANDAPOWER)
    return [(table, column) for table in tables if len(net[table]) for column in BUS_COLUMNS if column in net[table]]


def _take_out_at_dead_buses(net: Any) -> None:
    for table, column in _bus_columns(net):
        if table != "line":
            net[table]["in_service"] &= net.bus.in_service[net[table][column]].to_numpy()


def _neutralise_idle_rows(net: Any) -> None:
    """What is out of service changes nothing. A load keeps its row, because the names of the others count it."""
    for table in (*FIXED_INJECTIONS, *ONLY_IN_PANDAPOWER):
        net[table] = net[table][net[table].in_service].copy()
    net.load.loc[~net.load.in_service, ["p_mw", "q_mvar"]] = 0.0
    units = net.gen
    for low, high in (("min_p_mw", "max_p_mw"), ("min_q_mvar", "max_q_mvar")):
        units[low] = units[low].mask(~units.in_service & (units[low] > units[high]), units[high])


def _couplers(net: Any) -> Any:
    couplers = net.switch[net.switch.et == "b"]
    live = net.bus.in_service
    return couplers.assign(closed=couplers.closed & live[couplers.bus].to_numpy() & live[couplers.element].to_numpy())


def _nodes(net: Any) -> Any:
    """Each bus's node: closed couplers without impedance fuse their buses."""
    couplers = _couplers(net)
    fusing = couplers[couplers.closed & ~(couplers.z_ohm > 0)]
    position = net.bus.index.get_indexer
    return pd.Series(components(len(net.bus), position(fusing.bus), position(fusing.element)), net.bus.index)


def _add_couplers(net: Any, node: Any) -> None:
    couplers = _couplers(net)
    couplers = couplers[node[couplers.bus].to_numpy() != node[couplers.element].to_numpy()]
    given_pu = couplers.z_ohm.to_numpy(float) * net.sn_mva / net.bus.vn_kv[couplers.bus].to_numpy() ** 2
    least_pu = _COUPLER_DROP_PU * net.sn_mva / (net.load.p_mw.abs().sum() or net.sn_mva)
    x_pu = np.where(given_pu > 0, given_pu, least_pu) / np.hypot(1, _SWITCH_R_TO_X)
    branches = pd.DataFrame({"from_bus": couplers.bus, "to_bus": couplers.element, "in_service": couplers.closed})
    series = {"xft_pu": x_pu, "xtf_pu": x_pu, "rft_pu": _SWITCH_R_TO_X * x_pu, "rtf_pu": _SWITCH_R_TO_X * x_pu}
    shunts = dict.fromkeys(("gf_pu", "bf_pu", "gt_pu", "bt_pu"), 0.0)
    _append(net, "impedance", branches.assign(sn_mva=net.sn_mva, letter="S", **series, **shunts))
    net.switch = net.switch.iloc[:0]


def _name_elements(net: Any) -> None:
    """Fills the `name` columns. A branch whose `letter` column is set takes that letter."""
    net.bus["name"] = [f"B{bus}" for bus in net.bus.index]
    net.gen["name"] = _numbered(f"G{bus}" for bus in net.gen.bus)
    net.load["name"] = _numbered(f"D{bus}" for bus in net.load.bus)
    net.shunt["name"] = _numbered(f"C{bus}" for bus in net.shunt.bus)
    plants, storage = net.sgen[net.sgen.is_plant], net.storage[net.storage.is_storage]
    net.sgen["name"] = pd.Series(_numbered(map("{}{}".format, plants.kind.map(LETTERS), plants.bus)), plants.index)
    net.storage["name"] = pd.Series(_numbered(f"E{bus}" for bus in storage.bus), storage.index)
    names = iter(_numbered(name for table in BRANCH_ENDS for name in _branch_names(net, table)))
    for table in BRANCH_ENDS:
        net[table]["name"] = [next(names) for _ in net[table].index]


def _branch_names(net: Any, table: str) -> list[str]:
    rows = net[table]
    starts, ends = (rows[column] for column in BRANCH_ENDS[table])
    usual = "T" if table == "trafo" else "L"
    letters = [letter if letter in ("T", "S") else usual for letter in rows.get("letter", [None] * len(rows))]
    return [f"{letter}{start}-{end}" for letter, start, end in zip(letters, starts, ends, strict=True)]


def _numbered(names: Iterable[str]) -> list[str]:
    """The same names, with `#2` on the second of a kind, `#3` on the third and so on."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return unique


def _renumber(net: Any, node: Any) -> None:
    for table, column in _bus_columns(net):
        net[table][column] = node[net[table][column]].to_numpy()
    buses = net.bus[~node.duplicated()].reset_index(drop=True).assign(in_service=True)
    for column, tightest in (("min_vm_pu", "max"), ("max_vm_pu", "min")):
        if column in buses:
            buses[column] = net.bus[column].groupby(node).agg(tightest)
    net.bus = buses
    for table in ("gen", "load", *BRANCH_ENDS):
        net[table] = net[table].reset_index(drop=True)


def _open_stubs(net: Any, classic: bool) -> tuple[tuple[tuple[int, int], ...], tuple[str, ...]]:
    """Opens each branch that is open at one end. Under `classic` a shunt keeps what it drew from the other."""
    rows = pd.concat(
        pd.DataFrame({"name": net[table].name, "start": net[table][start], "end": net[table][end]}).join(
            net[table][["in_service", "open_start", "open_end"]]
        )
        for table, (start, end) in BRANCH_ENDS.items()
        if table != "impedance"
    )
    stubs = np.flatnonzero(rows.in_service & (rows.open_start != rows.open_end))
    for table in ("line", "trafo"):
        net[table]["in_service"] &= ~(net[table].pop("open_start") | net[table].pop("open_end"))
    rows = rows.iloc[stubs]
    if rows.empty or not classic:
        return (), note("Open at one end in the file, and here at both, so drawing no charging current:", rows.name)
    y_ff, y_ft, y_tf, y_tt = (column[stubs] for column in admittances(net)[:4])
    drawn_mva = np.conj(np.where(rows.open_end, y_ff - y_ft * y_tf / y_tt, y_tt - y_ft * y_tf / y_ff)) * net.sn_mva
    bus = np.where(rows.open_end, rows.start, rows.end).astype(np.int64)
    shunts = pd.DataFrame({"name": rows.name.to_numpy(), "bus": bus, "p_mw": drawn_mva.real, "q_mvar": drawn_mva.imag})
    _append(net, "shunt", shunts.assign(vn_kv=net.bus.vn_kv[bus].to_numpy(), step=1.0, max_step=1, in_service=True))
    return tuple(zip(stubs.tolist(), rows.open_end.astype(int).tolist(), strict=True)), ()


def _unmodelled(net: Any) -> tuple[str, ...]:
    found = [table for table in ONLY_IN_PANDAPOWER if len(net[table])]
    if net.load[VOLTAGE_DEPENDENCE].to_numpy().any():
        found.append("voltage-dependent load")
    return tuple(found)
