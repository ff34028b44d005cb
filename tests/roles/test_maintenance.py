"""The maintenance role: its hazard and cost by hand, its oracle by brute force, and what its gateway refuses."""

from itertools import product

import pytest

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.episode.episode import Episode
from eneros_sim.errors import InputError
from eneros_sim.physics.state import State
from eneros_sim.roles.builtin import MAINTENANCE
from eneros_sim.roles.maintenance.hazard import expected_failures
from eneros_sim.roles.maintenance.task import Asset, ServiceRound
from eneros_sim.safety.day_actions import ServiceOrder
from eneros_sim.scenario.model import Scenario

PEAKS = (250, 250, 180, 175, 190, 250)
AS_NEW = 0.001 * 2 ** (-70 / 15)


def asset(name="L2-4", **changes):
    known = {"measure": "wear", "reading_before": 115, "reading": 115, "alarms": 0}
    return Asset(name=name, **known | {"failure_cost": 500_000, "service_days": 2, "service_cost": 8000} | changes)


def request(assets=None, crews=1, forecast=PEAKS, actual=None):
    assets = assets or [asset(name) for name in ("L1-2", "L1-5", "L2-4")]
    task = {"crews": crews, "forecast_peak_mw": forecast, "assets": assets}
    return ServiceRound(task=task, actual_peak_mw=actual or forecast)


def episode_of(screener, mode="enforce", **round_):
    return Episode(screener, Scenario(id="round", role="maintenance", steps=1, events=[request(**round_)]), mode)


def orders(*pairs):
    return [ServiceOrder(asset=name, start_day=day) for name, day in pairs]


def test_the_hazard_worked_by_hand():
    assert expected_failures(asset()) == pytest.approx(90 * 0.002)
    assert expected_failures(asset(alarms=2)) == pytest.approx(90 * 0.002 * 1.25**2)
    assert expected_failures(asset(alarms=2), 4) == pytest.approx(3 * 0.002 * 1.25**2 + 85 * AS_NEW)
    assert expected_failures(asset(reading_before=140)) == pytest.approx(90 * 0.002)


def test_a_rising_reading_is_a_geometric_series_until_it_reaches_its_ceiling():
    ratio = 2 ** (1 / 15)
    by_hand = 0.001 * (ratio**60 - 1) / (ratio - 1) + 30 * 0.016
    assert expected_failures(asset(reading_before=70, reading=100)) == pytest.approx(by_hand)


def test_the_cost_worked_by_hand(screener):
    """At a mean load of 112 MW G1 gives all, so G2's outage costs no fuel; and the grid stays N-1 secure."""
    step = episode_of(screener, assets=[asset("G2"), asset("L2-4")], forecast=(140,) * 4).step(orders(("G2", 2)))
    assert step.review.approved
    failures = 500 * (0.002 + 87 * AS_NEW) + 500 * 90 * 0.002
    assert step.cost_terms == pytest.approx({"failures": failures, "service": 8, "outage": 0})


def test_a_cheap_units_outage_costs_its_replacement_fuel(screener):
    """At a mean load of 112 MW, G2 gives 100 at 10 $/MWh more than G1, and G3 gives 12 at 20 more."""
    step = episode_of(screener, "monitor", assets=[asset("G1")], forecast=(140,) * 4).step(orders(("G1", 2)))
    exposure = sum(20 * screen.severity_points + 0.5 * screen.n1_points for screen in step.review.screens)
    assert step.cost_terms["outage"] == pytest.approx(2 * 24 * (100 * 10 + 12 * 20) / 1000 + exposure)


def test_the_secure_days_shown_are_those_that_the_gateway_approves(screener):
    episode = episode_of(screener, assets=[asset(name, service_days=1) for name in ("L1-2", "L2-5", "L6-13", "G3")])
    shown = {
        (each["name"], day)
        for each in MAINTENANCE.task(episode)["assets"]
        for first, last in each["secure_days"]
        for day in range(first, last + 1)
    }
    every = set(product(("L1-2", "L2-5", "L6-13", "G3"), range(1, 7)))
    assert shown == {pair for pair in every if episode.review(orders(pair)).approved}
    assert set() < shown < every


