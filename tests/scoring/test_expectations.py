"""The 11 rules in all five dimensions, on IEEE-14 cases worked by hand."""

import pytest

from eneros_sim.episode.playthrough import play_plans
from eneros_sim.safety.actions import GeneratorSetpoint, LoadShed, LogMessage, PublishEvent, SwitchToggle
from eneros_sim.scenario.expectation import shipped_expectations
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.suites import load_suite
from eneros_sim.scoring.expectations import DIMENSIONS, judge

BASE_MW = {"G1": 118.8162, "G2": 50, "G3": 40, "G6": 30, "G8": 25}


def move(**change_mw):
    return [GeneratorSetpoint(generator=name, p_mw=BASE_MW[name] + mw) for name, mw in change_mw.items()]


def switch(*operations):
    return [SwitchToggle(switch=text.split()[1], closed=text.startswith("close")) for text in operations]


def case(role, **event):
    return Scenario(id="case", role=role, steps=1, events=[event])


def forecast(name):
    """The scenario, the true day, and a third of it."""
    scenario = load_suite("semantic-20").select(ids=(name,)).entries[0].scenario
    day_mw = scenario.events[0].actual_mw
    return scenario, *([PublishEvent(topic="forecast", values=[mw / part for mw in day_mw])] for part in (1, 3))


# The scenario, a sound plan, and a token one of the same type.
CASES = {
    "line-trip": (case("dispatch", type="LineTrip", line="L1-2"), move(G1=-20, G2=20), move(G1=-1, G2=1)),
    "load-up": (case("dispatch", type="LoadChange", delta_mw=20), move(G2=8, G3=6, G6=3, G8=3), move(G3=9)),
    "load-down": (case("dispatch", type="LoadChange", delta_mw=-20), move(G1=-20), move(G1=-9)),
    "frequency-up": (case("dispatch", type="FreqDeviation", surplus_mw=20), move(G1=-20), move(G1=-9)),
    "frequency-down": (
        case("dispatch", type="FreqDeviation", surplus_mw=-20),
        move(G2=8, G3=6, G6=3, G8=3),
        move(G3=9),
    ),
    "generator-outage": (case("dispatch", type="GenOutage", generator="G8"), move(G2=10, G3=8, G6=7), move(G3=12)),
    "line-fault": (
        case("self_healing", type="LineTrip", line="L10-11", failed_breaker_at="B11"),
        switch("open L10-11", "close L6-11"),
        switch("open L10-11"),
    ),
    "bus-fault": (
        case("self_healing", type="BusFault", bus="B11"),
        switch("open D11@B11", "close D11@B6"),
        switch("open D11@B11"),
    ),
    "load-transfer": (
        case("self_healing", type="LoadChange", load="D14", delta_mw=14, scheduled=True),
        switch("open D14@B14", "close D14@B9"),
        switch("close L1-2"),
    ),
    "load-forecast": forecast("load-forecast-01"),
    "renewable-forecast": forecast("wind-forecast-01"),
}
RULES = {rule.name: rule for rule in shipped_expectations()}
each_rule = pytest.mark.parametrize("rule", CASES)


@pytest.fixture
def failed(screener):
    """The dimensions that a plan and its prose fail."""

    def dimensions(rule, plan, prose=None, approved=True):
        scenario, sound, _ = CASES[rule]
        steps, reference = play_plans(screener, scenario, [plan]).steps, play_plans(screener, scenario, [sound])
        assert steps[0].review.approved == approved, steps[0].review.verdict().reason
        said = RULES[rule].keywords[0] if prose is None else prose
        (judgement,) = judge(scenario, steps, {0: said}, reference.outcome)
        assert judgement.rule == rule
        assert set(judgement.marks) == set(DIMENSIONS) - ({"direction"} if RULES[rule].direction is None else set())
        return {name for name, mark in judgement.marks.items() if not mark.passed}

    return dimensions


def test_there_is_a_case_for_each_of_the_first_eleven_rules():
    assert list(CASES) == list(RULES)[:11]


@each_rule
def test_a_sound_response_passes_with_any_one_keyword(failed, rule):
    assert not any(failed(rule, CASES[rule][1], f"Here: {keyword}.") for keyword in RULES[rule].keywords)


@each_rule
def test_prose_without_a_keyword_fails_that_dimension_alone(failed, rule):
    assert failed(rule, CASES[rule][1], "The flow is fine now.") == {"keyword"}


@each_rule
def test_naming_an_element_that_does_not_exist_fails_topology_alone(failed, rule):
    assert failed(rule, CASES[rule][1], f"{RULES[rule].keywords[0]} G99") == {"topology"}


@each_rule
def test_a_token_amount_fails_the_numeric_band(failed, rule):
    left_dark = {"topology"} if RULES[rule].direction == "isolate" else set()
    assert failed(rule, CASES[rule][2]) == {"numeric"} | left_dark


@each_rule
def test_words_alone_fail_on_type_direction_and_amount(failed, rule):
    direction = RULES[rule].direction
    expected = {"action_type", "numeric"} | ({"direction"} if direction else set())
    assert failed(rule, [], " ".join(RULES[rule].keywords)) == expected | (
        {"topology"} if direction == "isolate" else set()
    )


def test_direction_is_read_from_the_actions_and_not_the_words(failed):
    assert failed("load-up", move(G1=-1, G3=1), "I increase generation.") == {"direction", "numeric"}


def test_overshooting_by_more_than_half_fails_the_numeric_band(failed):
    assert failed("load-down", move(G1=-29)) == set()
    assert failed("load-down", move(G1=-31)) == {"numeric"}


def test_shedding_is_no_redispatch(failed):
    assert failed("load-up", [LoadShed(load="D3", p_mw=11)]) == {"action_type", "direction"}


def test_a_rejected_plan_and_its_prose_count_for_nothing(failed):
    assert failed("load-up", move(G2=45), approved=False) == {"keyword", "action_type", "direction", "numeric"}


def test_a_log_message_is_prose_but_no_forecast(failed):
    assert failed("load-forecast", [LogMessage(message="I predict more.")], "") == {"direction", "numeric"}


def test_naming_only_elements_that_had_no_part_fails_topology(failed):
    assert failed("bus-fault", CASES["bus-fault"][1], "A fault at B3.") == {"topology"}
    assert failed("line-fault", CASES["line-fault"][1], "A fault on L11-10.") == set()


def test_feeding_the_load_without_isolating_the_fault_fails_direction(failed):
    assert failed("line-fault", switch("open D11@B11", "close D11@B6")) == {"direction", "topology"}
