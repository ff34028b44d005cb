"""The reference: the procedure, with the least redispatch that meets the security level in AC."""

import numpy as np

from eneros_sim.analysis.linear import Row
from eneros_sim.episode.episode import Episode
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.operation import procedure
from eneros_sim.roles.operation.task import OperationView, OutageStudy, study
from eneros_sim.safety.actions import Action, Decision

_MOST_CUTS = 15
_MARGIN_POINTS = 0.02


def oracle_decision(episode: Episode, situation: Situation) -> Decision:
    view = OperationView.model_validate(situation.task)
    first = [*procedure.crews(view.orders), *procedure.switching(view.orders, "return")]
    redispatch = _redispatch(episode, situation, view.study) if view.study else []
    # A branch that cannot be released yet is safer left in service.
    ready = [order for order in view.orders if not any(each.crew_steps for each in procedure.still_to_move(order))]
    plans = ([*first, *redispatch, *procedure.switching(ready, "release")], [*first, *redispatch], first)
    return procedure.explained(view.orders, next((plan for plan in plans if episode.review(plan).approved), []))


def _redispatch(episode: Episode, situation: Situation, studied: OutageStudy) -> list[Action]:
    """Cutting planes: each study in AC adds its two limits to a linear programme, until one meets the level."""
    units, rows = procedure.movable(situation), list[Row]()
    moves_mw, tried = np.zeros(len(units)), list[tuple[float, list[Action]]]()
    actions: list[Action] = []
    for _ in range(_MOST_CUTS):
        if procedure.meets_level(studied):
            return actions
        if not studied.solved or not units:
            break
        tried.append((studied.severity_points + max(studied.n1_points - studied.most_n1_points, 0), actions))
        rows += procedure.limits_at(studied, units, moves_mw, _MARGIN_POINTS)
        moves_mw = procedure.least_moves_mw(situation, rows)
        actions = procedure.setpoints(situation, moves_mw)
        if any(actions == earlier for _, earlier in tried):
            break
        studied = study(episode.screener, episode.now, episode.gateway.draft(episode.now, actions).state)
    return min(tried, key=lambda pair: round(pair[0], 4))[1] if tried else []
