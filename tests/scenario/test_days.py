"""Day-long episodes on grids with plants."""

from dataclasses import replace
from datetime import date

import gymnasium
import numpy as np
import pytest

from eneros_sim.analysis.screen import Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.episodes import Episodes
from eneros_sim.episode.validation import check_names
from eneros_sim.generation import day as days
from eneros_sim.scenario.files import scenario_text
from eneros_sim.scenario.recorded_days import recorded_dates, recorded_day
from eneros_sim.scenario.series import load_series
from eneros_sim.scenario.suites import load_suite


@pytest.fixture(autouse=True)
def no_faults(monkeypatch):
    monkeypatch.setattr(days, "FAULTS_IN_A_DAY", 0)


def drawn(name, seed=0, series=None):
    screener, rng = screener_for(name, "fast"), np.random.default_rng(seed)
    return screener, days.draw_day(
        screener, "dispatch", None, series or load_series(), rng, recorded_dates(screener.grid)
    )


def test_plants_follow_the_series_and_the_forecast_is_yesterdays_with_no_change_in_wind():
    (screener, timeline), series = drawn("ieee14-flex", seed=4), load_series()
    scenario = timeline.to_scenario()
    first = 24 * (date.fromisoformat(scenario.id[4:]) - series.date_of(0)).days
    today, yesterday = slice(first, first + 24), slice(first - 24, first)
    episode = Episode(Screener(screener.grid, contingencies=[]), scenario)
    available_mw = np.array([episode.step(()).after.state.available_mw for _ in range(288)])[::12]
    wind, solar = series.columns["wind"], series.columns["solar"]
    assert available_mw == pytest.approx(np.transpose([120 * wind[today], 30 * solar[today], 45 * wind[today]]))
    assert scenario.plant_forecast_mw["PV12"][::12] == pytest.approx(30 * solar[yesterday])
    assert set(scenario.plant_forecast_mw["W3"]) == {120 * wind[first]}
    assert scenario.load_forecast["D2"][::12] == pytest.approx(series.load_shapes[0][yesterday])


def test_a_series_first_day_has_no_yesterday_and_a_plant_without_a_column_stays_level():
    series = load_series()
    one_day = replace(series, columns={name: values[:24] for name, values in series.columns.items() if name != "wind"})
    scenario = drawn("ieee14-flex", series=one_day)[1].to_scenario()
    assert [*scenario.plant_profile_mw] == [*scenario.plant_forecast_mw] == ["PV12"]
    assert len(set(scenario.load_forecast["D2"])) == 1 < len(set(scenario.load_profile["D2"]))


def test_a_grid_without_plants_has_no_forecast():
    assert not drawn("ieee14")[1].to_scenario().load_forecast


def test_rts73_plays_its_recorded_days_and_forecasts():
    screener, timeline = drawn("rts73")
    scenario, grid = timeline.to_scenario(), screener.grid
    actual, forecast = recorded_day(grid, date.fromisoformat(scenario.id[4:]))
    episode = Episode(Screener(grid, contingencies=[]), scenario)
    for step in range(18):
        state = episode.step(()).after.state
        assert state.demand_mw == pytest.approx(actual.load_mw[step])
        assert state.available_mw == pytest.approx(actual.available_mw[step])
    assert np.transpose([*scenario.plant_forecast_mw.values()])[6::12] == pytest.approx(forecast.available_mw[::12])
    expected_mw = actual.load_mw[18] * forecast.load_mw[30] / forecast.load_mw[18]
    assert episode.forecast(12).load_mw[-1] == pytest.approx(expected_mw)


@pytest.mark.parametrize("name", ["ieee14-flex", "rts73"])
def test_a_day_starts_balanced_and_without_an_overload(name):
    for seed in range(12):
        screener, timeline = drawn(name, seed)
        start = screener.screen(timeline.first_state)
        assert np.abs(start.deviation_hz).max() < 0.1
        assert (start.branch_mva < 1.05 * screener.grid.branches.rating_mva).all()


@pytest.mark.parametrize("name", ["ieee14-flex", "rts73"])
def test_a_day_saves_and_loads_as_a_scenario_file(tmp_path, name):
    screener, timeline = drawn(name)
    (tmp_path / "day.json").write_text(scenario_text(timeline.to_scenario()))
    [entry] = load_suite(tmp_path / "day.json").entries
    check_names(entry, judged=False)
    loaded = Episode(Screener(screener.grid, contingencies=[]), entry.scenario)
    original = Episodes(loaded.gateway, [timeline])
    for _ in range(24):
        loaded.step(())
        original.advance(original.now)
    assert loaded.now.readings == pytest.approx(original.now[0].readings, abs=1e-6)
    assert loaded.forecast(12).available_mw == pytest.approx(original.forecast(12).available_mw[0])


@pytest.mark.parametrize("split", ["train", "test"])
def test_an_environment_on_rts73_draws_the_recorded_days_of_its_split(split):
    env = gymnasium.make("EnerOS/Dispatch-v0", grid="rts73", day=True, split=split, contingencies=[]).unwrapped
    drawn_days = {date.fromisoformat(env.scenario.id[4:]) for seed in range(5) if env.reset(seed=seed)}
    assert len(drawn_days) > 1 and drawn_days <= set(recorded_dates(env.grid, split))
