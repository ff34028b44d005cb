"""Newton's method on all the cases, batch by batch. A case that one attempt does not solve goes on to the next."""

from pathlib import Path
from typing import Any

from eneros_sim.arrays import Ints
from eneros_sim.physics.compiled import announce_compilation, entry_point, kernel, source_digest
from eneros_sim.physics.engine import MAX_LIMIT_ROUNDS, Cases
from eneros_sim.physics.fast import elimination, equations, loading, reactive, results
from eneros_sim.physics.fast.batch import Batch
from eneros_sim.physics.fast.lanes import LANES, any_lane, flag, row, where
from eneros_sim.physics.fast.plan import Plan
from eneros_sim.physics.fast.results import Results

# The quick attempts take full steps and switch limits early, all at once. They count only where they end on the upper
# branch of the nose curve. The careful one damps its steps and follows the rule of `physics.engine` to the letter.
QUICK_WARM, QUICK_COLD, CAREFUL = range(3)

TOLERANCE_PU = 1e-8
_EARLY_SWITCH_PU = 5e-2
_QUICK_STEPS, _CAREFUL_STEPS = 8, 30  # in one round
_QUICK_ROUNDS = 10


@kernel
def _choose_cases(batch: Batch, waiting: Ints, outages: Ints) -> None:
    """Take the first of the waiting cases. Spare lanes repeat the last."""
    for lane in range(LANES):
        case = waiting[min(lane, len(waiting) - 1)]
        batch.case[lane], batch.state[lane] = case, case // len(outages)
        batch.status[0].outage[lane] = outages[case % len(outages)]
    status = row(batch.status, 0)
    status.active, status.solved, status.past_nose, status.steps, status.rounds = True, False, False, 0.0, 0.0


@kernel
def _judge(plan: Plan, batch: Batch, careful: bool) -> bool:
    """Switch limits, and retire the lanes that are solved or lost. Returns whether any is left."""
    status = row(batch.status, 0)
    mismatch, lost = equations.measure_mismatch(plan, batch)
    converged = mismatch < TOLERANCE_PU
    ready = status.active & ~lost & (converged if careful else mismatch < _EARLY_SWITCH_PU)
    switched = reactive.switch_limits(plan, batch, ready, careful) if any_lane(ready) else flag(False)
    if any_lane(switched):
        lost |= reactive.lost_voltage_control(plan, batch)
        equations.measure_mismatch(plan, batch)
    finished = ready & converged & ~switched
    status.solved |= finished & ~(status.past_nose & (plan.inductive and not careful))
    status.steps = where(switched, 1.0, status.steps + 1.0)
    status.rounds += switched
    lost |= status.steps > (_CAREFUL_STEPS if careful else _QUICK_STEPS)
    lost |= status.rounds >= (MAX_LIMIT_ROUNDS if careful else _QUICK_ROUNDS)
    status.active &= ~(finished | lost)
    return bool(any_lane(status.active))


def _compile(digest: str) -> Any:
    @entry_point
    def solve_cases(plan_fields: Any, batch_fields: Any, case_fields: Any, result_fields: Any, waiting: Ints) -> None:
        """The arguments are plain tuples, which numba takes from Python much faster than named ones."""
        digest  # noqa: B018
        plan, batch, cases, out = Plan(*plan_fields), Batch(*batch_fields), Cases(*case_fields), Results(*result_fields)
        status, count = row(batch.status, 0), len(waiting)
        for attempt in range(QUICK_WARM if len(case_fields[-1]) else QUICK_COLD, CAREFUL + 1):
            unsolved = 0
            for first in range(0, count, LANES):
                _choose_cases(batch, waiting[first:count], cases.outages)
                loading.load_network(plan, batch, cases, out.island)
                loading.load_stations(plan, batch, cases)
                loading.load_governors(plan, batch, cases)
                if attempt == QUICK_WARM:
                    status.active = ~loading.start_from(plan, batch, case_fields[-1])
                else:
                    equations.clear_jacobian(plan, batch)
                    loading.pose_direct_current_flow(plan, batch)
                    elimination.eliminate(plan, batch)
                    elimination.substitute(plan, batch)
                    loading.start_from_direct_current_flow(batch)
                loading.start_at_setpoints(plan, batch)
                while True:
                    equations.balance_powers(plan, batch)
                    if not _judge(plan, batch, attempt == CAREFUL):
                        break
                    equations.clear_jacobian(plan, batch)
                    equations.fill_jacobian(plan, batch)
                    elimination.eliminate(plan, batch)
                    elimination.substitute(plan, batch)
                    equations.take_step(plan, batch, attempt == CAREFUL)
                results.refer_angles(plan, batch)
                results.write_buses(plan, batch, out)
                results.write_branches(plan, batch, out)
                results.write_units(plan, batch, out)
                for lane in range(min(LANES, count - first)):
                    out.solved[batch.case[lane]] = batch.status[0].solved[lane]
                    if not batch.status[0].solved[lane]:
                        waiting[unsolved] = batch.case[lane]
                        unsolved += 1
            count = unsolved

    return solve_cases


solve_cases = _compile(source_digest(*sorted(Path(__file__).parent.glob("*.py"))))
announce_compilation(solve_cases, "Compiling the fast engine for this machine. This happens once.")
