"""What the three environments share: their options, resets, snapshots and pictures."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

import gymnasium
import numpy as np

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screen, Screener, Screens
from eneros_sim.arrays import Bools
from eneros_sim.envs.sources import SPLITS, Fresh, Listed, listed
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.io.sources import GridSource
from eneros_sim.grid.model import Grid
from eneros_sim.safety.gateway import Gateway, Mode
from eneros_sim.scenario.recorded_days import recorded_dates
from eneros_sim.scenario.series import Series, load_series

Obs = TypeVar("Obs")
Act = TypeVar("Act")
Playing = TypeVar("Playing")  # the episode under way, of which `copy.copy` gives a snapshot
Info = dict[str, Any]
DEFAULT_GRID = "ieee14"


class Snapshot(NamedTuple):
    """An environment at one moment. It never changes, so it can be restored any number of times."""

    fits: tuple[object, ...]  # what an environment must have in common with the one that it was taken of
    playing: Any
    random_state: Any


class GridEnv(gymnasium.Env[Obs, Act], Generic[Obs, Act, Playing]):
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
        contingencies: Sequence[str] | None = None,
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
            drawing = Screener(load_grid(DEFAULT_GRID if grid is None else grid), engine)
            playing = drawing if contingencies is None else Screener(drawing.grid, engine, contingencies)
            recorded = (
                recorded_dates(drawing.grid, "test" if split == "test" else "train") if day and not series else ()
            )
            hourly = load_series(series or "simbench")
            self.source = Fresh(playing, drawing, self.roles, hourly, split or "train", day, recorded)
        elif split or day or series:
            raise InputError("split, day and series shape fresh scenarios, so they do not go with suite or scenario")
        else:
            self.source = listed(suite, scenario, None if self.plays_any_role else self.roles, engine, contingencies)
            if grid is not None and load_grid(grid) is not self.source.screener.grid:
                raise InputError(f"grid: these scenarios are on {self.source.screener.grid.name}; leave grid out")
        self.mode = Gateway(self.source.screener, (), gateway).mode
        self.render_mode = render_mode
        self._playing: Playing | None = None

    @property
    def now(self) -> Screen:
        """The present state, with its flows and N-1 screen."""
        raise NotImplementedError

    @property
    def grid(self) -> Grid:
        return (self.source if self._playing is None else self.now).screener.grid

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Obs, Info]:
        """Every event is drawn here, so no action can change what is to come."""
        super().reset(seed=seed)
        return self._begin(wanted_scenario(options))

    def snapshot(self) -> Snapshot:
        """The episode, with its future and the random stream of later resets, at a cost that does not grow with it."""
        return Snapshot(self.fits(), copy.copy(self._started()), self.np_random.bit_generator.state)

    def restore(self, snapshot: Snapshot) -> None:
        """Go on from a snapshot of this environment, or of another that was made with the same options."""
        self._playing = copy.copy(checked_snapshot(snapshot, self.fits()).playing)
        self.np_random.bit_generator.state = snapshot.random_state

    def fits(self) -> tuple[object, ...]:
        screener, source = self.source.screener, self.source
        scenarios = (source.split, source.day, source.roles) if isinstance(source, Fresh) else tuple(source.choices)
        physics = screener.grid.name, screener.network.memory, screener.outages.tobytes(), type(screener.engine)
        return type(self), self.mode, scenarios, physics

    def to_pandapower(self) -> Any:
        """The present state as a net that a plain `runpp` solves to the same voltages."""
        from eneros_sim.analysis.export import to_pandapower

        return to_pandapower(self.now)

    def render(self) -> Any:
        return self.picture(self.now if self.render_mode else None)

    def picture(self, screen: Screen | None) -> Any:
        from eneros_sim.report import diagram

        if self.render_mode is None or screen is None:
            gymnasium.logger.warn("Nothing is drawn: make the environment with render_mode='ansi' or 'rgb_array'.")
            return None
        return (diagram.as_text if self.render_mode == "ansi" else diagram.as_pixels)(screen.screener.grid, screen)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy shares all that never changes."""
        memo.update({id(self.source): self.source, id(self._playing): copy.copy(self._playing)})
        twin = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(self.__dict__, memo)
        return twin

    def _begin(self, wanted: str | None) -> tuple[Obs, Info]:
        raise NotImplementedError

    def _started(self) -> Playing:
        if self._playing is None:
            raise gymnasium.error.ResetNeeded("No episode has begun: call reset() first.")
        return self._playing

    @staticmethod
    def _require_running(done: bool) -> None:
        if done:
            raise gymnasium.error.ResetNeeded("The episode is over: call reset().")


def wanted_scenario(options: Info | None, *others: str) -> str | None:
    for name in set(options or ()) - {"scenario", *others}:
        raise InputError(f"options: {unknown('option', str(name), ['scenario', *others])}")
    return (options or {}).get("scenario")


def checked_snapshot(snapshot: Snapshot, fits: tuple[object, ...]) -> Snapshot:
    if not isinstance(snapshot, Snapshot):
        raise InputError(f"snapshot: must be what snapshot() returned (found {type(snapshot).__name__})")
    if snapshot.fits != fits:
        raise InputError("snapshot: it is of an environment with another id, grid or option")
    return snapshot


def constraint_costs(screens: Screens, later: Screens | None = None, blacked_out: Bools | bool = False) -> Info:
    """One entry for each environment. `cost` is under the name that safe-RL libraries look for.

    A step is charged for a blackout that the next step's events bring, so it reports the load lost in `later`.
    """
    costs = {name: screens.column(name).copy() for name in ("severity_points", "n1_points", "unserved_mw")}
    if later is not None:
        np.copyto(costs["unserved_mw"], later.column("unserved_mw"), where=blacked_out)
    return costs | {"cost": costs["severity_points"] + costs["n1_points"]}


def only(infos: Info, env: int = 0) -> Info:
    """One environment's entries, as plain values."""
    return {
        name: only(values, env) if type(values) is dict else values.item(env) if values.ndim == 1 else values[env]
        for name, values in infos.items()
    }
