"""The reference: the expert's procedure, with the least redispatch that meets the security level in AC."""

import numpy as np

from eneros_sim.analysis.linear import Row
from eneros_sim.episode.episode import Episode
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.operation import expert
from eneros_sim.roles.operation.task import OperationView, OutageStudy, study
from eneros_sim.safety.actions import Action, Decision

_MOST_CUTS = 15
_MARGIN_POINTS = 0.02


def oracle_decision(episode: Episode, situation: Situation) -> Decision:
    view = OperationView.model_validate(situation.task)
    first = expert.crews_and_returns(view.orders)
    redispatch = _redispatch(episode, situation, view.study) if view.study else []
    # A branch that cannot be released yet is safer left in service.
    ready = [order for order in view.orders if not any(each.crew_steps for each in expert.still_to_move(order))]
    plans = ([*first, *redispatch, *expert.switching(ready, "release")], [*first, *redispatch], first)
    return expert.explained(view.orders, next((plan for plan in plans if episode.review(plan).approved), []))


def _redispatch(episode: Episode, situation: Situation, studied: OutageStudy) -> list[Action]:
    """Cutting planes: each study in AC adds its two limits to a linear programme, until one meets the level."""
    units, rows = expert.movable(situation), list[Row]()
    moves_mw, tried = np.zeros(len(units)), list[tuple[float, list[Action]]]()
    actions: list[Action] = []
    for _ in range(_MOST_CUTS):
        if studied.meets_level:
            return actions
        if not studied.solved or not units:
            break
        tried.append((studied.points_over, actions))
        rows += expert.limits_at(studied, units, moves_mw, _MARGIN_POINTS)
        moves_mw = expert.least_moves_mw(situation, rows)
        actions = expert.setpoints(situation, moves_mw)
        if any(actions == earlier for _, earlier in tried):
            break
        studied = study(episode.screener, episode.now, episode.gateway.draft(episode.now, actions).state)
    return min(tried, key=lambda pair: round(pair[0], 4))[1] if tried else []
