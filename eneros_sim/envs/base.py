"""What the three environments share: their options, resets, rewards, copies and pictures."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import gymnasium

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.envs.sources import SPLITS, Fresh, Listed, listed
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.io.sources import GridSource
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import cases_of
from eneros_sim.safety.gateway import Gateway, Mode, Review
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.series import Series, load_series

Obs = TypeVar("Obs")
Act = TypeVar("Act")
Info = dict[str, Any]
DEFAULT_GRID = "ieee14"


class GridEnv(gymnasium.Env[Obs, Act]):
    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 1}  # noqa: RUF012
    roles: Sequence[str]  # of the fresh scenarios
    plays_any_role = False  # of the scenarios in files

    def __init__(
        self,
        *,
        grid: GridSource | None = None,
        scenario: str | Path | None = None,
        suite: str | Path | None = None,
        engine: str = "fast",
        gateway: Mode = "enforce",
        split: str | None = None,
        day: bool = False,
        series: str | Path | Series | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(unknown("render_mode", str(render_mode), self.metadata["render_modes"]))
        if split not in (None, *SPLITS):
            raise InputError(unknown("split", str(split), SPLITS))
        if not isinstance(day, bool):
            raise InputError(f"day: must be True or False (found {shown(day)})")
        self.source: Fresh | Listed
        if scenario is None and suite is None:
            screener = Screener(load_grid(DEFAULT_GRID if grid is None else grid), engine)
            self.source = Fresh(screener, self.roles, load_series(series or "simbench"), split or "train", day)
        elif split or day or series:
            raise InputError("split, day and series shape fresh scenarios, so they do not go with suite or scenario")
        else:
            self.source = listed(suite, scenario, None if self.plays_any_role else self.roles, engine)
            if grid is not None and load_grid(grid) is not self.source.screener.grid:
                raise InputError(f"grid: these scenarios are on {self.source.screener.grid.name}; leave grid out")
        self.mode = Gateway(self.source.screener, (), gateway).mode
        self.render_mode = render_mode
        self.last_step: Step | None = None  # with the gateway's whole review
        self._playing: tuple[Scenario, Episode] | None = None

    @property
    def scenario(self) -> Scenario:
        return self._started()[0]

    @property
    def episode(self) -> Episode:
        return self._started()[1]

    @property
    def grid(self) -> Grid:
        return (self.episode.screener if self._playing else self.source.screener).grid

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Obs, Info]:
        """Every event is drawn here, so no action can change what is to come."""
        super().reset(seed=seed)
        for name in set(options or ()) - {"scenario"}:
            raise InputError(f"options: {unknown('option', str(name), ['scenario'])}")
        screener, scenario = self.source.pick(self.np_random, (options or {}).get("scenario"))
        self._playing, self.last_step = (scenario, Episode(screener, scenario, self.mode)), None
        observation, info = self._begin()
        return observation, info | self._constraint_costs(self.episode.now)

    def to_pandapower(self) -> Any:
        """The present state as a net that a plain `runpp` solves to the same voltages."""
        from eneros_sim.powerflow.export import to_pandapower

        now = self.episode.now
        cases = cases_of(self.grid, [now.state], PRESENT_ONLY, now.flows().voltage_pu)
        return to_pandapower(self.grid, cases, self.episode.screener.engine.solve(cases))

    def render(self) -> Any:
        from eneros_sim.report import diagram

        if self.render_mode is None:
            gymnasium.logger.warn("Nothing is drawn: make the environment with render_mode='ansi' or 'rgb_array'.")
            return None
        return (diagram.as_text if self.render_mode == "ansi" else diagram.as_pixels)(self.grid, self.episode.now)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy shares all that never changes, which makes it cheap enough for a tree search."""
        shared: list[object] = [self.source, self.grid]
        if self._playing:
            shared += [self.scenario, self.episode.screener, *self.scenario.events]
        memo.update({id(each): each for each in shared})
        twin = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(self.__dict__, memo)
        return twin

    def _begin(self) -> tuple[Obs, Info]:
        raise NotImplementedError

    def _started(self) -> tuple[Scenario, Episode]:
        if self._playing is None:
            raise gymnasium.error.ResetNeeded("No episode has begun: call reset() first.")
        return self._playing

    def _running(self) -> Episode:
        if self.episode.done:
            raise gymnasium.error.ResetNeeded("The episode is over: call reset().")
        return self.episode

    def _result(self, step: Step | None, review: Review | None) -> tuple[float, bool, bool, Info]:
        """Reward, terminated, truncated and info. No step means a retry, and no review an answer that was no plan."""
        episode, self.last_step = self.episode, step or self.last_step
        rules = (
            [each.rule for each in review.refusals] + [rule.name for rule in review.broken] if review else ["format"]
        )
        info = {
            "approved": bool(review and review.approved),
            "applied": bool(review and review.applied),
            "projection_distance": review.projection.distance if review and review.projection else 0.0,
            "rejected_by": " ".join(rules),
            "cost_terms": {term: float(cost) for term, cost in step.cost_terms.items()} if step else {},
            **self._constraint_costs(step.after if step else episode.now),
        }
        terminated = episode.done and episode.blacked_out
        return -float(step.cost) if step else 0.0, terminated, episode.done and not terminated, info

    @staticmethod
    def _constraint_costs(screen: Screen) -> Info:
        return {
            "severity_points": screen.severity_points,
            "n1_points": screen.n1_points,
            "unserved_mw": screen.unserved_mw,
        }
