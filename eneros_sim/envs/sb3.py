"""The native vector environments in the form that Stable-Baselines3 takes. It needs the `rl` extra."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from eneros_sim import VECTOR_ENVIRONMENTS
from eneros_sim.arrays import Bools
from eneros_sim.envs.base import Info, only
from eneros_sim.envs.encoder import Observation
from eneros_sim.errors import InputError, unknown
from eneros_sim.extras import require

require("rl", "stable_baselines3")
from stable_baselines3.common.vec_env.base_vec_env import VecEnv as _VecEnv  # noqa: E402

Indices = int | Sequence[int] | None


class VecEnv(_VecEnv):  # type: ignore[misc]
    """`options` are those of the environment."""

    def __init__(self, env_id: str, num_envs: int, **options: Any) -> None:
        if env_id not in VECTOR_ENVIRONMENTS:
            raise InputError(f"env_id: {unknown('numeric environment', str(env_id), VECTOR_ENVIRONMENTS)}")
        self.vector: Any = gymnasium.make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        super().__init__(num_envs, self.vector.single_observation_space, self.vector.single_action_space)

    def reset(self) -> Observation:
        if any(options != self._options[0] for options in self._options):
            raise InputError("options: the environments of a batch are reset with the same ones")
        observations, infos = self.vector.reset(seed=self._seeds, options=self._options[0])
        plain = _plain(infos)
        self.reset_infos = [only(plain, env) for env in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations  # type: ignore[no-any-return]

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Observation, Any, Bools, list[Info]]:
        observations, rewards, terminated, truncated, vector_infos = self.vector.step(self._actions)
        going_on, dones = _plain(vector_infos), terminated | truncated
        last_observations, ended = going_on.pop("final_obs", None), going_on.pop("final_info", None)
        infos = [only(ended if done else going_on, env) for env, done in enumerate(dones.tolist())]
        for env, info in enumerate(infos):
            info["TimeLimit.truncated"] = bool(truncated[env])
            if dones[env]:
                info["terminal_observation"] = last_observations[env]
                begun = {name: values for name, values in going_on.items() if vector_infos[f"_{name}"][env]}
                self.reset_infos[env] = only(begun, env)
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> Sequence[Any]:
        return self.vector.render()  # type: ignore[no-any-return]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """Only what all the environments share, such as `grid` or `controls`."""
        if attr_name in ("now", "scenario"):
            raise AttributeError(f"the environments of a batch have no {attr_name} of their own")
        return [getattr(self.vector.single, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        raise AttributeError(f"the environments of a batch have no {attr_name} of their own to set")

    def env_method(self, method_name: str, *arguments: Any, indices: Indices = None, **keywords: Any) -> list[Any]:
        """Only `action_masks`, which sb3-contrib calls."""
        if method_name != "action_masks":
            raise AttributeError(f"the environments of a batch have no method {method_name} of their own")
        return list(self.vector.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _plain(infos: Info) -> Info:
    """Without Gymnasium's masks."""
    return {name: _plain(each) if isinstance(each, dict) else each for name, each in infos.items() if name[0] != "_"}
