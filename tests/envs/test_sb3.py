"""Our `VecEnv` against Stable-Baselines3's own vector of single environments."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from eneros_sim import InputError
from tests.envs.playing import DISPATCH, SWITCHING, some_action


@pytest.fixture
def forms(monkeypatch):
    """Neither class uses PyTorch, which takes gigabytes, so the files that import it are not run."""
    for package in ("stable_baselines3", "stable_baselines3.common", "stable_baselines3.common.vec_env"):
        monkeypatch.setitem(sys.modules, package, module_from_spec(find_spec(package)))
    monkeypatch.setitem(sys.modules, "stable_baselines3.common.preprocessing", Mock())
    theirs = import_module("stable_baselines3.common.vec_env.dummy_vec_env").DummyVecEnv
    return import_module("eneros_sim.envs.sb3").VecEnv, theirs


@pytest.mark.parametrize("env_id", [DISPATCH, SWITCHING])
def test_it_gives_what_a_dummy_vec_env_gives(forms, env_id):
    ours, theirs = forms[0](env_id, 3, split="test"), forms[1]([lambda: gymnasium.make(env_id, split="test")] * 3)
    assert ours.seed(5) == theirs.seed(5)
    assert data_equivalence([ours.reset(), ours.reset_infos], [theirs.reset(), theirs.reset_infos], exact=True)
    rng, ended = np.random.default_rng(0), 0
    for _ in range(14):
        actions = np.array([some_action(env, rng) for env in theirs.envs])
        result = ours.step(actions)
        assert data_equivalence([result, ours.reset_infos], [theirs.step(actions), theirs.reset_infos], exact=True)
        ended += result[2].sum()
    assert ended >= 6 and ours.has_attr("action_masks") == (env_id == SWITCHING)
    if env_id == SWITCHING:
        assert data_equivalence(*(each.env_method("action_masks", indices=[2, 0]) for each in (ours, theirs)))


def test_the_text_environment_is_refused(forms):
    with pytest.raises(InputError, match="unknown numeric environment"):
        forms[0]("EnerOS/Operator-v0", 2)
