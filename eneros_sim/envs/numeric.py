"""`EnerOS/Dispatch-v0` and `EnerOS/Switching-v0`. Each plays a batch of one, by the code that plays a vector form."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eneros_sim.analysis.screen import Screen, Screens
from eneros_sim.arrays import Bools, Floats
from eneros_sim.envs.base import Act, GridEnv, Info, constraint_costs, only
from eneros_sim.envs.controls import DispatchControls, SwitchingControls
from eneros_sim.envs.encoder import Encoder, Observation
from eneros_sim.envs.sources import Listed
from eneros_sim.episode.episodes import Episodes
from eneros_sim.episode.role import role_named
from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid
from eneros_sim.safety.gateway import Gateway
from eneros_sim.safety.rules import RULES, rules_in
from eneros_sim.scenario.model import Scenario

_REJECTED_BY = np.array([" ".join(rule.name for rule in rules_in(bits)) for bits in range(1 << len(RULES))], object)


class Transitions(NamedTuple):
    """What a step gives each environment, but for what `NumericEnv.observe` gives."""

    reward: Floats
    terminated: Bools
    truncated: Bools
    verdicts: Info
    constraints: Info


class NumericEnv(GridEnv[Observation, Act, Episodes]):
    controls_kind: Callable[[Grid], Any]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if isinstance(self.source, Listed):
            grids = {screener.grid for screener, _ in self.source.choices.values()}
            if len(grids) > 1:
                names = ", ".join(sorted(grid.name for grid in grids))
                raise InputError(f"suite: its scenarios are on {names}, but an observation fits only one grid")
        self.gateway = Gateway(self.source.screener, role_named(self.roles[0]).actions, self.mode)
        self.encoder = Encoder(self.grid)
        self.controls = type(self).controls_kind(self.grid)
        self.observation_space, self.action_space = self.encoder.space(), self.controls.space()
        if not self.controls.have_effect:
            warnings.warn(
                f"No action of Dispatch-v0 has an effect on {self.grid.name}, which has no unit, plant or storage "
                "whose output can be set. Use EnerOS/Switching-v0 or EnerOS/Operator-v0 on this grid.",
                stacklevel=3,
            )

    @property
    def now(self) -> Screen:
        return self._started().now[0]

    @property
    def scenario(self) -> Scenario:
        return self._started().timelines[0].to_scenario()

    def step(self, action: Act) -> tuple[Observation, float, bool, bool, Info]:
        """A rejected action steps as doing nothing. A malformed one raises, and leaves the episode as it was."""
        episodes = self._started()
        self._require_running(episodes.done[0])
        reward, terminated, truncated, verdicts, constraints = self.play(episodes, self.controls.checked(action))
        observations, hints = self.observe(episodes)
        return observations[0], reward.item(), terminated.item(), truncated.item(), only(verdicts | constraints | hints)

    def new_episodes(self, rngs: Sequence[np.random.Generator], wanted: str | None = None) -> Episodes:
        """One from each random stream."""
        timelines = [timeline for _, timeline in self.source.pick(rngs, wanted)]
        return Episodes(self.gateway, timelines, Screens.of([self.gateway.screener.base]))

    def play(self, episodes: Episodes, actions: Any) -> Transitions:
        """Step each episode by its action, which `controls` has checked."""
        reviews, after, cost_terms = episodes.step(self.controls.commands(actions, episodes.now.states))
        rejected_by, distance = _REJECTED_BY[reviews.broken_bits], np.zeros(len(after))
        for env, review in reviews.in_full.items():
            rejected_by[env] = " ".join(review.rejected_by)
            distance[env] = review.projection.distance if review.projection else 0.0
        verdicts = {
            "approved": reviews.approved,
            "applied": reviews.applied,
            "projection_distance": distance,
            "rejected_by": rejected_by,
            "cost_terms": cost_terms,
        }
        terminated = episodes.clocks.column("blacked_out").copy()
        reward = -np.add.accumulate(list(cost_terms.values()))[-1]  # in order, so that no batch size changes the sum
        constraints = constraint_costs(after, episodes.now, terminated)
        return Transitions(reward, terminated, episodes.done & ~terminated, verdicts, constraints)

    def observe(self, episodes: Episodes) -> tuple[Observation, Info]:
        """Each environment's observation, and what else helps to choose its next action."""
        return self.encoder.observe(episodes), {}

    def _begin(self, wanted: str | None) -> tuple[Observation, Info]:
        self._playing = episodes = self.new_episodes([self.np_random], wanted)
        observations, hints = self.observe(episodes)
        return observations[0], only(hints | constraint_costs(episodes.now))


class DispatchEnv(NumericEnv[NDArray[np.float32]]):
    roles = ("dispatch",)
    controls_kind = DispatchControls


class SwitchingEnv(NumericEnv[np.int64]):
    roles = ("self_healing",)
    controls_kind = SwitchingControls

    def action_masks(self) -> Bools:
        """The mask under the name that sb3-contrib looks for."""
        now = self._started().now
        return self.controls.masks(now.states, now)[0]  # type: ignore[no-any-return]

    def observe(self, episodes: Episodes) -> tuple[Observation, Info]:
        masks = self.controls.masks(episodes.now.states, episodes.now)
        return super().observe(episodes)[0], {"action_mask": masks.view(np.int8)}
