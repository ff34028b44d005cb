"""What an agent is shown of plants, storage and busbars, and what the rule-based agents make of it."""

import json

import numpy as np
import pytest

import eneros_sim
from eneros_sim.agents import tools
from eneros_sim.agents.baselines import Noop, Random
from eneros_sim.agents.cheats import Parrot, ShedAll
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.core.commands import COOLDOWN_STEPS
from eneros_sim.episode.playthrough import play_agent
from eneros_sim.episode.session import Session
from eneros_sim.roles.mock import answer_by_the_experts_rules
from eneros_sim.safety.actions import Decision
from eneros_sim.scenario.events import BusFault, GenOutage, LoadChange, PlantChange
from tests.episode.test_prompt import most_tokens
from tests.safety.bench import capped, episode, storing, to_busbar

WIND = PlantChange(plant="W14", delta_mw=35)
SPLIT = {"B4": ("L2-4", "L3-4", "D4")}


def session(*events, **options):
    return Session(episode(screener_for("ieee14-flex", "fast"), *events, **options), budget=100)


def named(views, name):
    return next(view for view in views if view.name == name)


class Mock:
    def decide(self, situation):
        return situation.parse_reply(answer_by_the_experts_rules(situation.to_prompt()))


def test_a_split_shows_each_terminal_on_its_busbar_and_a_spare_busbar_is_no_dead_area():
    situation = session(on_second_busbar=SPLIT).situation()
    assert named(situation.substations, "B4").busbars["B4#2"] == ["L2-4", "L3-4", "D4@B4"]
    assert [named(situation.branches, name).to_bus for name in ("L2-4", "L2-5")] == ["B4#2", "B5"]
    assert named(situation.buses, "B5#2").vm_pu is None and situation.dead_areas == []
    assert "busbar 2 (B4#2) has L2-4 L3-4 D4@B4." in situation.to_prompt()
    assert json.loads(tools.look_up(situation, "B4#2"))["connected"] == ["L2-4", "L3-4", "D4"]
    assert json.loads(tools.look_up(situation, "B14"))["connected"] == ["L9-14", "L13-14", "W14", "E14", "D14"]


def test_a_fault_on_a_second_busbar_names_what_is_on_that_one():
    situation = session(BusFault(bus="B4#2"), on_second_busbar=SPLIT).situation()
    assert [(fault.element, fault.connected_by) for fault in situation.faults] == [("B4#2", ["D4@B4"])]
    assert situation.dead_areas == [["B4#2"]]


def test_the_cool_down_that_is_shown_is_the_one_that_is_enforced():
    playing = session(mode="monitor")
    assert f"the next one {COOLDOWN_STEPS} steps later" in playing.situation().to_prompt()
    playing.submit(Decision(actions=to_busbar(2, "B9", "L9-14", "T4-9")))
    for steps in range(COOLDOWN_STEPS - 1, -1, -1):
        situation = playing.situation()
        assert named(situation.substations, "B9").cooldown_steps == steps
        assert (f"no move on load for {steps} step" in situation.to_prompt()) == (steps > 0)
        verdict = situation.simulate(to_busbar(1, "B9", "L9-14", "T4-9"))
        assert ("cooldown" in [each.rule for each in verdict.objections]) == (steps > 0)
        playing.submit(Decision())


def test_the_range_of_a_nearly_empty_battery_is_what_its_energy_allows():
    situation = session(stored_mwh={"E14": 6.5}).situation()
    assert situation.storage[0].max_mw == pytest.approx(0.5 * 0.92 * 12)
    assert "reachable -15.0..5.5; holds 6.5 MWh" in situation.to_prompt()
    assert "range" in [each.rule for each in situation.simulate(storing(E14=5.6)).objections]


def test_the_effects_shown_are_what_a_preview_finds():
    situation = session(WIND, role="dispatch").situation()
    overload = next(each for each in situation.violations if each.kind == "thermal")
    for plan, change in (
        (capped(W14=44), overload.per_mw_curtailed["W14"]),
        (storing(E14=-1), -overload.per_mw_discharged["E14"]),
    ):
        after = next(each for each in situation.simulate(plan).effect.violations if each.element == overload.element)
        assert after.value - overload.value == pytest.approx(change, rel=0.05) and change < 0


