"""An operator's rules: isolate, restore, transfer, redispatch. Each rejection moves on to a more careful plan."""

from collections.abc import Iterator
from itertools import islice

from eneros_sim.observation.situation import Situation
from eneros_sim.roles.control.expert.controls import control_plans, starts
from eneros_sim.roles.control.expert.redispatch import (
    effect_per_mw,
    flexible_sources,
    redispatch,
    release,
    room_mw,
    shedding,
)
from eneros_sim.roles.control.expert.restoration import restorations
from eneros_sim.roles.control.rationale import explained
from eneros_sim.safety.actions import Action, Decision, LoadShed, SwitchToggle

_WORTH_ACTING_POINTS = 0.02
_STEPS_TO_REPAY_A_MOVE = 3
_WORTH_A_STEP = 0.6  # the most that a transfer may leave of the violations, to go before a redispatch


def expert(situation: Situation) -> Decision:
    plan = next(islice(_distinct(_plans(situation)), situation.rejections, None), [])
    return explained(situation, [*starts(situation), *plan])


def _plans(situation: Situation) -> Iterator[list[Action]]:
    violated = any(violation.points > _WORTH_ACTING_POINTS for violation in situation.violations)
    transfer: list[Action] = []
    yield from control_plans(situation)
    if SwitchToggle.__name__ in situation.allowed_actions:
        yield from restorations(situation)
        options = [option for violation in situation.violations[:6] for option in violation.switching[:2]]
        if violated and options:
            best = min(options, key=lambda option: round(option.severity_points, 2))
            transfer = [*best.actions]
            # A string of transfers that each ease a little would leave no step for the redispatch that cures.
            just_happened = any(event.step == situation.step for event in situation.events)
            if just_happened or best.severity_points < _WORTH_A_STEP * round(situation.severity_points, 2):
                yield transfer
    if violated:
        if _beyond_redispatch(situation) and not transfer:
            yield shedding(situation)
        yield redispatch(situation, 1.0)
        yield transfer
        yield from (redispatch(situation, relief_share) for relief_share in (0.5, 0.0))
    else:
        shed = sorted((load for load in situation.loads if load.shed_mw), key=lambda load: load.shed_mw)
        for count in (len(shed), len(shed) // 2, 1):
            yield [LoadShed(load=load.name, p_mw=0) for load in shed[:count]]
        if situation.steps_left >= _STEPS_TO_REPAY_A_MOVE:
            yield from (release(situation, share) for share in (1.0, 0.5, 0.2))


def _beyond_redispatch(situation: Situation) -> bool:
    """Even with every unit at the helpful end of its reach, in each step that is left, an overload would stay."""
    units = {unit.name: unit for unit in situation.generators}
    for violation in situation.violations[:1]:
        relief = sum(
            abs(effect) * (units[name].max_mw - units[name].min_mw) / 2
            for name, effect in violation.per_mw.items()
            if name in units
        )
        at_once = sum(
            max(-effect_per_mw(violation, each) * mw for mw in room_mw(each)) for each in flexible_sources(situation)
        )
        if violation.kind == "thermal" and situation.steps_left * relief + at_once < violation.value - violation.limit:
            return True
    return False


def _distinct(plans: Iterator[list[Action]]) -> Iterator[list[Action]]:
    seen: list[list[Action]] = [[]]
    for plan in plans:
        if plan not in seen:
            seen.append(plan)
            yield plan
