"""One unit's place in the day-ahead market: its awards and prices for a curve, and the prices that it could get."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.core.cases import cases_of
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.roles.trading.clearing import Cleared, Offers, clear, shift_factors
from eneros_sim.roles.trading.task import MarketDay
from eneros_sim.safety.day_actions import OfferStep

RIVAL_STEPS = 8
# Where the trader asks just what a rival does, the rival goes first, so that no award is left to the solver's whim.
_TIE_BREAK_PRICE = 1e-4
_SPILL_PRICE = 1e4
_LEAST_FALL = 1e-3


class Awards(NamedTuple):
    output_mw: Floats  # [hour, unit]
    own_mw: Floats  # [hour]
    price: Floats  # [hour], at the trader's bus


class Residual(NamedTuple):
    """What the market would pay the trader, by [hour, quantity sold]."""

    price: Floats
    reach_mw: Floats  # where the price falls before the next quantity, the most that sells at it; else the quantity


@dataclass(frozen=True)
class Market:
    """Load is curtailed at the price cap."""

    grid: Grid
    closed: tuple[bool, ...]  # [branch]
    load_shares: tuple[float, ...]  # [bus]
    injection_mw: tuple[float, ...]  # [bus], of all that makes no offer
    own: int  # the trader's unit
    price_cap: float

    @classmethod
    def of(cls, grid: Grid, start: State, generator: str, price_cap: float) -> Self:
        """With the branches, the shares of load, and the plants' and storage's powers that the grid has in `start`."""
        cases = cases_of(grid, [start], PRESENT_ONLY)
        injection_mw = grid.buses.fixed_injection_mva.real + (cases.injections.p_mw[0] if cases.injections else 0.0)
        columns = start.branch_closed, cases.load_mw[0] / start.demand_mw.sum(), injection_mw
        closed, shares, injected = (tuple(column.tolist()) for column in columns)
        return cls(grid, closed, shares, injected, grid.generators.index[generator], price_cap)

    def awards(self, day: MarketDay, curve: Sequence[OfferStep]) -> Awards:
        """An hour in which the trader's unit would get less than its minimum is cleared again without it."""
        units, load_mw = self.grid.generators, self._bus_load_mw(day)
        unit, price, size_mw = self._rival_blocks(day)
        unit = np.append(unit, np.full(len(curve), self.own))
        price = np.append(price, [step.price + _TIE_BREAK_PRICE for step in curve])
        size_mw = np.append(size_mw, np.diff([0.0, *(step.up_to_mw for step in curve)]))

        def cleared_with(left_out: Bools) -> Awards:
            offers = Offers(units.bus[unit], price, size_mw * ~np.outer(left_out, unit == self.own))
            cleared = self._clear(offers, load_mw)
            output_mw = (cleared.award_mw[:, : len(unit)] @ np.eye(len(units))[unit]).round(6)
            return Awards(output_mw, output_mw[:, self.own], cleared.price[:, self._bus].round(3))

        awards = cleared_with(np.zeros(len(load_mw), np.bool_))
        too_small = (awards.own_mw > 0) & (awards.own_mw < units.min_mw[self.own])
        return cleared_with(too_small) if too_small.any() else awards

    def residual_demand(self, day: MarketDay, quantities_mw: Floats) -> Residual:
        """The price is the slope of the others' cost against the MW sold. It steps down where two tangents meet."""
        load_mw = self._bus_load_mw(day)
        unit, price, size_mw = self._rival_blocks(day)
        net_mw = load_mw[:, None] - np.outer(quantities_mw, np.arange(len(self.grid.buses)) == self._bus)
        offers = Offers(self.grid.generators.bus[unit], price, size_mw)
        cleared = self._clear(offers, net_mw.reshape(-1, len(self.grid.buses)))
        price, cost = cleared.price[:, self._bus].reshape(len(load_mw), -1), cleared.cost.reshape(len(load_mw), -1)
        slice_mw, fall = np.diff(quantities_mw), -np.diff(price)
        further_mw = (-np.diff(cost) - price[:, 1:] * slice_mw) / np.maximum(fall, _LEAST_FALL)
        further_mw = np.where(fall > _LEAST_FALL, np.clip(further_mw, 0, slice_mw), 0.0)
        return Residual(price.round(3), (quantities_mw + np.pad(further_mw, ((0, 0), (0, 1)))).round(3))

    @property
    def _bus(self) -> int:
        return int(self.grid.generators.bus[self.own])

    @cached_property
    def _shift_factors(self) -> Floats:
        return shift_factors(self.grid, np.array(self.closed))

    def _bus_load_mw(self, day: MarketDay) -> Floats:
        return np.asarray(np.outer(day.load_mw, self.load_shares) - self.injection_mw)

    def _rival_blocks(self, day: MarketDay) -> tuple[Ints, Floats, Floats]:
        units = self.grid.generators
        unit = np.repeat([units.index[rival.generator] for rival in day.rivals], RIVAL_STEPS)
        price = np.ravel([np.linspace(rival.first_price, rival.last_price, RIVAL_STEPS) for rival in day.rivals])
        return unit, price, units.max_mw[unit] / RIVAL_STEPS

    def _clear(self, offers: Offers, load_mw: Floats) -> Cleared:
        """Each bus also offers to drop its load, or to spill its surplus, so that there is always a solution."""
        short, long = np.flatnonzero((load_mw > 0).any(axis=0)), np.flatnonzero((load_mw < 0).any(axis=0))
        surplus_mw = np.maximum(-load_mw, 0)
        # Surplus is offered at a price below any other: what is not taken of it is spilt.
        everything = Offers(
            np.concatenate([offers.bus, short, long]),
            np.concatenate(
                [offers.price, np.full(len(short), self.price_cap + 2 * _TIE_BREAK_PRICE), [-_SPILL_PRICE] * len(long)]
            ),
            np.hstack(
                [
                    np.broadcast_to(offers.size_mw, (len(load_mw), len(offers.bus))),
                    (load_mw + surplus_mw)[:, short],
                    surplus_mw[:, long],
                ]
            ),
        )
        cleared = clear(self._shift_factors, self.grid.branches.rating_mva, everything, load_mw + surplus_mw)
        return cleared._replace(cost=cleared.cost + _SPILL_PRICE * surplus_mw.sum(axis=1))
