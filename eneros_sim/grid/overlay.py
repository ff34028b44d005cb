"""Lays operating data over a grid."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from typing import Any, TypeVar

import numpy as np

from eneros_sim.arrays import Ints
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.model import Branches, Feeds, Frequency, Grid, Plants, Storage, Table
from eneros_sim.grid.notes import note_on
from eneros_sim.grid.operating_data import BranchData, BusData, GeneratorData, OperatingData, Section, is_stated

AnyTable = TypeVar("AnyTable", bound=Table)


def with_operating_data(grid: Grid, data: OperatingData) -> Grid:
    """The grid with every value that `data` gives. The rest stays as it was."""
    nominal_hz = data.frequency.nominal_hz or grid.frequency.nominal_hz
    buses = _overlaid(grid.buses, dict.fromkeys(grid.buses.names, data.voltage), grid.buses.index, "bus")
    unsecurable = _outages(grid, data.unsecurable or [], "unsecurable")
    listed = grid.contingencies if data.contingencies is None else _outages(grid, data.contingencies, "contingencies")
    branches, notes = _with_stated_ratings(grid.branches, data.branches)
    overlaid = replace(
        grid,
        buses=_overlaid(buses, data.buses, grid.bus_nodes | grid.buses.index, "bus"),
        branches=branches,
        generators=_overlaid(grid.generators, data.generators, grid.generators.index, "generator"),
        feeds=with_ties(grid, data.ties or []),
        plants=Plants(**_columns(grid, Plants, data.plants)),
        storage=Storage(**_columns(grid, Storage, data.storage)),
        frequency=Frequency(
            nominal_hz,
            data.frequency.band_hz,
            data.frequency.emergency_band_hz,
            data.frequency.load_damping / nominal_hz,
        ),
        contingencies=np.setdiff1d(listed, unsecurable),
        unsecurable=unsecurable,
        unsecurable_accepted=data.unsecurable is not None,
        radial=bool(data.radial),
        notes=grid.notes + notes,
    )
    return overlaid if grid.classic else with_second_busbars(overlaid, data.double_busbars or [])


def _columns(grid: Grid, kind: type[Table], rows: Mapping[str, Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {
        each.name: [getattr(row, each.name) for row in rows.values()] for each in fields(kind)[1:]
    }
    buses = np.array([_position(grid.bus_nodes, name, "bus") for name in columns["bus"]], np.int64)
    arrays = {name: tuple(values) if name == "kind" else np.array(values) for name, values in columns.items()}
    return arrays | {"names": tuple(rows), "bus": buses}


def with_second_busbars(grid: Grid, substations: Iterable[str]) -> Grid:
    """`B4#2` is the second busbar of B4. It has the same voltage limits, and begins with nothing connected."""
    firsts = np.unique([_position(grid.bus_nodes, name, "bus", "double_busbars: ") for name in substations])
    if not len(firsts):
        return grid
    buses, rows = grid.buses, np.concatenate([np.arange(len(grid.buses)), firsts])
    added = {f"{buses.names[first]}#2": len(buses) + at for at, first in enumerate(firsts)}
    columns = {each.name: getattr(buses, each.name)[rows] for each in fields(buses)[1:]}
    columns["shunt_pu"][len(buses) :] = columns["fixed_injection_mva"][len(buses) :] = 0
    return replace(
        grid,
        buses=replace(buses, names=(*buses.names, *added), **columns),
        double_busbars=firsts,
        bus_nodes=grid.bus_nodes | added,
        bus_xy=None if grid.bus_xy is None else grid.bus_xy[rows],
    )


def _with_stated_ratings(filed: Branches, rows: Mapping[str, BranchData]) -> tuple[Branches, tuple[str, ...]]:
    """A stated `rating_mva` is a power unless its row says otherwise, and so replaces the file's current limits."""
    branches = _overlaid(filed, rows, filed.index, "branch")
    normal, emergency, kind = (
        is_stated(rows, filed.names, field) for field in ("rating_mva", "emergency_rating_mva", "by_current")
    )
    unsaid = filed.by_current & ~kind
    replaced = unsaid & normal
    emergency_mva = np.where(replaced & ~emergency, np.nan, branches.emergency_rating_mva)
    branches = replace(branches, by_current=branches.by_current & ~replaced, emergency_rating_mva=emergency_mva)
    return branches, (
        *note_on(
            filed,
            replaced & np.isclose(branches.rating_mva, filed.nameplate_mva),
            "The operating data repeat the file's current limit as MVA, so loading differs from runpp's; "
            "add by_current = true to keep it a current",
        ),
        *note_on(filed, unsaid & emergency & ~normal, "emergency_rating_mva is a current, as the file's rating is"),
        *note_on(
            filed,
            filed.closed & ~np.isclose(branches.rating_mva, branches.full_load_mva, equal_nan=True),
            "Rated at their max_loading_percent, which agents and diagrams see as 100 %",
        ),
    )


