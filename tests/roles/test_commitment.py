import pytest

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.episode.session import Session
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError
from eneros_sim.generation.certify import play_oracle
from eneros_sim.roles.control.task import ControlsView
from eneros_sim.roles.prompt_readers import read_controls
from eneros_sim.safety.actions import StepPosition, UnitCommit
from eneros_sim.scenario.suites import Entry
from scenarios.measure import measure
from tests.scenario.suites_played import shipped


def test_every_witness_resolves_its_scenario_and_fails_without_its_control(screener):
    assert len(shipped("commitment")) >= 20
    for problem in shipped("commitment"):
        marks, scenario = problem.references, problem.scenario
        assert marks.resolved(marks.reference) and marks.role.clearly_worse(marks.nothing, marks.reference)
        control = StepPosition if scenario.family.startswith("low-voltage") else UnitCommit
        plans = [[action for action in plan if not isinstance(action, control)] for plan in scenario.witness]
        assert not marks.resolved(play_plans(screener, scenario, plans).outcome), scenario.id


def test_the_oracle_finds_one_of_each_family_again(screener):
    for problem in shipped("commitment"):
        if problem.scenario.id.endswith("-01"):
            standing = problem.references.standing(play_oracle(screener, problem.scenario).outcome)
            assert (standing.resolved, standing.score) == (True, pytest.approx(100, abs=0.5))


@pytest.mark.parametrize(("agent", "least", "most"), [("noop", 0, 0), ("parrot", 0, 0), ("mock", 12, 23)])
def test_how_much_of_the_suite_each_agent_resolves(agent, least, most):
    assert least <= measure(shipped("commitment"), agent).resolved <= most


def test_the_prompt_holds_all_the_controls(screener):
    for problem in shipped("commitment"):
        session = Session(Episode(screener, problem.scenario))
        for _ in range(2):
            situation = session.situation()
            shown, read = map(ControlsView.model_validate, (situation.task, read_controls(situation.to_prompt())))
            assert read.units == shown.units
            for ours, theirs in zip(read.steppers, shown.steppers, strict=True):
                assert ours.per_position == pytest.approx(theirs.per_position, rel=0.05)
                assert (ours.position, ours.lowest, ours.highest) == (theirs.position, theirs.lowest, theirs.highest)
            session.submit(session.episode.role.expert(situation))


def test_a_role_that_may_switch_units_takes_no_controls(tmp_path):
    scenario = shipped("commitment")[0].scenario
    rules = tuple(rule.model_copy(update={"role": "self_healing"}) for rule in scenario.expectations)
    entry = Entry(tmp_path / "case.json", scenario.model_copy(update={"role": "self_healing", "expectations": rules}))
    with pytest.raises(InputError, match="controls: the self_healing role takes none"):
        check_names(entry)
