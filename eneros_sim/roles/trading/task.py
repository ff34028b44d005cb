"""What a trader is given, and the market day that really comes."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.roles.day.task import HOURS, Data, Hourly, Positive, ScheduleRequest
from eneros_sim.roles.trading.clearing import why_no_dc_model
from eneros_sim.scenario.events import lookup


class Rival(Data):
    """Its whole capacity, offered in equal steps whose prices rise evenly from the first to the last."""

    generator: str
    first_price: Positive
    last_price: Positive


class MarketDay(Data):
    load_mw: Hourly
    rivals: tuple[Rival, ...]


class MarketTask(Data):
    generator: str  # the trader's own
    cost_per_mwh: Positive
    fuel_mwh: Positive | None = None  # the most that it can generate in the day
    price_cap: Positive
    yesterday: MarketDay
    yesterday_prices: Annotated[tuple[float, ...], Field(min_length=HOURS, max_length=HOURS)]  # at its bus; it was off
    forecast_mw: Hourly

    @property
    def expected(self) -> MarketDay:
        """The forecast load, met by rivals who offer as they did yesterday."""
        return MarketDay(load_mw=self.forecast_mw, rivals=self.yesterday.rivals)


class MarketOpen(ScheduleRequest):
    """The day-ahead market takes offers for tomorrow."""

    type: Literal["MarketOpen"] = "MarketOpen"
    task: MarketTask
    actual: MarketDay

    @property
    def element(self) -> str:
        return self.task.generator

    def check(self, grid: Grid, state: State) -> None:
        if problem := why_no_dc_model(grid, state):
            raise InputError(f"type: MarketOpen cannot run on {grid.name}, since {problem}")
        lookup(grid.generators, "generator", self.task.generator, "task.generator")
        others = [name for name in grid.generators.names if name != self.task.generator]
        for field, day in (("task.yesterday", self.task.yesterday), ("actual", self.actual)):
            if sorted(rival.generator for rival in day.rivals) != sorted(others):
                raise InputError(f"{field}.rivals: name each other unit once ({', '.join(others[:12])})")
            for rival in day.rivals:
                if not rival.first_price <= rival.last_price <= self.task.price_cap:
                    raise InputError(
                        f"{field}.rivals: {rival.generator} needs first_price <= last_price <= task.price_cap"
                    )

    def notice(self) -> str:
        return f"Tomorrow's offer for {self.task.generator} is due."


class Plant(Data):
    name: str
    min_mw: float
    max_mw: float
    ramp_mw_per_h: float
    cost_per_mwh: float
    fuel_mwh: float | None

    @property
    def most_mwh(self) -> float:
        return np.inf if self.fuel_mwh is None else self.fuel_mwh


class RivalView(Rival):
    max_mw: float


class TradingView(Data):
    """All that a trader sees."""

    plant: Plant
    price_cap: float
    out_of_service: tuple[str, ...]
    rivals: tuple[RivalView, ...]  # as they offered yesterday
    yesterday_mw: tuple[float, ...]
    yesterday_prices: tuple[float, ...]
    forecast_mw: tuple[float, ...]
