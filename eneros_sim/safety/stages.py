"""The states that a plan passes through on its way, and how each is judged.

Set-points that stand together in a plan move together. A stage ends before and after each action that moves a switch,
before and after each rearrangement of a substation, before a load's shedding is set for a second time, and
with the plan.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.cascade import settle
from eneros_sim.analysis.faults import switches_at
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener, Screens
from eneros_sim.arrays import Ints
from eneros_sim.core.points import NO_READING
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import Action, LoadShed, SetBusbar, element_of
from eneros_sim.safety.busbars import operations_of
from eneros_sim.safety.change import Change
from eneros_sim.safety.devices import Draft, carry_out_next
from eneros_sim.safety.rules import BRIEF_EMERGENCY, SOLVES, broken_rules
from eneros_sim.safety.verdict import Objection


class Stage(NamedTuple):
    when: str
    draft: Draft
    before_closing: bool = False  # the next thing to happen is that a switch closes


class Walk(NamedTuple):
    """How far a plan got, and the objections to the first stage that failed."""

    draft: Draft
    after: Screen
    objections: Sequence[Objection]
    screens: Sequence[Screen]
    tripped: bool  # under `monitor`: protection acts in this stage


Judge = Callable[[Screen, Screen], list[Objection]]  # of one stage, given the screen before it and its own


def stages_of(screener: Screener, now: Screen, plan: Iterable[Action]) -> list[Stage]:
    """One for each state that differs from the last, and one for the end."""
    draft, stages = Draft(screener, now, now.state.copy()), [Stage("", Draft(screener, now, now.state))]
    for actions in operations_of(plan):
        before, name, last = _frozen(draft), element_of(actions[0]) or "a switch", stages[-1].draft.state
        for action in actions:
            carry_out_next(action, draft)
        old, new = before.state, draft.state
        switched = draft.coupled and isinstance(action, SetBusbar)
        switched = switched or new.closed.tobytes() != old.closed.tobytes() or draft.interlocks != before.interlocks
        if isinstance(action, SetBusbar) and not switched and old.same_grid_as(last):
            stages[-1] = stages[-1]._replace(draft=_frozen(draft))  # moving what is open changes no flow
        if not switched and not ((new.shed_mw != old.shed_mw) & (old.shed_mw != last.shed_mw)).any():
            continue
        verb = "is set again" if not switched else "opens" if (old.closed & ~new.closed).any() else "closes"
        if isinstance(action, SetBusbar):
            name, verb = action.substation, "is rearranged"
        if not old.same_grid_as(last):
            stages.append(Stage(f"Before {name} {verb}", before))
        elif verb == "closes":
            stages[-1] = stages[-1]._replace(before_closing=True)
        if switched:
            stages.append(Stage(f"Once {name} {verb}", _frozen(draft)))
    return [*stages[1:], Stage("At the end of the plan", draft)]


def walk(
    now: Screen,
    stages: Iterable[Stage],
    judge: Judge,
    *,
    monitoring: bool,
    objections: Sequence[Objection] = (),
    outages: Ints | None = None,
) -> Walk:
    """It stops at the first stage that fails. Under `monitor` it runs on from there until protection acts."""
    after, screens = now, []
    for when, draft, _ in stages:
        if draft.state.same_grid_as(after.state):
            after = Screens.of([after]).of_state(0, draft.state)
            continue
        before, after = after, draft.screener.screen(draft.state, near=after, outages=outages)
        screens.append(after)
        objections = objections or [replace(each, message=f"{when}: {each.message}") for each in judge(before, after)]
        if objections and (not monitoring or _protection_acts(draft, after)):
            return Walk(draft, after, objections, screens, monitoring)
    return Walk(draft, after, objections, screens, False)


def walk_to(end: Draft, plan: Sequence[Action], *, monitoring: bool) -> Walk | None:
    """The stages before a plan's end, if it has any. They are brief, so they need only keep protection at rest.

    A detour, which the plan itself takes back, does nothing for the end. So each of its stages must also pass as a plan
    of its own.
    """
    screener, now = end.screener, end.now
    if not (end.operations or sum(isinstance(action, LoadShed) for action in plan) > 1) or len(operations_of(plan)) < 2:
        return None
    stages = stages_of(screener, now, plan)
    while stages and stages[-1].draft.state.same_grid_as(end.state):
        stages.pop()
    states = [now.state, *(stage.draft.state for stage in stages)]
    detours = {state for state in states if _is_detour(screener.grid, now.state, state, end.state)}
    # A dead area needs all of its ways in, so closings that stand together count as one.
    stages = [
        stage
        for last, stage in zip(states, stages, strict=False)
        if stage.draft.state in detours
        or not stage.before_closing
        or stage.draft.coupled
        or (last.closed & ~stage.draft.state.closed).any()
    ]
    breaks = {stage.draft.state for stage in stages if stage.before_closing} - detours

    def judge(before: Screen, after: Screen) -> list[Objection]:
        if after.state in breaks and after.unserved_mw > before.unserved_mw:
            return []  # a transfer breaks before it makes
        change = Change.between(screener, now, after)
        if not after.solved or change.tripping_reading != NO_READING:
            return [(BRIEF_EMERGENCY if after.solved else SOLVES).objection(change)]
        change = Change.between(screener, before, after)
        return [rule.objection(change) for rule in broken_rules(change)] if after.state in detours else []

    return (
        walk(now, stages, judge, monitoring=monitoring, outages=None if detours else PRESENT_ONLY) if stages else None
    )


def _is_detour(grid: Grid, start: State, stage: State, end: State) -> bool:
    """A switch that must open to leave a faulted busbar, and closes again on the other, is no detour."""
    first, here, last = (
        np.concatenate([state.closed, state.terminal_bus, state.shed_mw], dtype=float) for state in (start, stage, end)
    )
    turns_back = (here - first) * (here - last) > 0
    turns_back[: len(start.closed)] &= ~(start.closed & switches_at(grid, start.faulted_bus, start))
    return bool(turns_back.any())


def _protection_acts(draft: Draft, screen: Screen) -> bool:
    _, trips = settle(draft.screener, draft.state, near=screen, out_of_step=draft.out_of_step)
    return bool(trips)


def _frozen(draft: Draft) -> Draft:
    return replace(draft, state=draft.state.copy(), interlocks=[*draft.interlocks], out_of_step=[*draft.out_of_step])
