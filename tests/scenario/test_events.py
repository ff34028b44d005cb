"""Each event on IEEE-14, against values worked by hand from the grid's data."""

import numpy as np
import pytest

from eneros_sim.core.clock import follow_load
from eneros_sim.episode.episode import Episode
from eneros_sim.physics.state import State
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.suites import load_suite


@pytest.fixture
def after(screener):
    def opened(event):
        return Episode(screener, Scenario(id="case", role="self_healing", events=[event])).now

    return opened


def open_switches(grid, screen):
    return {grid.switches.names[at] for at in np.flatnonzero(State.initial(grid).closed & ~screen.state.closed)}


def deviation_hz(screen):
    return screen.flows().deviation_hz[0]


def test_a_line_trip_opens_that_line_alone(screener, after):
    screen = after({"type": "LineTrip", "line": "L10-11"})
    assert open_switches(screener.grid, screen) == {"L10-11"}
    assert screen.unserved_mw == 0


def test_a_failed_breaker_clears_its_bus_and_leaves_the_faulted_line_on_it(screener, after):
    screen = after({"type": "LineTrip", "line": "L10-11", "failed_breaker_at": "B11"})
    assert open_switches(screener.grid, screen) == {"L6-11"}
    assert screen.unserved_mw == pytest.approx(3.5)


def test_a_bus_fault_opens_its_branches_and_loses_its_load(screener, after):
    screen = after({"type": "BusFault", "bus": "B14"})
    assert open_switches(screener.grid, screen) == {"L9-14", "L13-14"}
    assert screen.unserved_mw == pytest.approx(14.9)


def test_a_unit_that_trips_is_locked_out_and_the_rest_droop(screener, after):
    screen = after({"type": "GenOutage", "generator": "G8"})
    assert screen.state.locked_out[screener.grid.switches.index["G8"]]
    # 440 MW of units at 5 % give 176 MW/Hz, and 259 MW of load 5.2 more. Losses add a little.
    assert deviation_hz(screen) == pytest.approx(-25 / 181.2, rel=0.08)


@pytest.mark.parametrize("surplus_mw", [20, -20])
def test_an_unmetered_imbalance_moves_frequency_and_no_meter(screener, after, surplus_mw):
    screen = after({"type": "FreqDeviation", "surplus_mw": surplus_mw})
    assert screen.state.demand_mw.sum() == pytest.approx(259)
    assert deviation_hz(screen) == pytest.approx(surplus_mw / 205.2, rel=0.08)


def test_one_load_changes_at_its_own_power_factor(screener, after):
    state, d9 = after({"type": "LoadChange", "load": "D9", "delta_mw": 5.9}).state, screener.grid.loads.index["D9"]
    assert (state.demand_mw[d9], state.demand_mvar[d9]) == pytest.approx((29.5 * 1.2, 16.6 * 1.2))
    assert state.demand_mw.sum() == pytest.approx(264.9)


def test_a_change_of_total_load_is_shared_in_proportion(screener, after):
    state = after({"type": "LoadChange", "delta_mw": -25.9}).state
    assert state.demand_mw == pytest.approx(0.9 * screener.grid.loads.p_mw)


def test_generation_follows_a_scheduled_change_by_size(screener, after):
    state = after({"type": "LoadChange", "load": "D3", "delta_mw": 10, "scheduled": True}).state
    assert state.setpoint_mw - screener.grid.generators.setpoint_mw == pytest.approx([4, 2, 1.6, 1.2, 1.2])


def test_what_a_unit_at_its_limit_cannot_follow_goes_to_the_others(screener):
    state = State.initial(screener.grid)
    state.setpoint_mw[:] = [199, 50, 40, 30, 30]
    follow_load(screener.network, state, 31)
    assert state.setpoint_mw == pytest.approx([200, 60, 48, 36, 36])


def test_an_event_waits_for_its_step(screener):
    episode = Episode(
        screener, Scenario(id="case", role="dispatch", events=[{"type": "LoadChange", "delta_mw": 5, "step": 2}])
    )
    seen = [episode.step(()).review.before.state.demand_mw.sum() for _ in range(4)]
    assert seen == pytest.approx([259, 259, 264, 264])


@pytest.mark.parametrize("name", ["load-forecast-01", "wind-forecast-01"])
def test_a_forecast_request_leaves_the_grid_alone_and_costs_yesterdays_error(screener, name):
    (entry,) = load_suite("semantic-20").select(ids=(name,)).entries
    episode, (event,) = Episode(screener, entry.scenario), entry.scenario.events
    assert episode.now.state.digest() == entry.scenario.start.state(screener.grid).digest()
    errors_mw = [abs(old - new) for old, new in zip(event.task.history[-1].mw, event.actual_mw, strict=True)]
    assert episode.step(()).cost == pytest.approx(sum(errors_mw) / 24)
