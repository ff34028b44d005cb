"""An operator's rules: send the crews, return what is due, redispatch by the study's effects, and then release."""

import numpy as np

from eneros_sim.observation.situation import Situation
from eneros_sim.roles.operation import procedure
from eneros_sim.roles.operation.brief import Brief
from eneros_sim.safety.actions import Action, Decision

_MARGIN_POINTS = 0.3


def expert_decision(situation: Situation) -> Decision:
    """Each rejection drops the last part of the plan."""
    brief = Brief.model_validate(situation.task)
    first = [*procedure.crews(brief.orders), *procedure.switching(brief.orders, "return")]
    redispatch: list[Action] = []
    if brief.study and not procedure.meets_level(brief.study) and (units := procedure.movable(situation)):
        rows = procedure.limits_at(brief.study, units, np.zeros(len(units)), _MARGIN_POINTS)
        redispatch = procedure.setpoints(situation, procedure.least_moves_mw(situation, rows))
    plans = [[*first, *redispatch, *procedure.switching(brief.orders, "release")], [*first, *redispatch], first, []]
    return procedure.explained(brief.orders, plans[min(situation.rejections, len(plans) - 1)])
