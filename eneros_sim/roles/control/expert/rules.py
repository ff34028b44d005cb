"""An operator's rules: isolate, restore, transfer, redispatch. Each rejection moves on to a more careful plan."""

from collections.abc import Iterator
from itertools import islice

from eneros_sim.agents.restoration import isolation, reclosures
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.control.expert.controls import control_plans, starts
from eneros_sim.roles.control.expert.redispatch import redispatch
from eneros_sim.roles.control.expert.restoration import back_feed_plans
from eneros_sim.roles.control.last_resort import shedding
from eneros_sim.roles.control.rationale import explained
from eneros_sim.safety.actions import Action, Decision, LoadShed, SwitchToggle

_WORTH_ACTING_POINTS = 0.02
_WORTH_A_STEP = 0.6  # the most that a transfer may leave of the violations, to go before a redispatch
_TRIES_IN_A_STEP = 3


def expert(situation: Situation) -> Decision:
    plan = next(islice(_distinct(_plans(situation)), situation.rejections, None), [])
    return explained(situation, [*starts(situation), *plan])


def _plans(situation: Situation) -> Iterator[list[Action]]:
    violated = any(violation.points > _WORTH_ACTING_POINTS for violation in situation.violations)
    transfer: list[Action] = []
    yield from control_plans(situation)
    if SwitchToggle.__name__ in situation.allowed_actions:
        yield from _feeder_restorations(situation) if situation.radial else _restorations(situation)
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


def _beyond_redispatch(situation: Situation) -> bool:
    """Even with every unit at the helpful end of its reach, in each step that is left, an overload would stay."""
    units = {unit.name: unit for unit in situation.generators}
    for violation in situation.violations[:1]:
        relief = sum(
            abs(effect) * (units[name].max_mw - units[name].min_mw) / 2
            for name, effect in violation.per_mw.items()
            if name in units
        )
        if violation.kind == "thermal" and situation.steps_left * relief < violation.value - violation.limit:
            return True
    return False


def _restorations(situation: Situation) -> Iterator[list[Action]]:
    isolate, reclose = isolation(situation), reclosures(situation)
    yield [*isolate, *reclose, *_back_feeds(situation, reclosing=bool(reclose))]
    # A line that tripped on overload trips again, unless its load has moved to a tie.
    yield [*isolate, *_back_feeds(situation, reclosing=False), *reclose]
    yield [*isolate, *reclose]
    yield [*isolate]


def _feeder_restorations(situation: Situation) -> Iterator[list[Action]]:
    """Each step takes up the list of ways where the last one left off."""
    isolate, plans = isolation(situation), back_feed_plans(situation)
    since = situation.step - max((event.step for event in situation.events), default=0)
    first = 0 if isolate or not plans else _TRIES_IN_A_STEP * max(since - 1, 0) % len(plans)
    for plan in (plans[first:] + plans[:first])[:_TRIES_IN_A_STEP]:
        yield [*isolate, *plan]
    yield from _restorations(situation)


def _distinct(plans: Iterator[list[Action]]) -> Iterator[list[Action]]:
    seen: list[list[Action]] = [[]]
    for plan in plans:
        if plan not in seen:
            seen.append(plan)
            yield plan


def _back_feeds(situation: Situation, *, reclosing: bool) -> list[SwitchToggle]:
    """Move each load that is cut off for good onto its tie."""
    faulted = {fault.element for fault in situation.faults}
    isolated = {switch for fault in situation.faults for switch in fault.connected_by}
    actions = []
    for load in situation.loads:
        waits_for_its_bus = reclosing and load.fed_by is not None and load.fed_by not in isolated
        ties = [feed for feed in load.other_feeds if feed.rpartition("@")[2] not in faulted]
        if load.served_mw == 0 and load.shed_mw < load.p_mw and ties and not waits_for_its_bus:
            if load.fed_by and load.fed_by not in isolated:
                actions.append(SwitchToggle(switch=load.fed_by, closed=False))
            actions.append(SwitchToggle(switch=ties[0], closed=True))
    return actions
