"""The trading role: offer one unit in tomorrow's market."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from pydantic import JsonValue

from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.observation.prompt import TEMPLATES
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.day.role import ScheduleRole, Study
from eneros_sim.roles.prompt_readers import read_trading
from eneros_sim.roles.trading.expert import expert, explained
from eneros_sim.roles.trading.families import FAMILIES
from eneros_sim.roles.trading.market import Market
from eneros_sim.roles.trading.oracle import best_curve
from eneros_sim.roles.trading.settlement import hindsight_profit, quantities_mw, settle
from eneros_sim.roles.trading.simulator import MOST_STEPS, MarketSimulator
from eneros_sim.roles.trading.task import MarketDay, MarketOpen, Plant, TradingView
from eneros_sim.safety.actions import Action, LogMessage
from eneros_sim.safety.day_actions import OfferStep
from eneros_sim.safety.review import Plan

_LEAST_PROFIT_POINTS = 15.0  # a day worth less than this would be scored mostly by the score's offset


@lru_cache(maxsize=64)
def _most_profit(market: Market, plant: Plant, day: MarketDay) -> float:
    """A run plays each scenario several times, for its yardsticks and baselines."""
    return hindsight_profit(plant, market.residual_demand(day, quantities_mw(plant)))


class TradingRole(ScheduleRole[MarketOpen, OfferStep]):
    name = "trading"
    actions = (OfferStep, LogMessage)
    template = TEMPLATES / "trading.jinja"
    families = FAMILIES
    request_kind, order_kind = MarketOpen, OfferStep
    dollars_per_point = 100.0
    resolved_at_score = 80.0
    expert = staticmethod(expert)
    read_task = staticmethod(read_trading)

    def simulator(self, episode: Episode) -> MarketSimulator:
        return MarketSimulator(episode.screener, episode.now, self.request(episode).task)

    def task(self, episode: Episode) -> Mapping[str, JsonValue]:
        return self.simulator(episode).view().model_dump(mode="json")

    def study(self, episode: Episode, orders: list[OfferStep]) -> Study:
        return self.simulator(episode).study(orders)

    def dollars(self, episode: Episode, orders: list[OfferStep]) -> dict[str, float]:
        """With no offer the unit sells nothing, and forgoes all the profit."""
        simulator, actual = self.simulator(episode), self.request(episode).actual
        _, award_mw, price = simulator.market.awards(actual, orders)
        margin, premium = settle(simulator.plant, award_mw, price)
        forgone = _most_profit(simulator.market, simulator.plant, actual) - float(margin)
        return {"profit_forgone": max(forgone, 0.0), "imbalance": round(float(premium), 6)}

    def clearly_worse(self, nothing: Outcome, reference: Outcome) -> bool:
        return nothing.cost >= max(2 * reference.cost, reference.cost + _LEAST_PROFIT_POINTS)

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        """A rising curve, at prices up to the highest that a rival asked."""
        view, count = TradingView.model_validate(situation.task), rng.integers(1, MOST_STEPS, endpoint=True)
        ends_mw = np.sort(rng.uniform(view.plant.min_mw, view.plant.max_mw, count))
        prices = np.sort(rng.uniform(0, max(rival.last_price for rival in view.rivals), count))
        return [OfferStep(up_to_mw=mw, price=price) for mw, price in zip(ends_mw, prices, strict=True)]

    def token_plans(self, situation: Situation) -> list[Plan]:
        view = TradingView.model_validate(situation.task)
        return [[OfferStep(up_to_mw=view.plant.max_mw, price=view.price_cap)]]

    def oracle(self, episode: Episode) -> Agent:
        simulator = self.simulator(episode)
        return FunctionAgent(lambda _: explained(simulator.plant, best_curve(simulator), "that earn most on average"))


TRADING = TradingRole()
