"""A transmission grid's load over some days, drawn from a series, and forecasts of it."""

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.episode.family import Draw, NoDraw
from eneros_sim.roles.day.task import HOURS, unsuited

FORECAST_ERROR = 0.02  # standard deviation of the error that a whole forecast shares
_ERROR_OF_EACH_VALUE = 0.01
_LEAST_SHARE_OF_PEAK = 0.1  # below this the series is of one customer, or has a gap


def draw_days(draw: Draw, days: int, peak_share: tuple[float, float]) -> Floats:
    """[day, hour]: days in a row, whose highest hour is a share of the grid's base case within this range."""
    series, peak_mw = draw.series, draw.rng.uniform(*peak_share) * float(draw.screener.grid.loads.p_mw.sum())
    if problem := unsuited(draw.screener.grid):
        raise NoDraw(f"nothing can be scheduled on the grid, since {problem}")
    if not series.load_shapes or series.days < days:
        raise NoDraw("the series has no load, or too few days")
    first = int(draw.rng.integers(series.days - days + 1))
    shape: Floats = np.sum(series.load_shapes, axis=0).reshape(-1, HOURS)[first : first + days]
    if shape.min() <= _LEAST_SHARE_OF_PEAK * shape.max():
        raise NoDraw("the series' load falls below a tenth of its peak")
    return np.round(peak_mw * shape / float(shape.max()), 1)


def forecast_of(actual_mw: Floats, rng: np.random.Generator) -> tuple[float, ...]:
    """In whole MW."""
    error = rng.normal(0, FORECAST_ERROR) + rng.normal(0, _ERROR_OF_EACH_VALUE, len(actual_mw))
    return tuple(np.round(actual_mw * (1 + error)).tolist())
