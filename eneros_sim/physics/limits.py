"""Thermal, voltage and frequency limits as one table, and how far a case is past them in points."""

import math
from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Bools, Floats
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import DEAD, Flows

POINT_OF_RATING = 0.1
POINT_PU = 0.02
POINT_HZ = 0.1
POINT_HZ_PER_S = 0.1
POINT_LOAD_UNITS = 5.0
REDISPATCH_UNITS_IN_A_GRID = 250  # about what IEEE-14 has, on which the prices were set
MOST_POINTS_PER_OUTAGE = 10.0
SECURE_POINTS = 0.1
NOISE_POINTS = 1e-6  # the solver's last digits: a voltage that is held exactly at its limit may read a hair past it


class Limits(NamedTuple):
    """One entry for each reading: every branch's MVA, then every bus's voltage, then its frequency deviation."""

    low: Floats
    high: Floats
    emergency_low: Floats
    emergency_high: Floats
    points_per_unit: Floats


def unit_mw(grid: Grid) -> float:
    """What counts as "1 MW" in points and costs: 1 MW, or a power of ten less on a grid with under 100 MW of load."""
    total_mw = float(grid.loads.p_mw.sum())
    return 1.0 if not 0 < total_mw < 100 else 10.0 ** math.floor(math.log10(total_mw / 100))


def redispatch_unit_mw(grid: Grid) -> float:
    """What counts as "1 MW" in the price of moving a set-point: a whole number of `unit_mw`.

    A point of frequency takes more MW on a larger or stiffer grid, so at one price for all it would never pay to
    correct it. Lost load is worth as much there as anywhere, so `unit_mw` itself does not grow.
    """
    units = grid.generators
    size_mw = max(float(grid.loads.p_mw.sum()), float(units.droop_mw_per_hz[units.closed].sum()))  # the latter for 1 Hz
    return unit_mw(grid) * max(size_mw // (REDISPATCH_UNITS_IN_A_GRID * unit_mw(grid)), 1)


def limits_of(grid: Grid) -> Limits:
    branches, buses, frequency = grid.branches, grid.buses, grid.frequency
    unbounded, each_bus = np.full(len(branches), -np.inf), np.ones(len(buses))
    band_hz, emergency_hz = frequency.band_hz * each_bus, frequency.emergency_band_hz * each_bus
    return Limits(
        low=np.concatenate([unbounded, buses.min_vm_pu, -band_hz]),
        high=np.concatenate([branches.rating_mva, buses.max_vm_pu, band_hz]),
        emergency_low=np.concatenate([unbounded, buses.emergency_min_vm_pu, -emergency_hz]),
        emergency_high=np.concatenate([branches.emergency_rating_mva, buses.emergency_max_vm_pu, emergency_hz]),
        points_per_unit=1
        / np.concatenate([POINT_OF_RATING * branches.rating_mva, POINT_PU * each_bus, POINT_HZ * each_bus]),
    )


def readings(flows: Flows) -> Floats:
    """The values that `Limits` bounds, on the last axis."""
    return np.concatenate([flows.branch_mva, np.abs(flows.voltage_pu), flows.deviation_hz], axis=-1)


def counted(flows: Flows) -> Bools:
    """Which readings count: a dead bus has no voltage, and an island's frequency counts once."""
    first_of_island = flows.island == np.arange(flows.island.shape[-1])
    return np.concatenate([np.ones_like(flows.branch_mva, np.bool_), flows.island != DEAD, first_of_island], axis=-1)
