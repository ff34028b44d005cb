"""pandapower solves again the hours and days of a schedule."""

from dataclasses import replace

import pytest

from eneros_sim.audit.referee import Referee, evidence_of
from scenarios.measure import played
from tests.scenario.suites_played import shipped


@pytest.mark.parametrize("suite", ["planning", "trading", "maintenance"])
def test_each_period_is_evidence_and_a_wrong_voltage_in_one_is_found(suite):
    session = played(shipped(suite)[0], "oracle")
    periods = [each for each in evidence_of(session, "ieee14", "case") if "stage" in each.where]
    assert len(periods) == len(session.steps[0].review.screens) > 1
    referee, wrong = Referee("fast", 0), replace(periods[-1], voltage_pu=1.001 * periods[-1].voltage_pu)
    referee.offer([periods[0], wrong])
    report = referee.report(with_probes=False)
    assert report.states == 2
    assert [line.partition(":")[0] for line in report.disagreements] == [wrong.where]
