"""What the kernels know of a grid: its data in per unit, and the order in which to eliminate its buses.

An open branch is a zero in the Jacobian, so every case shares the sparsity of the whole grid, and one plan serves all.
Where a substation may be split, the plan has each of its branches and units once for each busbar, and all but one of
those are open in any case. The order of elimination never changes, so a case has the same digits under every plan.
"""

import heapq
from collections.abc import Collection
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.arrays import Complexes, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.fast.lanes import RecordArray

_UNLIMITED_PU = 1e9  # stands for an infinite limit, which would turn sums and shares into NaN


class SolverPlan(NamedTuple):
    """Buses are numbered in the order of their elimination. Block b is bus b's diagonal block of the Jacobian."""

    buses: RecordArray  # `source` is its position in the grid; its links are first_link..end_link
    branches: RecordArray  # here and in `units`, `source` is the position in the grid too
    units: RecordArray
    links: RecordArray  # from a bus to a `later` one, with the blocks `lower` (later, bus) and `upper` (bus, later)
    updates: Ints  # for each bus and each pair of its links, the block that eliminating the bus changes
    unit_buses: Ints
    buses_in_grid: int  # the plan leaves out the second busbars that no case uses
    base_mva: float
    damping_per_hz: float
    inductive: bool  # no branch is a series capacitor, so a pivot is negative only past the nose of the curve


def make_plan(grid: Grid, second_busbars: Collection[int] = ()) -> SolverPlan:
    """For cases that use no other second busbars than these."""
    branches, busbars = grid.branches, [[bus] for bus in range(grid.substation_count)]
    for bus in second_busbars:
        busbars[grid.substation[bus]].append(bus)
    source = np.array([bus for first in _minimum_degree_order(grid) for bus in busbars[first]], np.int64)
    place = np.zeros(len(grid.buses), np.int64)
    place[source] = np.arange(len(source))
    ways = [
        (at, *way) for at, (start, end) in enumerate(branches.ends) for way in product(busbars[start], busbars[end])
    ]
    branch, from_source, to_source = np.array(ways, np.int64).reshape(-1, 3).T
    unit, unit_source = np.array(
        [(at, bus) for at, first in enumerate(grid.generators.bus) for bus in busbars[first]]
    ).T
    from_bus, to_bus = place[from_source], place[to_source]
    later = _later_neighbours(len(source), from_bus, to_bus)
    links = [(bus, other) for bus, near in enumerate(later) for other in near]
    block = {(bus, bus): bus for bus in range(len(source))}
    for bus, other in links:
        block[other, bus] = len(block)
        block[bus, other] = len(block)

    def blocks(pairs: Any) -> Ints:
        return np.array([block[pair] for pair in pairs], np.int64)

    link_counts = np.array([len(near) for near in later], np.int64)
    shift_rad, susceptance_pu = _direct_current_model(branches.y_ft_pu, branches.y_tf_pu, branches.y_tt_pu)
    return SolverPlan(
        buses=_table(
            source=source,
            other_busbar=grid.other_busbar[source],
            has_other_busbar=grid.other_busbar[source] != source,
            has_units=np.isin(source, unit_source),
            first_link=np.cumsum(link_counts) - link_counts,
            end_link=np.cumsum(link_counts),
            shunt=grid.buses.shunt_pu[source].astype(complex),
            injection=grid.buses.fixed_injection_mva[source].astype(complex) / grid.base_mva,
        ),
        branches=_table(
            source=branch,
            from_bus=from_bus,
            to_bus=to_bus,
            from_block=blocks(zip(from_bus, to_bus, strict=True)),
            to_block=blocks(zip(to_bus, from_bus, strict=True)),
            y_ff=branches.y_ff_pu[branch],
            y_ft=branches.y_ft_pu[branch],
            y_tf=branches.y_tf_pu[branch],
            y_tt=branches.y_tt_pu[branch],
            shift_rad=shift_rad[branch],
            susceptance=susceptance_pu[branch],
            by_current=branches.by_current[branch],
            from_rated_vm2=branches.rated_vm_pu[branch, 0] ** 2,
            to_rated_vm2=branches.rated_vm_pu[branch, 1] ** 2,
        ),
        units=_units(grid, unit, place[unit_source]),
        links=_table(
            later=np.array([other for _, other in links], np.int64),
            lower=blocks((other, bus) for bus, other in links),
            upper=blocks(links),
        ),
        updates=blocks((one, other) for near in later for one in near for other in near),
        unit_buses=np.unique(place[unit_source]),
        buses_in_grid=len(grid.buses),
        base_mva=float(grid.base_mva),
        damping_per_hz=float(grid.frequency.load_damping_per_hz),
        inductive=bool((susceptance_pu >= 0).all()),
    )


