"""A policy that was trained in an environment, as an agent for a run."""

from inspect import signature
from typing import Any

from eneros_sim import ENVIRONMENTS
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.envs.controls import DispatchControls, SwitchingControls
from eneros_sim.envs.encoder import Encoder, shown_in, shows
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.io.sources import GridSource, shipped_grids
from eneros_sim.grid.model import Grid
from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.devices import plan_of

OPERATOR, DISPATCH, SWITCHING = ENVIRONMENTS


class PolicyAgent:
    """`policy` is a function from observation to action, or has Stable-Baselines3's `predict`.

    It gets the mask too if it has a parameter named `action_masks`. A grid that is not shipped must be given as `grid`.
    """

    def __init__(self, policy: Any, env_id: str, grid: GridSource | None = None) -> None:
        if env_id not in ENVIRONMENTS:
            raise InputError(f"env_id: {unknown('environment', str(env_id), ENVIRONMENTS)}")
        if not callable(getattr(policy, "predict", policy)):
            raise InputError(f"policy: must be a function, or have a predict method (found {shown(policy)})")
        self.policy = policy
        self.env_id = env_id
        self._grid = None if grid is None else load_grid(grid)

    def decide(self, situation: Situation) -> Decision:
        """As in the numeric environments, a rejected action is not tried again. Nor does it act in a foreign role."""
        if self.env_id == OPERATOR:
            return situation.parse_reply(self._act(situation.to_prompt()))
        needed = "GeneratorSetpoint" if self.env_id == DISPATCH else "SwitchToggle"
        if situation.rejections or needed not in situation.allowed_actions:
            return Decision()
        grid = self._grid_of(situation)
        states, screens, outlook = shown_in(grid, situation)
        [observation] = Encoder(grid).encode(states, screens, outlook)
        controls: Any = DispatchControls(grid) if self.env_id == DISPATCH else SwitchingControls(grid)
        hints = {} if self.env_id == DISPATCH else {"action_masks": controls.masks(states, screens)[0]}
        commands = controls.commands(controls.checked(self._act(observation, **hints)), states)
        return Decision(actions=plan_of(grid, commands, 0))

    def _act(self, observation: Any, **hints: Any) -> Any:
        act = getattr(self.policy, "predict", self.policy)
        wanted = {name: hint for name, hint in hints.items() if name in signature(act).parameters}
        return act(observation, **wanted) if act is self.policy else act(observation, deterministic=True, **wanted)[0]

    def _grid_of(self, situation: Situation) -> Grid:
        for grid in map(load_grid, shipped_grids()) if self._grid is None else [self._grid]:
            if shows(grid, situation):
                return grid
        known = "a shipped grid" if self._grid is None else self._grid.name
        raise InputError(f"grid: this scenario is not on {known}; give PolicyAgent its grid as grid=")
