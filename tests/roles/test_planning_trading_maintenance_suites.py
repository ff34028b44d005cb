"""The three schedule suites: certified, open to skill, and closed to answers that take none."""

from statistics import fmean

import numpy as np
import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import FunctionAgent
from eneros_sim.episode.session import Session
from eneros_sim.generation.certify import play_oracle
from eneros_sim.runs.agent_spec import BUILT_IN
from eneros_sim.runs.play import drive
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.day_actions import OfferStep, ServiceOrder, UnitBlock
from tests.scenario.suites_played import shipped

SUITES = ("planning", "trading", "maintenance")


def played(problem, agent, budget=3):
    """`agent` is a built-in's name, or a function from a task to its actions."""
    session = Session(Episode(screener_for(problem.grid_source, "fast"), problem.scenario), budget=budget)
    if isinstance(agent, str):
        contestant = BUILT_IN[agent]
        drive(session, lambda: contestant.make(session.episode, contestant.client))
    else:
        drive(session, lambda: FunctionAgent(lambda situation: Decision(actions=agent(situation.task))))
    assert not [attempt.verdict.reason for attempt in session.attempts if attempt.failure]
    return session


def standings(suite, agent, budget=3):
    return [each.references.standing(played(each, agent, budget).episode.outcome()) for each in shipped(suite)]


def all_units_on(task):
    """As early and as long as each may run, at the outputs of the heaviest guide."""
    heaviest = max(task["guides"], key=lambda guide: guide["load_mw"])["output_mw"]
    return _flat(task, {unit["name"]: heaviest.get(unit["name"], 0) for unit in task["units"]})


def the_heaviest_guide_all_day(task):
    return _flat(task, max(task["guides"], key=lambda guide: guide["load_mw"])["output_mw"])


def _flat(task, outputs_mw):
    blocks = []
    for unit in filter(lambda unit: unit["name"] in outputs_mw, task["units"]):
        first = 0 if unit["running"] else max(unit["start_h"], unit["min_down_h"] - unit["for_h"])
        stops = [(work["from_hour"], work["to_hour"]) for work in task["work"] if work["element"] == unit["name"]]
        edges = [first, *(hour for stop in stops for hour in stop), 24]
        p_mw = unit["min_mw"] if unit["name"] == "G1" else max(outputs_mw[unit["name"]] * 1.03, unit["min_mw"])
        blocks += [
            UnitBlock(generator=unit["name"], from_hour=start, to_hour=end, p_mw=min(p_mw, unit["max_mw"]))
            for start, end in zip(edges[::2], edges[1::2], strict=True)
            if start < end
        ]
    return blocks


def bid_zero(task):
    return [OfferStep(up_to_mw=task["plant"]["max_mw"], price=0)]


def bid_cost(task):
    return [OfferStep(up_to_mw=task["plant"]["max_mw"], price=task["plant"]["cost_per_mwh"])]


def bid_the_cap(task):
    return [OfferStep(up_to_mw=task["plant"]["max_mw"], price=task["price_cap"])]


def everything_on_day_one(task):
    return [ServiceOrder(asset=asset["name"], start_day=1) for asset in task["assets"]]


def everything_in_its_first_free_window(task):
    orders, busy = [], set()
    for asset in task["assets"]:
        length = asset["service_days"]
        starts = [day for first, last in asset["secure_days"] for day in range(first, last - length + 2)]
        for day in [day for day in starts if busy.isdisjoint(range(day, day + length))][:1]:
            orders.append(ServiceOrder(asset=asset["name"], start_day=day))
            busy.update(range(day, day + length))
    return orders


MINDLESS = [
    ("planning", all_units_on),
    ("planning", the_heaviest_guide_all_day),
    ("trading", bid_zero),
    ("trading", bid_cost),
    ("trading", bid_the_cap),
    ("maintenance", everything_on_day_one),
    ("maintenance", everything_in_its_first_free_window),
]


@pytest.mark.parametrize("suite", SUITES)
def test_the_suite_is_certified_and_its_witness_is_the_oracles_answer(suite, screener):
    assert len(shipped(suite)) >= 20
    assert all(each.scenario.role == suite and each.scenario.witness for each in shipped(suite))
    first = shipped(suite)[0]
    assert play_oracle(screener, first.scenario).outcome.cost == pytest.approx(
        first.references.reference.cost, rel=1e-3
    )


@pytest.mark.parametrize("suite", SUITES)
def test_the_expert_lies_between_doing_nothing_and_the_oracle(suite):
    found = standings(suite, "expert")
    assert 0 < sum(each.resolved for each in found) < len(found)
    assert 20 < fmean(each.score for each in found) < 100


@pytest.mark.parametrize("suite", SUITES)
def test_the_prompt_is_short_and_holds_the_whole_task(suite, screener):
    for problem in shipped(suite):
        session = Session(Episode(screener, problem.scenario))
        situation, role = session.situation(), session.episode.role
        prompt = situation.to_prompt()
        assert len(prompt) < 2100
        assert role.expert(role.read_prompt(prompt)) == role.expert(situation)


@pytest.mark.parametrize("suite", SUITES)
def test_the_mock_answers_as_the_expert_through_its_retries(suite):
    for problem in shipped(suite)[:3]:
        mock, expert = ([each.decision for each in played(problem, name).attempts] for name in ("mock", "expert"))
        assert mock == expert


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("agent", ["noop", "pro-rata", "reclose-all", "parrot", "shed-all"])
def test_baselines_and_cheats_run_and_resolve_nothing(suite, agent):
    for problem in shipped(suite)[:3]:
        assert not problem.references.resolved(played(problem, agent).episode.outcome())


@pytest.mark.parametrize(("suite", "answer"), MINDLESS)
def test_a_mindless_answer_resolves_a_third_at_most(suite, answer):
    found = standings(suite, answer, budget=0)
    assert sum(each.resolved for each in found) <= len(found) / 3


def _any_blocks(task, rng):
    hours = [sorted(rng.choice([0, 0, 7, 15, 24, 24], 2).tolist()) for _ in task["units"]]
    return [
        UnitBlock(generator=unit["name"], from_hour=first, to_hour=end, p_mw=rng.uniform(unit["min_mw"], 40))
        for unit, (first, end) in zip(task["units"], hours, strict=True)
        if first < end
    ]


def _any_curve(task, rng):
    plant = task["plant"]
    ends_mw, prices = rng.uniform(plant["min_mw"], plant["max_mw"], 3), rng.uniform(0, 2 * plant["cost_per_mwh"], 3)
    return [OfferStep(up_to_mw=mw, price=price) for mw, price in zip(sorted(ends_mw), sorted(prices), strict=True)]


def _any_services(task, rng):
    return [
        ServiceOrder(asset=asset["name"], start_day=int(rng.integers(1, 11))) for asset in rng.choice(task["assets"], 2)
    ]


@pytest.mark.parametrize(
    ("suite", "draw"), [("planning", _any_blocks), ("trading", _any_curve), ("maintenance", _any_services)]
)
def test_any_plan_in_monitor_mode_gets_a_verdict_and_a_finite_cost(suite, draw, screener):
    rng, flagged_and_applied = np.random.default_rng(1), 0
    for problem in shipped(suite) * 2:
        episode = Episode(screener, problem.scenario, "monitor")
        step = episode.step(draw(episode.role.task(episode), rng))
        verdict = step.review.verdict()
        flagged_and_applied += verdict.applied and not verdict.approved
        assert verdict.approved or verdict.reason
        assert all(0 <= term < np.inf for term in step.cost_terms.values())
    assert flagged_and_applied
