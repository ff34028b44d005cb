"""The interface of a power-flow engine: a batch of cases in, their flows out."""

from typing import NamedTuple, Protocol

from eneros_sim.arrays import Bools, Complexes, Floats, Ints

NO_OUTAGE = -1
DEAD = -1


class Cases(NamedTuple):
    """Each of some states under each of some outages. The arrays are C-contiguous, with the state as first axis."""

    branch_on: Bools  # [state, branch]
    generator_on: Bools  # [state, generator]
    setpoint_mw: Floats  # [state, generator]
    setpoint_vm_pu: Floats  # [state, generator]
    load_mw: Floats  # [state, bus], at nominal frequency
    load_mvar: Floats  # [state, bus]
    outages: Ints  # [outage]: NO_OUTAGE, or a branch or generator by its position in `Grid.switches`
    start_pu: Complexes | None = None  # [bus]: a nearby solution, 0 where dead. It only saves time.


class Flows(NamedTuple):
    """Results by [state, outage, ...]. They hold no NaN: what is dead, open or diverged reads 0."""

    solved: Bools  # [state, outage]: False where some island has no solution
    island: Ints  # [..., bus]: the lowest bus of its energised island, or DEAD. Set for diverged cases too.
    voltage_pu: Complexes  # [..., bus]
    deviation_hz: Floats  # [..., bus]: its island's frequency less the nominal one
    branch_mva: Floats  # [..., branch]: the larger of the two ends
    branch_mw: Floats  # [..., branch]: into the from end
    generator_mw: Floats  # [..., generator]
    generator_mvar: Floats  # [..., generator]


class Engine(Protocol):
    """Solves cases of the one grid that it was made for. A case's result does not depend on its neighbours."""

    def solve(self, cases: Cases) -> Flows: ...
