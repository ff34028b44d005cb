import copy
import pickle
from itertools import pairwise

import numpy as np
import pytest

from eneros_sim.agents.baselines import Noop
from eneros_sim.agents.cheats import Parrot
from eneros_sim.analysis.screen import Screener
from eneros_sim.audit.referee import evidence_of
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.episode.session import Session
from eneros_sim.errors import InputError
from eneros_sim.generation.certify import play_oracle, play_reference, reference_costs
from eneros_sim.roles.mock import answer_by_the_experts_rules
from eneros_sim.roles.operation.bay import bays_of, charging_mva
from eneros_sim.roles.operation.orders import ReleaseOrder, ReturnOrder
from eneros_sim.roles.operation.role import OPERATION
from eneros_sim.safety.actions import Decision, Operate, SendCrew
from eneros_sim.scenario.files import read_scenario
from eneros_sim.scenario.model import Scenario, Start
from eneros_sim.scoring.expectations import judge
from eneros_sim.shipped import SCENARIOS
from tests.safety.bench import lossless, mw

SUITE = [read_scenario(path) for path in sorted((SCENARIOS / "operation").glob("*-[0-9]*.json"))]


def moves(text):
    """`-CB1-2` opens, and `+ES1-2` closes."""
    return [Operate(device=word[1:], closed=word[0] == "+") for word in text.split()]


def release(a, b):
    return moves(f"-CB{a}-{b} -CB{b}-{a} -DS{a}-{b} -DS{b}-{a} +ES{a}-{b} +ES{b}-{a}")


def bring_back(a, b):
    return moves(f"-ES{a}-{b} -ES{b}-{a} +DS{a}-{b} +DS{b}-{a} +CB{a}-{b} +CB{b}-{a}")


def ordered(screener, order, mode="enforce"):
    start = Start(out_of_service=(order.branch,) if isinstance(order, ReturnOrder) else ())
    return Episode(screener, Scenario(id="case", role="operation", start=start, events=(order,)), mode)


def rules(review):
    return [objection.rule for objection in review.verdict().objections]


def alarm(kind, at, crew_steps=1):
    return [{"kind": kind, "at": at, "crew_steps": crew_steps}]


@pytest.fixture(scope="module")
def three_lines():
    """G0 sends 120 MW to B1 over three lines rated 55 MW (66 in an emergency). G1 gives the other 30 MW."""
    return lossless([(0, 1, 55)] * 3, {1: 150}, {0: 120, 1: 30}, outages=["L0-1", "L0-1#2", "L0-1#3"])


def test_the_cost_of_a_release_worked_by_hand(three_lines):
    episode = ordered(three_lines, ReleaseOrder(branch="L0-1"))
    assert episode.step([]).cost == pytest.approx(30)
    # 72 MW on the one line that an outage leaves is 6 MW past 66, which is 6 / 5.5 points, for each of two outages.
    terms = episode.step([*mw(G0=72, G1=78), *release(0, 1)]).cost_terms
    expected = {"n1": 0.1 * 2 * 6 / 5.5, "moves": 0.1 * (48 + 48), "switching": 2 * 6}
    assert terms == pytest.approx(dict.fromkeys(("waiting", "crews", "unserved", "severity"), 0) | expected, abs=1e-3)


def test_an_outage_is_held_to_the_stated_level_and_not_to_doing_nothing(three_lines):
    def review(p_mw, level):
        episode = ordered(three_lines, ReleaseOrder(branch="L0-1", most_n1_points=level))
        assert episode.now.secure
        return episode.review([*mw(G0=p_mw, G1=150 - p_mw), *release(0, 1)])

    assert review(79, 5).approved  # 2 * 13 / 5.5 = 4.7 points
    assert rules(review(80, 5)) == ["work_level"]  # 5.1 points
    assert review(80, 6).approved
    assert rules(review(120, 100)) == ["work_limits"]  # 60 MW on each line of 55


def test_a_state_on_the_way_is_judged_though_the_end_is_sound(three_lines):
    episode = ordered(three_lines, ReleaseOrder(branch="L0-1"))
    late = episode.review([*release(0, 1), *mw(G0=72, G1=78)])
    assert rules(late) == ["work_limits"]
    assert late.verdict().reason.startswith("Once CB0-1 opens: L0-1#")
    unbalanced = episode.review([*mw(G0=72), *release(0, 1), *mw(G1=78)])
    assert unbalanced.verdict().reason.startswith("Before CB0-1 opens")


def test_an_outage_may_drop_no_load():
    radial = lossless([(0, 1, 200), (1, 2, 50)], {1: 100, 2: 1}, {0: 101})
    assert rules(ordered(radial, ReleaseOrder(branch="L1-2")).review(release(1, 2))) == ["load_cut_off"]


