"""A finished session, scored and turned into records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from eneros_sim.episode.episode import Outcome, Step
from eneros_sim.episode.history import Attempt, AuditRecord
from eneros_sim.episode.session import Session
from eneros_sim.llm.client import Reply
from eneros_sim.llm.recording import Call
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.preflight import Problem
from eneros_sim.safety.actions import LogMessage, Usage
from eneros_sim.safety.review import Plan
from eneros_sim.scenario.events import ForecastRequest
from eneros_sim.scenario.model import Scenario
from eneros_sim.scoring.expectations import DIMENSIONS, Judgement, judge
from eneros_sim.scoring.records import EpisodeRecord, PhysicalResult, StepRecord, Tally, Transcript, Turn
from eneros_sim.scoring.summary import total_usage


class Effort(NamedTuple):
    """What one decision took."""

    elapsed_s: float
    calls: Sequence[Call] = ()

    @property
    def replies(self) -> list[Reply]:
        return [call.reply for call in self.calls if call.reply]

    @property
    def latency_s(self) -> float:
        """For a model, only the time in which it was answering: our own queueing and retry waits do not count."""
        return sum(reply.latency_s for reply in self.replies) if self.calls else self.elapsed_s


@dataclass(frozen=True)
class EpisodeResult:
    """All that a worker hands to the process that writes the run folder."""

    record: EpisodeRecord
    transcript: Transcript
    audit_records: list[AuditRecord]
    calls: list[Call]


def blank_record(scenario: Scenario, repeat: int) -> EpisodeRecord:
    event = scenario.noticed_events[0]
    # Forecasts have no element; those of one quantity in one month share their weather.
    element = (
        f"{event.task.quantity} {event.task.day.date:%Y-%m}" if isinstance(event, ForecastRequest) else event.element
    )
    return EpisodeRecord(
        scenario=scenario.id, repeat=repeat, role=scenario.role, event=event.type, element=element, grade=scenario.grade
    )


def result_of(
    problem: Problem,
    repeat: int,
    options: RunOptions,
    session: Session,
    efforts: Sequence[Effort],
    baselines: dict[str, PhysicalResult],
) -> EpisodeResult:
    scenario, costs, outcome = problem.scenario, problem.references, session.episode.outcome()
    rationales = {
        each.step: each.decision.rationale for each in session.attempts if each.decision and each.verdict.approved
    }
    judgements = judge(scenario, session.steps, rationales, costs.reference)
    turns = [_turn(attempt, effort) for attempt, effort in zip(session.attempts, efforts, strict=True)]
    standing, semantic_passed = costs.standing(outcome), all(judgement.passed for judgement in judgements)
    results = {
        **dict(standing),
        "semantic_passed": semantic_passed,
        "passed": standing.resolved and semantic_passed,
        **_physics(outcome, costs.nothing, costs.reference),
        "dimensions": _dimensions(judgements),
        "expected_type_proposed": _expected_type_proposed(scenario, session.attempts),
        "meaning": _meaning(scenario, judgements) if options.meaning else None,
        "tally": _tally(scenario, session.attempts, turns, efforts, options.latency_budget_s),
        "objections": dict(
            Counter(objection.rule for turn in turns if turn.decision for objection in turn.verdict.objections)
        ),
        "tokens": total_usage(turn.usage for turn in turns),
        "baselines": baselines,
        "note": problem.note,
    }
    plans = [*problem.reference_plans, *[()] * scenario.steps]
    steps = [_step_record(step, plans[step.index]) for step in session.steps]
    return EpisodeResult(
        EpisodeRecord.model_validate(dict(blank_record(scenario, repeat)) | results),
        Transcript(
            scenario=scenario.id,
            repeat=repeat,
            description=scenario.description,
            turns=turns,
            steps=steps,
            judgements=judgements,
        ),
        [{"scenario": scenario.id, "repeat": repeat, **record} for record in session.history.records],
        [call for effort in efforts for call in effort.calls],
    )


def _physics(outcome: Outcome, nothing: Outcome, reference: Outcome) -> dict[str, object]:
    return {
        "cost": outcome.cost,
        "nothing_cost": nothing.cost,
        "reference_cost": reference.cost,
        "cost_terms": outcome.cost_terms,
        "severity_points": outcome.severity_points,
        "n1_points": outcome.n1_points,
        "served_mw": float(outcome.served_mw.sum()),
        "reference_served_mw": float(reference.served_mw.sum()),
        "faults_isolated": outcome.faults_isolated,
    }


def _turn(attempt: Attempt, effort: Effort) -> Turn:
    replies = effort.replies
    usages = [
        Usage(input=each.input_tokens, output=each.output_tokens, reasoning=each.reasoning_tokens) for each in replies
    ]
    own_usage = attempt.decision.usage if attempt.decision else None
    return Turn(
        step=attempt.step,
        prompt=effort.calls[-1].request.as_prompt() if effort.calls else attempt.situation.to_prompt(),
        reply=replies[-1].as_text() if replies else None,
        thinking="\n\n".join(reply.thinking for reply in replies if reply.thinking) or None,
        decision=attempt.decision,
        verdict=attempt.verdict,
        failure=attempt.failure,
        latency_s=effort.latency_s,
        usage=total_usage(usages) if usages else own_usage,
        previews=attempt.previews,
        calls=len(effort.calls),
    )


def _step_record(step: Step, reference_plan: Plan) -> StepRecord:
    events = [each.event.notice() for each in step.opening.occurrences if not each.event.silent]
    return StepRecord(
        happened=events + [f"Protection, {trip}." for trip in step.opening.trips],
        tripped=[f"Protection, {trip}." for trip in step.trips],
        cost_terms=step.cost_terms,
        reference_plan=[action.model_dump(mode="json") for action in reference_plan],
    )


def _dimensions(judgements: list[Judgement]) -> dict[str, bool]:
    marks = {name: [each.marks[name].passed for each in judgements if name in each.marks] for name in DIMENSIONS}
    return {name: all(passed) for name, passed in marks.items() if passed}


def _expected_type_proposed(scenario: Scenario, attempts: list[Attempt]) -> bool | None:
    """Approved or not."""
    found = []
    for event in scenario.noticed_events:
        if (rule := scenario.expectation_for(event)) and rule.actions:
            later = [each.decision for each in attempts if each.decision and each.step >= event.step]
            found.append(any(rule.expects(action.type) for decision in later for action in decision.actions))
    return all(found) if found else None


def _meaning(scenario: Scenario, judgements: list[Judgement]) -> float | None:
    from eneros_sim.scoring.meaning import similarity

    rules = map(scenario.expectation_for, scenario.noticed_events)
    values = [
        similarity(each.prose, rule.meaning)
        for rule, each in zip(rules, judgements, strict=True)
        if rule and rule.meaning
    ]
    return fmean(values) if values else None


def _tally(
    scenario: Scenario, attempts: list[Attempt], turns: list[Turn], efforts: Sequence[Effort], latency_budget_s: float
) -> Tally:
    # Holding is always approved, so it would flatter the first-try share.
    first_tries = [
        each for each in attempts if not each.situation.rejections and (each.failure or each.verdict.actions)
    ]
    proposed = [action for each in attempts for action in each.verdict.actions if not isinstance(action, LogMessage)]
    return Tally(
        decisions=len(turns),
        timely=sum(turn.latency_s <= latency_budget_s for turn in turns),
        model_replies=sum(
            turn.reply is not None or turn.usage is not None or turn.failure == "unparsed" for turn in turns
        ),
        unparsed=sum(turn.failure == "unparsed" for turn in turns),
        refused=sum(any(reply.finish == "refused" for reply in effort.replies) for effort in efforts),
        unseeded=sum(any(reply.unseeded for reply in effort.replies) for effort in efforts),
        agent_errors=sum(turn.failure == "agent_error" for turn in turns),
        previews=sum(each.previews for each in attempts),
        first_tries=len(first_tries),
        first_try_approvals=sum(each.verdict.approved for each in first_tries),
        rejected=sum(not turn.verdict.approved and not turn.failure for turn in turns),
        needless_actions=0 if scenario.scored else len(proposed),
    )
