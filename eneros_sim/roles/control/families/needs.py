"""What a family asks of its scenarios when they are to need one kind of action."""

from typing import Literal

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.family import Played
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.roles.control.oracle.rollouts import Rollout, best_rollout
from eneros_sim.scenario.expectation import Amount, Expectation


def rule_for(
    name: str,
    role: str,
    event: str,
    cure: type,
    keywords: tuple[str, ...],
    meaning: str,
    measure: Literal["relief", "restoration"] = "relief",
) -> Expectation:
    amount, actions = Amount(measure=measure, least=0.5), (cure.__name__,)
    return Expectation(
        name=name, role=role, event=event, keywords=keywords, meaning=meaning, actions=actions, amount=amount
    )


def best_without(kind: type, opening: Episode) -> Rollout:
    without = opening.fork()
    without.gateway.allowed = [each for each in without.gateway.allowed if each is not kind]
    return best_rollout(without)


def needs(kind: type, played: Played, least_cost: float = 0.0) -> bool:
    """The reference serves all load, and fails, at no less than this cost, when it may not use this action."""
    unit_mw = played.opening.screener.unit_mw
    used = any(isinstance(action, kind) for step in played.reference for action in step.review.plan)
    if not used or played.reference[-1].after.unserved_mw >= unit_mw / 10:
        return False
    best = best_without(kind, played.opening)
    return best.cost >= least_cost and (best.end.severity_points > SECURE_POINTS or best.end.unserved_mw > unit_mw)
