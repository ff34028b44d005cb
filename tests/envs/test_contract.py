"""What holds for every registered environment."""

import copy
import json
import pickle

import gymnasium
import numpy as np
import pandapower
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import eneros_sim
from eneros_sim import InputError
from eneros_sim.grid.io.sources import shipped_grids
from tests.envs.playing import rest_of_episode, some_action

pytestmark = pytest.mark.parametrize("env_id", eneros_sim.ENVIRONMENTS)


def test_passes_gymnasiums_checker(env_id):
    check_env(gymnasium.make(env_id).unwrapped)


def test_a_seed_repeats_an_episode_exactly_and_another_does_not(env_id):
    env, other = gymnasium.make(env_id), gymnasium.make(env_id)
    other.reset(seed=99)
    first = [env.reset(seed=5), *rest_of_episode(env)]
    assert data_equivalence(first, [other.reset(seed=5), *rest_of_episode(other)], exact=True)
    assert not data_equivalence(first[0], env.reset(seed=6))


def test_a_reward_is_minus_the_cost_terms_and_the_horizon_truncates(env_id):
    env = gymnasium.make(env_id)
    env.reset(seed=1)
    results = rest_of_episode(env)
    assert all(info["cost"] == info["severity_points"] + info["n1_points"] for *_, info in results)
    assert all(reward == pytest.approx(-sum(info["cost_terms"].values())) for _, reward, _, _, info in results)
    assert results[-1][2:4] == (False, True)
    assert results[-1][4]["cost_terms"]["severity"] == pytest.approx(4 * results[-1][4]["severity_points"])
    with pytest.raises(gymnasium.error.ResetNeeded, match="over"):
        env.step(env.action_space.sample())


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_vector_gives_what_its_members_would(env_id, mode):
    singles = [gymnasium.make(env_id) for _ in range(2)]
    expected = [single.reset(seed=10 + at)[0] for at, single in enumerate(singles)]
    vector, rng = gymnasium.make_vec(env_id, 2, vectorization_mode=mode), np.random.default_rng(0)
    assert data_equivalence(list(vector.reset(seed=10)[0]), expected, exact=True)
    actions = [some_action(single, rng) for single in singles]
    observations, rewards, _, _, infos = vector.step(actions)
    for at, single in enumerate(singles):
        observation, reward, _, _, info = single.step(actions[at])
        assert data_equivalence(observations[at], observation, exact=True)
        assert (rewards[at], infos["approved"][at]) == (reward, info["approved"])
    assert any([vector.step(vector.action_space.sample())[3].any() for _ in range(26)])  # noqa: C419
    vector.close()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_episode_goes_on_alike_and_apart(env_id, clone):
    env = gymnasium.make(env_id)
    env.reset(seed=3)
    env.step(some_action(env, np.random.default_rng(1)))
    twin = clone(env)
    ahead = [*rest_of_episode(twin), twin.reset()]
    assert data_equivalence(ahead, [*rest_of_episode(env), env.reset()], exact=True)


