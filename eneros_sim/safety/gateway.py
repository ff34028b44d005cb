"""The only path from an agent to the grid."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.errors import InputError, unknown
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import Action, EmergencyOverride
from eneros_sim.safety.devices import Draft, drafted
from eneros_sim.safety.projection import Projection, projected
from eneros_sim.safety.riders import find_rider
from eneros_sim.safety.rules import Change, Rule, broken_rules
from eneros_sim.safety.soft import SoftConstraints
from eneros_sim.safety.stages import walk_to
from eneros_sim.safety.verdict import Effect, Objection, Refused, Verdict

Mode = Literal["enforce", "monitor", "project"]
Plan = Sequence[Action]
_FINDINGS_IN_A_VERDICT = 5


@dataclass(slots=True)
class Review:
    """The gateway's judgement, with the flows that it rests on, so that nothing is solved twice."""

    screener: Screener
    plan: Plan
    before: Screen
    applied: bool
    draft: Draft | None = None  # what the plan leads to, unless it was refused before it could be tried
    after: Screen | None = None
    refusals: Sequence[Objection] = ()
    change: Change | None = None
    broken: Sequence[Rule] = ()
    soft: SoftConstraints | None = None  # the scenario's, of which the verdict warns
    projection: Projection | None = None  # what is applied in place of a rejected plan; `draft` and `after` are its
    without_rider: Plan | None = None  # where the plan is rejected for one part, the rest

    @property
    def approved(self) -> bool:
        return not self.refusals and not self.broken

    @property
    def operations(self) -> int:
        return self.draft.operations if self.draft else 0

    def verdict(self) -> Verdict:
        objections = [*self.refusals, *(rule.objection(self.change) for rule in self.broken if self.change)]
        after = self.after if self.after and self.after.solved else None
        return Verdict(
            approved=self.approved,
            applied=self.applied,
            actions=list(self.plan),
            objections=objections,
            effect=effect_of(self.screener, after) if after else None,
            warnings=self.soft.cautions(self.screener.grid, after, self.operations) if self.soft and after else [],
            projected=self.projection.setpoints if self.projection else None,
            projection_distance=self.projection.distance if self.projection else None,
        )


class Gateway:
    """Approves or rejects a plan whole.

    In `monitor` mode it applies what interlocks and physics would reject, and in `project` mode the nearest safe
    set-points in place of those.
    """

    def __init__(self, screener: Screener, allowed: Collection[type], mode: Mode = "enforce") -> None:
        if mode not in get_args(Mode):
            raise InputError(unknown("gateway mode", mode, get_args(Mode)))
        self.screener = screener
        self.allowed = allowed
        self.mode = mode

    def review(self, now: Screen, plan: Plan) -> Review:
        """Judge a plan against doing nothing, which is `now`. This changes nothing."""
        review = self._judge(now, plan)
        if self.mode == "project" and not review.approved and (safe := projected(review, partial(self._judge, now))):
            return replace(review, applied=True, draft=safe.review.draft, after=safe.review.after, projection=safe)
        return review

    def _judge(self, now: Screen, plan: Plan) -> Review:
        """By the state in which the plan ends, then by those on its way, and last by its parts."""
        review, monitoring = self._judge_end(now, plan), self.mode == "monitor"
        if not (review.applied and review.draft and review.change):
            return review
        if (way := walk_to(review.draft, plan, monitoring=monitoring)) and way.objections:
            review.applied, review.refusals = monitoring, way.objections
            if way.tripped:  # the rest of the plan is never carried out
                review.draft, review.after = way.draft, self.screener.screen(way.draft.state, near=now)
        elif review.approved and (rider := find_rider(review.change, plan, partial(self._approved_end, now))):
            review.applied, review.refusals, review.without_rider = monitoring, [rider.objection], rider.rest
        return review

    def _approved_end(self, now: Screen, plan: Plan) -> Screen | None:
        """Stages are not asked, or a plan could shelter its rider behind a stage that fails without it."""
        review = self._judge_end(now, plan)
        return review.after if review.approved else None

    def _judge_end(self, now: Screen, plan: Plan) -> Review:
        screener, monitoring = self.screener, self.mode == "monitor"
        if not plan:
            return Review(screener, plan, now, True, Draft(screener, now, now.state), now)
        try:
            draft = self.draft(now, plan)
        except Refused as refused:
            return Review(screener, plan, now, False, refusals=[refused.objection])
        if draft.interlocks:
            return Review(screener, plan, now, monitoring, draft, refusals=draft.interlocks)
        if not draft.touched:
            return Review(screener, plan, now, True, draft, now)

        change = Change.between(screener, now, screener.screen(draft.state, near=now))
        broken = broken_rules(change)
        if broken and _restates(draft.state, now.state):
            broken = ()  # the plan restates what is there: only the solver's last digits differ
        change.book_shedding()
        return Review(screener, plan, now, monitoring or not broken, draft, change.after, (), change, broken)

    def draft(self, now: Screen, plan: Plan) -> Draft:
        """Authority for the whole plan, then devices and interlocks action by action. Raises `Refused`."""
        for action in plan:
            self._authorise(action)
        return drafted(self.screener, now, plan)

    def _authorise(self, action: Action) -> None:
        if isinstance(action, EmergencyOverride):
            raise Refused(Objection("authority", "override", "EmergencyOverride is reserved for protection."))
        if type(action) not in self.allowed:
            allowed = ", ".join(kind.__name__ for kind in self.allowed)
            message = f"This role may not use {type(action).__name__}; it may use {allowed}."
            raise Refused(Objection("authority", "authority", message))


def _restates(after: State, before: State) -> bool:
    moved = after.setpoint_mw.tobytes() != before.setpoint_mw.tobytes()  # the usual case, and quick to see
    return not moved and after.digest(with_parts=False) == before.digest(with_parts=False)


def effect_of(screener: Screener, screen: Screen) -> Effect:
    return Effect(
        severity_points=screen.severity_points,
        n1_points=screen.n1_points,
        unserved_mw=screen.unserved_mw,
        violations=case_findings(screener, screen, most=_FINDINGS_IN_A_VERDICT),
        n1_findings=n1_findings(screener, screen, _FINDINGS_IN_A_VERDICT),
    )
