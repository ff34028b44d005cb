"""The reference curve: the most profit on average over days that could come, none of which is the real one."""

from itertools import product

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.roles.day.draws import FORECAST_ERROR
from eneros_sim.roles.trading.expert import curve_of
from eneros_sim.roles.trading.families import RIVAL_ERROR, repriced
from eneros_sim.roles.trading.market import Residual
from eneros_sim.roles.trading.settlement import quantities_mw, settle
from eneros_sim.roles.trading.simulator import MOST_STEPS, MarketSimulator
from eneros_sim.roles.trading.task import MarketDay, Plant
from eneros_sim.safety.day_actions import OfferStep

_PAIRS_OF_DAYS = 5
_PRICES_TRIED = 60
_SWEEPS = 3
_STEP_WIDTHS_TRIED = (4, 3, 2, 1)  # in twentieths of capacity
_MOST_RAISES, _RAISE = 25, 1.01


def best_curve(simulator: MarketSimulator) -> list[OfferStep]:
    """Empty where the gateway approves nothing that is found."""
    plant, cap = simulator.plant, simulator.task.price_cap
    days, sold_mw = _possible_days(simulator), quantities_mw(plant)
    residual = Residual(*np.stack([simulator.market.residual_demand(day, sold_mw) for day in days], axis=1))
    curves = [
        _approved(simulator, sold_mw[width::width][:MOST_STEPS], _best_prices(plant, residual, width, cap))
        for width in _STEP_WIDTHS_TRIED
    ]
    return max([[], *curves], key=lambda curve: round(sum(_profit(simulator, day, curve) for day in days), 2))


def _approved(simulator: MarketSimulator, ends_mw: Floats, prices: Floats) -> list[OfferStep]:
    for raises in range(_MOST_RAISES):
        curve = curve_of(simulator.plant, ends_mw, np.minimum(prices * _RAISE**raises, simulator.task.price_cap))
        if not simulator.study(curve).objections:
            return curve
    return []


def _profit(simulator: MarketSimulator, day: MarketDay, curve: list[OfferStep]) -> float:
    """By the market's own clearing, since residual demand is known only in coarse steps."""
    _, award_mw, price = simulator.market.awards(day, curve)
    margin, premium = settle(simulator.plant, award_mw, price)
    return float(margin - premium)


def _possible_days(simulator: MarketSimulator) -> list[MarketDay]:
    """In pairs with opposite errors, so that a few days are centred on the expected one."""
    expected, rng = simulator.task.expected, np.random.default_rng(0)
    errors = rng.standard_normal((_PAIRS_OF_DAYS, 1 + len(expected.rivals)))
    return [
        MarketDay(
            load_mw=tuple(np.multiply(expected.load_mw, 1 + sign * FORECAST_ERROR * error[0])),
            rivals=repriced(expected.rivals, 1 + sign * RIVAL_ERROR * error[1:], simulator.task.price_cap),
        )
        for error, sign in product(errors, (1, -1))
    ]


def _best_prices(plant: Plant, residual: Residual, width: int, cap: float) -> Floats:
    """Each step's price in turn, pushing its neighbours along so that the curve still rises."""
    lowest = min(plant.cost_per_mwh, cap)
    tried = np.linspace(lowest, np.clip(residual.price.max(), lowest, cap), _PRICES_TRIED)
    prices = np.full(MOST_STEPS, lowest)
    for _, step in product(range(_SWEEPS), range(MOST_STEPS - 1, -1, -1)):
        curves = np.hstack(
            [np.minimum(prices[:step], tried[:, None]), tried[:, None], np.maximum(prices[step + 1 :], tried[:, None])]
        )
        profit = _mean_profit(plant, residual, curves.repeat(width, axis=1)).round(2)
        prices = curves[profit.argmax()]
    return prices


def _mean_profit(plant: Plant, residual: Residual, asked: Floats) -> Floats:
    """`residual` is by [day, hour, quantity], and `asked` is by [curve, slice of capacity]."""
    slices = asked.shape[1]
    sold = (asked[:, None, None] <= residual.price[..., 1 : slices + 1]).sum(axis=-1)
    next_asked = np.pad(asked, ((0, 0), (0, 1)), constant_values=np.inf)[np.arange(len(asked))[:, None, None], sold]
    paid, reach_mw = (np.take_along_axis(each[None], sold[..., None], axis=-1)[..., 0] for each in residual)
    # Where its own next slice sets the price, a part of that slice is taken.
    award_mw = np.where(next_asked < paid, reach_mw, quantities_mw(plant)[sold])
    margin, premium = settle(plant, award_mw * (award_mw >= plant.min_mw), np.minimum(paid, next_asked))
    return np.asarray((margin - premium).mean(axis=1))
