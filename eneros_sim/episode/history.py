"""An episode's audit records. Each one that may change the grid gives the state's fingerprint before and after."""

from typing import Any

from eneros_sim.analysis.cascade import Trip
from eneros_sim.episode.episode import Occurrence, Step
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import Decision, EmergencyOverride
from eneros_sim.safety.gateway import Review
from eneros_sim.safety.verdict import Verdict

Record = dict[str, Any]


class Trail:
    def __init__(self, start: State) -> None:
        self.records: list[Record] = [{"kind": "start", "step": 0, "after": start.digest()}]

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
        self.records.append(
            {"kind": "preview", "step": step, **verdict.model_dump(mode="json", exclude={"effect", "applied"})}
        )

    def decision(
        self, step: int, number: int, decision: Decision | None, verdict: Verdict, now: State, review: Review | None
    ) -> None:
        """A proposal and its verdict. An answer that was no plan has a verdict alone."""
        if decision:
            proposal = decision.model_dump(mode="json", include={"rationale", "actions"})
            self.records.append({"kind": "proposal", "step": step, "decision": number, **proposal})
        after = review.draft.state if review and review.applied and review.draft else now
        judged = verdict.model_dump(mode="json", exclude={"actions", "effect"})
        self._change("verdict", step, now, after, decision=number, **judged)

    def step(self, step: Step, carried: State | None) -> None:
        """The step's cost. All that changes here is the timers, as five minutes pass."""
        after = step.after
        points = {"severity_points": after.severity_points, "n1_points": after.n1_points}
        self._change("step", step.index, after.state, carried or after.state, cost=dict(step.cost_terms), **points)

    def _change(self, kind: str, step: int, before: State, after: State, /, **details: object) -> None:
        self.records.append({"kind": kind, "step": step, **details, "before": before.digest(), "after": after.digest()})
