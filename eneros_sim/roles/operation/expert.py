"""An operator's rules: send the crews, return what is due, redispatch by the study's effects, and then release."""

import numpy as np

from eneros_sim.observation.situation import Situation
from eneros_sim.roles.operation import procedure
from eneros_sim.roles.operation.task import OperationView
from eneros_sim.safety.actions import Action, Decision

_MARGIN_POINTS = 0.3


def expert(situation: Situation) -> Decision:
    """Each rejection drops the last part of the plan."""
    view = OperationView.model_validate(situation.task)
    first = [*procedure.crews(view.orders), *procedure.switching(view.orders, "return")]
    redispatch: list[Action] = []
    if view.study and not procedure.meets_level(view.study) and (units := procedure.movable(situation)):
        rows = procedure.limits_at(view.study, units, np.zeros(len(units)), _MARGIN_POINTS)
        redispatch = procedure.setpoints(situation, procedure.least_moves_mw(situation, rows))
    plans = [[*first, *redispatch, *procedure.switching(view.orders, "release")], [*first, *redispatch], first, []]
    return procedure.explained(view.orders, plans[min(situation.rejections, len(plans) - 1)])
