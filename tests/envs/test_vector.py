"""The native vector forms, against Gymnasium's own vector of single environments."""

import copy
import json
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from eneros_sim import InputError
from eneros_sim.agents.hosting.child import Ended
from eneros_sim.envs.vector import GridVectorEnv
from tests.envs.playing import DISPATCH, SWITCHING


def actions_for(vector, rng):
    """Moves of every size, and switching that the mask may rule out."""
    space = vector.action_space
    if isinstance(space, gymnasium.spaces.Box):
        return rng.uniform(-1, 1, space.shape) * 10 ** rng.uniform(-2, 0, (vector.num_envs, 1))
    return rng.integers(space.nvec)


def entries(infos):
    """Those that each environment has. Gymnasium leaves out an entry that none has."""
    return {
        name: entries(values) if isinstance(values, dict) else [np.asarray(each).tolist() for each in values]
        for name, values in infos.items()
        if infos["_" + name.removeprefix("_")].any()
    }


def assert_same(ours, theirs):
    assert data_equivalence(ours[:-1], theirs[:-1], exact=True)
    assert entries(ours[-1]) == entries(theirs[-1])


@pytest.mark.parametrize(
    ("env_id", "options", "steps", "mode"),
    [
        *((env_id, {}, 30, mode) for env_id in (DISPATCH, SWITCHING) for mode in AutoresetMode),
        (DISPATCH, {"gateway": "monitor"}, 30, AutoresetMode.NEXT_STEP),
        (DISPATCH, {"gateway": "project"}, 5, AutoresetMode.SAME_STEP),
        (DISPATCH, {"day": True, "contingencies": []}, 300, AutoresetMode.NEXT_STEP),
        (DISPATCH, {"suite": "hard"}, 30, AutoresetMode.SAME_STEP),
        (DISPATCH, {"suite": "commitment"}, 30, AutoresetMode.NEXT_STEP),
        (DISPATCH, {"grid": "ieee118"}, 5, AutoresetMode.SAME_STEP),
        (SWITCHING, {"day": True, "gateway": "monitor"}, 290, AutoresetMode.NEXT_STEP),
        (SWITCHING, {"grid": "ieee33", "gateway": "monitor"}, 30, AutoresetMode.SAME_STEP),
        (SWITCHING, {"grid": "ieee14-flex", "gateway": "monitor"}, 30, AutoresetMode.SAME_STEP),
        (DISPATCH, {"grid": "ieee14-flex", "day": True, "gateway": "monitor"}, 290, AutoresetMode.NEXT_STEP),
    ],
    ids=str,
)
def test_environment_i_plays_exactly_as_a_single_one_with_its_seed(env_id, options, steps, mode):
    ours, rng = (
        gymnasium.make_vec(env_id, 7, autoreset_mode=mode, workers=1 + (steps != 30), **options),
        np.random.default_rng(0),
    )
    theirs = gymnasium.make_vec(env_id, 7, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert isinstance(ours, GridVectorEnv) and ours.metadata["autoreset_mode"] == mode
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert_same(ours.reset(seed=40), theirs.reset(seed=40))
    ended = 0
    for _ in range(steps):
        actions = actions_for(ours, rng)
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        done = result[2] | result[3]
        ended += done.sum()
        if mode == AutoresetMode.DISABLED and done.any():
            assert_same(*(vector.reset(options={"reset_mask": done}) for vector in (ours, theirs)))
    assert ended
    ours.close()


def test_a_soft_cost_reaches_only_the_environments_whose_scenario_has_it(tmp_path):
    plain = {"id": "plain", "role": "dispatch", "events": [{"type": "LoadChange", "delta_mw": 5}]}
    for scenario in (plain, plain | {"id": "soft", "soft": {"reserve": {"least_mw": 900, "price": 1}}}):
        (tmp_path / f"{scenario['id']}.json").write_text(json.dumps(scenario))
    vector, single = (
        gymnasium.make_vec(DISPATCH, 12, suite=tmp_path, workers=3),
        gymnasium.make(DISPATCH, suite=tmp_path),
    )
    vector.reset(seed=0)
    _, rewards, _, _, infos = vector.step(np.zeros((12, 5)))
    results = [single.reset(seed=seed) and single.step(np.zeros(5)) for seed in range(12)]
    assert len({len(result[4]["cost_terms"]) for result in results}) > 1
    assert rewards.tolist() == [result[1] for result in results]
    assert infos["cost_terms"]["reserve"].tolist() == [result[4]["cost_terms"].get("reserve", 0) for result in results]


def played(vector, steps=8):
    rng = np.random.default_rng(1)
    return [
        (*result[:4], entries(result[4])) for result in (vector.step(actions_for(vector, rng)) for _ in range(steps))
    ]


@pytest.mark.parametrize("env_id", [DISPATCH, SWITCHING])
def test_a_snapshot_a_copy_and_a_pickle_go_on_alike(env_id):
    vector = gymnasium.make_vec(env_id, 5, workers=2)
    vector.reset(seed=[3, 1, 4, 1, 5])
    played(vector, 2)
    snapshot, twins = vector.snapshot(), [copy.deepcopy(vector), pickle.loads(pickle.dumps(vector))]
    ahead = played(vector)
    vector.restore(snapshot)
    assert all(data_equivalence(ahead, played(each), exact=True) for each in (vector, *twins))


def test_masks_and_pictures_are_those_of_the_single_environments():
    vector, single = gymnasium.make_vec(SWITCHING, 3, render_mode="ansi"), gymnasium.make(SWITCHING, render_mode="ansi")
    vector.reset(seed=0)
    single.reset(seed=2)
    assert (vector.action_masks()[2] == single.unwrapped.action_masks()).all()
    assert vector.render()[2] == single.render()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_envs": 0}, "num_envs: must be a whole number from 1"),
        ({"num_envs": 10**9}, "num_envs: must be a whole number from 1"),
        ({"workers": 0}, "workers: must be"),
        ({"autoreset_mode": "same"}, "autoreset_mode: unknown mode 'same'"),
        ({"grid": "ieee15"}, "ieee15"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make_vec(DISPATCH, **options)


@pytest.mark.parametrize("env_id", [DISPATCH, SWITCHING])
def test_a_malformed_call_raises_and_leaves_every_episode_as_it_was(env_id):
    vector = gymnasium.make_vec(env_id, 4, autoreset_mode="Disabled")
    with pytest.raises(gymnasium.error.ResetNeeded):
        vector.step(vector.action_space.sample())
    vector.reset(seed=0)
    twin, good = copy.deepcopy(vector), actions_for(vector, np.random.default_rng(0))
    for actions in (good[:3], good[0], [*good[:3], good[3] * np.nan], [0, 1, 2, 999], None):
        with pytest.raises(InputError, match="for each of the 4 environments"):
            vector.step(actions)
    for call in ({"seed": [1, 2]}, {"seed": [1, 2, 3, -4]}, {"options": {"reset_mask": [1, 0, 0, 0]}}):
        with pytest.raises((InputError, gymnasium.error.Error), match=r"[Ss]eed|reset_mask"):
            vector.reset(**call)
    assert data_equivalence([played(vector, 2), vector.reset()[0]], [played(twin, 2), twin.reset()[0]], exact=True)
    with pytest.raises(gymnasium.error.ResetNeeded, match="is over"):
        played(vector)


def test_after_a_worker_dies_the_next_reset_starts_afresh_and_close_leaves_no_process():
    before = set(psutil.Process().children())
    vector = gymnasium.make_vec(DISPATCH, 4, workers=2)
    first, _ = vector.reset(seed=0)
    [worker] = set(psutil.Process().children()) - before
    worker.kill()
    with pytest.raises(Ended, match=r"worker .* signal 9.* call reset"):
        played(vector)
    with pytest.raises(gymnasium.error.ResetNeeded):
        played(vector)
    assert (vector.reset(seed=0)[0] == first).all()
    vector.close()
    assert set(psutil.Process().children()) <= before


def test_a_script_needs_no_main_guard_and_may_fork(tmp_path):
    (tmp_path / "script.py").write_text(f"""
import os, sys, gymnasium, eneros_sim
vector = gymnasium.make_vec("{DISPATCH}", 2, workers=2)
vector.reset(seed=0)
if not os.fork():
    sys.exit()
os.wait()
print(vector.step(vector.action_space.sample())[0].shape)
""")
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == "(2, 186)\n"
