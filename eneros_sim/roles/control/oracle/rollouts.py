"""The reference for real-time control. It plays the rest of the episode ahead in a few ways, and follows the best."""

from typing import NamedTuple

from eneros_sim.analysis.screen import Screen
from eneros_sim.episode.episode import Episode
from eneros_sim.observation.situation import Situation
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.roles.control.oracle.moves import control_moves, start_choices, switching_sequences
from eneros_sim.roles.control.oracle.setpoints import Aim, best_setpoints
from eneros_sim.roles.control.rationale import explained
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.review import Plan

_MOST_STEPS_AHEAD = 12


class _Policy(NamedTuple):
    may_shed: bool
    urgency: float
    last_urgency: float


_NEVER_SHED = _Policy(False, 20.0, 20.0)
_SHED_WHERE_IT_PAYS = _Policy(True, 0.0, 100.0)
_SHED_AT_ONCE = _Policy(True, 100.0, 100.0)


class Rollout(NamedTuple):
    """They compare in this order: a clean end, then load served at the end, then cost."""

    ends_in_violation: bool
    unserved_half_units: int
    cost: float
    clean_throughout: bool
    plans: dict[tuple[int, str], Plan]  # by step and the state's fingerprint
    end: Screen


class Oracle:
    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._plans: dict[tuple[int, str], Plan] = {}

    def decide(self, situation: Situation) -> Decision:
        if _key(self._episode) not in self._plans:  # something has happened that it could not know of
            self._plans = best_rollout(self._episode).plans
        return explained(situation, self._plans[_key(self._episode)])


def _key(episode: Episode) -> tuple[int, str]:
    return episode.step_index, episode.now.state.digest()


def best_rollout(episode: Episode) -> Rollout:
    return min((_best_after(episode, starts) for starts in start_choices(episode)), key=lambda rollout: rollout[:3])


def _best_after(episode: Episode, starts: Plan) -> Rollout:
    rollouts = [_rollout(episode, starts, _NEVER_SHED)]
    if not rollouts[0].clean_throughout or rollouts[0].unserved_half_units:
        rollouts.append(_rollout(episode, starts, _SHED_WHERE_IT_PAYS))
    if rollouts[0].ends_in_violation or rollouts[0].unserved_half_units:
        rollouts.append(_rollout(episode, starts, _SHED_AT_ONCE))
    return min(rollouts, key=lambda rollout: rollout[:3])


def _rollout(episode: Episode, starts: Plan, policy: _Policy) -> Rollout:
    ahead, clean = episode.fork(), True
    plans: dict[tuple[int, str], Plan] = {}
    settled = None  # the state and urgency for which the search has found nothing better than holding
    while not ahead.done and len(plans) < _MOST_STEPS_AHEAD:
        left = min(ahead.steps - ahead.step_index, _MOST_STEPS_AHEAD)
        aim = Aim(left, policy.urgency if left > 1 else policy.last_urgency, policy.may_shed)
        plan = () if settled == (ahead.now.state.digest(), aim.urgency) else _best_plan(ahead, aim)
        settled = None if plan else (ahead.now.state.digest(), aim.urgency)
        plan = plan if plans else [*starts, *plan]
        plans[_key(ahead)] = plan
        clean &= ahead.step(plan).after.severity_points <= SECURE_POINTS
    end = ahead.outcome()
    in_violation = end.severity_points > SECURE_POINTS or not end.faults_isolated
    return Rollout(in_violation, round(2 * ahead.now.unserved_mw / end.unit_mw), end.cost, clean, plans, ahead.now)


def _best_plan(episode: Episode, aim: Aim) -> Plan:
    heads = [*switching_sequences(episode), *control_moves(episode)]
    candidates = [found for head in heads if (found := best_setpoints(episode, head, aim))]
    return min(candidates, key=lambda candidate: round(candidate.objective, 4)).review.plan if candidates else ()
