"""What a forecaster sees: a week of history, the calendar, and a weather outlook made from the real day plus error."""

import datetime
from typing import Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError
from eneros_sim.scenario.series import Series

Quantity = Literal["load", "solar", "wind"]

HISTORY_DAYS = 7
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WEATHER: dict[Quantity, str] = {"load": "temperature_c", "solar": "irradiance_w_m2", "wind": "wind_speed_m_s"}

# The curves that are inverted where a series has output but no weather.
_SOLAR_SHARE_PER_W_M2 = 0.8 / 1000
_CUT_IN_M_S, _RATED_M_S = 3.0, 12.0

# Standard deviations: in kelvin, as a share of a clear sky's irradiance, and in m/s.
_OUTLOOK_ERROR: dict[Quantity, float] = {"load": 1.5, "solar": 0.15, "wind": 1.2}
# Derived weather would else explain past output exactly, which no weather station does.
_DERIVED_HISTORY_ERROR_SHARE = 1 / 3
_ERROR_CORRELATION_PER_HOUR = 0.9
_CLEAR_SKY_WINDOW_DAYS = 15


class Day(BaseModel):
    """A day's calendar, and 24 hourly values of each kind of weather, under a name that ends in its unit."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    date: datetime.date
    weekday: str
    holiday: bool
    weather: dict[str, tuple[float, ...]]


class PastDay(Day):
    """A day with its observed weather and its 24 hourly values."""

    mw: tuple[float, ...]


class ForecastTask(BaseModel):
    """All that a forecaster may see. `day.weather` is the outlook; `history` runs from a week ago to yesterday."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    quantity: Quantity
    capacity_mw: float
    day: Day
    history: tuple[PastDay, ...]


def quantities(series: Series) -> list[Quantity]:
    """What can be forecast from this series."""
    present = {*series.columns, *(["load"] if series.load_shapes else [])}
    return [quantity for quantity in get_args(Quantity) if quantity in present]


def forecast_task(
    series: Series, quantity: Quantity, day: int, capacity_mw: float, seed: int
) -> tuple[ForecastTask, Floats]:
    """The task of forecasting one day (counted from 0), and that day's real MW. A load's capacity is its peak."""
    if quantity not in quantities(series):
        raise InputError(f"the series has no {quantity} column to forecast; add one, or forecast another quantity")
    if not HISTORY_DAYS <= day < series.days:
        raise InputError(
            f"day {day} cannot be forecast: it needs {HISTORY_DAYS} days before it, "
            f"and the series has days 0 to {series.days - 1}"
        )
    share = _shares(series, quantity)
    mw = share * capacity_mw
    weather = _weather_as_seen(series, quantity, share, day, seed)

    def calendar(index: int) -> Day:
        date = series.date_of(index)
        seen = {} if weather is None else {WEATHER[quantity]: _rounded(weather[index - day + HISTORY_DAYS])}
        return Day(date=date, weekday=WEEKDAYS[date.weekday()], holiday=date in series.holidays, weather=seen)

    history = tuple(PastDay(**dict(calendar(past)), mw=_rounded(mw[past])) for past in range(day - HISTORY_DAYS, day))
    return ForecastTask(quantity=quantity, capacity_mw=capacity_mw, day=calendar(day), history=history), mw[day]


def _shares(series: Series, quantity: Quantity) -> Floats:
    """Shares of capacity, a row a day."""
    if quantity != "load":
        return series.columns[quantity].reshape(-1, 24)
    total: Floats = np.sum(series.load_shapes, axis=0).reshape(-1, 24)
    return total / float(total.max())


def _weather_as_seen(series: Series, quantity: Quantity, share: Floats, day: int, seed: int) -> Floats | None:
    """Rows for the history as observed, then one for the outlook. Nothing honest can be derived from a load."""
    measured = series.columns.get(WEATHER[quantity])
    if measured is None and quantity == "load":
        return None
    real = _derived_weather(quantity, share) if measured is None else measured.reshape(-1, 24)
    rng = np.random.default_rng([seed, day, get_args(Quantity).index(quantity)])
    error = _OUTLOOK_ERROR[quantity] * _drifting_error(rng, HISTORY_DAYS + 1)
    error[:-1] *= _DERIVED_HISTORY_ERROR_SHARE if measured is None else 0.0
    days = real[day - HISTORY_DAYS : day + 1]
    if quantity == "solar":
        clear_sky = real[max(0, day - _CLEAR_SKY_WINDOW_DAYS) : day + _CLEAR_SKY_WINDOW_DAYS + 1].max(axis=0)
        # Even a dull day is not forecast as night.
        return np.asarray(np.clip(days + error * clear_sky, np.minimum(days, 0.05 * clear_sky), clear_sky))
    return np.maximum(days + error, 0.0) if quantity == "wind" else days + error


def _derived_weather(quantity: Quantity, share: Floats) -> Floats:
    """Inverts share = 0.8 G / 1000 W/m² for solar, and share = (v³ − cut-in³) / (rated³ − cut-in³) for wind."""
    if quantity == "solar":
        return share / _SOLAR_SHARE_PER_W_M2
    return np.cbrt(_CUT_IN_M_S**3 + share * (_RATED_M_S**3 - _CUT_IN_M_S**3))


def _drifting_error(rng: np.random.Generator, days: int) -> Floats:
    """Unit-variance AR(1) noise. A weather model errs for hours on end, so smoothing does not take its error out."""
    error = rng.standard_normal((days, 24))
    kept = _ERROR_CORRELATION_PER_HOUR
    for hour in range(1, 24):
        error[:, hour] = kept * error[:, hour - 1] + np.sqrt(1 - kept**2) * error[:, hour]
    return error


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple((np.round(values, 1) + 0.0).tolist())  # Adding zero turns -0.0 into 0.0.
