"""The quantities that a forecaster is asked for."""

from functools import partial

from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.scenario.events import Event, LoadForecast, RenewableForecast
from eneros_sim.scenario.outlook import HISTORY_DAYS, Quantity, forecast_task, quantities

_WEIGHTS: dict[Quantity, int] = {"load": 10, "solar": 5, "wind": 5}
# Below this, 24 zeros beat repeating yesterday, and the day tests no forecaster.
_LEAST_SHARE_OF_YESTERDAY = 0.5
_RENEWABLE_SHARE_OF_PEAK_LOAD = (0.6, 1.0)


def _draw(draw: Draw, quantity: Quantity) -> list[Event]:
    if quantity not in quantities(draw.series) or draw.series.days <= HISTORY_DAYS:
        raise NoDraw("the series has no such quantity, or too few days")
    peak_mw = float(draw.screener.grid.loads.p_mw.sum())
    if draw.screener.unit_mw < 1:  # a task's values are rounded to 0.1 MW, which is too coarse for one feeder
        raise NoDraw("the grid has too little load to forecast in steps of 0.1 MW")
    share = 1.0 if quantity == "load" else draw.rng.uniform(*_RENEWABLE_SHARE_OF_PEAK_LOAD)
    day, seed = int(draw.rng.integers(HISTORY_DAYS, draw.series.days)), int(draw.rng.integers(2**31))
    task, actual_mw = forecast_task(draw.series, quantity, day, round(share * peak_mw), seed)
    if actual_mw.sum() < _LEAST_SHARE_OF_YESTERDAY * sum(task.history[-1].mw):
        raise NoDraw("the day has under half of yesterday's energy")
    kind = LoadForecast if quantity == "load" else RenewableForecast
    return [kind(task=task, actual_mw=tuple(actual_mw.round(1).tolist()))]


FAMILIES = tuple(
    Family(f"{quantity}-forecast", partial(_draw, quantity=quantity), {"standard": weight}, steps=1)
    for quantity, weight in _WEIGHTS.items()
)
