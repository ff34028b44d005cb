"""What a unit delivers of its awards, what it earns, and the most that it could have."""

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.roles.trading.market import Residual
from eneros_sim.roles.trading.task import Plant

IMBALANCE_PREMIUM = 0.5  # a shortfall is bought back at the nodal price, and this share of it on top
QUANTITY_STEPS = 20
_FUEL_STEPS_AT_FULL_LOAD = 200


def quantities_mw(plant: Plant) -> Floats:
    return np.linspace(0, plant.max_mw, QUANTITY_STEPS + 1)


def delivered_mw(plant: Plant, award_mw: Floats) -> Floats:
    """Hours are the last axis. It never gives more than its award, so it ramps down ahead of a fall."""
    output_mw = award_mw.copy()
    hours = output_mw.shape[-1]
    for hour in range(hours - 2, -1, -1):
        output_mw[..., hour] = np.minimum(output_mw[..., hour], output_mw[..., hour + 1] + plant.ramp_mw_per_h)
    for hour in range(1, hours):
        output_mw[..., hour] = np.minimum(output_mw[..., hour], output_mw[..., hour - 1] + plant.ramp_mw_per_h)
    burnt_mwh = np.minimum(np.cumsum(output_mw, axis=-1), plant.most_mwh)
    return np.asarray(np.diff(burnt_mwh, axis=-1, prepend=0.0))


def settle(plant: Plant, award_mw: Floats, price: Floats) -> tuple[Floats, Floats]:
    """The day's margin on what was delivered, and the premium on what was not. Hours are the last axis."""
    output_mw = delivered_mw(plant, award_mw)
    margin = (output_mw * (price - plant.cost_per_mwh)).sum(axis=-1)
    return margin, IMBALANCE_PREMIUM * (np.maximum(award_mw - output_mw, 0) * np.abs(price)).sum(axis=-1)


def hindsight_profit(plant: Plant, residual: Residual) -> float:
    """The profit of choosing each hour's sale with the day known, within the unit's range and fuel but not its ramp."""
    sold_mw = np.hstack([residual.reach_mw, np.broadcast_to(quantities_mw(plant), residual.price.shape)])
    profit = np.where(sold_mw >= plant.min_mw, sold_mw * (np.tile(residual.price, 2) - plant.cost_per_mwh), 0.0)
    step_mwh = plant.max_mw / _FUEL_STEPS_AT_FULL_LOAD
    burnt = (sold_mw / step_mwh + 1e-9).astype(np.int64)
    best = np.zeros(int(min(plant.most_mwh / step_mwh + 1e-9, burnt.max(axis=1).sum())) + 1)  # by the fuel allowed
    for hourly, steps in zip(profit, burnt, strict=True):
        left = np.arange(len(best)) - steps[:, None]
        best = np.maximum(best, np.where(left >= 0, best[np.maximum(left, 0)] + hourly[:, None], 0.0).max(axis=0))
    return float(best[-1])
