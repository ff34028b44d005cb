"""The environments of a vector that one process plays."""

import io
import math
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode

from eneros_sim.agents.hosting.child import serve
from eneros_sim.arrays import Bools
from eneros_sim.envs.base import Info, constraint_costs
from eneros_sim.envs.encoder import Observation
from eneros_sim.envs.numeric import NumericEnv
from eneros_sim.episode.episodes import Episodes
from eneros_sim.episode.role import Role, register_role
from eneros_sim.physics.state import States

_MOST_READINGS_IN_A_GROUP = 400_000  # so that a group's flows stay in the cache, and memory does not grow with them


def readings_in_a_screen(single: NumericEnv[Any]) -> int:
    """The measure of an environment's work: one for each limit in each case."""
    return len(single.gateway.screener.outages) * len(single.gateway.screener.limits.low)


def split(count: int, parts: int) -> list[slice]:
    return [slice(at * count // parts, (at + 1) * count // parts) for at in range(parts)]


def concatenated(parts: Sequence[Any], places: Sequence[slice]) -> Any:
    """Results, joined along the environment axis. A cost term that only some parts have is 0 in the others."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return tuple(concatenated(each, places) for each in zip(*parts, strict=True))
    if not isinstance(parts[0], dict):
        return np.concatenate(parts)
    whole = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        pairs = zip(parts, places, strict=True)
        whole[name] = concatenated(
            [part[name] if name in part else np.zeros(at.stop - at.start) for part, at in pairs], places
        )
    return whole


class Shard:
    """It steps them in groups, each of which is one batch. Every argument and result is by environment."""

    def __init__(self, single: NumericEnv[Any], count: int, mode: AutoresetMode) -> None:
        self._single, self._mode = single, mode
        groups = min(math.ceil(count * readings_in_a_screen(single) / _MOST_READINGS_IN_A_GROUP), count)
        self._places, self._rngs = split(count, groups), [seeding.np_random()[0] for _ in range(count)]
        self._groups: dict[int, Episodes] = {}

    def reset(self, seeds: Sequence[int | None], chosen: Bools, wanted: str | None) -> tuple[Observation, Info]:
        for env in np.flatnonzero(chosen).tolist():
            self._rngs[env] = self._rngs[env] if seeds[env] is None else seeding.np_random(seeds[env])[0]
        shown = [self._restart(group, chosen[envs], wanted) for group, envs in enumerate(self._places)]
        return concatenated(shown, self._places)  # type: ignore[no-any-return]

    def step(self, actions: Any) -> Any:
        return concatenated([self._step(group, actions[envs]) for group, envs in enumerate(self._places)], self._places)

    def action_masks(self) -> Bools:
        return np.concatenate(
            [self._single.controls.masks(each.now.states, each.now) for each in self._groups.values()]
        )

    def states(self) -> list[States]:
        return [episodes.now.states for episodes in self._groups.values()]

    def snapshot(self) -> bytes:
        """It names what the environments share, so that it is small, and restores onto any shard's own."""
        stored, names = io.BytesIO(), {id(each): at for at, each in enumerate(self._shared())}
        pickler = pickle.Pickler(stored)
        pickler.persistent_id = lambda each: names.get(id(each))  # type: ignore[method-assign]
        pickler.dump((self._groups, [rng.bit_generator.state for rng in self._rngs]))
        return stored.getvalue()

    def restore(self, snapshot: bytes) -> None:
        unpickler = pickle.Unpickler(io.BytesIO(snapshot))
        unpickler.persistent_load = self._shared().__getitem__  # type: ignore[method-assign]
        self._groups, streams = unpickler.load()
        for rng, state in zip(self._rngs, streams, strict=True):
            rng.bit_generator.state = state

    def _shared(self) -> list[object]:
        return [self._single.gateway, self._single.gateway.screener, self._single.grid]

    def _restart(self, group: int, chosen: Bools, wanted: str | None = None) -> tuple[Observation, Info]:
        """Returns what every environment of the group is shown then."""
        if len(envs := chosen.nonzero()[0]):
            first = self._places[group].start
            begun = self._single.new_episodes([self._rngs[first + env] for env in envs.tolist()], wanted)
            if len(envs) < len(chosen):
                self._groups[group].replace(envs, begun)
            else:
                self._groups[group] = begun
        episodes = self._groups[group]
        episodes.now = episodes.now.without_flows()
        observations, hints = self._single.observe(episodes)
        return observations, hints | constraint_costs(episodes.now)

    def _step(self, group: int, actions: Any) -> tuple[Any, ...]:
        episodes, final = self._groups[group], {}
        restarts = episodes.done
        reward, terminated, truncated, verdicts, constraints = self._single.play(episodes, actions)
        if self._mode == AutoresetMode.SAME_STEP:
            restarts, (last, hints) = episodes.done, self._single.observe(episodes)
            final = {"observation": last, **constraints, **hints}
        observations, shown = self._restart(group, restarts)
        shown |= {name: np.where(restarts, shown[name], values) for name, values in constraints.items()}
        return observations, shown, reward, terminated, truncated, verdicts, final


def main() -> None:
    """A worker process, which plays one shard."""
    handlers: dict[str, Any] = {}

    def begin(roles: list[Role], *arguments: Any) -> None:
        for role in roles:
            register_role(role)
        shard = Shard(*arguments)
        handlers.update({name: getattr(shard, name) for name in vars(Shard) if not name.startswith("_")})

    handlers["begin"] = begin
    serve(lambda channel: handlers)
