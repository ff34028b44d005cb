"""A suite as an Inspect AI task: `inspect eval eneros_sim/suite --model ...`.

Inspect loads this module at every start, so the solver and its libraries are imported only when the task is used.
"""

import math

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

_MARKS = ("resolved", "secured", "semantic_passed", "passed")


@task
def suite(
    suite: str = "semantic-20",
    role: str | None = None,
    budget: int = 3,
    seed: int = 0,
    gateway: str = "enforce",
    engine: str = "fast",
    tools: bool = False,
    template: str | None = None,
    structured: bool = True,
) -> Task:
    """Operate a faulted power grid through a safety gateway, scored by AC physics. Each sample is one episode."""
    from eneros_sim.integrations.inspect_solver import operator
    from eneros_sim.runs.open_run import chosen_suite
    from eneros_sim.runs.options import RunOptions
    from eneros_sim.runs.preflight import prepare
    from eneros_sim.runs.result import blank_record
    from eneros_sim.scoring.score import SCORING_VERSION

    options = RunOptions.checked(
        role=role, budget=budget, seed=seed, gateway=gateway, engine=engine, tools=tools, template=template
    )
    chosen = chosen_suite(suite, options)
    problems = {entry.scenario.id: prepare(entry, options.engine) for entry in chosen.entries}
    samples = [
        # The description is for the viewer. The model is never shown it.
        Sample(
            id=scenario.id,
            input=scenario.description or scenario.id,
            metadata={"role": scenario.role, "cluster": str(blank_record(scenario, 0).cluster)},
        )
        for scenario in (entry.scenario for entry in chosen.entries)
    ]
    return Task(
        dataset=samples,
        solver=operator(problems, options, structured),
        scorer=physics(),
        version=SCORING_VERSION,
        metadata={"suite": chosen.name, "suite_hash": chosen.digest()},
    )


@scorer(metrics={name: [mean(), stderr(cluster="cluster")] for name in ("score", *_MARKS, "cut_short")})
def physics() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        from eneros_sim.report.markdown import why_it_failed
        from eneros_sim.scoring.records import EpisodeRecord

        if (stored := state.store.get("episode")) is None:
            return Score.unscored(explanation="An error ended the episode, and it is not counted against the model.")
        record, cut_short = EpisodeRecord.model_validate(stored), state.store.get("cut_short")
        points = math.nan if record.score is None else record.score  # Inspect leaves NaN out of its metrics
        value = {"score": points, **{name: int(getattr(record, name)) for name in _MARKS}}
        explanation = why_it_failed(record) or "passed"
        if cut_short:
            explanation = f"{cut_short}, so the remaining steps were played by holding. Result: {explanation}"
        return Score(value=value | {"cut_short": int(bool(cut_short))}, explanation=explanation, metadata=stored)

    return score