def operating_data_of(grid: Grid) -> OperatingData:
    """Every value that the grid runs on, derived ones too."""
    units, frequency, outages = grid.generators, grid.frequency, grid.switches.names
    bands = asdict(frequency)
    bands["load_damping"] = round(bands.pop("load_damping_per_hz") * frequency.nominal_hz, 9)
    for unit in np.flatnonzero(units.droop_mw_per_hz)[:1]:
        bands["droop_percent"] = round(100 * units.max_mw[unit] / units.droop_mw_per_hz[unit] / frequency.nominal_hz, 9)
    lists_its_own = len(grid.contingencies) + len(grid.unsecurable) < grid.generator_switches.stop
    return OperatingData.model_validate(
        {
            "radial": grid.radial,
            "ties": list(grid.feeds.names[len(grid.loads) :]),
            "contingencies": [outages[at] for at in grid.contingencies] if lists_its_own else None,
            "unsecurable": [outages[at] for at in grid.unsecurable],
            "frequency": bands,
            "buses": _rows(grid.buses, BusData),
            "branches": _rows(grid.branches, BranchData),
            "generators": _rows(units, GeneratorData),
        }
    )


def _rows(table: Table, kind: type[Section]) -> dict[str, dict[str, float | bool]]:
    columns = {field: getattr(table, field).tolist() for field in kind.model_fields}
    return {
        name: {
            field: values[at] if isinstance(values[at], bool) else float(f"{values[at]:.10g}")
            for field, values in columns.items()
            if np.isfinite(values[at]) and (values[at] or field != "by_current")
        }
        for at, name in enumerate(table.names)
    }


def as_classic(grid: Grid, filed: Grid) -> Grid:
    """The file's own dispatch and slacks, with no governor, load damping or limit on any unit."""
    unlimited = np.full(len(filed.generators), np.inf)
    generators = replace(
        filed.generators,
        min_mw=-unlimited,
        max_mw=unlimited,
        min_mvar=-unlimited,
        max_mvar=unlimited,
        ramp_mw=unlimited,
        droop_mw_per_hz=np.zeros_like(unlimited),
        cost_per_mwh=np.nan_to_num(grid.generators.cost_per_mwh),
    )
    frequency = replace(grid.frequency, load_damping_per_hz=0.0)
    return replace(grid, generators=generators, frequency=frequency, plants=filed.plants, storage=filed.storage)


def with_ties(grid: Grid, ties: Iterable[str]) -> Feeds:
    """The grid's feeds, and a normally open tie for each name such as `D14@B9`."""
    feeds = grid.feeds
    names, loads, buses = list(feeds.names), list(feeds.load), list(feeds.bus)
    taken = set(zip(loads, buses, strict=True))
    for tie in ties:
        load_name, _, bus_name = tie.partition("@")
        load = _position(grid.loads.index, load_name, "load", f"ties: {shown(tie)}: ")
        bus = _position(grid.bus_nodes, bus_name, "bus", f"ties: {shown(tie)}: ")
        if (load, bus) in taken:
            raise InputError(f"ties: {shown(tie)}: {load_name} already has a switch to that bus; remove this tie")
        taken.add((load, bus))
        names.append(f"{load_name}@{grid.buses.names[bus]}")
        loads.append(load)
        buses.append(bus)
    closed = np.concatenate([feeds.closed, np.zeros(len(names) - len(feeds), bool)])
    return Feeds(tuple(names), np.array(loads, np.int64), np.array(buses, np.int64), closed)


def _position(index: Mapping[str, int], name: str, kind: str, where: str = "") -> int:
    if name not in index:
        raise InputError(where + unknown(kind, name, index))
    return index[name]


def _outages(grid: Grid, names: Iterable[str], field: str) -> Ints:
    index = Table(grid.branches.names + grid.generators.names).index
    return np.unique(
        np.array([_position(index, name, "branch or generator", f"{field}: ") for name in names], np.int64)
    )


def _overlaid(table: AnyTable, rows: Mapping[str, Section], index: Mapping[str, int], kind: str) -> AnyTable:
    columns = {}
    for name, row in rows.items():
        position = _position(index, name, kind)
        for field in row.model_fields_set:
            if field not in columns:
                columns[field] = getattr(table, field).copy()
            columns[field][position] = getattr(row, field)
    return replace(table, **columns)
