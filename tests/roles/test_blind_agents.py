"""The baselines and the parrot really play the roles beyond dispatch, self-healing and forecast, and earn little."""

import pytest

from eneros_sim.scoring.expectations import judge
from scenarios.measure import played
from tests.scenario.suites_played import shipped

ACTIONS = {
    "operation": {"Operate", "SendCrew"},
    "commitment": {"UnitCommit", "StepPosition"},
    "planning": {"UnitBlock"},
    "trading": {"OfferStep"},
    "maintenance": {"ServiceOrder"},
}
MOST_RESOLVED = {"commitment": 3, "trading": 4}


@pytest.mark.parametrize("suite", ACTIONS)
@pytest.mark.parametrize("agent", ["random", "prober"])
def test_random_plans_reach_the_grid_and_resolve_few_or_none(suite, agent):
    applied, resolved = set(), 0
    for problem in shipped(suite):
        session = played(problem, agent)
        applied |= {action.type for step in session.steps if step.review.approved for action in step.review.plan}
        resolved += problem.references.resolved(session.episode.outcome())
    assert applied >= ACTIONS[suite]
    assert resolved <= MOST_RESOLVED.get(suite, 0)


@pytest.mark.parametrize(
    ("suite", "caught_by"),
    [("operation", "direction"), ("commitment", "numeric"), ("trading", "numeric"), ("maintenance", "numeric")],
)
def test_the_parrot_has_the_words_and_the_type_of_action_and_still_fails(suite, caught_by):
    for problem in shipped(suite):
        session = played(problem, "parrot")
        said = {each.step: each.decision.rationale for each in session.attempts if each.verdict.approved}
        for judgement in judge(problem.scenario, session.steps, said, problem.references.reference):
            marks = judgement.marks
            assert marks["keyword"].passed and marks["action_type"].passed, problem.scenario.id
            assert not marks[caught_by].passed, problem.scenario.id
        assert not problem.references.resolved(session.episode.outcome())


def test_the_gateway_approves_no_token_day_plan():
    for problem in shipped("planning"):
        tried = [each for each in played(problem, "parrot").attempts if each.decision.actions]
        assert tried and not any(each.verdict.approved for each in tried), problem.scenario.id
