"""The gateway's review of a switching sequence: every stage is solved and screened."""

from functools import partial

import numpy as np

from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.core.rules import above
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.physics.state import State
from eneros_sim.roles.operation import switchgear  # noqa: F401
from eneros_sim.roles.operation.bay import bays_of
from eneros_sim.safety import explain
from eneros_sim.safety.change import Change
from eneros_sim.safety.devices import Draft
from eneros_sim.safety.review import Review
from eneros_sim.safety.rules import broken_rules
from eneros_sim.safety.stages import stages_of, walk
from eneros_sim.safety.verdict import Objection


def assess_sequence(review: Review, draft: Draft, *, monitoring: bool) -> None:
    """It objects to the first broken interlock, or else to the first stage that fails.

    Under `monitor` the sequence runs on until protection acts.
    """
    review.refusals = draft.interlocks[:1]
    if draft.touched and (monitoring or not draft.interlocks):
        stages, judge = stages_of(draft.screener, draft.now, review.plan), partial(_judged, draft.screener)
        way = walk(draft.now, stages, judge, monitoring=monitoring, objections=review.refusals)
        review.draft, review.refusals, review.screens = way.draft, way.objections, way.screens
        review.after = None if way.draft.interlocks else way.after


def security_level(state: State) -> float | None:
    """The most N-1 risk that the releases on order allow; None where there is none."""
    return min((bay.most_n1_points for bay in bays_of(state) if bay.most_n1_points is not None), default=None)


def _judged(screener: Screener, before: Screen, after: Screen) -> list[Objection]:
    """An ordered outage must meet the level. Any other stage may instead pass the ordinary rules against the last."""
    level = security_level(after.state)
    missed = [] if level is None else _level_objections(screener, before, after, level)
    if level is not None and not missed:
        return []
    released = [bay.branch for bay in bays_of(after.state) if bay.goal == "release"]
    if not (before.state.closed & ~after.state.closed)[released].any():
        change = Change.between(screener, before, after)
        missed = [rule.objection(change) for rule in broken_rules(change)]
    return missed


def _level_objections(screener: Screener, before: Screen, after: Screen, most_n1_points: float) -> list[Objection]:
    if not after.solved:
        return [Objection("present_state", "solves", *explain.no_solution())]
    if (lost_mw := before.served_mw - after.served_mw).max() > 0:
        detail = explain.load_cut_off(Change.between(screener, before, after), int(np.argmax(lost_mw)))
        message = f"{detail.element} ({detail.before:.4g} MW) is cut off, and planned work may drop no load."
        return [Objection("present_state", "load_cut_off", *detail._replace(message=message))]
    if above(after.severity_points, SECURE_POINTS):
        worst = case_findings(screener, after)[0]
        message = f"{worst}, and planned work must keep normal limits. Redispatch first."
        values = None, None, worst.value, worst.limit, worst.unit
        return [Objection("present_state", "work_limits", message, worst.element, *values)]
    if above(after.n1_points, most_n1_points):
        (worst,) = n1_findings(screener, after, 1)
        message = (
            f"N-1 risk is {after.n1_points:.2f} points, and this work allows {most_n1_points:g}; worst, {worst}. "
            "Redispatch first."
        )
        points = before.n1_points, after.n1_points, most_n1_points
        return [Objection("n1", "work_level", message, worst.element, worst.contingency, *points, "points")]
    return []