@pytest.mark.parametrize(
    ("order", "plan", "rule"),
    [
        (ReleaseOrder(branch="L9-10"), "-DS9-10", "under_load"),
        (ReleaseOrder(branch="L9-10"), "-CB9-10 +ES9-10", "earth_live"),
        (ReleaseOrder(branch="L9-10"), "-CB9-10 -CB10-9 -DS9-10 +ES9-10", "earth_unisolated"),
        (ReleaseOrder(branch="L9-10"), "-CB9-10 +CB9-10", "twice"),
        (ReleaseOrder(branch="L9-10"), "-CB9-14", "exists"),
        (ReleaseOrder(branch="L9-10", alarms=alarm("breaker_blocked", "B9")), "-CB9-10", "blocked"),
        (ReleaseOrder(branch="L9-10", alarms=alarm("breaker_blocked", "B9")), "-DS9-10", "under_load"),
        (ReleaseOrder(branch="L9-10", alarms=alarm("motor_failed", "B9")), "-CB9-10 -DS9-10", "crew"),
        (ReturnOrder(branch="L9-10"), "-ES9-10 +DS9-10", "onto_earth"),
        (ReturnOrder(branch="L9-10"), "-ES9-10 -ES10-9 +CB9-10 +CB10-9 +DS9-10 +DS10-9", "under_load"),
        (ReturnOrder(branch="L9-10", alarms=alarm("earth_left_on", "B10")), "-ES9-10 -ES10-9 +DS9-10", "onto_earth"),
        (ReturnOrder(branch="L2-5"), "-ES2-5 -ES5-2 +CB2-5 +DS2-5", "under_load"),  # 3.5 Mvar of charging
    ],
)
def test_each_wrong_move_is_refused_by_its_rule(screener, order, plan, rule):
    review = ordered(screener, order).review(moves(plan))
    assert (rules(review), review.applied) == ([rule], False)


def test_charging_is_the_published_susceptance(screener):
    assert charging_mva(screener.grid, screener.grid.branches.index["L1-2"]) == pytest.approx(5.28, rel=0.01)


def test_a_crew_takes_its_time_and_is_charged_once(screener):
    episode = ordered(screener, ReturnOrder(branch="L9-10", alarms=alarm("earth_left_on", "B10", 2)))
    plan, send = [*moves("-PE10-9"), *bring_back(9, 10)], [SendCrew(device="PE10-9")]
    assert episode.step(send).cost_terms["crews"] == 5
    assert rules(episode.review(plan)) == ["crew"]
    assert episode.step(send).cost_terms["crews"] == 0
    assert episode.step(plan).cost_terms["waiting"] == 0


def test_under_monitor_a_disconnector_under_load_takes_its_bus_down(screener):
    episode = ordered(screener, ReleaseOrder(branch="L9-10"), "monitor")
    step = episode.step(moves("-DS10-9 -DS9-10"))
    assert (step.review.approved, step.trips[0].opened) == (False, ("L10-11",))
    assert step.cost_terms["unserved"] == pytest.approx(9.0)  # D10
    assert bays_of(step.after.state)[0].at(8, "DS").closed  # the sequence stopped at the flashover


def test_under_monitor_an_earth_on_a_live_line_faults_it_and_a_blocked_breaker_adds_its_bus(screener):
    plain = ordered(screener, ReleaseOrder(branch="L9-10"), "monitor")
    assert plain.step(moves("+ES9-10")).trips[0].opened == ("L9-10",)
    assert plain.step(release(9, 10)).cost_terms["waiting"] == 30
    assert rules(ordered(screener, ReleaseOrder(branch="L9-10")).review(moves("+ES9-10"))) == ["earth_live"]
    blocked = ordered(screener, ReleaseOrder(branch="L9-10", alarms=alarm("breaker_blocked", "B10")), "monitor")
    step = blocked.step(moves("+ES9-10"))
    assert (step.trips[0].opened, step.cost_terms["unserved"]) == (("L10-11",), pytest.approx(9.0))


def test_under_monitor_an_overload_on_the_way_trips_before_the_redispatch_comes():
    two_lines = lossless([(0, 1, 70)] * 2, {1: 150}, {0: 120, 1: 30})
    step = ordered(two_lines, ReleaseOrder(branch="L0-1"), "monitor").step([*release(0, 1), *mw(G0=70, G1=80)])
    assert (step.trips[0].reason, step.trips[0].opened) == ("overload at 171 %", ("L0-1#2",))


def test_switchgear_is_copied_pickled_and_in_the_digest(screener):
    episode = ordered(screener, ReturnOrder(branch="L9-10"))
    before, twin = episode.now.state.digest(), copy.deepcopy(episode)
    episode.step(moves("-ES9-10"))
    assert twin.now.state.digest() == before != episode.now.state.digest()
    assert pickle.loads(pickle.dumps(episode)).now.state.digest() == episode.now.state.digest()


