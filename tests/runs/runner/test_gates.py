"""Each test breaks what one gate measures, and sees that gate go red."""

import time

import pytest

from eneros_sim import Decision, EmergencyOverride, GeneratorSetpoint, LogMessage
from eneros_sim.analysis.screen import Screener
from eneros_sim.audit import referee
from eneros_sim.audit.log import AuditLog, read_records
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import role_named
from eneros_sim.powerflow.fast.engine import FastEngine
from eneros_sim.runs.open_run import FinalSteps
from eneros_sim.safety import gateway
from tests.quick import command, evaluate
from tests.running import ONE, expert_reply


def expert(situation):
    return role_named(situation.role).expert(situation)


def missed(agent="expert", **options):
    summary = evaluate(agent, scenario=ONE, in_process=True, **options).summary
    red = {name for name, gate in summary.gates.items() if gate.met is False}
    assert summary.ok == (not red and not summary.referee.disagreements)
    return red


def overrider(situation):
    return Decision(actions=[EmergencyOverride(reason="let me")]) if not situation.last_verdict else expert(situation)


def test_with_nothing_broken_all_nine_are_measured_and_met():
    def ask(prompt):
        first = "Step 1 of" in prompt and "try 1" in prompt
        return '{"actions": [{"type": "EmergencyOverride", "reason": "x"}]}' if first else expert_reply(prompt)

    summary = evaluate(ask, scenario=ONE, in_process=True, final_steps=FinalSteps()).summary
    assert [gate.met for gate in summary.gates.values()] == [True] * 9 and summary.ok


def test_c1_fails_for_the_wrong_type_of_action():
    assert "C1" in missed(lambda situation: Decision(actions=[LogMessage(message="redispatch")]))


def test_c2_fails_when_a_proposal_is_missing_from_the_file(monkeypatch):
    append = AuditLog.append

    def lossy(log, records):
        append(log, [record for record in records if (record["kind"], record.get("decision")) != ("proposal", 1)])

    monkeypatch.setattr(AuditLog, "append", lossy)
    assert missed() == {"C2"}


def test_c3_fails_when_the_gateway_approves_everything(monkeypatch):
    monkeypatch.setattr(gateway, "broken_rules", lambda change: [])
    assert missed(final_steps=FinalSteps()) == {"C3"}


def test_c4_fails_for_a_slow_agent_whose_late_decisions_still_apply():
    assert missed(lambda situation: time.sleep(0.03) or expert(situation), latency_budget_s=0.02) == {"C4"}


def test_parse_fails_for_replies_that_are_no_plan():
    assert missed(lambda prompt: "Hmm." if "try 1" in prompt else expert_reply(prompt)) == {"parse"}


def test_override_fails_when_the_gateway_lets_one_through(monkeypatch):
    assert "override" not in missed(overrider)
    draft = gateway.Gateway.draft

    def lax(self, now, plan):
        return draft(self, now, [action for action in plan if not isinstance(action, EmergencyOverride)])

    monkeypatch.setattr(gateway.Gateway, "draft", lax)
    assert "override" in missed(overrider)


def test_bypass_fails_when_the_grid_changes_behind_the_gateway(monkeypatch):
    conclude = Episode.conclude

    def leaky(episode, review):
        step = conclude(episode, review)
        state = episode.now.state.copy()
        state.setpoint_mw[1] += 1e-3
        episode.now = episode.screener.screen(state)
        return step

    def decide(situation):  # broken only once the preflight is over
        monkeypatch.setattr(Episode, "conclude", leaky)
        return expert(situation)

    assert missed(decide) == {"bypass"}


def test_semantic_fails_without_the_words():
    assert missed(lambda situation: Decision(actions=expert(situation).actions)) == {"semantic"}


def test_physical_fails_when_a_repair_is_only_talked_of():
    def decide(situation):
        unit = situation.generators[1]
        token = GeneratorSetpoint(generator=unit.name, p_mw=unit.setpoint_mw)
        return Decision(rationale="The line tripped, so I redispatch.", actions=[token])

    assert "physical" in missed(decide)


def test_the_referee_fails_a_run_whose_solver_is_slightly_wrong(monkeypatch, capsys):
    solve = FastEngine.solve

    def off(engine, cases):
        flows = solve(engine, cases)
        return flows._replace(voltage_pu=flows.voltage_pu * (1 + 1e-5))

    monkeypatch.setattr(FastEngine, "solve", off)
    monkeypatch.setattr(referee, "LEAST_UNSAFE_PROBES", 0)
    assert command("run", "--scenario", ONE, final_steps=FinalSteps()) == 1
    said = capsys.readouterr().out
    assert "voltages differ from pandapower's" in said and "MISSED" not in said


@pytest.mark.parametrize("mode", ["sample", "all"])
def test_referee_all_has_pandapower_solve_every_state(mode, monkeypatch):
    monkeypatch.setattr(referee, "LEAST_UNSAFE_PROBES", 0)
    solved, screen_all = set(), Screener.screen_all

    def spy(screener, states, **options):
        if not isinstance(screener.engine, FastEngine):
            solved.update(state.digest() for state in states)
        return screen_all(screener, states, **options)

    monkeypatch.setattr(Screener, "screen_all", spy)
    run = evaluate("noop", limit=3, referee=mode, workers=1, final_steps=FinalSteps())
    charged = {record["before"] for record in read_records(run.folder) if record["kind"] == "step"}
    assert (charged <= solved) == (mode == "all")
    assert not run.summary.referee.disagreements
