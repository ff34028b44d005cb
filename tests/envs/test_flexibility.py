"""The numeric environments on a grid with plants, storage and second busbars."""

import json
import warnings
from datetime import date

import gymnasium
import numpy as np
import pytest

from eneros_sim import Decision, PolicyAgent
from eneros_sim.agents.restoration import reclosures
from eneros_sim.envs.encoder import shown_in
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.scenario.recorded_days import recorded_dates
from tests.envs.playing import DISPATCH, SWITCHING
from tests.envs.test_numeric import FLEX, made, plan_for
from tests.episode.test_prompt import most_tokens
from tests.safety.bench import to_busbar

SPLIT = "B9: L9-14 T4-9 apart"
LATE = {"type": "LoadChange", "delta_mw": 1, "step": 5}


def allowed(env):
    return {name for name, mask in zip(env.controls.names, env.action_masks(), strict=True) if mask}


def step(env, name):
    observation, *_, info = env.step(env.controls.names.index(name))
    return {part: observation[at] for part, at in env.encoder.parts.items()}, info


def test_a_plants_entry_is_a_share_of_its_capacity_and_a_batterys_of_its_power(tmp_path):
    env = made(tmp_path, DISPATCH, LATE, on=FLEX, start={"stored_mwh": {"E14": 7}}, gateway="monitor")
    assert env.controls.names[5:] == ("W3", "PV12", "W14", "E14")
    observation, *_ = env.step([0] * 5 + [-0.1, -1, 0, 0.4])
    assert env.now.state.cap_mw == pytest.approx([40 - 12, 0, 45])
    assert observation[env.encoder.parts["curtailed"]] == pytest.approx([0.1, 0.2, 0])
    assert env.now.state.stored_mwh == pytest.approx(7 - 6 / 12 / 0.92)
    assert observation[env.encoder.parts["missing"]] == pytest.approx(6 / 12 / 0.92 / 15)
    assert env.step([0] * 5 + [0.05, 0.5, 0, 1])[4]["applied"]
    assert env.now.state.cap_mw == pytest.approx([34, 30, 45]), "a plant that is to give all it can is released"
    assert env.now.state.stored_mwh == pytest.approx(6)


def test_a_split_shows_in_the_observation_and_is_masked_until_it_has_cooled_down(tmp_path):
    env = made(tmp_path, SWITCHING, LATE, on=FLEX, gateway="monitor")
    assert SPLIT in allowed(env) and not {"B9: merged", "B9: off its fault"} & allowed(env)
    parts, info = step(env, SPLIT)
    assert info["cost_terms"]["switching"] == 4 and parts["busbar"].sum() == 2
    assert parts["cooldown"] == pytest.approx([0, 0, 0, 0, 2 / 3]) and parts["dead_bus"].tolist() == [0] * 18 + [-1]
    for _ in range(2):
        assert not [name for name in allowed(env) if name.startswith("B9:")]
        step(env, "hold")
    assert "B9: merged" in allowed(env) and SPLIT not in allowed(env)
    assert not step(env, "B9: merged")[0]["busbar"].any()


def test_an_arrangement_takes_its_mirror_image_where_that_is_fewer_moves(tmp_path):
    start = {"on_second_busbar": {"B9": ["L9-10", "L9-14", "T4-9", "T7-9", "D9"]}}
    env = made(tmp_path, SWITCHING, LATE, on=FLEX, start=start)
    assert plan_for(env, env.controls.names.index(SPLIT)) == to_busbar(1, "B9", "L9-14", "T4-9")
    assert "B9: merged" not in allowed(env)


@pytest.mark.parametrize("bus", ["B4", "B9"])
def test_one_action_leaves_a_faulted_busbar_and_restores_its_load(tmp_path, bus):
    env = made(tmp_path, SWITCHING, {"type": "BusFault", "bus": bus}, on=FLEX)
    assert [name for name in allowed(env) if name.startswith(f"{bus}:")] == [f"{bus}: off its fault"]
    _, info = step(env, f"{bus}: off its fault")
    assert info["approved"] and info["unserved_mw"] == 0 and env.now.state.branch_closed.all()
    assert not [name for name in allowed(env) if name.startswith(f"{bus}:")]


def test_the_kernels_decide_every_split_alone_and_as_the_gateway_does(tmp_path):
    env = made(tmp_path, SWITCHING, {"type": "LineTrip", "line": "L2-4"}, on=FLEX)
    choices = np.array([at for at, name in enumerate(env.controls.names) if name.endswith("apart")])
    now = env.new_episodes([np.random.default_rng(0)] * len(choices)).now
    reviews = env.gateway.review_batch(now, env.controls.commands(choices, now.states))
    assert not reviews.in_full and 0 < reviews.approved.sum() < len(choices)
    assert reviews.approved.tolist() == [env.gateway.review(env.now, plan_for(env, at)).approved for at in choices]


