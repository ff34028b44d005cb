"""The numeric environments on a grid with plants, storage and second busbars."""

import warnings

import gymnasium
import numpy as np
import pytest

from eneros_sim import PolicyAgent
from tests.envs.playing import DISPATCH, SWITCHING
from tests.envs.test_numeric import FLEX, made, plan_for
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
