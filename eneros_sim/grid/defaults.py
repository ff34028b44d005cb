"""Values for missing operating data that need no power flow. NaN marks what is missing."""

from dataclasses import replace

import numpy as np

from eneros_sim.arrays import Bools, Floats
from eneros_sim.errors import InputError
from eneros_sim.grid.model import Branches, Buses, Generators, Grid
from eneros_sim.grid.notes import note_on
from eneros_sim.grid.operating_data import OperatingData, is_stated
from eneros_sim.grid.topology import base_islands

WIDEST_BAND_PU = (0.9, 1.1)
EMERGENCY_MARGIN_PU = 0.05
EMERGENCY_TO_NORMAL_RATING = 1.2
RAMP_SHARE = 0.25
CAPACITY_TO_OUTPUT = 1.5
INFEED_TO_LOAD = 2.0
COST_PER_MWH = 40.0


def filled(values: Floats, default: Floats | float) -> Floats:
    return np.where(np.isnan(values), default, values)


def with_bands(buses: Buses, low: Floats | float, high: Floats | float) -> Buses:
    low, high = filled(buses.min_vm_pu, low), filled(buses.max_vm_pu, high)
    return replace(
        buses,
        min_vm_pu=low,
        max_vm_pu=high,
        emergency_min_vm_pu=filled(buses.emergency_min_vm_pu, np.minimum(WIDEST_BAND_PU[0], low - EMERGENCY_MARGIN_PU)),
        emergency_max_vm_pu=filled(
            buses.emergency_max_vm_pu, np.maximum(WIDEST_BAND_PU[1], high + EMERGENCY_MARGIN_PU)
        ),
    )


def with_ratings(branches: Branches, rating_mva: Floats | float) -> Branches:
    emergency_mva = branches.emergency_rating_mva
    rating_mva = filled(branches.rating_mva, filled(emergency_mva / EMERGENCY_TO_NORMAL_RATING, rating_mva))
    emergency_mva = filled(emergency_mva, EMERGENCY_TO_NORMAL_RATING * rating_mva)
    return replace(branches, rating_mva=rating_mva, emergency_rating_mva=emergency_mva)


def with_open_limits(given: Grid) -> Grid:
    """A branch without a rating has no limit, and a bus without a band has the widest."""
    return replace(given, buses=with_bands(given.buses, *WIDEST_BAND_PU), branches=with_ratings(given.branches, np.inf))


def with_unit_defaults(grid: Grid, data: OperatingData) -> Grid:
    units = grid.generators
    stiff_stated = is_stated(data.generators, units.names, "stiff")
    stiff = units.stiff if stiff_stated.all() else units.stiff & (stiff_stated | _is_infeed(grid))
    load_mw = float(np.abs(grid.loads.p_mw).sum() + np.abs(grid.base_injection_mva.real).sum()) or grid.base_mva
    max_mw = filled(
        units.max_mw, np.where(stiff, INFEED_TO_LOAD * load_mw, CAPACITY_TO_OUTPUT * np.abs(units.setpoint_mw))
    )
    min_mw = filled(units.min_mw, np.where(stiff, -np.abs(max_mw), np.minimum(units.setpoint_mw, 0).clip(max=max_mw)))
    governed_mw = np.where(stiff | (max_mw <= min_mw), 0.0, np.maximum(max_mw, 0.0))
    complete = replace(
        units,
        stiff=stiff,
        min_mw=min_mw,
        max_mw=max_mw,
        min_mvar=filled(units.min_mvar, -np.inf),
        max_mvar=filled(units.max_mvar, np.inf),
        ramp_mw=filled(units.ramp_mw, RAMP_SHARE * np.maximum(np.abs(max_mw), np.abs(min_mw))),
        droop_mw_per_hz=governed_mw / (data.frequency.droop_percent / 100 * grid.frequency.nominal_hz),
        cost_per_mwh=filled(units.cost_per_mwh, COST_PER_MWH),
    )
    flattened = np.isin(units.names, grid.cost_curves) & ~is_stated(data.generators, units.names, "cost_per_mwh")
    unbounded = stiff & units.closed & ~np.isnan(units.max_mw) & ~stiff_stated
    notes = (
        *note_on(units, flattened, "Costs are one mean price, without curves or fixed, start-up and reactive costs"),
        *note_on(units, unbounded, "Stiff infeeds, which feed their islands alone and are held to no MW or Mvar limit"),
        *note_on(units, np.isnan(units.max_mw) & stiff, "Stiff infeeds, since they are slacks with no max_mw"),
        *note_on(units, np.isnan(units.max_mw) & ~stiff, f"Derived max_mw, {CAPACITY_TO_OUTPUT:g} times the output"),
        *note_on(units, np.isnan(units.min_mw) & ~stiff, "Derived min_mw, 0 for a unit that generates"),
        *note_on(units, np.isnan(units.ramp_mw), f"Derived ramp_mw, {100 * RAMP_SHARE:g} % of max_mw a step"),
        *note_on(units, np.isnan(units.cost_per_mwh), f"Derived cost_per_mwh, {COST_PER_MWH:g}"),
    )
    return replace(grid, generators=complete, cost_curves=(), notes=grid.notes + notes)


def _is_infeed(grid: Grid) -> Bools:
    """A slack stays stiff if it has no stated capacity or feeds its island alone. Any other is a power station."""
    units = grid.generators
    island = base_islands(grid)[units.bus]
    alone = np.bincount(island, units.closed)[island] <= 1
    return alone | np.isnan(units.max_mw)


def check_order(grid: Grid) -> None:
    """Refuses limits that contradict each other."""
    pairs: list[tuple[Buses | Branches | Generators, str, str]] = [
        (grid.buses, "min_vm_pu", "max_vm_pu"),
        (grid.buses, "emergency_min_vm_pu", "min_vm_pu"),
        (grid.buses, "max_vm_pu", "emergency_max_vm_pu"),
        (grid.branches, "rating_mva", "emergency_rating_mva"),
        (grid.generators, "min_mw", "max_mw"),
        (grid.generators, "min_mvar", "max_mvar"),
    ]
    for table, lower, upper in pairs:
        low, high = getattr(table, lower), getattr(table, upper)
        for at in np.flatnonzero(low > high)[:1]:
            raise InputError(
                f"{table.names[at]}: {lower} {low[at]:g} is above {upper} {high[at]:g}; correct one of them"
            )


def check_stated_setpoints(grid: Grid, data: OperatingData) -> None:
    """A case file's dispatch is only a start, but one in the operating data is meant."""
    units = grid.generators
    outside = (units.setpoint_mw < units.min_mw) | (units.setpoint_mw > units.max_mw)
    for at in np.flatnonzero(outside & ~units.stiff & is_stated(data.generators, units.names, "setpoint_mw"))[:1]:
        limits = f"{units.min_mw[at]:g}..{units.max_mw[at]:g}"
        raise InputError(f"{units.names[at]}: setpoint_mw {units.setpoint_mw[at]:g} is outside {limits}")