@pytest.mark.parametrize("env_id", [DISPATCH, SWITCHING])
def test_a_policy_that_answers_to_every_entry_costs_as_an_agent_what_it_costs_here(env_id, cost_as_an_agent):
    env = gymnasium.make(env_id, grid=FLEX).unwrapped
    weights = np.random.default_rng(0).normal(size=(len(env.controls.names), *env.observation_space.shape))

    def policy(observation, action_masks=None):
        scores = weights @ observation
        return 0.02 * scores if action_masks is None else np.where(action_masks, scores, -np.inf).argmax()

    for seed in range(5):
        (observation, info), ends, cost = env.reset(seed=seed), (), 0.0
        while not any(ends):
            observation, reward, *ends, info = env.step(policy(observation, info.get("action_mask")))
            cost -= reward
        assert cost_as_an_agent(PolicyAgent(policy, env_id), env) == pytest.approx(cost)


@pytest.mark.parametrize("make", [gymnasium.make, lambda *given, **grid: gymnasium.make_vec(*given, 3, **grid)])
def test_an_environment_in_which_no_action_has_an_effect_says_so_once_and_runs(make):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        make(DISPATCH, grid=FLEX), make(SWITCHING, grid="ieee33")
        env = make(DISPATCH, grid="ieee33")
        env.reset(seed=0)
        env.step(env.action_space.sample())
    [said] = [str(each.message) for each in caught if "effect" in str(each.message)]
    assert "ieee33" in said and "Use EnerOS/Switching-v0" in said


def test_forecasts_repairs_and_planned_work_reach_the_policy_and_the_prompt_and_the_actual_future_does_not(tmp_path):
    def played(later_mw):
        events = [
            {"type": "LineTrip", "line": "L12-13", "duration_steps": 4},
            {"type": "BusFault", "bus": "B4#2", "duration_steps": 2},
            {"type": "PlannedOutage", "line": "L2-5", "start_step": 3, "duration_steps": 2},
        ]
        content = {"grid": FLEX, "role": "self_healing", "steps": 6, "events": events}
        content |= {"plant_profile_mw": {"W3": [40, 43] + [later_mw] * 4}, "load_forecast": {"D3": [1, 1] + [1.1] * 4}}
        content |= {"plant_forecast_mw": {"W3": [40, 46, 52, 58, 64, 70]}}
        (tmp_path / "ahead.json").write_text(json.dumps(content))
        env = gymnasium.make(SWITCHING, scenario=tmp_path / "ahead.json").unwrapped
        observations = [env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(5))]
        session, situations = Session(Episode(env.now.screener, env.scenario)), []
        for observation in observations:
            situations.append(session.situation())
            assert env.encoder.encode(*shown_in(env.grid, situations[-1]))[0] == pytest.approx(observation, abs=1e-6)
            session.submit(Decision())
        return {part: observations[1][at].tolist() for part, at in env.encoder.parts.items()}, situations[1].to_prompt()

    parts, prompt = played(30)
    assert played(90) == (parts, prompt)
    assert parts["available_forecast"][::3] == pytest.approx([6 / 120, 18 / 120, 24 / 120])
    assert parts["demand_forecast"] == pytest.approx([9.42 / 25.9] * 3)
    assert [*filter(None, parts["planned_work"] + parts["repair"])] == pytest.approx([1 / 2, 1 / 3, 1])
    assert "now and in 1, 3, 4 step(s)" in prompt and "\n  W3 43.0, 49.0, 61.0, 67.0\n" in prompt
    assert "\n  load 259.0, 268.4, 268.4, 268.4\n" in prompt
    assert "takes L2-5 out in 2 step(s), for 2." in prompt and "Work on L12-13 ends in 3 step(s)." in prompt


def test_a_day_on_rts73_is_one_of_its_own_from_the_split_and_its_prompt_is_short():
    env = gymnasium.make(SWITCHING, grid="rts73", day=True, split="test").unwrapped
    env.reset(seed=0)
    assert date.fromisoformat(env.scenario.id.removeprefix("day-")) in recorded_dates(env.grid, "test")
    situation = Session(Episode(env.now.screener, env.scenario)).situation()
    assert most_tokens(situation.to_prompt()) < 4000
    assert any(unit.stopped for unit in situation.generators) and not reclosures(situation)
    spurs = {unit.name: unit.spur for unit in situation.generators if unit.spur}
    assert spurs == {"G207": "L207-208", "G307": "L307-308"}
