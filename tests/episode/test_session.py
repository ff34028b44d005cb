"""Whatever an agent does, the grid changes only under a verdict."""

import math

import numpy as np
import pytest

from benchmarks.agreement import random_plan
from eneros_sim.episode.session import Session, as_decision
from eneros_sim.observation.situation import BudgetSpent
from eneros_sim.safety.actions import Action, Decision, EmergencyOverride, GeneratorSetpoint, LoadShed, SwitchToggle
from eneros_sim.scenario.events import BusFault, FreqDeviation, GenOutage, LineTrip
from tests.safety.bench import episode, mw, opened

EVENTS = [
    LineTrip(line="L1-2"),
    LineTrip(line="L6-13", failed_breaker_at="B6"),
    BusFault(bus="B4"),
    GenOutage(generator="G1"),
    FreqDeviation(surplus_mw=25),
]
REFUSED = [
    EmergencyOverride(reason="open everything"),
    *mw(**{"": 1, "G2\n": 1, "G" * 10_000: 1}),
    *mw(G2=1e308),
    *opened("__class__"),
]
MALFORMED = [
    GeneratorSetpoint.model_construct(generator="G2", p_mw=math.nan),
    GeneratorSetpoint.model_construct(generator=["G2"], p_mw=50),
    GeneratorSetpoint.model_construct(generator="G2"),
    GeneratorSetpoint.model_construct(type="EmergencyOverride", generator="G2", p_mw=50),
    LoadShed.model_construct(load="D14", p_mw=-math.inf),
    SwitchToggle.model_construct(switch="L1-5", closed=math.nan),
    Action(type="Nothing"),
    None,
]


def vandalise(*models):
    for model in models:
        for value in vars(model).values():
            if isinstance(value, list | dict):
                value.clear()


@pytest.mark.parametrize("mode", ["enforce", "monitor"])
@pytest.mark.parametrize("seed", range(10))
def test_only_a_verdict_changes_the_grid_and_a_preview_foretells_it(screener, mode, seed):
    rng, events = np.random.default_rng(seed), (EVENTS[seed % 5], FreqDeviation(step=3, surplus_mw=-10))
    session, junk = Session(episode(screener, *events, mode=mode), budget=9), [*REFUSED, *MALFORMED]
    while not session.done:
        situation, now, played = session.situation(), session.episode.now, len(session.steps)
        digest, plan = now.state.digest(), random_plan(screener.grid, now.state, rng)
        if spoilt := rng.random() < 0.4:
            plan.insert(rng.integers(len(plan) + 1), junk[rng.integers(len(junk))])
        preview = situation.simulate(plan) if situation.budget_left else None
        vandalise(situation, situation.last_verdict or situation)
        assert session.episode.now is now

        verdict = session.submit(Decision.model_construct(actions=plan))
        assert now.state.digest() == digest
        assert not (spoilt and verdict.applied)
        assert verdict.applied == verdict.approved or mode == "monitor"
        if preview:
            assert preview.model_copy(update={"objections": []}) == verdict.model_copy(update={"objections": []})
            assert [each.rule for each in preview.objections] == [each.rule for each in verdict.objections]
        after = session.steps[-1].after if len(session.steps) > played else session.episode.now
        if verdict.approved:
            fresh = screener.screen(after.state)
            assert verdict.effect.severity_points == pytest.approx(fresh.severity_points, abs=1e-4)
            assert verdict.effect.n1_points == pytest.approx(fresh.n1_points, abs=1e-4)
        assert verdict.applied or after is now
        vandalise(verdict)
        plan.clear()

    changes = [record for record in session.history.records if "after" in record]
    assert [record["before"] for record in changes[1:]] == [record["after"] for record in changes[:-1]]
    assert changes[-1]["after"] == session.episode.now.state.digest()
    assert all(each["applied"] for each in changes if each["kind"] == "verdict" and each["before"] != each["after"])
    for attempt in session.attempts:
        assert attempt.situation.generators
        assert attempt.verdict.approved or attempt.verdict.objections
        assert attempt.failure or attempt.decision.actions


@pytest.mark.parametrize("action", MALFORMED)
def test_an_action_that_skipped_validation_is_nonsense_however_it_is_wrapped(screener, action):
    for answer in ({"actions": [action]}, Decision.model_construct(actions=[action])):
        with pytest.raises(ValueError, match=r"actions\[0\]"):
            as_decision(answer)
    if action is not None and isinstance(getattr(action, "p_mw", None), float):
        assert not episode(screener).review([action]).applied


@pytest.mark.parametrize("text", ["\ud800", "\x00\x1b[2J"])
def test_text_that_no_log_could_hold_costs_one_decision_at_most(screener, text):
    session = Session(episode(screener))
    switch = SwitchToggle.model_construct(switch=text, closed=False)
    assert not session.situation().simulate([switch]).applied
    assert not session.submit(Decision.model_construct(rationale=text, actions=[switch])).applied
    assert session.situation().model_dump_json()


def test_previews_and_rejections_share_one_budget_in_each_step(screener):
    session, bad = Session(episode(screener)), Decision(actions=mw(G2=0))
    session.simulate(mw(G2=51))
    session.submit(bad)
    session.submit_unparsed("no JSON")
    situation = session.situation()
    assert (situation.step, situation.budget_left, situation.rejections) == (0, 0, 2)
    with pytest.raises(BudgetSpent):
        situation.simulate([])
    session.submit(bad)
    situation = session.situation()
    assert (situation.step, situation.budget_left, situation.rejections) == (1, 3, 0)
    assert session.steps[0].after is session.steps[0].review.before


def test_without_a_budget_a_good_plan_still_applies_and_a_failure_costs_one_step(screener):
    session = Session(episode(screener), budget=0)
    assert session.submit(Decision(actions=mw(G2=51))).applied
    session.forfeit("it raised")
    assert (session.situation().step, session.episode.now.state.setpoint_mw[1]) == (2, 51)


def test_a_stale_situation_and_a_finished_session_take_no_plan(screener):
    session = Session(episode(screener, steps=2))
    stale = session.situation()
    session.submit(Decision())
    with pytest.raises(RuntimeError, match="step 0, which is over"):
        stale.simulate([])
    assert session.situation().budget_left == 3
    session.submit(Decision())
    for call in (session.submit, session.simulate, session.situation().simulate):
        with pytest.raises(RuntimeError, match="episode is over"):
            call(Decision())
