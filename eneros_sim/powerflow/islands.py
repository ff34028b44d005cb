"""Which buses hang together, and which of those islands are energised."""

from typing import Any, NamedTuple

import numpy as np

from eneros_sim.arrays import Bools, Ints
from eneros_sim.compiled import entry_point, kernel
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE, Cases

_LOADED = 1
_GOVERNED = 2
_ENERGISED = _LOADED | _GOVERNED
_SCATTER = 0x5851F42D4C957F2D  # spreads marks over all bits; marks that cancel by chance cost only a search


class Wiring(NamedTuple):
    """What the search for energised islands needs of a grid. The buses are by [state, ...], or have one row for all."""

    from_bus: Ints
    to_bus: Ints
    generator_bus: Ints
    generator_gives: Ints  # what a running unit brings to its island


def wiring_of(grid: Grid) -> Wiring:
    units = grid.generators
    closes_balance = (units.droop_mw_per_hz > 0) | (grid.frequency.load_damping_per_hz > 0)
    gives = np.where(units.stiff, _ENERGISED, np.where(closes_balance, _GOVERNED, 0))
    columns = ([grid.branches.from_bus], [grid.branches.to_bus], [units.bus], gives)
    return Wiring(*(np.array(column, np.int64) for column in columns))


def find_islands(grid: Grid, branch_on: Bools) -> Ints:
    """For each bus, the lowest bus that it is connected to, whether energised or not, with no substation split."""
    if branch_on.shape != (len(grid.branches),):
        raise ValueError(f"{grid.name} has {len(grid.branches)} branches, but branch_on has shape {branch_on.shape}")
    lowest = np.empty(len(grid.buses), np.int64)
    connect(grid.branches.from_bus, grid.branches.to_bus, branch_on, NO_OUTAGE, lowest)
    return lowest[grid.substation]


def energised_islands(wiring: Wiring, cases: Cases) -> Ints:
    """`Flows.island` of the cases.

    An island is energised if a stiff unit runs in it, or if it has load, a running unit, and droop or load damping to
    close its balance.
    """
    states, buses = cases.load_mw.shape
    island = np.empty((states, len(cases.outages), buses), np.int64)
    scratch, splits = np.empty((4, buses), np.int64), np.empty(wiring.from_bus.shape[1], np.bool_)
    by_state = cases.branch_on, cases.generator_on, cases.load_mw, cases.load_mvar
    _label(
        (*cases.terminals, wiring.generator_gives) if cases.terminals else tuple(wiring),
        by_state,
        cases.outages,
        scratch,
        splits,
        island,
    )
    return island


@kernel
def _root(parent: Ints, bus: int) -> int:
    while parent[bus] != bus:
        parent[bus] = parent[parent[bus]]
        bus = parent[bus]
    return bus


@entry_point
def connect(from_bus: Ints, to_bus: Ints, branch_on: Bools, outage: int, lowest: Ints) -> None:
    """Union-find in which a parent is always the lower bus, so that one pass upwards flattens it."""
    for bus in range(len(lowest)):
        lowest[bus] = bus
    for branch in range(len(from_bus)):
        if branch_on[branch] and branch != outage:
            one, other = _root(lowest, from_bus[branch]), _root(lowest, to_bus[branch])
            lowest[max(one, other)] = min(one, other)
    for bus in range(len(lowest)):
        lowest[bus] = lowest[lowest[bus]]


@kernel
def _mark_loops(from_bus: Ints, to_bus: Ints, branch_on: Bools, scratch: Ints, splits: Bools) -> None:
    """Leave `splits` set only for the closed branches that may lie on no loop.

    A branch that closes a loop of a spanning forest leaves its own mark at both ends. Leaves are then folded into their
    parents, where two equal marks cancel: a branch with any mark left behind it lies on a loop.
    """
    parent, degree, branches, marks = scratch[0], scratch[1], scratch[2], scratch[3]
    for bus in range(len(parent)):
        parent[bus], degree[bus], branches[bus], marks[bus] = bus, 0, 0, 0
    for branch in range(len(from_bus)):
        splits[branch] = False
        if branch_on[branch]:
            one, other = _root(parent, from_bus[branch]), _root(parent, to_bus[branch])
            parent[max(one, other)] = min(one, other)
            for bus in (from_bus[branch], to_bus[branch]):
                if one == other:
                    marks[bus] ^= (branch + 1) * _SCATTER
                else:
                    degree[bus] += 1
                    branches[bus] ^= branch  # at a leaf, this is its one branch
    for leaf in range(len(parent)):
        while degree[leaf] == 1:
            branch = branches[leaf]
            bus = from_bus[branch] + to_bus[branch] - leaf
            splits[branch], degree[leaf] = marks[leaf] == 0, 0
            degree[bus] -= 1
            branches[bus] ^= branch
            marks[bus] ^= marks[leaf]
            leaf = bus


@kernel
def _search(wiring: Wiring, state: Any, outage: int, has: Ints, island: Ints) -> None:
    branch_on, generator_on, load_mw, load_mvar = state
    connect(wiring.from_bus, wiring.to_bus, branch_on, outage, island)
    for bus in range(len(island)):
        has[bus] = 0
        if load_mw[bus] != 0 or load_mvar[bus] != 0:
            has[island[bus]] = _LOADED
    for unit, bus in enumerate(wiring.generator_bus):
        if generator_on[unit] and len(branch_on) + unit != outage:
            has[island[bus]] |= wiring.generator_gives[unit]
    for bus in range(len(island)):
        if has[island[bus]] != _ENERGISED:
            island[bus] = DEAD


@kernel
def _is_needed(wiring: Wiring, generator_on: Bools, island: Ints, unit: int) -> bool:
    """Whether a unit gives its island something that no other running unit does."""
    own, gives = island[wiring.generator_bus[unit]], wiring.generator_gives[unit]
    for other, bus in enumerate(wiring.generator_bus):
        if other != unit and generator_on[other] and island[bus] == own and wiring.generator_gives[other] >= gives:
            return False
    return True


@entry_point
def _label(wiring_fields: Any, states: Any, outages: Ints, scratch: Ints, splits: Bools, island: Ints) -> None:
    """Search each state once, and again only under the outages that may change the answer."""
    (from_bus, to_bus, generator_bus, gives), (branch_on, generator_on, load_mw, load_mvar) = wiring_fields, states
    has, intact, any_branch = scratch[0], scratch[1], False
    for outage in outages:
        any_branch |= 0 <= outage < len(splits)
    for index in range(len(island)):
        state = branch_on[index], generator_on[index], load_mw[index], load_mvar[index]
        row = min(index, len(from_bus) - 1)
        wiring = Wiring(from_bus[row], to_bus[row], generator_bus[row], gives)
        if any_branch:
            _mark_loops(wiring.from_bus, wiring.to_bus, branch_on[index], scratch, splits)
        _search(wiring, state, NO_OUTAGE, has, intact)
        for position, outage in enumerate(outages):
            unit = outage - len(splits)
            if _is_needed(wiring, generator_on[index], intact, unit) if unit >= 0 else outage >= 0 and splits[outage]:
                _search(wiring, state, outage, has, island[index, position])
            else:
                for bus in range(len(intact)):
                    island[index, position, bus] = intact[bus]
