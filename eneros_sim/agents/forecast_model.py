"""Three forecasters that see only the task: yesterday again, an expert's rule of thumb, and the reference model."""

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.scenario.outlook import WEATHER, Day, ForecastTask, PastDay

_TEXTBOOK_CUT_IN_M_S, _TEXTBOOK_RATED_M_S = 3.5, 13.0
_SAME_WEEKDAY_WEIGHT = 0.5
_EVENING_TREND_KEPT = 0.7
_PULL_TO_MEAN = 0.1
_TEMPERATURE_RIDGE_K2 = 4.0


def persistence(task: ForecastTask) -> Floats:
    """Yesterday again."""
    return np.array(task.history[-1].mw)


def rule_forecast(task: ForecastTask) -> Floats:
    """Load repeats the latest day of its kind. Solar and wind follow the outlook, at last week's yield."""
    if task.quantity == "load":
        return np.array(_days_like(task)[-1].mw)
    seen, outlook = _weather(task)
    if task.quantity == "wind":
        seen, outlook = (_power_curve(speed, _TEXTBOOK_CUT_IN_M_S, _TEXTBOOK_RATED_M_S) for speed in (seen, outlook))
    return np.clip(_yield(seen, _history_mw(task)) * outlook, 0.0, task.capacity_mw)


def reference_forecast(task: ForecastTask) -> Floats:
    """The model that scores 100."""
    model = {"load": _reference_load, "solar": _reference_solar, "wind": _reference_wind}[task.quantity]
    # A load's capacity is only its past peak, and no bound.
    return model(task).clip(0.0, np.inf if task.quantity == "load" else task.capacity_mw)


def _reference_load(task: ForecastTask) -> Floats:
    """A weighted mean of the days of the same kind, moved by temperature, and joined on to last night."""
    days = _days_like(task)
    age = np.array([(task.day.date - day.date).days for day in days])
    weights = 0.5 ** (age - 1.0) + _SAME_WEEKDAY_WEIGHT * (age == 7)
    shape: Floats = np.average([day.mw for day in days], axis=0, weights=weights)
    if task.day.weather:
        like_c = np.average([_mean_temperature_c(day) for day in days], weights=weights)
        shape += _mw_per_kelvin(task) * (_mean_temperature_c(task.day) - like_c)
    last_night = task.history[-1].mw
    midnight_mw = last_night[-1] + _EVENING_TREND_KEPT * (last_night[-1] - last_night[-2])
    return shape + _fading(midnight_mw - shape[0])


def _reference_solar(task: ForecastTask) -> Floats:
    """The outlook at last week's yield, drawn towards last week's mean day since the outlook errs."""
    seen, outlook = _weather(task)
    mw = _history_mw(task)
    mean_day: Floats = mw.mean(axis=0)
    return (1 - _PULL_TO_MEAN) * _yield(seen, mw) * outlook + _PULL_TO_MEAN * mean_day


def _reference_wind(task: ForecastTask) -> Floats:
    """The outlook, less the error that it shows at midnight, through the power curve that fits last week best."""
    seen, outlook = _weather(task)
    speed = outlook + _fading(seen[-1, -1] - outlook[0])
    speed = (1 - _PULL_TO_MEAN) * speed + _PULL_TO_MEAN * seen.mean()
    mw = _history_mw(task)
    curves = [(cut_in, rated) for cut_in in np.arange(0.0, 4.5) for rated in np.arange(7.0, 18.0, 0.5)]
    best = min(curves, key=lambda curve: np.abs(task.capacity_mw * _power_curve(seen, *curve) - mw).sum())
    return task.capacity_mw * _power_curve(speed, *best)


def _fading(gap_at_midnight: float) -> Floats:
    """A correction that closes most of the gap at first, and dies away through the day."""
    return 0.8 * gap_at_midnight * 0.9 ** np.arange(24.0)


def _kind(day: Day) -> str:
    return "Sunday" if day.holiday else day.weekday if day.weekday in ("Saturday", "Sunday") else "workday"


def _days_like(task: ForecastTask) -> list[PastDay]:
    """The past days of the same kind, oldest first; if holidays took them all, the same weekday."""
    return [day for day in task.history if _kind(day) == _kind(task.day)] or [task.history[0]]


def _mean_temperature_c(day: Day) -> float:
    return float(np.mean(day.weather[WEATHER["load"]]))


def _mw_per_kelvin(task: ForecastTask) -> float:
    """The slope of daily load on temperature over the workdays, damped where temperature hardly moved."""
    workdays = [day for day in task.history if _kind(day) == "workday"]
    if len(workdays) < 2:
        return 0.0
    kelvin = np.array([_mean_temperature_c(day) for day in workdays])
    kelvin -= kelvin.mean()
    return float(kelvin @ [np.mean(day.mw) for day in workdays] / (kelvin @ kelvin + _TEMPERATURE_RIDGE_K2))


def _history_mw(task: ForecastTask) -> Floats:
    return np.array([day.mw for day in task.history])


def _weather(task: ForecastTask) -> tuple[Floats, Floats]:
    """The weather as seen, a row a day, and the outlook."""
    name = WEATHER[task.quantity]
    return np.array([day.weather[name] for day in task.history]), np.array(task.day.weather[name])


def _yield(driver: Floats, mw: Floats) -> float:
    return float(mw.sum() / driver.sum()) if driver.any() else 0.0


def _power_curve(speed_m_s: Floats, cut_in_m_s: float, rated_m_s: float) -> Floats:
    return np.clip((speed_m_s**3 - cut_in_m_s**3) / (rated_m_s**3 - cut_in_m_s**3), 0.0, 1.0)
