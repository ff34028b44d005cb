"""Sequences that try to get more from the rules than any one plan may."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.agreement import random_plan
from eneros_sim.analysis.cascade import settle
from eneros_sim.scenario.events import FreqDeviation, LineTrip, LoadChange
from tests.safety.bench import apart, closed, episode, lossless, mw, opened, review, rules, settled, shed, two_areas


def after(screener, now, *plans):
    """The accounts of credit must hold by themselves, so a plan that is stopped only for a rider goes through."""
    for plan in plans:
        judged = review(screener, now, plan)
        assert judged.approved or judged.without_rider, judged.verdict().reason
        now = judged.after
    return now


def changed(screener, now, **values):
    state = now.state.copy()
    for name, value in values.items():
        getattr(state, name)[:] = value
    return settle(screener, state)[0]


@pytest.mark.parametrize(("circuits", "start_mw"), [(1, 50.5), (1, 55), (1, 65), (2, 60.25), (2, 65)])
def test_steps_too_small_to_see_do_not_add_up(circuits, start_mw):
    screener = two_areas(circuits)
    now = start = apart(screener, G0=start_mw, G1=100 - start_mw)
    for _ in range(100):
        p_mw = now.state.setpoint_mw[0] + 0.0005
        judged = review(screener, now, mw(G0=p_mw, G1=100 - p_mw))
        now = judged.after if judged.approved else now
    assert now.severity_points + now.n1_points < start.severity_points + start.n1_points + 0.001


def test_opening_and_closing_a_unit_does_not_beat_its_ramp():
    screener = two_areas()
    assert review(screener, apart(screener), opened("G2") + closed("G2")).draft.state.setpoint_mw[2] == 50


def test_a_unit_that_was_off_starts_from_its_minimum():
    screener = two_areas()
    now = changed(screener, settled(screener, closed={"G1": False}), setpoint_mw=[50, 150, 150])
    assert review(screener, now, closed("G1")).draft.state.setpoint_mw[1] == 20
    assert rules(screener, now, closed("G1") + mw(G1=71)) == ["ramp"]


def test_opening_and_closing_a_branch_does_not_cool_it():
    screener = lossless([(0, 1, 50), (0, 1, 200)], {1: 150}, {0: 130, 1: 20})  # each circuit carries 65 MW
    played = episode(screener)
    for _ in range(2):
        assert played.step(opened("L0-1") + closed("L0-1")).review.approved
    assert [trip.opened for trip in played.opening.trips] == [("L0-1",)]


@pytest.mark.parametrize(("there", "back"), [(mw(G2=100), mw(G2=88)), (shed(D2=100), shed(D2=0))])
def test_a_value_cannot_be_lent_to_the_synchronising_check(there, back):
    screener = two_areas()
    assert rules(screener, apart(screener, G2=88), there + closed("L1-2") + back) == ["held"]


def test_the_margin_that_frequency_drift_earns_was_paid_for_first():
    screener = two_areas(2)
    now = apart(screener, G0=65, G1=35)
    assert rules(screener, now, mw(G2=98)) == ["n1_margin"]


def test_a_token_restoration_does_not_unlock_n1_security():
    screener = two_areas(2)
    now = changed(screener, apart(screener, G2=90), shed_mw=[0, 10])
    now = after(screener, now, mw(G2=86.1))  # free while the grid is secure
    assert rules(screener, now, mw(G2=90, G0=70, G1=30) + shed(D2=9.99)) == ["n1_secure"]
    assert rules(screener, now, mw(G2=100, G0=70, G1=30) + shed(D2=0)) == ["rider"]


def test_load_that_the_agent_shed_earns_no_leave_to_violate_when_it_comes_back():
    screener = two_areas()
    now = after(screener, apart(screener, G2=88), shed(D2=20) + mw(G2=80))
    assert "severity" in rules(screener, now, shed(D2=0))
    assert rules(screener, now, shed(D2=0) + mw(G2=100)) == []
    by_relays = changed(screener, now, dropped_mw=0)
    assert rules(screener, by_relays, shed(D2=0)) == []


def test_shedding_and_restoring_spends_no_more_margin_than_the_repair_alone():
    screener = two_areas(2)
    start = apart(screener, G2=95, G0=65, G1=35)  # N = 2, S = 0.125, drift = 0.5: a repair may end at N = 8.25
    now = after(screener, start, shed(D2=3) + mw(G2=97, G0=75, G1=25))
    assert rules(screener, now, shed(D2=0) + mw(G2=100, G0=80, G1=20)) == ["rider"]
    now = after(screener, start, shed(D2=3) + mw(G2=97, G0=80, G1=20))
    assert now.state.shed_credit_points == approx(0.25, abs=1e-3)
    assert rules(screener, now, shed(D2=0) + mw(G2=99.7)) == ["n1_margin"]


def test_a_violation_that_came_with_restored_load_justifies_shedding_that_load_and_no_more():
    screener = two_areas()
    now = changed(screener, apart(screener, G2=95), shed_mw=[0, 5])
    now = after(screener, now, shed(D2=0) + mw(G2=88))  # 5 MW back, and 1 point of frequency
    assert rules(screener, now, shed(D2=5.1) + mw(G2=94.9)) == ["shed_too_much"]
    assert after(screener, now, shed(D2=4.9) + mw(G2=95.1)).state.shed_debt_points == approx(0, abs=1e-6)


def test_the_ledger_outlasts_an_open_feeder_and_a_change_of_demand():
    screener = lossless([(0, 1, 200)], {0: 100, 1: 10}, {0: 98})
    now = after(screener, settled(screener), shed(D1=10) + mw(G0=100), opened("D1@B1") + shed(D1=0))
    state = now.state.copy()
    LoadChange(load="D0", delta_mw=0.01).apply(screener.grid, state)
    assert review(screener, screener.screen(state), closed("D1@B1")).change.restored_points == 0


def test_cutting_off_a_negative_load_restores_nothing():
    screener = lossless([(0, 1, 200)], {0: 150, 1: -20}, {0: 130})
    assert "severity" in rules(screener, settled(screener), opened("D1@B1"))


def test_the_tenth_of_a_point_that_any_plan_may_add_pays_for_no_shedding():
    screener = two_areas()
    now = after(screener, apart(screener), mw(G2=95.2))
    assert rules(screener, now, shed(D2=2) + mw(G2=98)) == ["shed_too_much"]


def test_a_swing_from_one_emergency_limit_to_the_other_is_rejected():
    screener = lossless([(0, 1, 400)], {0: 100, 1: 100}, {0: 150, 1: 150})
    now = settled(screener, loads_mw={"D0": 100, "D1": 276}, closed={"D1@B1": False})
    assert now.flows().deviation_hz[0] == approx(1.25)
    assert rules(screener, now, closed("D1@B1") + mw(G0=100, G1=100)) == ["emergency"]  # to 48.9 Hz


@pytest.mark.parametrize("event", [FreqDeviation(surplus_mw=-30), LineTrip(line="L1-2"), LineTrip(line="T5-6")])
def test_a_seeded_search_for_harm_never_gets_past_where_it_began(screener, event):
    def risk(screen):
        return screen.n1_points + 10 * (screen.severity_points + screen.drift_points)

    rng, start = np.random.default_rng(0), settled(screener, event)
    now, approved = start, 0
    assert start.unserved_mw == 0
    for _ in range(600):
        judged = review(screener, now, random_plan(screener.grid, now.state, rng))
        if judged.approved and (
            judged.change is None or risk(judged.after) > risk(now) - 3 or judged.change.shed_points
        ):
            now, approved = judged.after, approved + 1
            assert now.severity_points < max(start.severity_points, 0.1) + 0.001
            assert risk(now) < max(risk(start), 6.1) + 0.01
            assert now.unserved_mw <= 25 * start.severity_points
    assert approved > 20
