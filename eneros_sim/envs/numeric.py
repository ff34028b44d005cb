"""`EnerOS/Dispatch-v0` and `EnerOS/Switching-v0`: a flat observation, and one `Episode.step` for each action."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eneros_sim.arrays import Bools
from eneros_sim.envs.base import Act, GridEnv, Info
from eneros_sim.envs.controls import DispatchControls, SwitchingControls
from eneros_sim.envs.readings import Encoder, Observation, from_screen
from eneros_sim.envs.sources import Listed
from eneros_sim.errors import InputError
from eneros_sim.safety.devices import Setpoints


class NumericEnv(GridEnv[Observation, Act]):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if isinstance(self.source, Listed):
            grids = {screener.grid for screener, _ in self.source.choices.values()}
            if len(grids) > 1:
                names = ", ".join(sorted(grid.name for grid in grids))
                raise InputError(f"suite: its scenarios are on {names}, but an observation fits only one grid")
        self.encoder = Encoder(self.grid)
        self.observation_space = self.encoder.space()

    def step(self, action: Act) -> tuple[Observation, float, bool, bool, Info]:
        """A rejected action steps as doing nothing. A malformed one raises, and leaves the episode as it was."""
        step = self._running().step(self._plan(action))
        reward, terminated, truncated, info = self._result(step, step.review)
        return self._observe(), reward, terminated, truncated, info | self._hints()

    def _begin(self) -> tuple[Observation, Info]:
        return self._observe(), self._hints()

    def _observe(self) -> Observation:
        self._readings = from_screen(self.grid, self.episode.now)
        return self.encoder.encode(self._readings)

    def _plan(self, action: Act) -> Any:
        raise NotImplementedError

    def _hints(self) -> Info:
        return {}


class DispatchEnv(NumericEnv[NDArray[np.float32]]):
    roles = ("dispatch",)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.controls = DispatchControls(self.grid)
        self.action_space = self.controls.space()

    def _begin(self) -> tuple[Observation, Info]:
        gateway = self.episode.gateway
        gateway.allowed = (*gateway.allowed, Setpoints)  # it asks for no more than the role's GeneratorSetpoint does
        return super()._begin()

    def _plan(self, action: NDArray[np.float32]) -> Any:
        return (self.controls.setpoints(action, self._readings),)


class SwitchingEnv(NumericEnv[np.int64]):
    roles = ("self_healing",)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.controls = SwitchingControls(self.grid)
        self.action_space = self.controls.space()

    def action_masks(self) -> Bools:
        """The mask under the name that sb3-contrib looks for."""
        return self.controls.mask(from_screen(self.grid, self.episode.now))

    def _plan(self, action: np.int64) -> Any:
        return self.controls.plan(action, self._readings)

    def _hints(self) -> Info:
        return {"action_mask": self.controls.mask(self._readings).astype(np.int8)}
