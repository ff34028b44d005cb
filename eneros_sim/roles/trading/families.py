"""The kinds of market that a trader meets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.roles.day.draws import draw_days, forecast_of
from eneros_sim.roles.day.task import HOURS
from eneros_sim.roles.trading.clearing import why_no_dc_model
from eneros_sim.roles.trading.market import Market
from eneros_sim.roles.trading.task import MarketDay, MarketOpen, MarketTask, Rival
from eneros_sim.safety.day_actions import OfferStep

RIVAL_ERROR = 0.03  # standard deviation of the change in a rival's prices from one day to the next
_PEAK_SHARE_OF_BASE_CASE = (0.9, 1.25)
_FIRST_PRICE_OVER_COST = (0.95, 1.15)
_LAST_PRICE_OVER_FIRST = (1.8, 2.6)
_CAP_OVER_DEAREST_COST = 6
# The unit's fuel price is its own, and puts it in the money for a part of the day.
_COST_OVER_MEDIAN_PRICE = (0.65, 0.9)
_FUEL_SHARE_OF_FREE_RUNNING = (0.25, 0.45)
_CONGESTED_PRICE_GAP = 0.05


def repriced(rivals: Sequence[Rival], factors: Floats, cap: float) -> tuple[Rival, ...]:
    return tuple(
        Rival(
            generator=rival.generator,
            first_price=min(round(rival.first_price * factor, 1), cap),
            last_price=min(round(rival.last_price * factor, 1), cap),
        )
        for rival, factor in zip(rivals, factors.tolist(), strict=True)
    )


def _rivals(draw: Draw, own: str) -> tuple[Rival, ...]:
    units, rivals = draw.screener.grid.generators, []
    for name, cost in zip(units.names, units.cost_per_mwh.tolist(), strict=True):
        first = cost * draw.rng.uniform(*_FIRST_PRICE_OVER_COST)
        last = first * draw.rng.uniform(*_LAST_PRICE_OVER_FIRST)
        rivals.append(Rival(generator=name, first_price=max(round(first, 1), 0.1), last_price=max(round(last, 1), 0.1)))
    return tuple(rival for rival in rivals if rival.generator != own)


def _draw(draw: Draw, *, congested: bool = False, fuel_limited: bool = False) -> list[MarketOpen]:
    grid, rng, state = draw.screener.grid, draw.rng, draw.start.state
    before_mw, actual_mw = draw_days(draw, 2, _PEAK_SHARE_OF_BASE_CASE)
    if problem := why_no_dc_model(grid, state):
        raise NoDraw(f"no market can be cleared on the grid, since {problem}")
    own, cap = (
        draw.element(grid.generators.names),
        float(round(_CAP_OVER_DEAREST_COST * grid.generators.cost_per_mwh.max())),
    )
    market, rivals = Market.of(grid, state, own, cap), _rivals(draw, own)
    yesterday = MarketDay(load_mw=tuple(before_mw.round().tolist()), rivals=rivals)
    expected = MarketDay(load_mw=forecast_of(actual_mw, rng), rivals=rivals)
    without = market.awards(expected, ()).price
    # A unit without which load would be shed could name its price, and real markets regulate such a unit.
    if without.max() >= cap:
        raise NoDraw("load cannot be met without the unit")
    cost = round(float(np.median(without)) * rng.uniform(*_COST_OVER_MEDIAN_PRICE), 1)
    at_cost = [OfferStep(up_to_mw=grid.generators.max_mw[market.own], price=cost)]
    if cost <= 0:
        raise NoDraw("the price at the unit's bus is not above 0")
    if congested and not _prices_part(market, expected, at_cost):
        raise NoDraw("congestion does not move the unit's price")
    free_mwh = float(market.awards(expected, at_cost).own_mw.sum())
    task = MarketTask(
        generator=own,
        cost_per_mwh=cost,
        fuel_mwh=max(round(free_mwh * rng.uniform(*_FUEL_SHARE_OF_FREE_RUNNING), -1), 10) if fuel_limited else None,
        price_cap=cap,
        yesterday=yesterday,
        yesterday_prices=tuple(market.awards(yesterday, ()).price.round(1).tolist()),
        forecast_mw=expected.load_mw,
    )
    actual_rivals = repriced(rivals, rng.normal(1, RIVAL_ERROR, len(rivals)), cap)
    return [MarketOpen(task=task, actual=MarketDay(load_mw=tuple(actual_mw.tolist()), rivals=actual_rivals))]


def _prices_part(market: Market, day: MarketDay, curve: list[OfferStep]) -> bool:
    """Whether the network moves the unit's price, for a quarter of the day or more."""
    branches = market.grid.branches
    copper = replace(market.grid, branches=replace(branches, rating_mva=np.full(len(branches), np.inf)))
    nodal, uniform = (each.awards(day, curve).price for each in (market, replace(market, grid=copper)))
    return bool((np.abs(nodal - uniform) > _CONGESTED_PRICE_GAP * uniform).sum() >= HOURS / 4)


_family = partial(Family, weights={"trading": 8}, steps=1)

FAMILIES = (
    _family("offer-open-market", _draw),
    _family("offer-congested", partial(_draw, congested=True), planned_outage_share=1.0),
    _family("offer-fuel-limited", partial(_draw, fuel_limited=True)),
)
