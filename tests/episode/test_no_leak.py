"""An agent is shown nothing of the witness, the expectations, the future or the scenario's name."""

import pickle

import pytest

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.safety.actions import LogMessage
from eneros_sim.scenario.events import ForecastRequest, LoadChange
from eneros_sim.scenario.expectation import Expectation
from eneros_sim.scenario.suites import load_suite

SECRET = "zugzwang"
CASES = [("semantic-20", name) for name in ("line-trip-01", "bus-fault-01", "load-forecast-01", "wind-forecast-01")]


def shown(screener, scenario, steps):
    """All that the expert gets to see in the first steps: situations, prompts and previews."""
    session, seen = Session(Episode(screener, scenario)), []
    while len(session.steps) < steps:
        situation = session.situation()
        decision = session.episode.role.expert(situation)
        seen += [situation.model_dump_json(), situation.to_prompt(), str(pickle.dumps(situation.attach(None)))]
        if situation.budget_left:
            seen.append(situation.simulate(decision).model_dump_json())
        session.submit(decision)
    return seen


def with_other_secrets(scenario, steps):
    """The same past, with everything else changed."""
    past = [event.model_copy(update={"comment": SECRET}) for event in scenario.events if event.step < steps]
    past = [
        each.model_copy(update={"actual_mw": (1.0,) * 24}) if isinstance(each, ForecastRequest) else each
        for each in past
    ]
    future = [LoadChange(step=steps, delta_mw=33.3)] if steps < scenario.steps else []
    return scenario.model_copy(
        update={
            **dict.fromkeys(("id", "description", "comment", "family"), SECRET),
            "grade": None,
            "scored": not scenario.scored,
            "events": (*past, *future),
            "witness": ((LogMessage(message=SECRET),),),
            "expectations": (Expectation(name=SECRET, role=scenario.role, event=past[0].type, keywords=(SECRET,)),),
        }
    )


@pytest.mark.parametrize(("suite", "name"), [*CASES, ("hard", "two-faults-01"), ("calm", "calm-load-01")])
def test_changing_every_secret_changes_nothing_that_an_agent_sees(screener, suite, name):
    scenario = load_suite(suite).select(ids=(name,)).entries[0].scenario
    steps = min(2, scenario.steps)
    seen = shown(screener, scenario, steps)
    assert shown(screener, with_other_secrets(scenario, steps), steps) == seen
    assert not any(name in text for text in seen)


def test_the_comparison_sees_an_event_once_it_has_happened(screener):
    scenario = load_suite("semantic-20").select(ids=("bus-fault-01",)).entries[0].scenario
    assert shown(screener, with_other_secrets(scenario, 2), 3) != shown(screener, scenario, 3)
