"""The maintenance role: choose what to service, and when."""

from collections.abc import Mapping

import numpy as np
from pydantic import JsonValue

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.observation.prompt import TEMPLATES
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.day.role import ScheduleRole, Study
from eneros_sim.roles.maintenance.expert import expert, explained
from eneros_sim.roles.maintenance.families import FAMILIES
from eneros_sim.roles.maintenance.hazard import expected_failures
from eneros_sim.roles.maintenance.oracle import best_schedule
from eneros_sim.roles.maintenance.simulator import OutageSimulator, assets_out
from eneros_sim.roles.maintenance.task import MaintenanceView, ServiceRound
from eneros_sim.roles.prompt_readers import read_maintenance
from eneros_sim.safety.actions import Action, LogMessage
from eneros_sim.safety.day_actions import ServiceOrder
from eneros_sim.safety.review import Plan

_MOST_RANDOM_ORDERS = 3


class MaintenanceRole(ScheduleRole[ServiceRound, ServiceOrder]):
    name = "maintenance"
    actions = (ServiceOrder, LogMessage)
    template = TEMPLATES / "maintenance.jinja"
    families = FAMILIES
    request_kind, order_kind = ServiceRound, ServiceOrder
    dollars_per_point = 1000.0
    resolved_at_score = 90.0
    expert = staticmethod(expert)
    read_task = staticmethod(read_maintenance)

    def simulator(self, episode: Episode) -> OutageSimulator:
        return OutageSimulator(episode.screener, episode.now, self.request(episode).task)

    def task(self, episode: Episode) -> Mapping[str, JsonValue]:
        return self.simulator(episode).view().model_dump(mode="json")

    def study(self, episode: Episode, orders: list[ServiceOrder]) -> Study:
        return self.simulator(episode).study(orders)

    def dollars(self, episode: Episode, orders: list[ServiceOrder]) -> dict[str, float]:
        """With no order, every asset runs on to the next round."""
        simulator, start_day = self.simulator(episode), {order.asset: order.start_day for order in orders}
        assets, outage = simulator.task.assets, 0.0
        if orders:
            out = assets_out(simulator.task, orders)
            _, daily = simulator.outage_dollars(self.request(episode).actual_peak_mw, out)
            outage = float(daily.sum())
        return {
            "failures": sum(each.failure_cost * expected_failures(each, start_day.get(each.name)) for each in assets),
            "service": sum(each.service_cost for each in assets if each.name in start_day),
            "outage": outage,
        }

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        """Up to three assets, each on any days of the round."""
        view = MaintenanceView.model_validate(situation.task)
        days, count = len(view.forecast_peak_mw), rng.integers(1, _MOST_RANDOM_ORDERS, endpoint=True)
        return [
            ServiceOrder(asset=asset.name, start_day=1 + int(rng.integers(max(days - asset.service_days + 1, 1))))
            for asset in (view.assets[at] for at in rng.permutation(len(view.assets))[:count])
        ]

    def token_plans(self, situation: Situation) -> list[Plan]:
        """One service in a secure window, of the asset that reads lowest."""
        return [
            [ServiceOrder(asset=asset.name, start_day=first)]
            for asset in sorted(MaintenanceView.model_validate(situation.task).assets, key=lambda asset: asset.reading)
            for first, last in asset.secure_days
            if last - first + 1 >= asset.service_days
        ]

    def oracle(self, episode: Episode) -> Agent:
        return FunctionAgent(lambda _: explained(best_schedule(self.simulator(episode)), "at the least expected cost"))


MAINTENANCE = MaintenanceRole()
