"""Each family of the flex suite needs its control, and roles and rules know of plants, storage and busbars."""

import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError
from eneros_sim.generation.certify import play_oracle
from eneros_sim.roles.control.families.needs import best_without
from eneros_sim.roles.trading.market import Market
from eneros_sim.safety.actions import Curtail, SetBusbar, StorageSetpoint
from eneros_sim.scenario.events import BusFault, FreqDeviation
from eneros_sim.scenario.model import Scenario, Start
from eneros_sim.scenario.suites import Entry, load_suite
from eneros_sim.scoring.expectations import judge
from scenarios.measure import measure
from tests.safety.bench import capped, closed, opened, storing, to_busbar
from tests.scenario.suites_played import shipped

CONTROLS = {
    "plant-surge": Curtail,
    "storage-relief": StorageSetpoint,
    "split-substation": SetBusbar,
    "busbar-fault": SetBusbar,
}


@pytest.mark.parametrize("family", CONTROLS)
def test_the_oracle_resolves_a_family_and_does_clearly_worse_without_its_control(family):
    screener = screener_for("ieee14-flex", "fast")
    problem, *others = (each for each in shipped("flex") if each.scenario.family == family)
    standing = problem.references.standing(play_oracle(screener, problem.scenario).outcome)
    assert len(others) == 4 and (standing.resolved, standing.score) == (True, pytest.approx(100, abs=0.5))
    without = best_without(CONTROLS[family], Episode(screener, problem.scenario))
    assert without.cost >= problem.references.reference.cost + 5
    assert without.end.unserved_mw > 1 or without.end.severity_points > 0.1


@pytest.mark.parametrize("agent", ["noop", "parrot", "shed-all", "pro-rata", "reclose-all"])
def test_no_mindless_baseline_resolves_any(agent):
    assert measure(shipped("flex"), agent).resolved == 0


def scenario_with(role, *events, **fields):
    return Scenario(id="case", grid="ieee14-flex", role=role, events=events, **fields)


def marks_of(scenario, plan):
    played = play_plans(screener_for("ieee14-flex", "fast"), scenario, [plan])
    return judge(scenario, played.steps, {}, played.outcome)[0].marks


def test_leaving_a_faulted_busbar_counts_as_isolating_it():
    names = ("L2-4", "L3-4", "L4-5", "T4-7", "T4-9", "D4@B4")
    plan = opened("D4@B4") + to_busbar(2, "B4", *names) + closed(*names)
    assert marks_of(scenario_with("self_healing", BusFault(bus="B4")), plan)["direction"].passed


def test_curtailing_and_charging_answer_a_surplus_as_set_points_do():
    marks = marks_of(scenario_with("dispatch", FreqDeviation(surplus_mw=30)), capped(W3=15) + storing(E14=-5))
    assert [marks[name].passed for name in ("action_type", "direction", "numeric")] == [True] * 3


def test_the_market_nets_off_the_plants_of_the_scenario():
    grid = screener_for("ieee14-flex", "fast").grid
    market = Market.of(grid, Start(available_mw={"W3": 100}, caps_mw={"W14": 4}).state(grid), "G2", 100)
    assert sum(market.injection_mw) == pytest.approx(100 + 6 + 4)


@pytest.mark.parametrize("suite", ["operation", "trading"])
def test_a_role_with_single_busbars_refuses_a_split_start(tmp_path, suite):
    changes = {"grid": "ieee14-flex", "start": Start(on_second_busbar={"B4": ("L2-4", "L3-4")})}
    with pytest.raises(InputError, match=r"start\.on_second_busbar: the .* role knows one busbar"):
        check_names(Entry(tmp_path / "case.json", load_suite(suite).entries[0].scenario.model_copy(update=changes)))
