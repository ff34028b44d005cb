from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from eneros_sim.agents.forecast_model import persistence, reference_forecast, rule_forecast
from eneros_sim.scenario.outlook import forecast_task
from eneros_sim.scenario.series import Series, load_series

MODELS = (persistence, rule_forecast, reference_forecast)


def mean_errors_mw(series, quantity, days):
    tasks = [forecast_task(series, quantity, day, 100.0, seed=0) for day in days]
    return [np.mean([np.abs(model(task) - actual_mw).mean() for task, actual_mw in tasks]) for model in MODELS]


@pytest.mark.parametrize(
    ("quantity", "documented"),
    [("load", [5.04, 2.20, 1.75]), ("solar", [2.95, 1.38, 1.32]), ("wind", [19.22, 9.46, 7.90])],
)
def test_errors_over_the_year_are_those_in_the_docs(quantity, documented):
    assert mean_errors_mw(load_series(), quantity, range(7, 366)) == pytest.approx(documented, abs=0.006)


def test_the_rule_takes_a_holiday_as_a_sunday_and_the_day_after_as_a_workday():
    easter_monday, _ = forecast_task(load_series(), "load", 87, 100.0, seed=0)
    tuesday, _ = forecast_task(load_series(), "load", 88, 100.0, seed=0)

    assert tuple(rule_forecast(easter_monday)) == easter_monday.history[-1].mw
    assert tuple(rule_forecast(tuesday)) == next(day.mw for day in tuesday.history if day.weekday == "Thursday")


def test_the_reference_uses_temperature_where_load_follows_it():
    temperature_c = np.repeat(np.random.default_rng(0).uniform(-10, 15, 60), 24)
    blind = Series(datetime(2024, 1, 1), {"load": 0.8 - 0.015 * temperature_c})
    informed = replace(blind, columns=blind.columns | {"temperature_c": temperature_c})

    errors_mw = [mean_errors_mw(series, "load", range(7, 60))[-1] for series in (informed, blind)]
    assert errors_mw[0] < 0.6 * errors_mw[1]


@pytest.mark.parametrize("quantity", ["solar", "wind"])
@pytest.mark.parametrize("model", MODELS)
def test_a_plant_that_never_ran_gets_a_finite_forecast_near_zero(model, quantity):
    task, _ = forecast_task(Series(datetime(2024, 1, 1), {quantity: np.zeros(192)}), quantity, 7, 100.0, seed=0)
    assert model(task) == pytest.approx(np.zeros(24), abs=2)