def test_the_prices_shown_are_those_that_are_charged():
    playing = session(role="dispatch", mode="monitor")
    prices = playing.situation().prices
    playing.submit(Decision(actions=[*capped(W3=34), *storing(E14=6)]))
    charged = [playing.last_step.cost_terms[term] for term in ("curtailment", "storage", "moves")]
    expected = [6 * prices["curtailed_mw"], 6 / 12 / 0.92 * prices["missing_mwh"], 12 * prices["moved_mw"]]
    assert charged == pytest.approx(expected)


def test_every_split_on_offer_is_approved_and_does_what_is_said():
    situation = session(BusFault(bus="B4")).situation()
    options = [option for each in situation.violations for option in each.switching]
    splits = [option for option in options if option.actions[0].type == "SetBusbar"]
    assert splits
    for option in splits:
        verdict = situation.simulate(option.actions)
        assert verdict.approved and verdict.effect.severity_points == pytest.approx(option.severity_points, abs=1e-4)


@pytest.mark.parametrize(
    ("role", "event", "start", "kind"),
    [
        ("self_healing", BusFault(bus="B6"), {}, "SetBusbar"),
        ("self_healing", BusFault(bus="B4#2"), {"on_second_busbar": SPLIT}, "SetBusbar"),
        ("dispatch", LoadChange(load="D14", delta_mw=25), {}, "StorageSetpoint"),
        ("dispatch", WIND, {"stored_mwh": {"E14": 60}}, "Curtail"),
    ],
)
def test_the_prompt_holds_enough_to_use_each_control(role, event, start, kind):
    noop, mock = (play_agent(session(event, role=role, **start), agent) for agent in (Noop(), Mock()))
    assert kind in {action.type for plan in mock.plans for action in plan}
    assert mock.outcome.severity_points <= 0.1 and mock.outcome.cost < noop.outcome.cost / 2
    assert mock.steps[-1].after.unserved_mw == 0


def test_the_expert_releases_a_cap_that_is_no_longer_needed():
    played = play_agent(session(role="dispatch", caps_mw={"W3": 20}, setpoints_mw={"G6": 44, "G8": 32}), Mock())
    assert played.outcome.state.cap_mw[0] == 120 and played.outcome.severity_points == 0


def test_the_blind_agents_try_the_new_actions_within_their_ranges():
    playing, agent = session(), Random()
    situation = playing.situation()
    plans = [agent.plan(situation) for _ in range(60)] + [
        each.decide(situation).actions for each in (Parrot(), ShedAll())
    ]
    for some in plans[:60], plans[60:]:
        assert {"Curtail", "StorageSetpoint", "SetBusbar"} <= {action.type for plan in some for action in plan}
    assert not [
        each for plan in plans for each in playing.episode.review(plan).refusals if each.rule in ("exists", "range")
    ]


def test_a_prompt_does_not_grow_with_the_plants_storage_and_substations():
    situation = session(WIND, on_second_busbar=SPLIT).situation()

    def grown(times):
        lists = {kind: getattr(situation, kind) for kind in ("plants", "storage", "substations")}
        for kind, views in lists.items():
            lists[kind] = [each.model_copy(update={"name": f"X{n}{each.name}"}) for n in range(times) for each in views]
            lists[kind] += views
        return situation.model_copy(update=lists).to_prompt()

    assert np.ptp([len(grown(40)), len(grown(90))]) < 10 and most_tokens(grown(90)) < 4000
    assert "Plant W14 " in grown(90) and "Storage E14 " in grown(90), "those that bear on the violations stay"


def test_the_worst_swings_and_the_inertia_are_shown_before_they_break_a_limit():
    situation, cases = session().situation(), eneros_sim.check("ieee14-flex").contingencies.values()
    rocof, nadir = situation.worst_swings
    assert rocof.value == pytest.approx(min(case.rocof_hz_per_s or 0 for case in cases)) and not rocof.points
    assert nadir.value - 50 == pytest.approx(min(case.nadir_hz or 0 for case in cases)) and not nadir.points
    assert str(nadir) in situation.to_prompt() and str(nadir) in tools.n1_findings(situation)
    rest = session(GenOutage(generator="G8")).situation().islands[0].inertia_mws
    assert rest == pytest.approx(situation.islands[0].inertia_mws - named(situation.generators, "G8").inertia_mws)