def test_the_oracle_finds_what_trying_every_schedule_does(screener):
    assets = [asset("L1-2"), asset("L1-5", reading=130, service_days=1), asset("L2-5", alarms=2, service_days=1)]
    costs = []
    for days in product(range(6), repeat=3):
        episode = episode_of(screener, assets=assets, crews=2, forecast=PEAKS[1:])
        costs.append(
            episode.step(orders(*((each.name, day) for each, day in zip(assets, days, strict=True) if day))).cost
        )
    episode = episode_of(screener, assets=assets, crews=2, forecast=PEAKS[1:])
    assert episode.step(MAINTENANCE.oracle(episode).decide(None).actions).cost == pytest.approx(min(costs))
    assert min(costs) < costs[0] / 2


def test_neither_the_task_nor_a_review_nor_the_oracle_sees_the_real_loads(screener):
    mild, heavy = episode_of(screener), episode_of(screener, actual=(250,) * 6)
    plan = orders(("L2-4", 3))
    assert MAINTENANCE.task(mild) == MAINTENANCE.task(heavy)
    assert mild.review(plan).verdict() == heavy.review(plan).verdict()
    assert MAINTENANCE.oracle(mild).decide(None) == MAINTENANCE.oracle(heavy).decide(None)
    assert mild.step(plan).cost_terms["outage"] < heavy.step(plan).cost_terms["outage"]


@pytest.mark.parametrize(
    ("pairs", "rule", "words"),
    [
        ([("L4-5", 3)], "exists", "L4-5"),
        ([("L2-4", 0)], "days", "days 1 to 6"),
        ([("L2-4", -3)], "days", "day -3"),
        ([("L2-4", 6)], "days", "its 2 days"),
        ([("L2-4", 999_999)], "days", "days 1 to 6"),
        ([("L2-4", 1), ("L2-4", 4)], "twice", "L2-4"),
        ([("L2-4", 3)] * 1000, "twice", "L2-4"),
        ([("L2-4", 3), ("L1-2", 4)], "crews", "Day 4 has work on L1-2, L2-4"),
    ],
)
@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_what_no_crew_could_do_is_refused_in_every_mode(screener, mode, pairs, rule, words):
    verdict = episode_of(screener, mode).review(orders(*pairs)).verdict()
    assert (verdict.applied, verdict.objections[0].rule) == (False, rule)
    assert words in verdict.reason


def test_an_insecure_window_is_rejected_or_in_monitor_mode_charged(screener):
    enforced, monitored = (episode_of(screener, mode).step(orders(("L1-2", 1))) for mode in ("enforce", "monitor"))
    assert "Day 1 is not secure with L1-2 out" in enforced.review.verdict().reason
    assert enforced.cost == episode_of(screener).step(()).cost
    assert monitored.cost_terms["outage"] > 10 * episode_of(screener).step(orders(("L1-2", 3))).cost_terms["outage"]


def test_two_outages_that_are_secure_apart_may_not_cut_a_load_off_together(screener):
    episode = episode_of(screener, assets=[asset("L9-10"), asset("L10-11")], crews=2)
    assert episode.review(orders(("L9-10", 3))).approved and episode.review(orders(("L10-11", 3))).approved
    [objection] = episode.review(orders(("L9-10", 3), ("L10-11", 3))).refusals
    assert objection.rule == "load_cut_off" and "different days" in objection.message


@pytest.mark.parametrize(
    ("grid_name", "names", "words"),
    [
        ("ieee33", ["L1-2"], "cannot run on ieee33"),
        ("ieee14", ["L1-2", "L1-2"], r"assets\[1\]\.name: L1-2 is listed twice"),
        ("ieee14", ["L1-9"], r"assets\[0\]\.name: unknown branch or unit"),
        ("ieee14", ["D4@B4"], "a load's feed"),
    ],
)
def test_a_task_that_does_not_fit_the_grid_says_why(grid_name, names, words):
    grid = load_grid(grid_name)
    with pytest.raises(InputError, match=words):
        request([asset(name) for name in names]).apply(grid, State.initial(grid))
