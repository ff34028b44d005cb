"""An operator's rules: isolate, restore, transfer, redispatch. Each rejection moves on to a more careful plan."""

from collections.abc import Iterator
from itertools import islice

from eneros_sim.agents.restoration import isolation, reclosures
from eneros_sim.episode.situation import Situation
from eneros_sim.roles.control.rationale import explained
from eneros_sim.roles.control.redispatch import redispatch
from eneros_sim.safety.actions import Action, Decision, LoadShed, SwitchToggle

_WORTH_ACTING_POINTS = 0.02


def expert_decision(situation: Situation) -> Decision:
    return explained(situation, next(islice(_distinct(_plans(situation)), situation.rejections, None), []))


def _plans(situation: Situation) -> Iterator[list[Action]]:
    violated = any(violation.points > _WORTH_ACTING_POINTS for violation in situation.violations)
    if SwitchToggle.__name__ in situation.allowed_actions:
        isolate, reclose = isolation(situation), reclosures(situation)
        if isolate or reclose or _back_feeds(situation):
            yield [*isolate, *reclose, *_back_feeds(situation)]
            # Another tie of a radial grid may carry what the first could not.
            yield [*isolate, *reclosures(situation, first_tie=situation.step + 1)]
            yield [*isolate]
        options = [option for violation in situation.violations[:6] for option in violation.switching[:2]]
        if violated and options:
            yield [*min(options, key=lambda option: round(option.severity_points, 2)).actions]
    if violated:
        yield from (redispatch(situation, relief_share) for relief_share in (1.0, 0.5, 0.0))
    else:
        shed = sorted((load for load in situation.loads if load.shed_mw), key=lambda load: load.shed_mw)
        for count in (len(shed), len(shed) // 2, 1):
            yield [LoadShed(load=load.name, p_mw=0) for load in shed[:count]]


def _distinct(plans: Iterator[list[Action]]) -> Iterator[list[Action]]:
    seen: list[list[Action]] = [[]]
    for plan in plans:
        if plan not in seen:
            seen.append(plan)
            yield plan


def _back_feeds(situation: Situation) -> list[SwitchToggle]:
    """Move each load that is cut off for good onto its tie."""
    faulted = {fault.element for fault in situation.faults}
    isolated = {switch for fault in situation.faults for switch in fault.connected_by}
    reclosing = bool(reclosures(situation))
    actions = []
    for load in situation.loads:
        waits_for_its_bus = reclosing and load.fed_by is not None and load.fed_by not in isolated
        ties = [feed for feed in load.other_feeds if feed.rpartition("@")[2] not in faulted]
        if load.served_mw == 0 and load.shed_mw < load.p_mw and ties and not waits_for_its_bus:
            if load.fed_by and load.fed_by not in isolated:
                actions.append(SwitchToggle(switch=load.fed_by, closed=False))
            actions.append(SwitchToggle(switch=ties[0], closed=True))
    return actions
