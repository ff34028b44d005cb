"""Newton's method on all the cases, batch by batch. A case that one attempt does not solve goes on to the next."""

from pathlib import Path
from typing import Any

from eneros_sim.arrays import Ints
from eneros_sim.compiled import announce_compilation, entry_point, kernel, source_digest
from eneros_sim.powerflow.engine import COLLAPSE_VM_PU, MAX_LIMIT_ROUNDS
from eneros_sim.powerflow.fast import elimination, equations, reactive, results, start
from eneros_sim.powerflow.fast.batch import Batch
from eneros_sim.powerflow.fast.lanes import LANES, any_lane, flag, row, where
from eneros_sim.powerflow.fast.plan import SolverPlan
from eneros_sim.powerflow.fast.results import Results

# The quick attempts take full steps and switch limits early, all at once. They count only where they end well up
# the nose curve. The careful ones damp their steps and follow the rule of `powerflow.engine` to the letter.
QUICK_WARM, QUICK_COLD, CAREFUL, CAREFUL_REPLAY = range(4)

TOLERANCE_PU = 1e-8
_EARLY_SWITCH_PU = 5e-2
_QUICK_STEPS, _CAREFUL_STEPS = 8, 25  # in one round
_QUICK_ROUNDS = 10
_DOUBTFUL_VM_PU = 0.8  # below this, another order of switching may end in another solution
_STEPS_AT_BOUND = 5  # by then the voltages have settled, though the frequency cannot


@kernel
def _choose_cases(batch: Batch, waiting: Ints, outages: Ints) -> None:
    """Take the first of the waiting cases. Spare lanes repeat the last."""
    for lane in range(LANES):
        case = waiting[min(lane, len(waiting) - 1)]
        batch.case[lane], batch.state[lane] = case, case // len(outages)
        batch.status[0].outage[lane] = outages[case % len(outages)]
    status = row(batch.status, 0)
    status.active = True
    status.solved = status.past_nose = status.needs_pivoting = status.released = False
    status.steps = status.steps_at_bound = status.rounds = 0.0


@kernel
def _judge(plan: SolverPlan, batch: Batch, attempt: int) -> bool:
    """Switch limits, and retire the lanes that are solved or lost. Returns whether any is left."""
    status, careful = row(batch.status, 0), attempt >= CAREFUL
    mismatch, lowest_vm2 = equations.measure_mismatch(plan, batch)
    converged, lost = mismatch < TOLERANCE_PU, lowest_vm2 <= COLLAPSE_VM_PU**2
    unbalanced = status.steps_at_bound >= _STEPS_AT_BOUND  # other limits, with other losses, may yet bring a balance
    ready = status.active & ~lost & (unbalanced | (converged if careful else mismatch < _EARLY_SWITCH_PU))
    switched = (
        reactive.switch_limits(plan, batch, ready, careful, attempt == CAREFUL) if any_lane(ready) else flag(False)
    )
    if any_lane(switched):
        lost |= reactive.lost_voltage_control(plan, batch)
        equations.measure_mismatch(plan, batch)
    finished = ready & converged & ~switched & (status.steps > 0.0)  # only a step shows which branch a start is on
    doubtful = (status.past_nose & plan.inductive) | ((status.rounds > 0.0) & (lowest_vm2 < _DOUBTFUL_VM_PU**2))
    status.solved |= finished & (~doubtful | careful)
    status.steps = where(switched, 1.0, status.steps + 1.0)
    status.steps_at_bound = where(switched, 0.0, status.steps_at_bound)
    status.rounds += switched
    lost |= unbalanced & ~switched
    lost |= status.steps > (_CAREFUL_STEPS if careful else _QUICK_STEPS)
    lost |= status.rounds >= (MAX_LIMIT_ROUNDS if careful else _QUICK_ROUNDS)
    status.active &= ~(finished | lost)
    return bool(any_lane(status.active))


@kernel
def _sort_out(batch: Batch, used: int, attempt: int, out: Results, again: Ints) -> int:
    """Record which lanes are solved, list those that deserve another attempt, and count them."""
    status, count = batch.status[0], 0
    for lane in range(used):
        out.solved[batch.case[lane]] = status.solved[lane]
        if not status.solved[lane] and (attempt < CAREFUL or status.released[lane] or status.needs_pivoting[lane]):
            again[count] = batch.case[lane]
            count += 1
    return count


@kernel
def _start_cold(plan: SolverPlan, batch: Batch) -> None:
    """Start from the DC power flow, which knows the phase shifts of transformers."""
    equations.clear_jacobian(plan, batch)
    start.pose_direct_current_flow(plan, batch)
    elimination.eliminate(plan, batch)
    elimination.substitute(plan, batch)
    start.start_from_direct_current_flow(batch)


@kernel
def _iterate(plan: SolverPlan, batch: Batch, attempt: int) -> None:
    equations.balance_powers(plan, batch)
    while _judge(plan, batch, attempt):
        equations.clear_jacobian(plan, batch)
        equations.fill_jacobian(plan, batch)
        elimination.eliminate(plan, batch)
        elimination.substitute(plan, batch)
        equations.take_step(plan, batch, attempt >= CAREFUL)
        equations.balance_powers(plan, batch)


@kernel
def _attempt(plan: SolverPlan, batch: Batch, cases: start.Inputs, attempt: int, out: Results) -> None:
    start.load_network(plan, batch, cases, out.island)
    start.load_stations(plan, batch, cases)
    start.load_governors(plan, batch, cases)
    if attempt == QUICK_WARM:
        row(batch.status, 0).active = ~start.start_from(plan, batch, cases)
    else:
        _start_cold(plan, batch)
    start.start_at_setpoints(plan, batch)
    _iterate(plan, batch, attempt)
    results.refer_angles(plan, batch)
    results.write_buses(plan, batch, out)
    results.write_branches(plan, batch, out)
    results.write_units(plan, batch, out)


def _compile(digest: str) -> Any:
    @entry_point
    def solve_cases(plan_fields: Any, batch_fields: Any, case_fields: Any, result_fields: Any, waiting: Ints) -> int:
        """Solve the waiting cases. Those that need pivoting come back at the front of `waiting`, and are counted.

        The arguments are plain tuples, which numba takes from Python faster than named ones. An empty start is none.
        """
        digest  # noqa: B018
        plan, batch = SolverPlan(*plan_fields), Batch(*batch_fields)
        cases, out = start.Inputs(*case_fields), Results(*result_fields)
        count = len(waiting)
        for attempt in range(QUICK_WARM if len(cases.start_pu) else QUICK_COLD, CAREFUL_REPLAY + 1):
            unsolved = 0
            for first in range(0, count, LANES):
                _choose_cases(batch, waiting[first:count], cases.outages)
                _attempt(plan, batch, cases, attempt, out)
                unsolved += _sort_out(batch, min(LANES, count - first), attempt, out, waiting[unsolved:])
            count = unsolved
        return count

    return solve_cases


solve_cases = _compile(source_digest(*sorted(Path(__file__).parent.glob("*.py"))))
announce_compilation(solve_cases, "Compiling the fast engine for this machine. This happens once.")
