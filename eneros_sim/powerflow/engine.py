"""The interface of a power-flow engine: a batch of cases in, their flows out.

Every engine solves the same steady state.

Frequency. An energised island has one deviation df. A unit gives clip(setpoint - droop df, min, max), and active load
is load (1 + damping df). A running stiff unit holds its island at df = 0 and its bus at its voltage, whatever that
takes; the island's other units then give their set-points as they are.

Voltage. A bus holds the mean set-point of its running units while their reactive range allows. At the top of that range
its voltage is at or below the set-point, and at the bottom at or above. The angle is 0 at every stiff unit, and at the
lowest bus of an island that has none.

Which buses are at a limit is settled in rounds, each on a solved flow, starting with none:

1. If any bus is under its range, or at the bottom with its voltage below the set-point, only those buses change.
2. Otherwise, buses over their range go to the top, and those at the top with their voltage above the set-point are
   released. If any went to the top, all that are at the bottom are released.

That last release may itself pull the voltage into collapse. A case that fails after one is therefore played once more,
from the start, without it.

A case is not solved if a round has no flow above `COLLAPSE_VM_PU`, or leaves an island with no bus that holds its
voltage, or if `MAX_LIMIT_ROUNDS` do not settle it, or if the last has no balance within `MAX_DEVIATION_HZ`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from eneros_sim.arrays import Bools, Complexes, Floats, Ints
from eneros_sim.grid.model import Grid

NO_OUTAGE = -1
DEAD = -1

MAX_DEVIATION_HZ = 10.0
COLLAPSE_VM_PU = 0.4  # a solution below this lies on the lower branch of the nose curve
MAX_LIMIT_ROUNDS = 40
LIMIT_MARGIN_PU = 1e-7  # a bus changes state only past this much power or voltage, so that rounding cannot flip it


class WarmStart(NamedTuple):
    """Nearby solutions, 0 where dead. They only save time."""

    voltage_pu: Complexes  # [solution, bus]
    first: Ints  # [state]: its solution
    # [state]: its outages have the solutions from there on, one each, found with these same voltage set-points.
    by_outage: Bools


class Adjustments(NamedTuple):
    """How each state departs from the grid's own data."""

    tap_ratio: Floats  # [state, branch]: an ideal transformer n:1 at the from end
    shunt_mvar: Floats  # [state, bus], given at 1 pu


class Injections(NamedTuple):
    """What plants and storage feed in, by [state, bus]. It follows neither frequency nor voltage."""

    p_mw: Floats
    q_mvar: Floats


class Terminals(NamedTuple):
    """The busbar at which each state has each branch and unit. It is one of the substation's own."""

    from_bus: Ints  # [state, branch]
    to_bus: Ints
    unit_bus: Ints  # [state, generator]


class Cases(NamedTuple):
    """Each of some states under each of some outages. The arrays are C-contiguous, with the state as first axis."""

    branch_on: Bools  # [state, branch]
    generator_on: Bools  # [state, generator]
    setpoint_mw: Floats  # [state, generator]
    setpoint_vm_pu: Floats  # [state, generator]
    load_mw: Floats  # [state, bus], at nominal frequency
    load_mvar: Floats  # [state, bus]
    outages: Ints  # [outage]: NO_OUTAGE, or a branch or generator by its position in `Grid.switches`
    start_pu: WarmStart | Complexes | None = None  # an array is one solution, by bus, for every case
    adjustments: Adjustments | None = None
    injections: Injections | None = None
    terminals: Terminals | None = None  # None where all are at their first busbar

    def of_states(self, states: Sequence[int]) -> "Cases":
        """Without a start."""
        groups: tuple[Any, ...] = self[8:]
        optional = (group and group._make(each[states] for each in group) for group in groups)
        return Cases._make([*(np.asarray(each)[states] for each in self[:6]), self.outages, None, *optional])

    def terminals_on(self, grid: Grid) -> Terminals:
        normal = grid.branches.from_bus, grid.branches.to_bus, grid.generators.bus
        return self.terminals or Terminals._make(np.tile(each, (len(self.branch_on), 1)) for each in normal)


class CheckedCases(Cases):
    """Cases that are known to pass `checked`. One that is changed with `_replace` is plain `Cases` again."""

    _make = Cases._make  # type: ignore[assignment]


class Flows(NamedTuple):
    """Results by [state, outage, ...]. They hold no NaN: what is dead, open or diverged reads 0."""

    solved: Bools  # [state, outage]: False where some island has no solution
    island: Ints  # [..., bus]: the lowest bus of its energised island, or DEAD. Set for diverged cases too.
    voltage_pu: Complexes  # [..., bus]
    deviation_hz: Floats  # [..., bus]: its island's frequency less the nominal one
    branch_mva: Floats  # [..., branch]: the flow that its ratings bound, as in `Branches.compared_mva`
    branch_mw: Floats  # [..., branch]: into the from end
    generator_mw: Floats  # [..., generator]
    generator_mvar: Floats  # [..., generator]


class Engine(Protocol):
    """Solves cases of the one grid that it was made for. A case's result does not depend on its neighbours."""

    def solve(self, cases: Cases) -> Flows: ...


class SharedEngine:
    """An engine keeps nothing between calls, so a copy is the engine itself, and a pickle is just its grid."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._grid,)


_CASE_TYPES = (np.bool_, np.bool_, np.float64, np.float64, np.float64, np.float64, np.int64)


def checked(grid: Grid, cases: Cases) -> Cases:
    """The cases as arrays of the stated types and shapes. Compiled code trusts both, and would read past their ends."""
    if type(cases) is CheckedCases:
        return cases
    arrays: list[Any] = list(map(np.ascontiguousarray, cases, _CASE_TYPES))
    start, states, buses = cases.start_pu, len(arrays[0]), len(grid.buses.names)
    by_branch, by_unit, by_bus = ((states, count) for count in (len(grid.branches), len(grid.generators), buses))
    expected = [by_branch, by_unit, by_unit, by_unit, by_bus, by_bus, (len(arrays[-1]),)]
    shapes, numbers = [array.shape for array in arrays], arrays[2:6]
    optional: list[Any] = [
        group and type(group)(*(np.ascontiguousarray(each, kind) for each in group))
        for group, kind in zip(cases[8:], (float, float, np.int64), strict=True)
    ]
    for group, own in zip(optional, ([by_branch, by_bus], [by_bus] * 2, [by_branch] * 2 + [by_unit]), strict=True):
        if group:
            expected, shapes, numbers = expected + own, shapes + [each.shape for each in group], [*numbers, *group]
    if start is not None and not isinstance(start, WarmStart):
        start = WarmStart(np.array([start], complex), np.zeros(states, np.int64), np.zeros(states, np.bool_))
    if shapes != expected or (start and (start.voltage_pu.shape[1:], len(start.first)) != ((buses,), states)):
        raise ValueError(f"cases of {grid.name} need the shapes {expected} and a start of {buses} buses, not {shapes}")
    if not math.isfinite(sum(map(np.vdot, numbers, numbers))):
        raise ValueError(f"cases of {grid.name} hold a set-point or a load that is not a finite number")
    if optional[-1]:
        buses_at = np.concatenate(optional[-1], axis=1)
        substations = np.where((buses_at >= 0) & (buses_at < buses), grid.substation.take(buses_at, mode="clip"), DEAD)
        if (substations != grid.terminal_bus[: buses_at.shape[1]]).any():
            raise ValueError(f"cases of {grid.name} connect a branch or a unit outside its own substation")
    return CheckedCases(*Cases._make([*arrays, start, *optional]))
