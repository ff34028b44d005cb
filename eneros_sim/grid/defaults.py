"""Values for missing operating data that need no power flow. NaN marks what is missing."""

from dataclasses import replace

import numpy as np

from eneros_sim.arrays import Bools, Floats
from eneros_sim.errors import InputError
from eneros_sim.grid.model import STEP_HOURS, Branches, Buses, Grid, Table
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
STORAGE_HOURS = 2.0
EFFICIENCY = 0.92
# A reheat steam turbine, whose high-pressure stage gives 30 % of its power at once.
GOVERNOR_LAG_S, TURBINE_LAG_S, LEAD_SHARE = 0.5, 10.0, 0.3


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


def with_dynamics_defaults(grid: Grid) -> Grid:
    """Once any unit has inertia, every governor gets lags, since one without them would act at once."""
    units = grid.generators
    no_inertia = np.isnan(units.inertia_mws)
    missing = np.isnan([units.governor_lag_s, units.turbine_lead_s, units.turbine_lag_s]).sum(axis=0)
    if no_inertia.all():
        unused = note_on(units, missing < 3, "No unit has inertia_mws, so these lags are not used")
        return replace(grid, notes=grid.notes + unused)
    lag_s = filled(units.turbine_lag_s, np.fmax(TURBINE_LAG_S, units.turbine_lead_s))
    complete = replace(
        units,
        governor_lag_s=filled(units.governor_lag_s, GOVERNOR_LAG_S),
        turbine_lead_s=filled(units.turbine_lead_s, LEAD_SHARE * lag_s),
        turbine_lag_s=lag_s,
    )
    usual = f"governor_lag_s {GOVERNOR_LAG_S:g}, turbine_lag_s {TURBINE_LAG_S:g} and {LEAD_SHARE:g} of it as the lead"
    too_light = (units.inertia_mws > 0) & (units.inertia_mws < 0.5 * units.max_mw)
    notes = (
        *note_on(units, (missing > 0) & (units.droop_mw_per_hz > 0), f"Derived missing lags, {usual}"),
        *note_on(units, no_inertia & ~units.stiff, "Other units have inertia_mws, and these count as having none"),
        *note_on(units, too_light, "inertia_mws is H times the machine's MVA, and here it gives an H below 0.5 s"),
    )
    return replace(grid, generators=complete, notes=grid.notes + notes)


def with_plant_defaults(grid: Grid) -> Grid:
    plants = grid.plants
    available_mw = filled(plants.available_mw, 0.0)
    complete = replace(
        plants,
        max_mw=filled(plants.max_mw, available_mw),
        available_mw=available_mw,
        mvar_per_mw=filled(plants.mvar_per_mw, 0.0),
    )
    notes = (
        *note_on(plants, np.isnan(plants.max_mw), "Derived max_mw, equal to the output"),
        *note_on(plants, np.isnan(plants.available_mw), "Derived available_mw, 0"),
    )
    return replace(grid, plants=complete, notes=grid.notes + notes)


