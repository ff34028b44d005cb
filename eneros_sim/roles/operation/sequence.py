"""The gateway's review of a switching sequence: every state on the way is solved and screened.

Set-points that stand together in the plan move together. A stage ends before and after each action that takes a branch
out or puts it in, and with the plan.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eneros_sim.episode.staged import StagedReview
from eneros_sim.physics.findings import case_findings, n1_findings
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.physics.protection import settle
from eneros_sim.physics.screen import Screen, Screener
from eneros_sim.physics.state import State
from eneros_sim.roles.operation import switchgear  # noqa: F401
from eneros_sim.roles.operation.bay import bays_of
from eneros_sim.safety import explain
from eneros_sim.safety.actions import Operate
from eneros_sim.safety.devices import Draft, carry_out
from eneros_sim.safety.gateway import Gateway, Plan, Review
from eneros_sim.safety.rules import Change, above, broken_rules
from eneros_sim.safety.verdict import Objection, Refused


class Stage(NamedTuple):
    when: str
    draft: Draft


def review_sequence(gateway: Gateway, now: Screen, plan: Plan) -> Review:
    """It objects to the first broken interlock, or else to the first stage that fails.

    Under `monitor` the sequence runs on until protection acts.
    """
    screener, monitoring = gateway.screener, gateway.mode == "monitor"
    try:
        draft = gateway.draft(now, plan)
    except Refused as refused:
        return Review(screener, plan, now, False, refusals=[refused.objection])
    if not draft.touched:
        return Review(screener, plan, now, True, draft, now)
    after, objections = now, draft.interlocks[:1]
    if objections and not monitoring:
        return Review(screener, plan, now, False, draft, refusals=objections)
    screens = []
    for when, draft in _stages(screener, now, plan):
        if draft.state.digest(with_parts=False) == after.state.digest(with_parts=False):
            after = replace(after, state=draft.state)
            continue
        before, after = after, screener.screen(draft.state, near=after)
        screens.append(after)
        objections = objections or _judged(screener, when, before, after)
        if objections and (not monitoring or _protection_acts(draft, after)):
            break
    shown = None if draft.interlocks else after
    return StagedReview(screener, plan, now, monitoring or not objections, draft, shown, objections, screens=screens)


def _protection_acts(draft: Draft, screen: Screen) -> bool:
    _, trips = settle(draft.screener, draft.state, near=screen, out_of_step=draft.out_of_step)
    return bool(trips)


def _stages(screener: Screener, now: Screen, plan: Plan) -> Iterator[Stage]:
    draft = Draft(screener, now, now.state.copy())
    for action in plan:
        if not isinstance(action, Operate):
            carry_out(action, draft)
            continue
        before = _frozen(draft)
        carry_out(action, draft)
        if draft.interlocks != before.interlocks or (draft.state.closed != before.state.closed).any():
            verb = "closes" if action.closed else "opens"
            yield Stage(f"Before {action.device} {verb}", before)
            yield Stage(f"Once {action.device} {verb}", _frozen(draft))
    yield Stage("At the end of the plan", draft)


def _frozen(draft: Draft) -> Draft:
    return replace(draft, state=draft.state.copy(), interlocks=[*draft.interlocks], out_of_step=[*draft.out_of_step])


def security_level(state: State) -> float | None:
    """The most N-1 risk that the releases on order allow; None where there is none."""
    return min((bay.most_n1_points for bay in bays_of(state) if bay.most_n1_points is not None), default=None)


def _judged(screener: Screener, when: str, before: Screen, after: Screen) -> list[Objection]:
    """An ordered outage must meet the level. Any other stage may instead pass the ordinary rules against the last."""
    level = security_level(after.state)
    missed = [] if level is None else _level_objections(screener, before, after, level)
    if level is not None and not missed:
        return []
    released = [bay.branch for bay in bays_of(after.state) if bay.goal == "release"]
    if not (before.state.closed & ~after.state.closed)[released].any():
        change = Change.between(screener, before, after)
        missed = [rule.objection(change) for rule in broken_rules(change)]
    return [replace(each, message=f"{when}: {each.message}") for each in missed]


def _level_objections(screener: Screener, before: Screen, after: Screen, most_n1_points: float) -> list[Objection]:
    if not after.solved:
        return [Objection("present_state", "solves", *explain.no_solution())]
    if (lost_mw := before.served_mw - after.served_mw).max() > 0:
        detail = explain.load_cut_off(screener, before, int(np.argmax(lost_mw)))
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
