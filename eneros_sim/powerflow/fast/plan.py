"""What the kernels know of a grid: its data in per unit, and the order in which to eliminate its buses.

An open branch is a zero in the Jacobian, so every case shares the sparsity of the whole grid, and one plan serves all.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.arrays import Complexes, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.fast.lanes import RecordArray

_UNLIMITED_PU = 1e9  # stands for an infinite limit, which would turn sums and shares into NaN


class SolverPlan(NamedTuple):
    """Buses are numbered in the order of their elimination. Block b is bus b's diagonal block of the Jacobian."""

    buses: RecordArray  # `source` is its position in the grid; its links are first_link..end_link
    branches: RecordArray
    units: RecordArray
    links: RecordArray  # from a bus to a `later` one, with the blocks `lower` (later, bus) and `upper` (bus, later)
    updates: Ints  # for each bus and each pair of its links, the block that eliminating the bus changes
    unit_buses: Ints
    base_mva: float
    damping_per_hz: float
    inductive: bool  # no branch is a series capacitor, so a pivot is negative only past the nose of the curve


def make_plan(grid: Grid) -> SolverPlan:
    branches = grid.branches
    neighbours = _minimum_degree_order(len(grid.buses), branches.from_bus, branches.to_bus)
    source = np.array(list(neighbours), np.int64)
    place = np.argsort(source)
    later = [sorted(place[list(near)].tolist()) for near in neighbours.values()]
    links = [(bus, other) for bus, near in enumerate(later) for other in near]
    block = {(bus, bus): bus for bus in range(len(source))}
    for bus, other in links:
        block[other, bus] = len(block)
        block[bus, other] = len(block)

    def blocks(pairs: Any) -> Ints:
        return np.array([block[pair] for pair in pairs], np.int64)

    link_counts = np.array([len(near) for near in later], np.int64)
    from_bus, to_bus = place[branches.from_bus], place[branches.to_bus]
    shift_rad, susceptance_pu = _direct_current_model(branches.y_ft_pu, branches.y_tf_pu, branches.y_tt_pu)
    return SolverPlan(
        buses=_table(
            source=source,
            has_units=np.isin(source, grid.generators.bus),
            first_link=np.cumsum(link_counts) - link_counts,
            end_link=np.cumsum(link_counts),
            shunt=grid.buses.shunt_pu[source].astype(complex),
            injection=grid.buses.fixed_injection_mva[source].astype(complex) / grid.base_mva,
        ),
        branches=_table(
            from_bus=from_bus,
            to_bus=to_bus,
            from_block=blocks(zip(from_bus, to_bus, strict=True)),
            to_block=blocks(zip(to_bus, from_bus, strict=True)),
            y_ff=branches.y_ff_pu,
            y_ft=branches.y_ft_pu,
            y_tf=branches.y_tf_pu,
            y_tt=branches.y_tt_pu,
            shift_rad=shift_rad,
            susceptance=susceptance_pu,
            by_current=branches.by_current,
            from_rated_vm2=branches.rated_vm_pu[:, 0] ** 2,
            to_rated_vm2=branches.rated_vm_pu[:, 1] ** 2,
        ),
        units=_units(grid, place),
        links=_table(
            later=np.array([other for _, other in links], np.int64),
            lower=blocks((other, bus) for bus, other in links),
            upper=blocks(links),
        ),
        updates=blocks((one, other) for near in later for one in near for other in near),
        unit_buses=np.unique(place[grid.generators.bus]),
        base_mva=float(grid.base_mva),
        damping_per_hz=float(grid.frequency.load_damping_per_hz),
        inductive=bool((susceptance_pu >= 0).all()),
    )


def _units(grid: Grid, place: Ints) -> RecordArray:
    units = grid.generators

    def per_unit(power: Floats) -> Floats:
        return np.clip(power / grid.base_mva, -_UNLIMITED_PU, _UNLIMITED_PU)

    return _table(
        bus=place[units.bus],
        min_p=per_unit(units.min_mw),
        max_p=per_unit(units.max_mw),
        min_q=per_unit(np.where(units.stiff, -np.inf, units.min_mvar)),
        max_q=per_unit(np.where(units.stiff, np.inf, units.max_mvar)),
        droop=per_unit(units.droop_mw_per_hz),
        stiff=units.stiff,
    )


def _minimum_degree_order(count: int, from_bus: Ints, to_bus: Ints) -> dict[int, set[int]]:
    """Each bus, in the order of elimination, with the neighbours that it has left by then."""
    near: list[set[int]] = [set() for _ in range(count)]
    for one, other in zip(from_bus.tolist(), to_bus.tolist(), strict=True):
        if one != other:
            near[one].add(other)
            near[other].add(one)
    queue = sorted((len(others), bus) for bus, others in enumerate(near))
    eliminated: dict[int, set[int]] = {}
    while queue:
        degree, bus = heapq.heappop(queue)
        if bus not in eliminated and degree == len(near[bus]):
            eliminated[bus] = near[bus]
            for other in near[bus]:
                near[other] |= near[bus]
                near[other] -= {bus, other}
                heapq.heappush(queue, (len(near[other]), other))
    return eliminated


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
