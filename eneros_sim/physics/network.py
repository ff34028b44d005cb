"""What the kernels know of a grid: the data that no episode changes."""

from functools import lru_cache

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import POINT_LOAD_UNITS, limits_of, unit_mw
from eneros_sim.physics.records import Record, Sizes, field


class Network(Record):
    min_mw: Floats = field(float, "unit")
    max_mw: Floats = field(float, "unit")
    ramp_mw: Floats = field(float, "unit")
    droop_mw_per_hz: Floats = field(float, "unit")
    stiff: Bools = field(bool, "unit")
    min_vm_pu: Floats = field(float, "unit")  # a unit may hold any voltage in its bus's normal band
    max_vm_pu: Floats = field(float, "unit")
    rating_mva: Floats = field(float, "branch")
    emergency_rating_mva: Floats = field(float, "branch")
    feed_load: Ints = field(int, "feed")
    low: Floats = field(float, "reading")  # these five are `Limits`
    high: Floats = field(float, "reading")
    emergency_low: Floats = field(float, "reading")
    emergency_high: Floats = field(float, "reading")
    points_per_unit: Floats = field(float, "reading")
    nominal_hz: float = field(float)
    emergency_band_hz: float = field(float)
    unit_mw: float = field(float)
    point_mw: float = field(float)  # the load that counts as one point
    radial: bool = field(bool)


@lru_cache(maxsize=16)
def network_of(grid: Grid) -> Network:
    buses, branches, units = grid.buses, grid.branches, grid.generators
    tables = buses, branches, units, grid.loads, grid.feeds, grid.switches
    network = Network(Sizes._make([*map(len, tables), len(branches) + 2 * len(buses), 1]))
    network.min_mw, network.max_mw, network.ramp_mw = units.min_mw, units.max_mw, units.ramp_mw
    network.droop_mw_per_hz, network.stiff = units.droop_mw_per_hz, units.stiff
    network.min_vm_pu, network.max_vm_pu = buses.min_vm_pu[units.bus], buses.max_vm_pu[units.bus]
    network.rating_mva, network.emergency_rating_mva = branches.rating_mva, branches.emergency_rating_mva
    network.feed_load, network.radial = grid.feeds.load, grid.radial
    network.low, network.high, network.emergency_low, network.emergency_high, network.points_per_unit = limits_of(grid)
    network.nominal_hz, network.emergency_band_hz = grid.frequency.nominal_hz, grid.frequency.emergency_band_hz
    network.unit_mw, network.point_mw = unit_mw(grid), POINT_LOAD_UNITS * unit_mw(grid)
    return network
