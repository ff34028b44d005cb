"""All that a trader knows, and the gateway's checks of its curve, on the expected day."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, pairwise

import numpy as np

from eneros_sim.analysis.findings import breaches
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.arrays import Floats
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.roles.day.periods import Periods
from eneros_sim.roles.day.role import Study, refused
from eneros_sim.roles.day.task import HOURS, ROUNDING_MW
from eneros_sim.roles.day.units import in_proportion, units_of
from eneros_sim.roles.trading.market import Awards, Market
from eneros_sim.roles.trading.task import MarketTask, Plant, RivalView, TradingView
from eneros_sim.safety.day_actions import OfferStep
from eneros_sim.safety.explain import no_solution
from eneros_sim.safety.verdict import Objection

MOST_STEPS = 5


@dataclass(frozen=True)
class MarketSimulator:
    screener: Screener
    start: Screen
    task: MarketTask

    @cached_property
    def market(self) -> Market:
        return Market.of(self.screener.grid, self.start.state, self.task.generator, self.task.price_cap)

    @cached_property
    def plant(self) -> Plant:
        unit = units_of(self.screener.grid)[self.market.own]
        limits = unit.model_dump(include={"name", "min_mw", "max_mw", "ramp_mw_per_h"})
        return Plant(**limits, cost_per_mwh=self.task.cost_per_mwh, fuel_mwh=self.task.fuel_mwh)

    def view(self) -> TradingView:
        grid, task = self.screener.grid, self.task
        max_mw = dict(zip(grid.generators.names, grid.generators.max_mw.tolist(), strict=True))
        return TradingView(
            plant=self.plant,
            price_cap=task.price_cap,
            out_of_service=tuple(compress(grid.branches.names, self.start.state.locked_out)),
            rivals=tuple(RivalView(**dict(rival), max_mw=max_mw[rival.generator]) for rival in task.yesterday.rivals),
            yesterday_mw=task.yesterday.load_mw,
            yesterday_prices=task.yesterday_prices,
            forecast_mw=task.forecast_mw,
        )

    def study(self, curve: Sequence[OfferStep]) -> Study:
        """Raises `Refused` for a curve that the market does not take."""
        self._check_shape(curve)
        awards = self.market.awards(self.task.expected, curve)
        screens = self._in_ac(awards)
        objections = [*self._past_ramp(awards.own_mw), *self._past_fuel(awards.own_mw), *self._past_limits(screens)]
        return Study(objections, screens)

    def _check_shape(self, curve: Sequence[OfferStep]) -> None:
        plant, cap = self.plant, self.task.price_cap
        if len(curve) > MOST_STEPS:
            raise refused("steps", f"The curve has {len(curve)} steps: give at most {MOST_STEPS}.", plant.name)
        for step in curve:
            if not (step.up_to_mw > 0 and plant.min_mw <= step.up_to_mw <= plant.max_mw):
                message = f"{plant.name} runs at {plant.min_mw:g} to {plant.max_mw:g} MW, so no step can end at"
                raise refused("range", f"{message} {step.up_to_mw:g} MW.", plant.name)
            if not 0 <= step.price <= cap:
                raise refused("price_cap", f"A price must be 0 to {cap:g} $/MWh, not {step.price:g}.", plant.name)
        for before, step in pairwise(curve):
            if step.up_to_mw <= before.up_to_mw or step.price < before.price:
                message = (
                    f"The curve must rise, but {step.up_to_mw:g} MW at {step.price:g} follows {before.up_to_mw:g} MW "
                    f"at {before.price:g}: give each step more MW in all than the last, at no lower a price."
                )
                raise refused("rising", message, plant.name)

    def _past_ramp(self, award_mw: Floats) -> list[Objection]:
        plant, moves_mw = self.plant, np.abs(np.diff(award_mw))
        if moves_mw.max() <= plant.ramp_mw_per_h + ROUNDING_MW:
            return []
        hour = int(moves_mw.argmax()) + 1
        before_mw, after_mw = award_mw[hour - 1 : hour + 1].tolist()
        message = (
            f"The expected award goes from {before_mw:.1f} to {after_mw:.1f} MW at hour {hour}, and {plant.name} ramps "
            f"{plant.ramp_mw_per_h:g} MW an hour: spread the curve over more prices."
        )
        values = before_mw, after_mw, plant.ramp_mw_per_h, "MW"
        return [Objection("present_state", "ramp", message, plant.name, None, *values)]

    def _past_fuel(self, award_mw: Floats) -> list[Objection]:
        plant, award_mwh = self.plant, float(award_mw.sum())
        if award_mwh <= plant.most_mwh + ROUNDING_MW:
            return []
        message = (
            f"The expected award is {award_mwh:.0f} MWh, and {plant.name} has fuel for {plant.most_mwh:g} MWh: "
            "ask higher prices, or offer fewer MW."
        )
        return [
            Objection("present_state", "fuel", message, plant.name, after=award_mwh, limit=plant.most_mwh, unit="MWh")
        ]

    def _past_limits(self, screens: list[Screen]) -> list[Objection]:
        """The market knows no losses, reactive power or voltage. What would be wrong without the offer is excused."""
        if not any(screen.emergency_points.any() or not screen.solved for screen in screens):
            return []
        advice = "Offer fewer MW."
        for hour, without in enumerate(self._in_ac(self.market.awards(self.task.expected, ()))):
            screen, when = screens[hour], f"In AC at hour {hour}, with the expected award"
            rise = screen.emergency_points - without.emergency_points
            if without.solved and not screen.solved:
                return [Objection("present_state", "solves", f"{when}: {no_solution().message}")]
            if without.solved and rise.max() > SECURE_POINTS:
                found = breaches(self.screener, screen, emergency=True)[int(rise.argmax())]
                values = None, None, found.value, found.limit, found.unit
                return [Objection("present_state", "emergency", f"{when}, {found}. {advice}", found.element, *values)]
        return []

    def _in_ac(self, awards: Awards) -> list[Screen]:
        """Every unit stays on line and holds its voltage, and those with an award share the losses."""
        units = self.screener.grid.generators
        out = np.zeros((HOURS, len(self.screener.grid.switches)), np.bool_)
        periods = Periods(self.screener, self.start, np.array(self.task.forecast_mw), out)
        operated = periods.operate(partial(in_proportion, awards.output_mw, units.min_mw, units.max_mw))
        return periods.screens(operated, PRESENT_ONLY)