@pytest.mark.parametrize("grid", shipped_grids())
def test_plain_runpp_solves_the_export_to_the_same_voltages_on_every_shipped_grid(env_id, grid):
    env = gymnasium.make(env_id, grid=grid)
    env.reset(seed=2)
    observation, *_ = env.step(some_action(env, np.random.default_rng(2)))
    assert observation in env.observation_space
    net = env.unwrapped.to_pandapower()
    pandapower.runpp(net, numba=False)
    ours = np.abs(env.unwrapped.now.flows().voltage_pu)
    assert net.res_bus.vm_pu.fillna(0).to_numpy() == pytest.approx(ours, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": "ieee15"}, "ieee15"),
        ({"engine": "quick"}, "unknown engine 'quick'"),
        ({"gateway": "off"}, "unknown gateway mode 'off'"),
        ({"split": "tset"}, "did you mean 'test'"),
        ({"suite": "semantic-21"}, "did you mean 'semantic-20'"),
        ({"suite": 20}, "suite: must be a name or a path"),
        ({"scenario": "nope"}, "scenario 'nope'"),
        ({"scenario": "missing.json"}, "missing.json"),
        ({"suite": "semantic-20", "grid": "ieee30"}, "these scenarios are on ieee14"),
        ({"suite": "semantic-20", "split": "test"}, "do not go with suite"),
        ({"contingencies": ["L1-3"]}, "contingencies: unknown branch or unit 'L1-3'"),
        ({"contingencies": ["D2@B2"], "suite": "semantic-20"}, "contingencies: unknown branch or unit"),
        ({"contingencies": "L1-2"}, "contingencies: must be a list of names"),
        ({"day": "no"}, "day: must be True or False"),
        ({"series": "missing.csv"}, "no such file"),
    ],
)
def test_a_bad_option_is_named(env_id, options, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(env_id, **options)


def test_a_malformed_action_raises_and_leaves_the_episode_as_it_was(env_id):
    env = gymnasium.make(env_id).unwrapped
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    for action in (None, np.nan, np.full(5, np.nan), np.full(5, np.inf), np.zeros(4), np.zeros((5, 1)), -1, 999, {}):
        with pytest.raises(InputError, match="action: must be") as raised:
            env.step(action)
        assert "\n" not in str(raised.value)
    assert data_equivalence(rest_of_episode(env), rest_of_episode(twin), exact=True)


def test_a_suite_gives_its_scenarios_and_a_reset_may_pick_one(env_id):
    env = gymnasium.make(env_id, suite="semantic-20").unwrapped
    seen = {env.reset(seed=seed) and env.scenario.id for seed in range(8)}
    assert len(seen) > 2
    env.reset(options={"scenario": min(seen)})
    single = gymnasium.make(env_id, suite="semantic-20", scenario=min(seen)).unwrapped
    single.reset()
    assert single.scenario == env.scenario
    with pytest.raises(InputError, match="unknown option 'senario'"):
        env.reset(options={"senario": min(seen)})


def test_the_splits_share_no_starting_point(env_id):
    starts = []
    for split in ("train", "test"):
        env = gymnasium.make(env_id, split=split).unwrapped
        starts.append({env.reset(seed=seed) and tuple(env.scenario.start.loads_mw.values()) for seed in range(25)})
    assert min(map(len, starts)) > 20
    assert not starts[0] & starts[1]


def test_a_snapshot_gives_the_same_future_each_time_and_in_another_environment(env_id):
    env, other = gymnasium.make(env_id).unwrapped, gymnasium.make(env_id).unwrapped
    env.reset(seed=3)
    env.step(some_action(env, np.random.default_rng(1)))
    snapshot = env.snapshot()
    ahead = [*rest_of_episode(env), env.reset()]
    for each, stored in ((env, snapshot), (env, snapshot), (other, pickle.loads(pickle.dumps(snapshot)))):
        each.restore(stored)
        assert data_equivalence(ahead, [*rest_of_episode(each), each.reset()], exact=True)


def test_a_snapshot_keeps_the_events_to_come_and_holds_no_past(env_id, tmp_path):
    role = "dispatch" if "Dispatch" in env_id else "self_healing"
    late = {"id": "late", "role": role, "steps": 60, "events": [{"type": "LineTrip", "line": "L2-3", "step": 50}]}
    (tmp_path / "late.json").write_text(json.dumps(late))
    env = gymnasium.make(env_id, scenario=tmp_path / "late.json").unwrapped
    hold = {"Dispatch": np.zeros(5), "Switching": 0, "Operator": '{"actions": []}'}[env_id[7:-3]]
    env.reset(seed=0)
    snapshots = [env.step(hold) and env.snapshot() for _ in range(45)]
    assert len(pickle.dumps(snapshots[-1])) < len(pickle.dumps(snapshots[2])) + 200
    env.restore(snapshots[2])
    faulted = [env.step(hold) and env.now.state.faulted_branch.any() for _ in range(3, 52)]
    assert faulted.index(True) == 50 - 4


def test_a_snapshot_of_another_kind_of_environment_is_refused(env_id):
    env = gymnasium.make(env_id).unwrapped
    for options in (
        {"grid": "ieee30"},
        {"gateway": "monitor"},
        {"contingencies": []},
        {"split": "test"},
        {"suite": "hard"},
    ):
        other = gymnasium.make(env_id, **options).unwrapped
        other.reset(seed=0)
        with pytest.raises(InputError, match="snapshot: it is of an environment with another"):
            env.restore(other.snapshot())
    with pytest.raises(InputError, match="snapshot: must be what"):
        env.restore(None)
