"""Where an environment's scenarios come from: fresh draws on a grid, or files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.family import Family, NoDraw
from eneros_sim.episode.role import role_named
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.generation.day import draw_day
from eneros_sim.generation.draw import DrawOrder, draw_timelines
from eneros_sim.scenario.model import Timeline
from eneros_sim.scenario.series import Series
from eneros_sim.scenario.suites import load_suite

SPLITS = ("train", "test")
SUITE_OF_BARE_IDS = "verify-100"
_TRAINING_SHARE_OF_DAYS = 0.8
_MOST_DRAWS = 200


@dataclass(frozen=True)
class Fresh:
    """Uncertified draws. The splits share no day of the series, and no random stream."""

    screener: Screener
    drawing: Screener  # with the grid's own N-1 set, so that a seed gives the same scenario under any other
    roles: Sequence[str]
    series: Series
    split: str
    day: bool
    recorded: Sequence[date] = ()  # the grid's own days of this split, which go before those of the series

    def pick(self, rngs: Sequence[Generator], wanted: str | None) -> list[tuple[Screener, Timeline]]:
        """One from each random stream."""
        if wanted is not None:
            raise InputError("options: 'scenario' picks from a suite, so make the environment with suite=")
        waiting = {
            at: np.random.default_rng([SPLITS.index(self.split), int(rng.integers(2**63))])
            for at, rng in enumerate(rngs)
        }
        found: dict[int, Timeline] = {}
        for _ in range(_MOST_DRAWS):
            drawn = zip(waiting, self._draw([*waiting.values()]), strict=True)
            found |= {at: timeline for at, timeline in drawn if isinstance(timeline, Timeline)}
            if not (waiting := {at: rng for at, rng in waiting.items() if at not in found}):
                return [(self.screener, found[at]) for at in range(len(rngs))]
        raise InputError(f"grid: {self.screener.grid.name} gave no {self.roles[0]} scenario in {_MOST_DRAWS} draws")

    def _draw(self, rngs: Sequence[Generator]) -> Sequence[Timeline | NoDraw]:
        series = days_of(self.series, self.split)
        roles = [(self.roles[int(rng.integers(len(self.roles)))], rng) for rng in rngs]
        if self.day:
            return [
                draw_day(self.drawing, role, partial(_family, role, rng), series, rng, self.recorded)
                for role, rng in roles
            ]
        return draw_timelines(
            self.drawing, [DrawOrder(role, _family(role, rng), rng) for role, rng in roles], series, quick=True
        )


def _family(role: str, rng: Generator) -> Family:
    families = _weighted_families(role)
    return families[rng.integers(len(families))]


@cache
def _weighted_families(role: str) -> list[Family]:
    """Each as often as the standard mix has it; for a role outside that mix, each once."""
    families = role_named(role).families
    return [family for family in families for _ in range(family.weights.get("standard", 0))] or list(families)


@lru_cache(maxsize=8)
def days_of(series: Series, split: str) -> Series:
    """Training has the first four fifths of the days, and testing the rest."""
    if series.days < len(SPLITS):
        raise InputError("series: it needs at least two days, one for training and one for testing")
    cut = int(_TRAINING_SHARE_OF_DAYS * series.days)
    first, end = (0, cut) if split == "train" else (cut, series.days)
    columns = {name: values[24 * first : 24 * end] for name, values in series.columns.items()}
    return Series(series.start + timedelta(days=first), columns, series.holidays)


@dataclass(frozen=True)
class Listed:
    """Scenarios from files, each with the screener of its grid."""

    choices: dict[str, tuple[Screener, Timeline]]

    @property
    def screener(self) -> Screener:
        return next(iter(self.choices.values()))[0]

    def pick(self, rngs: Sequence[Generator], wanted: str | None) -> list[tuple[Screener, Timeline]]:
        if wanted is None:
            choices = list(self.choices.values())
            return [choices[rng.integers(len(choices))] for rng in rngs]
        if wanted not in self.choices:
            raise InputError(f"options: {unknown('scenario', str(wanted), self.choices)}")
        return [self.choices[wanted]] * len(rngs)


def listed(
    suite: str | Path | None,
    scenario: str | Path | None,
    roles: Sequence[str] | None,
    engine: str,
    contingencies: Sequence[str] | None,
) -> Listed:
    """`scenario` is a file, or an id in `suite`. Scenarios of other roles than these are left out."""
    for option, value in (("suite", suite), ("scenario", scenario)):
        if not isinstance(value, str | Path | None):
            raise InputError(f"{option}: must be a name or a path (found {shown(value)})")
    if suite is None and scenario is not None and (Path(scenario).suffix == ".json" or Path(scenario).is_file()):
        suite, scenario = scenario, None
    chosen = load_suite(SUITE_OF_BARE_IDS if suite is None else suite)
    entries = chosen.select(ids=() if scenario is None else (str(scenario),)).entries
    playable = [entry for entry in entries if roles is None or entry.scenario.role in roles]
    if not playable:
        found = ", ".join(sorted({entry.scenario.role for entry in entries}))
        raise InputError(f"{scenario or chosen.name}: the role is {found}, but this plays {', '.join(roles or ())}")
    for entry in playable:
        check_names(entry, judged=False)
    screeners = {
        source: Screener(load_grid(source), engine, contingencies) for source in {each.grid_source for each in playable}
    }
    pairs = [(screeners[each.grid_source], each.scenario) for each in playable]
    return Listed({scenario.id: (screener, scenario.timeline(screener.grid)) for screener, scenario in pairs})
