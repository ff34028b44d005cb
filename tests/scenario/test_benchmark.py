"""The suites tell agents apart: as shipped, and from a seed that was never shipped."""

from collections import Counter

import pytest

from eneros_sim.runs.new_suite import Recipe, drawn_suite
from eneros_sim.scenario.expectation import shipped_expectations
from eneros_sim.scenario.suites import load_suite
from scenarios.make import SUITES
from scenarios.measure import measure
from tests.scenario.suites_played import fresh, shipped

MINDLESS = ("pro-rata", "reclose-all", "prober")


@pytest.fixture(params=["verify-100", "a new seed"])
def standard(request):
    return shipped("verify-100") if request.param == "verify-100" else fresh("ieee14", "standard", 50, 2)


def scenarios(suite):
    return [entry.scenario for entry in load_suite(suite).entries]


@pytest.mark.parametrize(("suite", "roles"), [("semantic-20", (8, 8, 4)), ("verify-100", (40, 40, 20))])
def test_the_standard_suites_have_their_roles_and_every_rule(suite, roles):
    found = scenarios(suite)
    assert Counter(each.role for each in found) == dict(
        zip(("dispatch", "self_healing", "forecast"), roles, strict=True)
    )
    assert {each.expectation_for(each.events[0]) for each in found} == set(shipped_expectations()[:11])


def test_the_other_roles_scenarios_rest_on_the_other_shipped_rules():
    found = [each for suite in ("operation", "planning", "trading", "maintenance") for each in scenarios(suite)]
    assert not any(each.expectations for each in found)
    others = {rule for rule in shipped_expectations() if rule.role not in ("dispatch", "self_healing", "forecast")}
    assert {each.expectation_for(event) for each in found for event in each.events} == others


def test_only_roles_with_a_rule_for_it_are_graded_and_each_such_rule_tells_scenarios_apart():
    grades = {}
    for each in scenarios("all"):
        grades.setdefault(each.role, set()).add(each.grade)
    graded = {role: {"easy", "medium", "hard"} for role in ("dispatch", "self_healing", "operation")}
    assert grades == graded | {role: {None} for role in ("forecast", "planning", "trading", "maintenance")}


def test_hard_has_ten_of_each_of_its_six_kinds():
    kinds = Counter(each.family.replace("two-faults", "two-events") for each in scenarios("hard"))
    assert kinds == dict.fromkeys(
        ("two-events", "cascade", "islanding", "in-order", "must-shed", "obvious-rejected"), 10
    )


def test_all_joins_the_ieee14_suites_with_no_id_twice():
    assert len(load_suite("all")) == sum(suite.count for suite in SUITES if suite.grid == "ieee14")


@pytest.mark.parametrize(
    "suite", [each for each in SUITES if each.mix in ("standard", "calm", "feeder")], ids=lambda s: s.name
)
def test_the_kept_script_draws_the_shipped_scenarios(suite):
    """The first few stand for all. Set-points in a witness may differ in a last digit on another processor."""
    on_file = {each.id: each for each in scenarios(suite.name)}
    assert len(on_file) == suite.count
    for drawn in drawn_suite(Recipe(suite.grid, 2, suite.seed, suite.mix)).scenarios:
        assert drawn.model_copy(update={"witness": on_file[drawn.id].witness}) == on_file[drawn.id]


@pytest.mark.parametrize("suite", ["verify-100", "hard", "ieee30", "ieee118", "ieee33", "flex", "rts73"])
def test_every_witness_resolves_its_scenario_and_doing_nothing_costs_clearly_more(suite):
    for marks in (problem.references for problem in shipped(suite)):
        assert marks.resolved(marks.reference) and not marks.resolved(marks.nothing)
        assert marks.role.clearly_worse(marks.nothing, marks.reference)


def test_the_oracle_scores_100_without_the_witness():
    assert measure(shipped("semantic-20"), "oracle") == (20, 20, 20, pytest.approx(100, abs=0.5))


@pytest.mark.parametrize("agent", ["expert", "mock"])
def test_rules_of_thumb_pass_four_in_five(standard, agent):
    assert measure(standard, agent).passed >= 0.8 * len(standard)


@pytest.mark.parametrize("agent", ["noop", "parrot", "shed-all"])
def test_nothing_words_and_shedding_earn_nothing(standard, agent):
    earned = measure(standard, agent)
    assert (earned.resolved, earned.semantic) == (0, 0)
    assert earned.score <= 5


def test_random_actions_resolve_a_tenth_at_most(standard):
    assert measure(standard, "random").resolved <= 0.1 * len(standard)


@pytest.mark.parametrize("agent", MINDLESS)
def test_no_mindless_baseline_resolves_over_half_of_verify_100_or_a_fifth_of_hard(agent):
    assert measure(shipped("verify-100"), agent).resolved <= 50
    assert measure(shipped("hard"), agent).resolved <= len(shipped("hard")) / 5


@pytest.mark.parametrize("agent", ["expert", "mock"])
def test_hard_is_clearly_harder(agent):
    assert 0.2 <= measure(shipped("hard"), agent).passed / len(shipped("hard")) <= 0.65


def test_on_calm_the_expert_holds_and_nothing_is_scored():
    assert measure(shipped("calm"), "expert") == (10, 10, 10, None)
    assert measure(shipped("calm"), "parrot").passed == 0


@pytest.mark.parametrize("suite", ["ieee30", "ieee118", "ieee33"])
def test_the_expert_resolves_seven_in_ten_on_each_other_grid(suite):
    assert len(shipped(suite)) >= 40
    assert measure(shipped(suite), "expert").resolved >= 0.7 * len(shipped(suite))


def test_the_feeder_needs_real_restoration_and_its_prompt_holds_enough_for_it():
    """Some dead areas are too much for any one tie, and must be split between two."""
    ties = {"L21-8", "L9-15", "L12-22", "L18-33", "L25-29"}
    split = [
        problem
        for problem in shipped("ieee33")
        if sum(getattr(action, "switch", None) in ties for action in problem.reference_plans[0]) >= 2
    ]
    assert len(split) >= 5
    assert measure(split, "mock").resolved >= 0.7 * len(split)
