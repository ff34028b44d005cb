"""An asset manager's rule of thumb: the greatest risk first, in its first secure window."""

from collections.abc import Sequence

import numpy as np

from eneros_sim.observation.situation import Situation
from eneros_sim.roles.maintenance.hazard import saving_dollars
from eneros_sim.roles.maintenance.task import MaintenanceView
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.day_actions import ServiceOrder


def expert(situation: Situation) -> Decision:
    """It cannot tell which assets may be out together, so after a rejection it takes them one at a time."""
    view = MaintenanceView.model_validate(situation.task)
    free_crews = np.full(len(view.forecast_peak_mw), 1 if situation.rejections else view.crews)
    orders = []
    for asset in sorted(view.assets, key=lambda asset: -saving_dollars(asset, 1)):
        for day in asset.start_days:
            crews = free_crews[day - 1 : day - 1 + asset.service_days]
            if crews.all() and saving_dollars(asset, day) > 0:
                crews -= 1
                orders.append(ServiceOrder(asset=asset.name, start_day=day))
                break
    return explained(orders, "the greatest risk of failure first")


def explained(orders: Sequence[ServiceOrder], how: str) -> Decision:
    names = ", ".join(order.asset for order in orders) or "nothing"
    return Decision(rationale=f"I service {names}, {how}.", actions=list(orders))
