"""Lays operating data over a grid."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from eneros_sim.arrays import Ints
from eneros_sim.errors import InputError, errors_of, shown, unknown
from eneros_sim.grid.model import Branches, Feeds, Frequency, Grid, Table
from eneros_sim.grid.notes import note_on
from eneros_sim.grid.operating_data import (
    BranchData,
    BusData,
    GeneratorData,
    OperatingData,
    PlantData,
    Section,
    StorageData,
    is_stated,
)

AnyTable = TypeVar("AnyTable", bound=Table)
_NAME = re.compile(r"[A-Za-z][\w-]{0,23}(#\d{1,5})?", re.ASCII)
_SHUNT_NAME = re.compile(r"C\d+(#\d+)?", re.IGNORECASE)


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
        frequency=Frequency(
            nominal_hz,
            data.frequency.band_hz,
            data.frequency.emergency_band_hz,
            data.frequency.load_damping / nominal_hz,
            data.frequency.max_rocof_hz_per_s,
        ),
        contingencies=np.setdiff1d(listed, unsecurable),
        unsecurable=unsecurable,
        unsecurable_accepted=data.unsecurable is not None,
        radial=bool(data.radial),
        notes=grid.notes + notes,
    )
    if grid.classic:
        return overlaid
    if not overlaid.generators.closed.any():
        raise InputError("generators: none is closed, so the grid has no source")
    if scale := data.load_scale:
        loads = replace(grid.loads, p_mw=scale * grid.loads.p_mw, q_mvar=scale * grid.loads.q_mvar)
        overlaid = replace(overlaid, loads=loads, load_scale=scale)
    overlaid = with_second_busbars(overlaid, data.double_busbars or [])
    overlaid = replace(overlaid, plants=_extended(overlaid, grid.plants, data.plants, "plants", "max_mw"))
    return replace(overlaid, storage=_extended(overlaid, grid.storage, data.storage, "storage", "max_mwh"))


def _extended(grid: Grid, table: AnyTable, rows: Mapping[str, Section], section: str, size: str) -> AnyTable:
    """A row changes the plant or storage of that name, or else adds one, which needs a bus and a size."""
    columns = {each.name: list(getattr(table, each.name)) for each in fields(table)}
    tables = grid.buses, grid.switches, grid.loads, grid.plants, grid.storage
    taken = {name.casefold(): name for name in chain(grid.bus_nodes, *(each.names for each in tables))}
    for name, row in rows.items():
        stated = row.model_dump(exclude_none=True)
        with errors_of(section):
            if name not in table.index:
                if not {"bus", size} <= stated.keys():
                    raise InputError(f"{unknown('name', name, table.names)}; a new one needs bus and {size}")
                _check_name(name, taken)
                taken[name.casefold()] = name
                for field, column in columns.items():
                    column.append({"names": name, "kind": "other"}.get(field, np.nan))
            if "bus" in stated:
                stated["bus"] = _first_busbar(grid, stated["bus"], f"{name}: ")
        for field, value in stated.items():
            columns[field][table.index.get(name, -1)] = value
    arrays: dict[str, Any] = {
        field: tuple(column) if field in ("names", "kind") else np.array(column, getattr(table, field).dtype)
        for field, column in columns.items()
    }
    return replace(table, **arrays)


def _check_name(name: str, taken: Mapping[str, str]) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"{shown(name)} is no name for an action: use a letter, then up to 23 letters, digits, _ or -")
    if name.casefold() in taken or _SHUNT_NAME.fullmatch(name):
        other = taken.get(name.casefold(), "a shunt")
        raise InputError(f"{name}: the name clashes with that of {other}; choose another")


def _first_busbar(grid: Grid, name: str, where: str) -> int:
    first, _, number = name.partition("#")
    if number == "2" and first in grid.bus_nodes:
        raise InputError(f"{where}{name} is a second busbar, which begins with nothing connected; write {first}")
    return _position(grid.bus_nodes, name, "bus", where)


def with_second_busbars(grid: Grid, substations: Iterable[str]) -> Grid:
    """`B4#2` is the second busbar of B4. It has the same voltage limits, and begins with nothing connected."""
    listed = [_first_busbar(grid, name, "double_busbars: ") for name in substations]
    firsts, counts = np.unique(listed, return_counts=True)
    for twice in firsts[counts > 1][:1]:
        raise InputError(f"double_busbars: {grid.buses.names[twice]} is listed twice, or beside a bus fused to it")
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
    if np.isnan(units.inertia_mws).all():
        del bands["max_rocof_hz_per_s"]
    bands["load_damping"] = round(bands.pop("load_damping_per_hz") * frequency.nominal_hz, 9)
    for unit in np.flatnonzero(units.droop_mw_per_hz)[:1]:
        bands["droop_percent"] = round(100 * units.max_mw[unit] / units.droop_mw_per_hz[unit] / frequency.nominal_hz, 9)
    lists_its_own = len(grid.contingencies) + len(grid.unsecurable) < grid.generator_switches.stop
    return OperatingData.model_validate(
        {
            "radial": grid.radial,
            "load_scale": None if grid.load_scale == 1 else grid.load_scale,
            "ties": list(grid.feeds.names[len(grid.loads) :]),
            "double_busbars": [grid.buses.names[bus] for bus in grid.double_busbars] or None,
            "contingencies": [outages[at] for at in grid.contingencies] if lists_its_own else None,
            "unsecurable": [outages[at] for at in grid.unsecurable],
            "frequency": bands,
            "buses": _rows(grid, grid.buses, BusData),
            "branches": _rows(grid, grid.branches, BranchData),
            "generators": _rows(grid, units, GeneratorData),
            "plants": _rows(grid, grid.plants, PlantData),
            "storage": _rows(grid, grid.storage, StorageData),
        }
    )


def _rows(grid: Grid, table: Table, kind: type[Section]) -> dict[str, dict[str, Any]]:
    columns = {field: np.asarray(getattr(table, field)).tolist() for field in kind.model_fields}
    if "bus" in columns:
        columns["bus"] = [grid.buses.names[bus] for bus in columns["bus"]]
    return {
        name: {
            field: float(f"{value:.10g}") if isinstance(value, float) else value
            for field, value in zip(columns, values, strict=True)
            if (isinstance(value, str) or np.isfinite(value)) and (value or field != "by_current")
        }
        for name, *values in zip(table.names, *columns.values(), strict=True)
        if table is not grid.buses or "#" not in name  # a second busbar has the limits of its first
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
    return replace(grid, generators=generators, frequency=frequency)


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