def _units(grid: Grid, source: Ints, bus: Ints) -> RecordArray:
    units = grid.generators

    def per_unit(power: Floats) -> Floats:
        return np.clip(power[source] / grid.base_mva, -_UNLIMITED_PU, _UNLIMITED_PU)

    return _table(
        source=source,
        bus=bus,
        min_p=per_unit(units.min_mw),
        max_p=per_unit(units.max_mw),
        min_q=per_unit(np.where(units.stiff, -np.inf, units.min_mvar)),
        max_q=per_unit(np.where(units.stiff, np.inf, units.max_mvar)),
        droop=per_unit(units.droop_mw_per_hz),
        stiff=units.stiff[source],
    )


def _later_neighbours(count: int, from_bus: Ints, to_bus: Ints) -> list[list[int]]:
    """For each bus, those that it is linked to when its turn comes. It hands them on to the first of them."""
    later: list[set[int]] = [set() for _ in range(count)]
    for one, other in zip(from_bus.tolist(), to_bus.tolist(), strict=True):
        if one != other:
            later[min(one, other)].add(max(one, other))
    for near in filter(None, later):
        later[min(near)] |= near - {min(near)}
    return [sorted(near) for near in later]


@lru_cache(maxsize=16)
def _minimum_degree_order(grid: Grid) -> tuple[int, ...]:
    """The first busbars. Eliminating the one with the fewest neighbours keeps the factors sparse."""
    near: list[set[int]] = [set() for _ in range(grid.substation_count)]
    for one, other in grid.branches.ends.tolist():
        if one != other:
            near[one].add(other)
            near[other].add(one)
    queue = sorted((len(others), bus) for bus, others in enumerate(near))
    eliminated: dict[int, None] = {}
    while queue:
        degree, bus = heapq.heappop(queue)
        if bus not in eliminated and degree == len(near[bus]):
            eliminated[bus] = None
            for other in near[bus]:
                near[other] |= near[bus]
                near[other] -= {bus, other}
                heapq.heappush(queue, (len(near[other]), other))
    return tuple(eliminated)


def _direct_current_model(y_ft: Complexes, y_tf: Complexes, y_tt: Complexes) -> tuple[Floats, Floats]:
    """The shift and b of P = b (angle_from - angle_to - shift), from y_ft = -y / conj(t) and y_tf = -y / t."""
    shift = np.angle(y_ft * y_tf.conj()) / 2
    half_turn_off = (-y_ft * np.exp(-1j * shift) * y_tt.conj()).real < 0
    shift = np.angle(np.exp(1j * shift) * np.where(half_turn_off, -1, 1))
    series = -y_ft * np.exp(-1j * shift)
    capacitive = series.imag > 1e-9 * np.abs(series)
    return shift, np.where(capacitive, -1, 1) * np.abs(series)


def _table(**columns: Any) -> RecordArray:
    fields = np.dtype([(name, column.dtype) for name, column in columns.items()], align=True)
    return np.rec.fromarrays(list(columns.values()), dtype=fields).view(fields, np.ndarray)
