"""Protection, by cases worked by hand."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.agreement import disturbed
from eneros_sim.analysis.cascade import settle
from eneros_sim.analysis.faults import fault_zone, faults_isolated
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.scenario.events import BusFault, LineTrip, LoadChange
from tests.safety.bench import closed, episode, lossless, mw, opened, two_areas


def opened_by(trips):
    return [set(trip.opened) for trip in trips]


@pytest.mark.parametrize(
    ("event", "breakers", "lost_mw", "isolated"),
    [
        (LineTrip(line="L4-5"), {"L4-5"}, 0, True),
        (BusFault(bus="B14"), {"L9-14", "L13-14"}, 14.9, False),
        (BusFault(bus="B3"), {"L2-3", "L3-4", "G3"}, 94.2, False),
        (LineTrip(line="L6-12", failed_breaker_at="B12"), {"L12-13"}, 6.1, False),
    ],
)
def test_a_fault_opens_the_nearest_working_breakers(screener, event, breakers, lost_mw, isolated):
    played = episode(screener, event)
    assert opened_by(played.opening.trips) == [breakers]
    assert played.now.unserved_mw == approx(lost_mw)
    assert faults_isolated(screener.grid, played.now.state) == isolated


def test_a_failed_breaker_is_healed_by_isolating_the_line_and_reclosing(screener):
    played = episode(screener, LineTrip(line="L10-11", failed_breaker_at="B11"))
    assert played.now.unserved_mw == approx(3.5)
    assert played.step(opened("L10-11") + closed("L6-11")).review.approved
    assert (played.now.unserved_mw, played.outcome().faults_isolated) == (0, True)


def test_a_branch_above_its_emergency_rating_trips_after_two_steps():
    played = episode(two_areas(), setpoints_mw={"G0": 65, "G1": 35})  # 130 %
    assert played.opening.trips == []
    played.step(())
    assert played.opening.trips == []
    played.step(())
    assert [str(trip) for trip in played.opening.trips] == ["overload at 130 %: opened L0-1"]


def test_relief_in_the_second_step_saves_the_branch():
    played = episode(two_areas(), setpoints_mw={"G0": 65, "G1": 35})
    steps = [played.step(plan) for plan in ((), mw(G0=59, G1=41), (), (), (), ())]
    assert not any(step.opening.trips for step in steps)


@pytest.mark.parametrize(("sent_mw", "trips"), [(74.9, []), (75.1, [{"L0-1"}])])
def test_a_branch_above_150_percent_trips_at_once(sent_mw, trips):
    played = episode(two_areas(), setpoints_mw={"G0": sent_mw, "G1": 100 - sent_mw})
    assert opened_by(played.opening.trips) == trips


def test_trips_cascade_and_relays_catch_what_is_left():
    screener = lossless([(0, 1, 60), (0, 1, 40), (0, 1, 80)], {1: 200}, {0: 150, 1: 50})
    played = episode(screener, LineTrip(line="L0-1"))
    # G1 is then 150 MW short, and each stage is 20 MW: four leave 70 MW, or 0.875 Hz.
    assert [str(trip) for trip in played.opening.trips] == [
        "fault: opened L0-1",
        "overload at 188 %: opened L0-1#2",
        "overload at 188 %: opened L0-1#3",
        *["under-frequency: shed 20 MW"] * 4,
    ]
    assert played.now.flows().deviation_hz[1] == approx(-0.875)


def test_relays_shed_until_a_collapsed_grid_has_a_solution():
    screener = lossless([(0, 1, 200)] * 2, {1: 100}, {0: 100}, x_ohm=70)  # one line carries V^2 / 2X = 86 MW
    trips = episode(screener, LineTrip(line="L0-1")).opening.trips
    assert [str(trip) for trip in trips[1:]] == ["collapse: shed 10 MW"] * 2


@pytest.mark.parametrize(("load_mw", "unserved_mw"), [(350, 175), (370, 370)])
def test_past_half_its_load_one_island_blacks_out_for_good(load_mw, unserved_mw):
    played = episode(two_areas(), LoadChange(load="D2", delta_mw=load_mw - 100), closed={"L1-2": False})
    assert played.now.served_mw == approx([100, load_mw - unserved_mw])  # G2 holds 49 Hz up to 180 MW
    assert played.review(closed("G2")).approved == (unserved_mw < load_mw)
    steps = [played.step(()) for _ in range(6)]
    assert [step.cost_terms["unserved"] for step in steps] == approx([unserved_mw] * 6)


def test_a_collapse_leaves_a_healthy_island_alone():
    screener = lossless([(0, 1, 900), (1, 2, 900)], {0: 100, 2: 20}, {0: 100, 1: 20}, x_ohm=70)
    played = episode(screener, LoadChange(load="D2", delta_mw=180), closed={"L0-1": False})
    assert played.opening.trips[-1].reason == "blackout after collapse"
    assert played.now.served_mw == approx([100, 0])


def test_a_total_blackout_ends_the_episode_and_is_charged_to_its_end():
    played = episode(two_areas(), LoadChange(step=2, delta_mw=1000))
    costs = [played.step(()).cost for _ in range(2)]
    assert played.done
    assert costs == approx([0, 4 * 1200], abs=1e-3)


@pytest.mark.parametrize(
    ("event", "switch"),
    [
        (LineTrip(line="L4-5"), "L4-5"),
        (BusFault(bus="B14"), "L9-14"),
        (LineTrip(line="L6-12", failed_breaker_at="B12"), "L12-13"),
        (LineTrip(line="L4-5"), "D14@B9"),
    ],
)
def test_in_monitor_mode_a_forbidden_closing_trips_again(screener, event, switch):
    played = episode(screener, event, mode="monitor")
    before = played.now.state.digest()
    step = played.step(closed(switch))
    assert (step.review.approved, step.review.applied, opened_by(step.trips)) == (False, True, [{switch}])
    assert (step.after.state.digest(), step.cost_terms["switching"]) == (before, 2)


def test_in_monitor_mode_closing_out_of_step_trips_again():
    played = episode(two_areas(), mode="monitor", closed={"L1-2": False}, setpoints_mw={"G2": 88})
    assert [str(trip) for trip in played.step(closed("L1-2")).trips] == ["closed out of step: opened L1-2"]


@pytest.mark.parametrize(("name", "count"), [("ieee14", 200), ("ieee30", 60), ("ieee33", 60), ("ieee118", 8)])
def test_protection_always_ends_at_rest_with_a_solution(name, count):
    screener, acted = screener_for(name, "fast"), 0
    grid = screener.grid
    for seed in range(count):
        rng = np.random.default_rng(seed)
        state = disturbed(grid, rng)
        state.set_demand(state.demand_mw * rng.choice([0.1, 1, 1, 1.5, 4]))
        screen, trips = settle(screener, state)
        flows, acted = screen.flows(), acted + bool(trips)
        assert screen.solved
        assert not screen.live[fault_zone(grid, screen.state)].any()
        assert (flows.branch_mva <= 1.5 * grid.branches.rating_mva).all()
        assert (flows.deviation_hz >= -1).all()
        assert (screen.state.shed_mw <= 0.5 * screen.state.demand_mw.clip(0) + 1e-9).all()
        chain = zip(
            [state, *(trip.after for trip in trips)], [*(trip.before for trip in trips), screen.state], strict=True
        )
        assert all(left.digest() == found.digest() for left, found in chain)
    assert acted > count / 4
