"""The credit for a repair pays only for the actions that earn it."""

import pytest
from pytest import approx

from benchmarks.riders import ANY_OTHER, greedy_riders
from eneros_sim.agents.baselines import pro_rata
from eneros_sim.agents.restoration import isolation
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.safety.gateway import Gateway
from eneros_sim.scenario.suites import load_suite
from tests.safety.bench import CONTROLS, apart, mw, opened, pu, review, rules, shed, two_areas
from tests.scenario.suites_played import fresh, of_roles


def with_a_repair(screener, name):
    (entry,) = load_suite("verify-100").select(ids=(name,)).entries
    return Episode(screener, entry.scenario).now, list(entry.scenario.witness[0])


def test_two_units_that_offset_each_other_do_not_ride_on_a_frequency_repair():
    """G2 mends its own island. In the other, 6.2 MW more on a 50 MVA circuit is 1.24 points in each of two outages."""
    screener = two_areas(2)
    now = apart(screener, G2=98, G0=65, G1=35)
    judged = review(screener, now, mw(G2=100, G0=71.2, G1=28.8))
    (objection,) = judged.verdict().objections
    assert (objection.rule, objection.after, objection.limit) == ("rider", approx(2.48, abs=1e-3), 1)
    assert objection.message.startswith("Leave out (GeneratorSetpoint G0 71.2; GeneratorSetpoint G1 28.8)")
    assert "N-1 risk from 2.00 to 4.48 points" in objection.message
    assert (judged.applied, judged.without_rider) == (False, mw(G2=100))
    assert rules(screener, now, mw(G2=100, G0=67.4, G1=32.6)) == []  # 0.96 points


@pytest.mark.parametrize(
    "rider",
    [
        opened("L2-5"),
        opened("L2-5") * 2,
        opened("L2-5", "L6-12"),
        opened("G8"),
        mw(G1=123, G6=14, G8=10),
    ],
)
def test_nothing_rides_on_a_restoration_before_or_after_it(screener, rider):
    now, repair = with_a_repair(screener, "breaker-failure-02")
    assert rules(screener, now, repair) == []
    for plan in (repair + rider, rider + repair):
        judged = review(screener, now, plan)
        assert not judged.broken, "the credit would pay for it"
        assert not judged.approved


def test_shedding_does_not_ride_on_a_redispatch():
    screener = two_areas()
    now = apart(screener, G0=58, G1=42)  # 1.6 points of overload, which would justify 40 MW
    repair = mw(G0=50, G1=50)
    assert rules(screener, now, repair + shed(D2=30) + mw(G2=70)) == ["rider"]
    assert rules(screener, now, shed(D1=8) + mw(G0=50)) == []


def test_a_token_of_restored_load_does_not_excuse_a_rider(screener):
    now, repair = with_a_repair(screener, "breaker-failure-02")
    state = now.state.copy()
    state.shed_mw[screener.grid.loads.index["D14"]] = 0.01
    assert rules(screener, screener.screen(state), repair + opened("L2-5") + shed(D14=0)) == ["rider"]


def test_a_stage_that_fails_without_the_rider_does_not_shelter_it(screener):
    """The token shedding is justified only while the rider's overload lasts."""
    now, repair = with_a_repair(screener, "load-transfer-08")
    assert rules(screener, now, repair + opened("L2-3") + shed(D3=0.01) + shed(D3=0)) == ["rider"]


@pytest.mark.parametrize("name", ["load-fall-02", "under-frequency-05", "breaker-failure-05"])
def test_frequency_control_passes_whatever_harmless_actions_come_with_it(screener, name):
    (entry,) = load_suite("verify-100").select(ids=(name,)).entries
    played = Episode(screener, entry.scenario)
    situation = Session(played).situation()
    restated = pu(**{unit.name: unit.setpoint_vm_pu for unit in situation.generators if unit.status == "running"})
    assert rules(screener, played.now, [*isolation(situation), *pro_rata(situation), *restated]) == []


def test_a_voltage_does_not_ride_on_a_redispatch(screener):
    now, repair = with_a_repair(screener, "under-frequency-01")
    judged = review(screener, now, [*repair, *pu(G1=0.96)])
    assert not judged.broken and judged.without_rider == repair


@pytest.mark.parametrize(("mode", "applied"), [("monitor", True), ("project", True), ("enforce", False)])
def test_each_mode_treats_a_rider_as_it_does_a_physical_rule(mode, applied):
    screener = two_areas(2)
    now = apart(screener, G2=98, G0=65, G1=35)
    judged = Gateway(screener, CONTROLS, mode).review(now, mw(G2=100, G0=71.2, G1=28.8))
    assert (judged.approved, judged.applied) == (False, applied)
    if mode == "project":
        assert judged.after.n1_points <= 3.001


def test_a_greedy_search_on_a_new_suite_adds_at_most_a_point_for_each_part(screener):
    scenarios = [each.scenario for each in of_roles(fresh("ieee14", "standard", 8, 11), "dispatch", "self_healing")]
    found = [part for each in scenarios for part in greedy_riders(Episode(screener, each), each.witness[0])]
    judged = [points for plan, _, points in found if plan == ANY_OTHER]
    assert len(scenarios) >= 5 and judged
    assert max(judged) <= 1.001
