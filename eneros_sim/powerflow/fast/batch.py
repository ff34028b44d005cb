"""The working memory of one batch of `LANES` cases. Powers are in per unit.

The equations are evaluated in double precision and the Newton step in single: an inexact step costs at most another
iteration, and leaves the answer as exact. Only a grid with nearly short-circuit branches gets double steps.
"""

from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Ints
from eneros_sim.powerflow.fast.lanes import DOUBLE, FLAG, LANES, SINGLE, RecordArray, aligned_table
from eneros_sim.powerflow.fast.plan import SolverPlan

_WIDEST_SINGLE_RANGE = 1e4  # a branch this much stronger than the usual one rounds its neighbours away


def _fields(**kinds: tuple[type, int]) -> np.dtype[np.void]:
    return np.dtype([(name, *kind) for name, kind in kinds.items()])


_BUS = _fields(
    re=DOUBLE,  # voltage
    im=DOUBLE,
    deviation_hz=DOUBLE,
    g=DOUBLE,  # the diagonal of the admittance matrix
    b=DOUBLE,
    load_p=DOUBLE,  # at nominal frequency
    load_q=DOUBLE,
    injection_p=DOUBLE,
    lack_p=DOUBLE,  # what leaves the bus, less what its units give by droop
    lack_q=DOUBLE,  # what leaves the bus, and so what its units must give
)
_NODE = _fields(
    angle=SINGLE,  # the right-hand side of the P row, and after solving the step of the angle
    size=SINGLE,  # that of the Q row, and then the relative step of the voltage's magnitude
    angle_per_hz=SINGLE,  # the Jacobian's column for the island's frequency
    size_per_hz=SINGLE,
    known_size=SINGLE,  # the step that takes a held voltage to its set-point
    step_hz=SINGLE,
    island=SINGLE,
    free_angle=FLAG,
    free_size=FLAG,
    droops=FLAG,  # its island is energised, and has no stiff unit
    balances=FLAG,  # the last bus of such an island: its unknown is the frequency, not its angle
)
_STATION = _fields(  # the running units of a bus together
    running=DOUBLE,
    stiff=DOUBLE,  # how many of them
    setpoint_vm=DOUBLE,
    min_q=DOUBLE,
    max_q=DOUBLE,
    idle_q=DOUBLE,  # the sum of the outputs nearest to 0 that they can give
    at_min=FLAG,
    at_max=FLAG,
)
_UNIT = _fields(setpoint_p=DOUBLE, min_p=DOUBLE, max_p=DOUBLE, droop=DOUBLE, on=FLAG)
_BRANCH = _fields(from_p=SINGLE, from_q=SINGLE, to_p=SINGLE, to_q=SINGLE)  # the mutual terms of the flows
_BLOCK = _fields(p_angle=SINGLE, p_size=SINGLE, q_angle=SINGLE, q_size=SINGLE)
_VALUE = _fields(value=DOUBLE)
_STATUS = _fields(
    outage=DOUBLE,
    steps=SINGLE,
    steps_at_bound=SINGLE,
    rounds=SINGLE,
    starts_at_limits=FLAG,
    active=FLAG,
    solved=FLAG,
    past_nose=FLAG,
    needs_pivoting=FLAG,
    released=FLAG,  # some bus left its minimum only because another went to its maximum
)


class Batch(NamedTuple):
    buses: RecordArray
    nodes: RecordArray  # by bus: its part of the linear system
    stations: RecordArray  # by bus, and used only where there are units
    units: RecordArray
    branches: RecordArray
    couplings: RecordArray  # by branch: 1 / its tap ratio, or 0 where it is open
    blocks: RecordArray  # the Jacobian, and then its factors
    shared: RecordArray  # by bus: scratch space for values that an island shares
    staged: RecordArray  # by column: what is on its way from or to the rows of a matrix
    status: RecordArray  # one row
    case: Ints  # [lane]: its row in the flows
    state: Ints  # [lane]: its row in the cases
    start: Ints  # [lane]: its row in the starting voltages


def needs_double_steps(plan: SolverPlan) -> bool:
    sizes = np.abs(plan.branches["susceptance"])
    return len(sizes) > 0 and bool(sizes.max() > _WIDEST_SINGLE_RANGE * np.median(sizes))


def make_batch(plan: SolverPlan, double_steps: bool) -> Batch:
    def of_step(fields: np.dtype[np.void], rows: int) -> RecordArray:
        widened = np.dtype([(name, kind.replace("f4", "f8"), *shape) for name, kind, *shape in fields.descr])
        return aligned_table(widened if double_steps else fields, rows)

    buses = len(plan.buses)
    return Batch(
        buses=aligned_table(_BUS, buses),
        nodes=of_step(_NODE, buses),
        stations=aligned_table(_STATION, buses),
        units=aligned_table(_UNIT, len(plan.units)),
        branches=of_step(_BRANCH, len(plan.branches)),
        couplings=aligned_table(_VALUE, len(plan.branches)),
        blocks=of_step(_BLOCK, buses + 2 * len(plan.links)),
        shared=aligned_table(_VALUE, buses),
        staged=aligned_table(_VALUE, 2 * max(plan.buses_in_grid, len(plan.branches), len(plan.units))),
        status=aligned_table(_STATUS, 1),
        case=np.zeros(LANES, np.int64),
        state=np.zeros(LANES, np.int64),
        start=np.zeros(LANES, np.int64),
    )
