"""Plants that follow a profile, and forecasts that differ from what happens, against values worked by hand."""

import numpy as np
import pytest
from pydantic import ValidationError

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.episodes import Episodes
from eneros_sim.episode.session import Session
from eneros_sim.errors import InputError
from eneros_sim.scenario.model import Scenario, try_events

WIND = {"plant_profile_mw": {"W3": [30, 36, 45, 33]}}
WIND_FORECAST = {"plant_forecast_mw": {"W3": [50, 52, 47, 47]}}
LOAD = {"load_profile": {"D3": [1, 1.1, 1.2, 1.2]}, "load_forecast": {"D3": [2, 2.1, 1.9, 2]}}


@pytest.fixture(scope="module")
def flex():
    return screener_for("ieee14-flex", "fast")


def scenario(**fields):
    return Scenario(**{"id": "case", "role": "dispatch", "steps": 4, "events": [], **fields})


def states(episode):
    return [episode.step(()).review.before.state for _ in range(episode.steps - episode.step_index)]


def scheduled_mw(played):
    return np.diff([state.setpoint_mw.sum() for state in played])


@pytest.mark.parametrize(
    ("fields", "expected_mw"),
    [
        ({}, [-6, -9, 12]),
        (WIND_FORECAST, [-2, 5, 0]),
        ({"start": {"caps_mw": {"W3": 40}}}, [-6, -4, 7]),
        (WIND_FORECAST | {"start": {"caps_mw": {"W3": 33}}}, [-2, 2, 0]),
        ({"start": {"closed": {"L2-3": False, "L3-4": False, "G3": False}}}, [0, 0, 0]),
    ],
)
def test_generation_is_scheduled_against_what_a_plant_is_expected_to_feed_in(flex, fields, expected_mw):
    played = states(Episode(flex, scenario(**WIND, **fields)))
    assert [state.available_mw.tolist() for state in played] == [[mw, 6, 10] for mw in (30, 36, 45, 33)]
    assert scheduled_mw(played) == pytest.approx(expected_mw)


def test_the_error_of_a_load_forecast_lands_on_frequency(flex):
    episode = Episode(flex, scenario(**LOAD))
    before, _, after = episode.now, episode.step(()), episode.now
    assert (after.state.demand_mw - before.state.demand_mw).sum() == pytest.approx(9.42)
    assert scheduled_mw([before.state, after.state]) == pytest.approx([4.71])
    # 500 MW of units at 5 % give 200 MW/Hz, and 259 MW of load 5.2 more. Losses add a little.
    assert after.deviation_hz[0] - before.deviation_hz[0] == pytest.approx(-4.71 / 205.2, rel=0.1)


def test_a_plant_change_lasts_through_a_profile_as_far_as_the_plants_range_goes(flex):
    fall = {"type": "PlantChange", "plant": "W3", "delta_mw": -34, "step": 1, "scheduled": True}
    assert [state.available_mw[0] for state in states(Episode(flex, scenario(**WIND, events=[fall])))] == [30, 2, 11, 0]
    too_early = scenario(**WIND, events=[fall | {"step": 0}])
    with pytest.raises(InputError, match="takes W3 from 30 MW"):
        try_events(flex.grid, too_early.first_state(flex.grid), too_early.events, too_early.timeline(flex.grid).profile)


def test_the_forecast_moves_on_from_the_present_and_is_what_a_fork_plays(flex):
    episode = Episode(flex, scenario(**WIND, **WIND_FORECAST, **LOAD))
    episode.step(())
    forecast, ahead = episode.forecast(12), states(episode.fork())[1:]
    assert forecast.available_mw.tolist() == [[31, 6, 10], [31, 6, 10]]
    assert forecast.load_mw[:, flex.grid.loads.index["D3"]] == pytest.approx(94.2 * 1.1 / 2.1 * np.array([1.9, 2]))
    assert np.array_equal(forecast.load_mw, [state.demand_mw for state in ahead])
    assert np.array_equal(forecast.available_mw, [state.available_mw for state in ahead])
    assert Episode(flex, scenario(**WIND)).forecast(12) is None


@pytest.mark.parametrize("forecasts", [{}, WIND_FORECAST, WIND_FORECAST | {"load_forecast": LOAD["load_forecast"]}])
def test_nothing_that_an_agent_or_a_fork_sees_depends_on_the_actual_future(flex, forecasts):
    work = {"type": "PlannedOutage", "line": "L2-4", "step": 2, "start_step": 3, "duration_steps": 1}
    other_future = {
        "plant_profile_mw": {"W3": [30, 36, 5, 90], "W14": [10, 10, 0, 20]},
        "load_profile": {"D3": [1, 1.1, 0.7, 0.8]},
        "events": [work, {"type": "GenOutage", "generator": "G8", "step": 2}],
    }
    seen = []
    for future in (WIND | {"load_profile": LOAD["load_profile"]}, other_future):
        episode = Episode(flex, scenario(**future, **forecasts))
        episode.step(())
        situation, forecast = Session(episode).situation(), episode.forecast(12) or ()
        told = situation.model_dump(), situation.to_prompt(), [each.tolist() for each in forecast], episode.outages()
        seen.append((told, [state.digest() for state in states(episode.fork())], states(episode)[1].digest()))
    assert seen[0][:2] == seen[1][:2] and seen[0][2] != seen[1][2]


def test_a_batch_holds_a_forecast_level_past_its_end_and_where_there_is_none(flex):
    scenarios = scenario(**WIND, **WIND_FORECAST), scenario(**WIND), scenario(steps=9, load_profile={"D3": [1] * 9})
    batch = Episodes(Episode(flex, scenarios[0]).gateway, [each.timeline(flex.grid) for each in scenarios])
    assert batch.forecast(5).available_mw[:, :, 0].tolist() == [[32, 27, 27, 27, 27], [30] * 5, [40] * 5]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"plant_profile_mw": {"W3": [1, 2]}}, "plant_profile_mw.W3: it has 2 figures for 4 steps"),
        ({"load_forecast": {"D3": [1] * 5}}, "load_forecast.D3: it has 5 figures for 4 steps"),
        ({"plant_forecast_mw": {"W3": [1, -1, 1, 1]}}, "greater than or equal to 0"),
        ({"plant_profile_mw": {"W3": [1, np.nan, 1, 1]}}, "finite number"),
        ({"plant_forecast_mw": {"W3": [1, 1, 130, 1]}}, r"plant_forecast_mw.W3\[2\]: 130 is outside 0 to 120"),
        ({"plant_profile_mw": {"G1": [1] * 4}}, "plant_profile_mw: unknown plant 'G1'"),
        ({"load_forecast": {"W3": [1] * 4}}, "load_forecast: unknown load 'W3'"),
        (WIND | {"start": {"available_mw": {"W3": 20}}}, "start.available_mw.W3: 20, but its profile begins at 30"),
    ],
)
def test_a_profile_that_does_not_fit_is_refused(flex, fields, message):
    with pytest.raises((InputError, ValidationError), match=message):
        scenario(**fields).timeline(flex.grid)
