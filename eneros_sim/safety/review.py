"""The gateway's judgement of a plan, with the flows that it rests on, so that nothing is solved twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import Screen, Screener, Screens
from eneros_sim.arrays import Bools, Ints
from eneros_sim.physics.state import States
from eneros_sim.safety.actions import Action
from eneros_sim.safety.change import Change
from eneros_sim.safety.devices import Draft
from eneros_sim.safety.rules import Rule
from eneros_sim.safety.soft import SoftConstraints
from eneros_sim.safety.verdict import Effect, Objection, Verdict

Plan = Sequence[Action]
_FINDINGS_IN_A_VERDICT = 5


class Projection(NamedTuple):
    review: "Review"  # approved, in AC
    setpoints: list[Action]
    distance: float  # Σ |applied − asked| in MW, with 0.01 pu counting as 1 MW


@dataclass(slots=True)
class Review:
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
    screens: Sequence[Screen] = ()  # the stages or periods that a role has judged, for the referee to solve again
    of_a_schedule: bool = False  # the present grid does not change, so the verdict shows the worst of `screens`

    @property
    def approved(self) -> bool:
        return not self.refusals and not self.broken

    @property
    def operations(self) -> int:
        return self.draft.operations if self.draft else 0

    @property
    def rejected_by(self) -> list[str]:
        return [each.rule for each in self.refusals] + [rule.name for rule in self.broken]

    def verdict(self) -> Verdict:
        objections = [*self.refusals, *(rule.objection(self.change) for rule in self.broken if self.change)]
        shown = after = self.after if self.after and self.after.solved else None
        if self.of_a_schedule:
            shown = max(self.screens, key=lambda screen: screen.severity_points + screen.n1_points, default=None)
        return Verdict(
            approved=self.approved,
            applied=self.applied,
            actions=list(self.plan),
            objections=objections,
            effect=_effect_of(self.screener, shown) if shown and shown.solved else None,
            warnings=self.soft.cautions(self.screener.grid, after, self.operations) if self.soft and after else [],
            projected=self.projection.setpoints if self.projection else None,
            projection_distance=self.projection.distance if self.projection else None,
        )


class BatchReview(NamedTuple):
    """The judgement of one plan in each environment. A plan that is not applied counts as doing nothing."""

    approved: Bools
    applied: Bools
    broken_bits: Ints
    operations: Ints
    planned: States
    after: Screens  # of `planned`, unless a plan is applied against an interlock, and so was never solved
    in_full: dict[int, Review]  # of the environments whose plans the kernels could not decide alone


def _effect_of(screener: Screener, screen: Screen) -> Effect:
    return Effect(
        severity_points=screen.severity_points,
        n1_points=screen.n1_points,
        unserved_mw=screen.unserved_mw,
        violations=case_findings(screener, screen, most=_FINDINGS_IN_A_VERDICT),
        n1_findings=n1_findings(screener, screen, _FINDINGS_IN_A_VERDICT),
    )
