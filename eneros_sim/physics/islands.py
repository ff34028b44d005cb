"""Which buses hang together, and which of those islands are energised."""

from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.physics.compiled import entry_point, kernel
from eneros_sim.physics.engine import DEAD, NO_OUTAGE, Cases

_LOADED = 1
_GOVERNED = 2
_ENERGISED = _LOADED | _GOVERNED


class Wiring(NamedTuple):
    """What the search for energised islands needs of a grid."""

    from_bus: Ints
    to_bus: Ints
    generator_bus: Ints
    generator_gives: Ints  # what a running unit brings to its island


def wiring_of(grid: Grid) -> Wiring:
    units = grid.generators
    closes_balance = (units.droop_mw_per_hz > 0) | (grid.frequency.load_damping_per_hz > 0)
    gives = np.where(units.stiff, _ENERGISED, np.where(closes_balance, _GOVERNED, 0))
    columns = (grid.branches.from_bus, grid.branches.to_bus, units.bus, gives)
    return Wiring(*(np.array(column, np.int64) for column in columns))


def find_islands(grid: Grid, branch_on: Bools) -> Ints:
    """For each bus, the lowest bus that it is connected to, whether energised or not."""
    lowest = np.empty(len(grid.buses), np.int64)
    _connect(grid.branches.from_bus, grid.branches.to_bus, branch_on, NO_OUTAGE, lowest)
    return lowest


def energised_islands(wiring: Wiring, cases: Cases) -> Ints:
    """`Flows.island` of the cases.

    An island is energised if a stiff unit runs in it, or if it has load, a running unit, and droop or load damping to
    close its balance.
    """
    states, buses = cases.load_mw.shape
    island = np.empty((states, len(cases.outages), buses), np.int64)
    scratch = np.empty(buses, np.int64)
    _label(*wiring, cases.branch_on, cases.generator_on, cases.load_mw, cases.load_mvar, cases.outages, scratch, island)
    return island


@kernel
def _root(parent: Ints, bus: int) -> int:
    while parent[bus] != bus:
        parent[bus] = parent[parent[bus]]
        bus = parent[bus]
    return bus


@entry_point
def _connect(from_bus: Ints, to_bus: Ints, branch_on: Bools, outage: int, lowest: Ints) -> None:
    """Union-find in which a parent is always the lower bus, so that one pass upwards flattens it."""
    for bus in range(len(lowest)):
        lowest[bus] = bus
    for branch in range(len(from_bus)):
        if branch_on[branch] and branch != outage:
            one, other = _root(lowest, from_bus[branch]), _root(lowest, to_bus[branch])
            lowest[max(one, other)] = min(one, other)
    for bus in range(len(lowest)):
        lowest[bus] = lowest[lowest[bus]]


@entry_point
def _label(
    from_bus: Ints,
    to_bus: Ints,
    generator_bus: Ints,
    generator_gives: Ints,
    branch_on: Bools,
    generator_on: Bools,
    load_mw: Floats,
    load_mvar: Floats,
    outages: Ints,
    has: Ints,
    island: Ints,
) -> None:
    for state in range(len(island)):
        for position, outage in enumerate(outages):
            lowest = island[state, position]
            _connect(from_bus, to_bus, branch_on[state], outage, lowest)
            for bus in range(len(lowest)):
                has[bus] = 0
                if load_mw[state, bus] != 0 or load_mvar[state, bus] != 0:
                    has[lowest[bus]] = _LOADED
            for unit, bus in enumerate(generator_bus):
                if generator_on[state, unit] and len(from_bus) + unit != outage:
                    has[lowest[bus]] |= generator_gives[unit]
            for bus in range(len(lowest)):
                if has[lowest[bus]] != _ENERGISED:
                    lowest[bus] = DEAD
