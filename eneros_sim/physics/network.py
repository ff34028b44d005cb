"""What the kernels know of a grid: the data that no episode changes."""

from functools import lru_cache

import numpy as np

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import POINT_LOAD_UNITS, limits_of, redispatch_unit_mw, unit_mw
from eneros_sim.physics.records import Record, Sizes, field


class Network(Record):
    min_mw: Floats = field(float, "unit")
    max_mw: Floats = field(float, "unit")
    ramp_mw: Floats = field(float, "unit")
    droop_mw_per_hz: Floats = field(float, "unit")
    stiff: Bools = field(bool, "unit")
    inertia_mws: Floats = field(float, "unit")  # these four are 0 where the grid gives none
    governor_lag_s: Floats = field(float, "unit")
    turbine_lead_s: Floats = field(float, "unit")
    turbine_lag_s: Floats = field(float, "unit")
    min_vm_pu: Floats = field(float, "unit")  # a unit may hold any voltage in its bus's normal band
    max_vm_pu: Floats = field(float, "unit")
    rating_mva: Floats = field(float, "branch")
    emergency_rating_mva: Floats = field(float, "branch")
    feed_load: Ints = field(int, "feed")
    plant_max_mw: Floats = field(float, "plant")
    mvar_per_mw: Floats = field(float, "plant")
    max_charge_mw: Floats = field(float, "storage")
    max_discharge_mw: Floats = field(float, "storage")
    min_mwh: Floats = field(float, "storage")
    max_mwh: Floats = field(float, "storage")
    efficiency: Floats = field(float, "storage")
    normal_bus: Ints = field(int, "terminal")  # the first busbar of its substation
    first_busbar: Ints = field(int, "second_busbar")  # the second busbars are the last buses
    low: Floats = field(float, "reading")  # these five are `Limits`
    high: Floats = field(float, "reading")
    emergency_low: Floats = field(float, "reading")
    emergency_high: Floats = field(float, "reading")
    points_per_unit: Floats = field(float, "reading")
    nominal_hz: float = field(float)
    emergency_band_hz: float = field(float)
    load_damping_per_hz: float = field(float)
    max_rocof_hz_per_s: float = field(float)
    has_inertia: bool = field(bool)
    unit_mw: float = field(float)
    redispatch_unit_mw: float = field(float)
    point_mw: float = field(float)  # the load that counts as one point
    radial: bool = field(bool)


@lru_cache(maxsize=16)
def network_of(grid: Grid) -> Network:
    buses, branches, units = grid.buses, grid.branches, grid.generators
    tables = buses, branches, units, grid.loads, grid.feeds, grid.switches
    plants, storage = grid.plants, grid.storage
    added = len(plants), len(storage), len(grid.terminal_bus), len(grid.double_busbars)
    network = Network(Sizes._make([*map(len, tables), len(branches) + 2 * len(buses), 1, *added]))
    for name in ("inertia_mws", "governor_lag_s", "turbine_lead_s", "turbine_lag_s"):
        setattr(network, name, np.nan_to_num(getattr(units, name)))
    for name in ("max_charge_mw", "max_discharge_mw", "min_mwh", "max_mwh", "efficiency"):
        setattr(network, name, getattr(storage, name))
    network.plant_max_mw, network.mvar_per_mw = plants.max_mw, plants.mvar_per_mw
    network.normal_bus, network.first_busbar = grid.terminal_bus, grid.double_busbars
    network.min_mw, network.max_mw, network.ramp_mw = units.min_mw, units.max_mw, units.ramp_mw
    network.droop_mw_per_hz, network.stiff = units.droop_mw_per_hz, units.stiff
    network.min_vm_pu, network.max_vm_pu = buses.min_vm_pu[units.bus], buses.max_vm_pu[units.bus]
    network.rating_mva, network.emergency_rating_mva = branches.rating_mva, branches.emergency_rating_mva
    network.feed_load, network.radial = grid.feeds.load, grid.radial
    network.low, network.high, network.emergency_low, network.emergency_high, network.points_per_unit = limits_of(grid)
    network.nominal_hz, network.emergency_band_hz = grid.frequency.nominal_hz, grid.frequency.emergency_band_hz
    network.load_damping_per_hz = grid.frequency.load_damping_per_hz
    network.max_rocof_hz_per_s, network.has_inertia = grid.frequency.max_rocof_hz_per_s, bool(network.inertia_mws.any())
    network.unit_mw, network.point_mw = unit_mw(grid), POINT_LOAD_UNITS * unit_mw(grid)
    network.redispatch_unit_mw = redispatch_unit_mw(grid)
    return network