def with_storage_defaults(grid: Grid, data: OperatingData) -> Grid:
    """A grid file's set-point is cut back to what the energy allows for one step. One in `data` is refused instead."""
    given = grid.storage
    wanted_mw, min_mwh = filled(given.setpoint_mw, 0.0), filled(given.min_mwh, 0.0)
    either_mw = filled(np.fmax(given.max_charge_mw, given.max_discharge_mw), given.max_mwh / STORAGE_HOURS)
    power_mw = np.fmax(either_mw, np.abs(wanted_mw))
    max_mwh = filled(given.max_mwh, np.fmax(min_mwh + STORAGE_HOURS * power_mw, given.energy_mwh))
    storage = replace(
        given,
        max_charge_mw=filled(given.max_charge_mw, power_mw),
        max_discharge_mw=filled(given.max_discharge_mw, power_mw),
        energy_mwh=filled(given.energy_mwh, (min_mwh + max_mwh) / 2),
        min_mwh=min_mwh,
        max_mwh=max_mwh,
        efficiency=filled(given.efficiency, EFFICIENCY),
    )
    for pair in (("min_mwh", "max_mwh"), ("min_mwh", "energy_mwh"), ("energy_mwh", "max_mwh")):
        _check_pair(storage, *pair)
    low_mw = 0 - np.minimum(storage.max_charge_mw, (max_mwh - storage.energy_mwh) / storage.efficiency / STEP_HOURS)
    high_mw = np.minimum(storage.max_discharge_mw, (storage.energy_mwh - min_mwh) * storage.efficiency / STEP_HOURS)
    setpoint_mw = wanted_mw.clip(low_mw, high_mw)
    cut = ~np.isclose(setpoint_mw, wanted_mw)
    for at in np.flatnonzero(cut & is_stated(data.storage, given.names, "setpoint_mw"))[:1]:
        limits = f"{low_mw[at]:g}..{high_mw[at]:g}, which its power and its energy allow for one step"
        raise InputError(f"{given.names[at]}: setpoint_mw {wanted_mw[at]:g} is outside {limits}")
    no_power = np.isnan(given.max_charge_mw + given.max_discharge_mw)
    notes = (
        *note_on(given, no_power, "Derived a power limit, from the other one, the set-point or the energy"),
        *note_on(given, np.isnan(given.max_mwh), f"Derived max_mwh, {STORAGE_HOURS:g} hours at full power"),
        *note_on(given, np.isnan(given.energy_mwh), "Derived energy_mwh, half full"),
        *note_on(given, np.isnan(given.efficiency), f"Derived efficiency, {EFFICIENCY:g} each way"),
        *note_on(given, cut, "Storage set-points are cut back to what their power and energy allow for one step"),
    )
    return replace(grid, storage=replace(storage, setpoint_mw=setpoint_mw), notes=grid.notes + notes)


def _is_infeed(grid: Grid) -> Bools:
    """A slack stays stiff if it has no stated capacity or feeds its island alone. Any other is a power station."""
    units = grid.generators
    island = base_islands(grid)[units.bus]
    alone = np.bincount(island, units.closed)[island] <= 1
    return alone | np.isnan(units.max_mw)


def check_order(grid: Grid) -> None:
    """Refuses limits that contradict each other."""
    pairs: list[tuple[Table, str, str]] = [
        (grid.buses, "min_vm_pu", "max_vm_pu"),
        (grid.buses, "emergency_min_vm_pu", "min_vm_pu"),
        (grid.buses, "max_vm_pu", "emergency_max_vm_pu"),
        (grid.branches, "rating_mva", "emergency_rating_mva"),
        (grid.generators, "min_mw", "max_mw"),
        (grid.generators, "min_mvar", "max_mvar"),
        (grid.generators, "turbine_lead_s", "turbine_lag_s"),
        (grid.plants, "available_mw", "max_mw"),
    ]
    for pair in pairs:
        _check_pair(*pair)


def _check_pair(table: Table, lower: str, upper: str) -> None:
    low, high = getattr(table, lower), getattr(table, upper)
    for at in np.flatnonzero(low > high)[:1]:
        raise InputError(f"{table.names[at]}: {lower} {low[at]:g} is above {upper} {high[at]:g}; correct one of them")


def check_stated_setpoints(grid: Grid, data: OperatingData) -> None:
    """A case file's dispatch is only a start, but one in the operating data is meant."""
    units = grid.generators
    outside = (units.setpoint_mw < units.min_mw) | (units.setpoint_mw > units.max_mw)
    for at in np.flatnonzero(outside & ~units.stiff & is_stated(data.generators, units.names, "setpoint_mw"))[:1]:
        limits = f"{units.min_mw[at]:g}..{units.max_mw[at]:g}"
        raise InputError(f"{units.names[at]}: setpoint_mw {units.setpoint_mw[at]:g} is outside {limits}")
