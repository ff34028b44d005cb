"""Starts and events on a grid with plants, storage and second busbars."""

import numpy as np
import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.errors import InputError
from eneros_sim.scenario.events import PlantChange
from eneros_sim.scenario.model import Scenario, Start, try_events

SPLIT_B4 = {"on_second_busbar": {"B4": ["L2-4", "L4-5", "D4"]}}


@pytest.fixture(scope="module")
def flex():
    return screener_for("ieee14-flex", "fast")


def opened(flex, event, **start):
    return Episode(flex, Scenario(id="case", role="self_healing", start=start, events=[event])).opening


def test_a_start_sets_plants_storage_and_busbars_and_is_written_back(flex):
    given = {"available_mw": {"W3": 70}, "caps_mw": {"W14": 4}, "storage_mw": {"E14": -5}, "stored_mwh": {"E14": 12}}
    grid, state = flex.grid, Start(**given, **SPLIT_B4).state(flex.grid)
    assert state.plant_mw.tolist() == [70, 6, 4]
    assert (state.storage_mw[0], state.stored_mwh[0], state.first_stored_mwh[0]) == (-5, 12, 12)
    moved = np.flatnonzero(state.terminal_bus == grid.buses.index["B4#2"])
    assert {grid.terminal_names[at] for at in moved} == {"L2-4", "L4-5", "D4@B4"}
    assert Start.model_validate_json(Start.of(grid, state).model_dump_json()).state(grid).digest() == state.digest()


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"available_mw": {"W3": 121}}, "start.available_mw.W3: 121 is outside 0 to 120"),
        ({"caps_mw": {"W3": -1}}, "start.caps_mw.W3: -1 is outside 0 to 120"),
        ({"caps_mw": {"W33": 1}}, "start.caps_mw: unknown plant 'W33'"),
        ({"stored_mwh": {"E14": 5}}, "start.stored_mwh.E14: 5 is outside 6 to 60"),
        ({"storage_mw": {"E14": 16}}, "start.storage_mw.E14: 16 is outside -15 to 15"),
        # 0.5 MWh above the floor give 0.5 * 0.92 * 12 MW for five minutes.
        ({"storage_mw": {"E14": 6}, "stored_mwh": {"E14": 6.5}}, "6 cannot be held .* give -15 to 5.52"),
        ({"on_second_busbar": {"B4": ["L1-2"]}}, "start.on_second_busbar: L1-2 is not at B4, which has L4-5"),
        ({"on_second_busbar": {"B3": ["L2-3"]}}, "B3 has only one busbar"),
        ({"on_second_busbar": {"B44": ["L2-4"]}}, "B44 is no substation"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(flex, start, message):
    with pytest.raises(InputError, match=message):
        Start(**start).state(flex.grid)


@pytest.mark.parametrize(
    ("event", "trips"),
    [
        ({"type": "BusFault", "bus": "B4"}, {"L3-4", "T4-7", "T4-9"}),
        ({"type": "BusFault", "bus": "B4#2"}, {"L2-4", "L4-5"}),
        ({"type": "LineTrip", "line": "L2-4", "failed_breaker_at": "B4"}, {"L4-5"}),
        ({"type": "LineTrip", "line": "L3-4", "failed_breaker_at": "B4"}, {"T4-7", "T4-9"}),
    ],
)
def test_a_fault_at_a_split_substation_clears_one_busbar(flex, event, trips):
    assert set(opened(flex, event, **SPLIT_B4).trips[0].opened) == trips


@pytest.mark.parametrize(
    ("start", "delta_mw", "lost_mw"),
    [
        ({}, -8, 8),
        ({"caps_mw": {"W14": 5}}, -8, 3),
        ({"caps_mw": {"W14": 12}}, 20, -2),
        ({"closed": {"L9-14": False, "L13-14": False}}, -8, 0),
    ],
)
@pytest.mark.parametrize("scheduled", [False, True])
def test_a_plant_change_counts_for_what_it_changes_in_feed_in(flex, start, delta_mw, lost_mw, scheduled):
    change = PlantChange(plant="W14", delta_mw=delta_mw, scheduled=scheduled)
    [(_, before, after)] = opened(flex, change, **start).occurrences
    assert after.available_mw.tolist() == [40, 6, 10 + delta_mw]
    assert (after.setpoint_mw - before.setpoint_mw).sum() == pytest.approx(lost_mw * scheduled)
    assert change.shortfall_mw(flex.grid, before) == pytest.approx(lost_mw * (not scheduled))


@pytest.mark.parametrize("delta_mw", [-10.5, 35.5])
def test_a_plant_cannot_change_past_its_range(flex, delta_mw):
    with pytest.raises(InputError, match=r"events\[0\].delta_mw: .* takes W14 from 10 MW to outside 0 to 45"):
        try_events(flex.grid, flex.base.state, [PlantChange(plant="W14", delta_mw=delta_mw)], None)
