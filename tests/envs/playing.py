"""Ways to play any of the environments, and to see one as a run would."""

import json

import gymnasium
import numpy as np

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session

DISPATCH, SWITCHING = "EnerOS/Dispatch-v0", "EnerOS/Switching-v0"


def some_action(env, rng):
    """Mild enough to be approved now and then."""
    space = env.unwrapped.action_space
    if isinstance(space, gymnasium.spaces.Box):
        return rng.uniform(-0.1, 0.1, space.shape).astype(np.float32)
    if isinstance(space, gymnasium.spaces.Discrete):
        return rng.choice(np.flatnonzero(env.unwrapped.action_masks()))
    grid = env.unwrapped.grid
    voltage = {"type": "VoltageSetpoint", "generator": grid.generators.names[0], "vm_pu": rng.uniform(1.02, 1.05)}
    return json.dumps({"rationale": "Nudge", "actions": [voltage]})


def rest_of_episode(env, seed=0):
    rng, results = np.random.default_rng(seed), []
    while not results or not (results[-1][2] or results[-1][3]):
        results.append(env.step(some_action(env, rng)))
    return results


def episode_of(env):
    """The environment's scenario, in the state that the environment is in."""
    episode = Episode(env.now.screener, env.scenario, env.mode)
    episode.now = env.now
    return episode


def situation_of(env):
    return Session(episode_of(env)).situation()
