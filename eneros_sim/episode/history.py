"""What a session keeps of its past: attempts, steps, and audit records.

Each audit record that may change the grid gives the state's fingerprint before and after.
"""

from dataclasses import dataclass
from typing import Any, Literal

from eneros_sim.analysis.cascade import Trip
from eneros_sim.episode.episode import Step
from eneros_sim.episode.episodes import Occurrence
from eneros_sim.observation.situation import Situation
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import Decision, EmergencyOverride
from eneros_sim.safety.review import Review
from eneros_sim.safety.verdict import Verdict

AuditRecord = dict[str, Any]
Failure = Literal["unparsed", "agent_error"]


@dataclass
class Attempt:
    """One answer of the agent. A step has several where some were rejected."""

    step: int
    situation: Situation
    verdict: Verdict
    decision: Decision | None = None
    review: Review | None = None
    failure: Failure | None = None
    previews: int = 0


class History:
    """One that is not `kept` takes no note of anything."""

    def __init__(self, start: State, *, kept: bool = True) -> None:
        self.kept = kept
        self.attempts: list[Attempt] = []
        self.steps: list[Step] = []
        self.records: list[AuditRecord] = [{"kind": "start", "step": 0, "after": start.digest()}]

    def events(self, step: int, occurrences: list[Occurrence]) -> None:
        for event, before, after in occurrences:
            notice = None if event.silent else event.notice()
            self._change("event", step, before, after, type=event.type, element=event.element, notice=notice)

    def protection(self, step: int, trips: list[Trip]) -> None:
        for trip in trips:
            action = EmergencyOverride(reason=trip.reason).model_dump()
            self._change(
                "protection",
                step,
                trip.before,
                trip.after,
                action=action,
                opened=list(trip.opened),
                shed_mw=trip.shed_mw,
            )

    def preview(self, step: int, verdict: Verdict) -> None:
        if self.kept:
            judged = verdict.model_dump(mode="json", exclude={"effect", "applied"})
            self.records.append({"kind": "preview", "step": step, **judged})

    def attempt(self, attempt: Attempt, now: State) -> None:
        """A proposal and its verdict. An answer that was no plan has a verdict alone."""
        if not self.kept:
            return
        step, number, verdict, review = attempt.step, len(self.attempts), attempt.verdict, attempt.review
        self.attempts.append(attempt)
        if attempt.decision:
            proposal = attempt.decision.model_dump(mode="json", include={"rationale", "actions"})
            self.records.append({"kind": "proposal", "step": step, "decision": number, **proposal})
        after = review.draft.state if review and review.applied and review.draft else now
        judged = verdict.model_dump(mode="json", exclude={"actions", "effect"})
        self._change("verdict", step, now, after, decision=number, **judged)

    def step(self, step: Step, carried: State | None) -> None:
        """The step's cost. Only timers, storage and profiles change the state here, as five minutes pass."""
        if self.kept:
            self.steps.append(step)
        after = step.after
        points = {"severity_points": after.severity_points, "n1_points": after.n1_points}
        self._change("step", step.index, after.state, carried or after.state, cost=dict(step.cost_terms), **points)

    def _change(self, kind: str, step: int, before: State, after: State, /, **details: object) -> None:
        if self.kept:
            digests = {"before": before.digest(), "after": after.digest()}
            self.records.append({"kind": kind, "step": step, **details, **digests})
