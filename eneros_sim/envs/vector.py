"""The native vector forms of the numeric environments, which `gymnasium.make_vec` gives."""

import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from eneros_sim.agents.hosting.child import Child, Ended
from eneros_sim.analysis.outages import cores
from eneros_sim.arrays import Bools, Floats
from eneros_sim.envs import shard
from eneros_sim.envs.base import Info, Snapshot, checked_snapshot, wanted_scenario
from eneros_sim.envs.encoder import Observation
from eneros_sim.envs.numeric import DispatchEnv, NumericEnv, SwitchingEnv
from eneros_sim.envs.shard import Shard, concatenated, readings_in_a_screen, split
from eneros_sim.episode.role import registered_roles
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.physics.state import State

MOST_ENVS = 65_536
_READINGS_FOR_THE_REST = 300  # what a step takes besides its screens, in the same measure
_LEAST_READINGS_FOR_A_WORKER = 40_000  # about a millisecond, below which a process gains less than its pipe costs


class GridVectorEnv(VectorEnv[Any, Any, Any]):
    """Environment i plays exactly as a single one with its seed would.

    This process plays the first shard, and a worker process each other one. Threads would not do, since drawing the
    scenarios holds the interpreter's lock.
    """

    single_kind: type[NumericEnv[Any]]

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        workers: int | None = None,
        **options: Any,
    ) -> None:
        for name, count in (("num_envs", num_envs), ("workers", 1 if workers is None else workers)):
            if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_ENVS:
                raise InputError(f"{name}: must be a whole number from 1 to {MOST_ENVS:,} (found {shown(count)})")
        modes = {mode.value: mode for mode in AutoresetMode}
        if (mode := modes.get(getattr(autoreset_mode, "value", str(autoreset_mode)))) is None:
            raise InputError(f"autoreset_mode: {unknown('mode', str(autoreset_mode), modes)}")
        self.single = single = self.single_kind(**options)
        self.num_envs, self.autoreset_mode, self.render_mode = int(num_envs), mode, single.render_mode
        self.metadata = {**single.metadata, "autoreset_mode": mode}
        self.single_observation_space, self.single_action_space = single.observation_space, single.action_space
        self.observation_space = batch_space(single.observation_space, self.num_envs)
        self.action_space = batch_space(single.action_space, self.num_envs)
        self.encoder, self.controls, self.grid = single.encoder, single.controls, single.grid
        worth = self.num_envs * (readings_in_a_screen(single) + _READINGS_FOR_THE_REST) // _LEAST_READINGS_FOR_A_WORKER
        self._places = split(self.num_envs, min(workers or min(cores(), max(worth, 1)), self.num_envs))
        self._shards: _Shards | None = None
        self._done: Bools | None = None  # None until the first reset

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Environment i gets `seed` + i, or the i-th of a list. The option `reset_mask` picks the ones to reset."""
        wanted, seeds = wanted_scenario(options, "reset_mask"), self._seeds(seed)
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, np.bool_)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != np.bool_:
            raise InputError(f"options: reset_mask must hold {self.num_envs} booleans (found {shown(chosen.tolist())})")
        if wanted is not None:
            self.single.source.pick([], wanted)  # it raises for an unknown one, before any episode is touched
        done = ~chosen if chosen.all() else self._started() & ~chosen
        observations, infos = concatenated(
            self._ask("reset", lambda envs: (seeds[envs], chosen[envs], wanted)), self._places
        )
        self._done = done
        return observations, _masked(infos, chosen)

    def step(self, actions: Any) -> tuple[Observation, Floats, Bools, Bools, Info]:
        """A malformed action raises, and leaves every episode as it was."""
        were_done = self._started()
        if self.autoreset_mode == AutoresetMode.DISABLED and were_done.any():
            raise gymnasium.error.ResetNeeded(f"Episode {were_done.argmax()} is over: reset it by its reset_mask.")
        actions = self.controls.checked(actions, self.num_envs)
        results = concatenated(self._ask("step", lambda envs: (actions[envs],)), self._places)
        observations, shown_now, reward, terminated, truncated, verdicts, final = results
        terminated, truncated = terminated & ~were_done, truncated & ~were_done
        infos = _masked(shown_now, np.ones(self.num_envs, np.bool_))
        ended = terminated | truncated
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._done = ended
            return (
                observations,
                np.where(were_done, 0.0, reward),
                terminated,
                truncated,
                infos | _masked(verdicts, ~were_done),
            )
        if ended.any():
            last = np.fromiter(final.pop("observation"), object, self.num_envs)
            infos |= _masked({"final_obs": last, "final_info": verdicts | final}, ended)
        return observations, reward, terminated, truncated, infos | _masked(verdicts, ~ended)

    def states(self) -> list[State]:
        """Each environment's present state."""
        self._started()
        return [state for groups in self._ask("states") for states in groups for state in states]

    def snapshot(self) -> Snapshot:
        return Snapshot(self._fits(), (self._started(), self._ask("snapshot")), None)

    def restore(self, snapshot: Snapshot) -> None:
        done, stored = checked_snapshot(snapshot, self._fits()).playing
        self._ask("restore", lambda envs: (stored[self._places.index(envs)],))
        self._done = done

    def render(self) -> tuple[Any, ...]:
        return tuple(self.single.picture(self.single.gateway.screener.screen(state)) for state in self.states())

    def close_extras(self, **_: Any) -> None:
        if self._shards:
            self._shards.close()
        self._shards = self._done = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts worker processes of its own."""
        return vars(self) | {"_shards": None if self._done is None else self.snapshot()}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, _shards=None)
        if values["_shards"]:
            self.restore(values["_shards"])

    def _fits(self) -> tuple[object, ...]:
        return *self.single.fits(), self.autoreset_mode, self.num_envs, len(self._places)

    def _started(self) -> Bools:
        """Which episodes are over, and wait for their reset."""
        if self._done is None:
            raise gymnasium.error.ResetNeeded("No episodes are under way: call reset() first.")
        return self._done

    def _seeds(self, seed: Any) -> list[int | None]:
        one = seed is None or isinstance(seed, int | np.integer)
        seeds = (
            [None if seed is None else seed + env for env in range(self.num_envs)] if one else np.ravel(seed).tolist()
        )
        if len(seeds) != self.num_envs or not all(
            each is None or (isinstance(each, int | np.integer) and each >= 0) for each in seeds
        ):
            raise InputError(f"seed: must be a whole number from 0, or {self.num_envs} of them (found {shown(seed)})")
        return [None if each is None else int(each) for each in seeds]

    def _ask(self, method: str, arguments: Callable[[slice], tuple[Any, ...]] = lambda envs: ()) -> list[Any]:
        """Call a method of every shard at once. After any failure, even Ctrl-C, the next reset starts afresh."""
        try:
            self._shards = self._shards or _Shards(self.single, self._places, self.autoreset_mode)
            return self._shards.ask(method, [arguments(envs) for envs in self._places])
        except BaseException as error:
            self.close_extras()
            if isinstance(error, Ended):
                raise Ended(f"a worker of this vector environment is gone ({error}); call reset()") from None
            raise


class DispatchVectorEnv(GridVectorEnv):
    single_kind = DispatchEnv


class SwitchingVectorEnv(GridVectorEnv):
    single_kind = SwitchingEnv

    def action_masks(self) -> Bools:
        """[environment, action]."""
        self._started()
        return np.concatenate(self._ask("action_masks"))


class _Shards:
    def __init__(self, single: NumericEnv[Any], places: Sequence[slice], mode: AutoresetMode) -> None:
        self._children = [Child(shard.__name__) for _ in places[1:]]
        self.close = weakref.finalize(self, _end, self._children, os.getpid())
        self._own = Shard(single, places[0].stop, mode)
        for child, envs in zip(self._children, places[1:], strict=True):
            child.ask("begin", registered_roles(), single, envs.stop - envs.start, mode)

    def ask(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        for child, each in zip(self._children, arguments[1:], strict=True):
            child.put(method, *each)
        return [getattr(self._own, method)(*arguments[0]), *(child.answer() for child in self._children)]


def _end(children: Sequence[Child], parent: int) -> None:
    for child in children if os.getpid() == parent else ():  # a fork of the parent inherits this call
        child.close(grace_s=0)


def _masked(infos: Info, present: Bools) -> Info:
    """Gymnasium's form: `_name` says which environments have the entry `name`, and the others hold 0 or None."""
    masked, absent = {}, None if present.all() else ~present
    for name, values in infos.items():
        if isinstance(values, dict):
            values = _masked(values, present)
        elif absent is not None:
            values = values.copy()
            values[absent] = None if values.dtype == object else 0
        masked[name], masked[f"_{name}"] = values, present.copy()
    return masked
