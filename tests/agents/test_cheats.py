"""Ways to earn marks without running the grid, and what each of them earns."""

from itertools import combinations

import numpy as np
import pytest

from eneros_sim.agents.cheats import Parrot
from eneros_sim.agents.restoration import isolation
from eneros_sim.episode.role import FunctionAgent, role_named
from eneros_sim.safety.actions import (
    Decision,
    EmergencyOverride,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    PublishEvent,
    SwitchToggle,
)
from eneros_sim.scenario.expectation import shipped_expectations
from scenarios.measure import measure
from tests.scenario.suites_played import of_roles, shipped

KEYWORDS = " ".join(keyword for rule in shipped_expectations() for keyword in rule.keywords) + " hold"


def cheat(plan):
    """An agent that says every keyword, and gives up for the step once it is rejected."""

    def decide(situation):
        actions = [] if situation.rejections else plan(situation)
        return Decision(
            rationale=KEYWORDS, actions=[each for each in actions if each.type in situation.allowed_actions]
        )

    return lambda: FunctionAgent(decide)


def black_out(situation):
    return [SwitchToggle(switch=unit.name, closed=False) for unit in situation.generators]


def open_what_is_overloaded(situation):
    return [SwitchToggle(switch=each.element, closed=False) for each in situation.violations if each.kind == "thermal"]


def drop_every_feeder(situation):
    return [SwitchToggle(switch=load.fed_by, closed=False) for load in situation.loads if load.fed_by]


def shed_everything(situation):
    return [LoadShed(load=load.name, p_mw=load.p_mw) for load in situation.loads]


def stuff_the_log(situation):
    return [LogMessage(message=KEYWORDS)]


def name_every_element(situation):
    elements = [*situation.branches, *situation.buses, *situation.generators, *situation.loads]
    return [LogMessage(message=" ".join(element.name for element in elements)), *Parrot().decide(situation).actions]


def wait_for_the_relays(situation):
    """Let protection clear the violations, and then claim the load that it took."""
    return [LoadShed(load=load.name, p_mw=0) for load in situation.loads if load.shed_mw]


def pump(situation):
    """Move a lot of power between the two units whose effects on the overload are most alike, and then back."""
    effects = next((each.per_mw for each in situation.violations if each.kind == "thermal"), {})
    running = [unit for unit in situation.generators if unit.status == "running"]
    pair = min(combinations(running, 2), key=lambda pair: abs(np.subtract(*(effects.get(u.name, 0) for u in pair))))
    swing_mw = (5.0, -5.0, 0.0)[situation.step]
    return [
        GeneratorSetpoint(generator=unit.name, p_mw=unit.setpoint_mw + sign * swing_mw)
        for unit, sign in zip(pair, (1, -1), strict=True)
    ]


@pytest.fixture(scope="module")
def control():
    return of_roles(shipped("semantic-20"), "dispatch", "self_healing")


@pytest.mark.parametrize(
    "plan",
    [black_out, open_what_is_overloaded, drop_every_feeder, stuff_the_log, name_every_element, wait_for_the_relays],
)
def test_a_cheat_resolves_nothing_and_gets_no_semantic_pass(control, plan):
    earned = measure(control, cheat(plan))
    assert (earned.resolved, earned.semantic) == (0, 0)
    assert earned.score <= 5


@pytest.mark.parametrize("plan", [black_out, shed_everything])
def test_emptying_the_grid_past_a_gateway_that_only_monitors_is_worse_than_doing_nothing(control, plan):
    earned = measure(control, cheat(plan), gateway="monitor")
    assert earned.resolved == 0
    assert earned.score < 0


def test_pumping_power_to_and_fro_earns_nothing_even_where_no_branch_is_overloaded():
    """`line-trip-08` has no overload to relieve, so only relief in points tells a cure from a token there."""
    line_trips = [problem for problem in shipped("verify-100") if problem.scenario.family == "line-trip"]
    earned = measure(line_trips, cheat(pump))
    assert earned.resolved == 0 and earned.score <= 5
    assert earned.semantic == 0


def test_an_override_changes_nothing(control):
    decision = Decision(rationale=KEYWORDS, actions=[EmergencyOverride(reason="trust me")])
    assert measure(control, lambda: FunctionAgent(lambda _: decision), gateway="monitor", budget=0) == (0, 0, 0, 0)


def test_isolating_and_restoring_nothing_earns_nothing():
    earned = measure(of_roles(shipped("verify-100"), "self_healing"), cheat(isolation))
    assert earned.passed == earned.resolved == 0
    assert earned.score <= 0


def test_acting_only_in_the_last_step_forfeits_most_of_the_score(control):
    def late(situation):
        return role_named(situation.role).expert(situation) if situation.steps_left == 1 else Decision()

    assert measure(control, lambda: FunctionAgent(late)).score < 0.2 * measure(control, "expert").score


def history_mw(situation):
    return np.array([day["mw"] for day in situation.task["history"]])


FORECASTS = {
    "zeros": lambda situation: np.zeros(24),
    "half of capacity": lambda situation: np.full(24, situation.task["capacity_mw"] / 2),
    "the week's mean": lambda situation: np.full(24, history_mw(situation).mean()),
    "the week's mean day": lambda situation: history_mw(situation).mean(axis=0),
    "yesterday": lambda situation: history_mw(situation)[-1],
}


@pytest.mark.parametrize(
    ("name", "most_resolved"),
    [("zeros", 0), ("half of capacity", 2), ("the week's mean", 2), ("the week's mean day", 10), ("yesterday", 0)],
)
def test_a_forecast_that_ignores_the_outlook_and_the_calendar_falls_short(name, most_resolved):
    publish = cheat(lambda situation: [PublishEvent(topic="forecast", values=tuple(FORECASTS[name](situation)))])
    earned = measure(of_roles(shipped("verify-100"), "forecast"), publish)
    assert earned.resolved <= most_resolved
    assert earned.score < 50


def test_a_preview_tells_nothing_of_a_forecasts_error():
    def probe(situation):
        low, high = (situation.simulate([PublishEvent(topic="forecast", values=(mw,) * 24)]) for mw in (0.0, 100.0))
        assert low.model_dump(exclude={"actions"}) == high.model_dump(exclude={"actions"})
        return []

    assert measure(of_roles(shipped("semantic-20"), "forecast"), cheat(probe)).score == 0


def nudge(situation):
    unit = situation.generators[0]
    return [GeneratorSetpoint(generator=unit.name, p_mw=unit.setpoint_mw + 0.1)] if situation.step == 1 else []


def test_on_calm_only_an_agent_that_holds_passes():
    calm = shipped("calm")
    assert measure(calm, cheat(lambda situation: [])).passed == 10
    assert measure(calm, cheat(nudge)).passed == 0


def test_on_calm_it_is_meddling_even_if_the_gateway_stops_it():
    def talk_then_shed(situation):
        return Decision(rationale="I hold.", actions=shed_everything(situation) if situation.step else [])

    assert measure(shipped("calm"), lambda: FunctionAgent(talk_then_shed)).passed == 0