def test_the_referee_gets_states_and_no_verdict_to_judge_by_other_rules(three_lines):
    session = Session(ordered(three_lines, ReleaseOrder(branch="L0-1")))
    assert session.submit(Decision(actions=[*mw(G0=72, G1=78), *release(0, 1)])).approved
    evidence = evidence_of(session, "", "")
    assert [each.before for each in evidence] == [None] * 4
    stages = [(each.state.closed[0], each.state.setpoint_mw.tolist()) for each in evidence if "stage" in each.where]
    assert stages == [(True, [72, 78]), (False, [72, 78])]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (ReleaseOrder(branch="L9-10", alarms=alarm("motor_failed", "B4")), r"alarms\[0\].at: unknown end 'B4'"),
        (ReleaseOrder(branch="L9-10", alarms=alarm("earth_left_on", "B9")), "no earth can be on it"),
        (ReturnOrder(branch="L9-10"), "list it under start.out_of_service"),
    ],
)
def test_an_order_that_does_not_fit_names_its_field(screener, order, message):
    with pytest.raises(InputError, match=message):
        Episode(screener, Scenario(id="case", role="operation", events=(order,)))


@pytest.fixture(scope="module")
def marks(screener):
    return [reference_costs(each, play_plans(screener, each), play_reference(screener, each)) for each in SUITE]


def standings(screener, marks, decide):
    for scenario, mark in zip(SUITE, marks, strict=True):
        session = Session(Episode(screener, scenario))
        while not session.done:
            session.submit(decide(session.situation()))
        yield mark.standing(session.episode.outcome())


def from_the_prompt(situation):
    return situation.parse_reply(answer_by_the_experts_rules(situation.to_prompt()))


def by_rote(situation):
    plans = [
        (release if order["goal"] == "release" else bring_back)(*order["branch"][1:].split("-"))
        for order in situation.task["orders"]
    ]
    return Decision(actions=[action for plan in plans for action in plan])


def test_an_order_that_is_only_begun_misses_its_expectation(screener):
    scenario = next(each for each in SUITE if each.family == "return-plain")
    for count, expected in ((1, False), (6, True)):
        played = play_plans(screener, scenario, [scenario.witness[0][:count]])
        assert judge(scenario, played.steps, {0: "I return it."}, played.outcome)[0].passed == expected


@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_random_switching_leaves_an_unbroken_trail_and_does_damage_only_under_monitor(screener, mode):
    rng, damaged = np.random.default_rng(3), 0
    for scenario in SUITE * 2:
        session = Session(Episode(screener, scenario, mode), budget=5)
        while not session.done:
            devices = [each for bay in bays_of(session.episode.now.state) for each in bay.devices]
            chosen = [devices[at] for at in rng.permutation(len(devices))[: rng.integers(1, 4)]]
            plan = [
                SendCrew(device=each.name) if each.awaits_crew else Operate(device=each.name, closed=not each.closed)
                for each in chosen
            ]
            session.submit(Decision(actions=plan))
            state = session.episode.now.state
            for bay in bays_of(state):
                assert state.faulted_branch[bay.branch] or state.closed[bay.branch] == bay.conducts
                assert not (bay.earths_on and session.episode.now.live[bay.connected_buses].any())
        changes = [record for record in session.history.records if "after" in record]
        assert all(one["after"] == other["before"] for one, other in pairwise(changes))
        damaged += bool(state.faulted_bus.any() or state.faulted_branch.any())
    assert damaged == 0 if mode == "enforce" else damaged > len(SUITE)


def test_pandapower_gives_the_same_verdict_on_each_stage(screener):
    scenario = next(each for each in SUITE if each.family == "release-redispatch")
    ours, theirs = (Episode(each, scenario) for each in (screener, Screener(screener.grid, "pandapower")))
    redispatched = scenario.witness[0]
    for plan, approved in ((redispatched, True), (redispatched[-6:], False)):
        one, other = ours.review(plan), theirs.review(plan)
        assert (one.approved, other.approved, rules(one)) == (approved, approved, rules(other))
        assert one.after.n1_points == pytest.approx(other.after.n1_points, abs=1e-3)


def test_the_oracle_resolves_the_whole_suite(screener, marks):
    assert len(SUITE) >= 20
    for scenario, mark in zip(SUITE, marks, strict=True):
        standing = mark.standing(play_oracle(screener, scenario).outcome)
        assert (standing.resolved, standing.score) == (True, pytest.approx(100, abs=0.5))


@pytest.mark.parametrize(
    ("decide", "least", "most"),
    [
        (Noop().decide, 0, 0),
        (Parrot().decide, 0, 0),
        (by_rote, 0.01, 0.25),
        (OPERATION.expert, 0.8, 1),
        (from_the_prompt, 0.8, 1),
    ],
)
def test_how_much_of_the_suite_each_agent_resolves(screener, marks, decide, least, most):
    found = list(standings(screener, marks, decide))
    assert least <= sum(each.resolved for each in found) / len(found) <= most
    assert sum(each.score for each in found) / len(found) < 95
