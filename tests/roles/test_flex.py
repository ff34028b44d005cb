"""Each family of the flex suite needs its control."""

import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.generation.certify import play_oracle
from eneros_sim.roles.control.families.needs import best_without
from eneros_sim.safety.actions import Curtail, SetBusbar, StorageSetpoint
from scenarios.measure import measure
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
