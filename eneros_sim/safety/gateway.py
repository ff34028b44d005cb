"""The only path from an agent to the grid."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from eneros_sim.analysis.screen import Screen, Screener, Screens
from eneros_sim.core.commands import Commands, apply_commands
from eneros_sim.core.rules import Judgement, judge, sort_out
from eneros_sim.errors import InputError, unknown
from eneros_sim.physics.records import Records
from eneros_sim.safety.actions import Action, EmergencyOverride
from eneros_sim.safety.change import Change
from eneros_sim.safety.devices import Draft, drafted, plan_of
from eneros_sim.safety.projection import projected
from eneros_sim.safety.review import BatchReview, Plan, Review
from eneros_sim.safety.riders import find_rider
from eneros_sim.safety.rules import broken_rules
from eneros_sim.safety.stages import walk_to
from eneros_sim.safety.verdict import Objection, Refused

Mode = Literal["enforce", "monitor", "project"]
# A role's own rules. They fill in the review of a plan that the devices can carry out, or raise `Refused`.
Assessor = Callable[[Review, Draft], None]


class Gateway:
    """Approves or rejects a plan whole.

    In `monitor` mode it applies what interlocks and physics would reject, and in `project` mode the nearest safe
    set-points in place of those.
    """

    def __init__(self, screener: Screener, allowed: Collection[type], mode: Mode = "enforce") -> None:
        if mode not in get_args(Mode):
            raise InputError(unknown("gateway mode", mode, get_args(Mode)))
        self.screener, self.allowed, self.mode, self.monitoring = screener, allowed, mode, mode == "monitor"

    def review(self, now: Screen, plan: Plan, assess: Assessor | None = None) -> Review:
        """Judge a plan against doing nothing, which is `now`, by the usual rules or a role's. This changes nothing."""
        if assess:
            return self._review(assess, now, plan)
        review = self._review(self._assess, now, plan)
        projects = self.mode == "project" and not review.approved
        if projects and (safe := projected(review, partial(self._review, self._assess, now))):
            return replace(review, applied=True, draft=safe.review.draft, after=safe.review.after, projection=safe)
        return review

    def review_batch(self, now: Screens, commands: Commands) -> BatchReview:
        """The same for one plan in each environment. Those that the kernels cannot decide alone go to `review`."""
        network, count, planned = self.screener.network, len(now), now.states.copy()
        operations, parts, undecided = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
        apply_commands(network, now.states, planned, tuple(commands), operations, parts)
        after, judgements = self.screener.screen_batch(planned, near=now), Records(Judgement, planned.sizes, count)
        judge(network, now.states, planned, now, after, judgements, True)
        approved, applied = np.empty(count, np.bool_), np.empty(count, np.bool_)
        modes = self.monitoring, self.mode == "project"
        found = sort_out(judgements, parts, operations, *modes, approved, applied, undecided)
        if len(held := (~applied).nonzero()[0]):
            after = after.replaced(held, now.take(held))
        reviews = BatchReview(approved, applied, judgements.column("broken_bits"), operations, after.states, after, {})
        for env in undecided[:found].tolist():
            reviews.in_full[env] = self.review(now[env], plan_of(self.screener.grid, commands, env))
        return _completed(reviews) if found else reviews

    def draft(self, now: Screen, plan: Plan) -> Draft:
        """Authority for the whole plan, then devices and interlocks action by action. Raises `Refused`."""
        for action in plan:
            self._authorise(action)
        return drafted(self.screener, now, plan)

    def _review(self, assess: Assessor, now: Screen, plan: Plan) -> Review:
        try:
            draft = self.draft(now, plan)
            review = Review(self.screener, plan, now, False, draft, None if draft.touched else now)
            assess(review, draft)
        except Refused as refused:
            return Review(self.screener, plan, now, False, refusals=[refused.objection])
        review.applied = review.approved or self.monitoring
        return review

    def _assess(self, review: Review, draft: Draft) -> None:
        """By the state in which the plan ends, then by those on its way, and last by its parts."""
        self._assess_end(review, draft)
        if not review.change or not (review.approved or self.monitoring):
            return
        if (way := walk_to(draft, review.plan, monitoring=self.monitoring)) and way.objections:
            review.refusals = way.objections
            if way.tripped:  # the rest of the plan is never carried out
                review.draft, review.after = way.draft, self.screener.screen(way.draft.state, near=review.before)
        elif review.approved and (
            rider := find_rider(review.change, review.plan, partial(self._end_of, review.before))
        ):
            review.refusals, review.without_rider = [rider.objection], rider.rest

    def _assess_end(self, review: Review, draft: Draft) -> None:
        if draft.interlocks:
            review.refusals, review.after = draft.interlocks, None
        elif draft.touched:
            review.after = self.screener.screen(draft.state, near=review.before)
            review.change = Change.between(self.screener, review.before, review.after, books=True)
            review.broken = broken_rules(review.change)

    def _end_of(self, now: Screen, plan: Plan) -> Screen | None:
        """None if it fails. Stages are not asked, or a rider could shelter behind one that fails without it."""
        review = self._review(self._assess_end, now, plan)
        return review.after if review.approved else None

    def _authorise(self, action: Action) -> None:
        if isinstance(action, EmergencyOverride):
            raise Refused(Objection("authority", "override", "EmergencyOverride is reserved for protection."))
        if type(action) not in self.allowed:
            allowed = ", ".join(kind.__name__ for kind in self.allowed)
            message = f"This role may not use {type(action).__name__}; it may use {allowed}."
            raise Refused(Objection("authority", "authority", message))


def _completed(reviews: BatchReview) -> BatchReview:
    """Enter the full reviews in the batch's arrays."""
    planned, solved = reviews.planned.copy(), dict[int, Screen]()
    for env, review in reviews.in_full.items():
        reviews.approved[env], reviews.applied[env] = review.approved, review.applied
        if review.applied and review.draft:
            planned[env], reviews.operations[env] = review.draft.state, review.operations
            solved |= {env: review.after} if review.after else {}
    after = reviews.after.replaced(np.array([*solved]), Screens.of([*solved.values()])) if solved else reviews.after
    return reviews._replace(planned=planned, after=after)
