from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from eneros_sim.errors import InputError
from eneros_sim.scenario.outlook import ForecastTask, forecast_task
from eneros_sim.scenario.series import load_series

SERIES = load_series()


def with_columns(**columns):
    return replace(SERIES, columns=SERIES.columns | columns)


def test_a_task_holds_the_week_before_its_day_and_the_calendar():
    task, actual_mw = forecast_task(SERIES, "wind", 87, 50.0, seed=1)

    assert (task.day.date, task.day.weekday, task.day.holiday) == (date(2016, 3, 28), "Monday", True)
    assert [day.date.day for day in task.history if day.holiday] == [25]
    assert np.ravel([day.mw for day in task.history]) == pytest.approx(
        50 * SERIES.columns["wind"][80 * 24 : 87 * 24], abs=0.0501
    )
    assert actual_mw == pytest.approx(50 * SERIES.columns["wind"][87 * 24 : 88 * 24])
    assert ForecastTask.model_validate_json(task.model_dump_json()) == task


def test_a_seed_repeats_the_outlook_and_another_changes_it():
    first, again, other = (forecast_task(SERIES, "solar", 150, 50.0, seed)[0] for seed in (1, 1, 2))
    assert first == again
    assert first.day != other.day


def test_a_load_task_holds_nothing_of_its_day():
    changed = SERIES.columns["load_hs5"].copy()
    changed[180 * 24 :] *= 0.5
    task, actual_mw = forecast_task(SERIES, "load", 180, 250.0, seed=1)
    other_task, other_mw = forecast_task(with_columns(load_hs5=changed), "load", 180, 250.0, seed=1)

    assert task.day.weather == {}
    assert task == other_task
    assert (other_mw < actual_mw).all()


@pytest.mark.parametrize(
    ("quantity", "true_curve", "least_error_mw"),
    [
        ("solar", lambda irradiance: 0.8 * irradiance / 1000, 1.0),
        ("wind", lambda speed: np.clip((speed**3 - 27) / (1728 - 27), 0, 1), 7.0),
    ],
)
def test_knowing_the_true_curve_does_not_give_the_day_away(quantity, true_curve, least_error_mw):
    errors_mw = []
    for day in range(7, 366, 3):
        task, actual_mw = forecast_task(SERIES, quantity, day, 100.0, seed=1)
        (outlook,) = task.day.weather.values()
        errors_mw.append(np.abs(100 * true_curve(np.array(outlook)) - actual_mw).mean())
    assert least_error_mw < np.mean(errors_mw) < 1.6 * least_error_mw


@pytest.mark.parametrize(
    ("quantity", "column"), [("load", "temperature_c"), ("solar", "irradiance_w_m2"), ("wind", "wind_speed_m_s")]
)
def test_measured_weather_is_shown_as_it_was_and_forecast_with_error(quantity, column):
    measured = np.random.default_rng(0).uniform(5, 20, SERIES.hours).round(1)
    task, _ = forecast_task(with_columns(**{column: measured}), quantity, 7, 100.0, seed=1)

    assert np.ravel([day.weather[column] for day in task.history]) == pytest.approx(measured[:168])
    assert 0.2 < np.abs(task.day.weather[column] - measured[168:192]).mean() < 5


@pytest.mark.parametrize("day", [-1, 6, 366])
def test_a_day_without_a_week_of_history_or_past_the_end_is_refused(day):
    with pytest.raises(InputError, match=f"day {day} cannot be forecast"):
        forecast_task(SERIES, "load", day, 100.0, seed=1)


def test_a_quantity_that_the_series_lacks_is_refused():
    with pytest.raises(InputError, match="no wind column"):
        forecast_task(replace(SERIES, columns={"load": SERIES.columns["load_hs5"]}), "wind", 9, 100.0, seed=1)
