"""A trader's rule of thumb: the more it sells, the more a sale lowers the price of the rest, so the more it asks."""

from collections.abc import Sequence

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.trading.simulator import MOST_STEPS
from eneros_sim.roles.trading.task import Plant, TradingView
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.day_actions import OfferStep

_KEPT_AFTER_A_REJECTION = 0.7


def expert(situation: Situation) -> Decision:
    """It asks cost + slope × MW, where the slope is that of yesterday's prices against load. It ignores the network."""
    view = TradingView.model_validate(situation.task)
    plant = view.plant
    slope = float(np.ptp(view.yesterday_prices) / max(np.ptp(view.yesterday_mw), 1.0))
    most_mw = min(plant.max_mw, 1.5 * plant.most_mwh / len(view.forecast_mw))
    kept = _KEPT_AFTER_A_REJECTION**situation.rejections
    ends_mw = np.linspace(0, most_mw * kept, MOST_STEPS + 1)[1:]
    prices = np.minimum(plant.cost_per_mwh + slope * ends_mw / kept, view.price_cap)
    return explained(plant, curve_of(plant, ends_mw, prices), "above cost by what a sale takes off the price")


def curve_of(plant: Plant, ends_mw: Floats, prices: Floats) -> list[OfferStep]:
    """Steps that end below the unit's minimum join the next, and so do those at the next one's price."""
    rounded_mw = np.clip(ends_mw.round(1), plant.min_mw, plant.max_mw).tolist()
    price_at = dict(zip(rounded_mw, prices.round(2).tolist(), strict=True))
    end_at = {price: end_mw for end_mw, price in price_at.items() if end_mw > 0}
    return [OfferStep(up_to_mw=end_mw, price=price) for price, end_mw in end_at.items()]


def explained(plant: Plant, curve: Sequence[OfferStep], how: str) -> Decision:
    return Decision(rationale=f"I offer {plant.name} at prices {how}.", actions=list(curve))
