"""Where an environment's scenarios come from: fresh draws on a grid, or files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from eneros_sim.analysis.screen import Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.family import Family, NoDraw
from eneros_sim.episode.role import role_named
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.generation.day import draw_day
from eneros_sim.generation.draw import draw_scenario
from eneros_sim.scenario.model import Scenario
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
    roles: Sequence[str]
    series: Series
    split: str
    day: bool

    def pick(self, rng: np.random.Generator, wanted: str | None) -> tuple[Screener, Scenario]:
        if wanted is not None:
            raise InputError("options: 'scenario' picks from a suite, so make the environment with suite=")
        own = np.random.default_rng([SPLITS.index(self.split), int(rng.integers(2**63))])
        series = days_of(self.series, self.split)
        for _ in range(_MOST_DRAWS):
            role = self.roles[int(own.integers(len(self.roles)))]
            try:
                return self.screener, self._draw(role, series, own)
            except NoDraw:
                continue
        raise InputError(f"grid: {self.screener.grid.name} gave no {self.roles[0]} scenario in {_MOST_DRAWS} draws")

    def _draw(self, role: str, series: Series, rng: np.random.Generator) -> Scenario:
        def choose_family() -> Family:
            families = _weighted_families(role)
            return families[rng.integers(len(families))]

        if self.day:
            return draw_day(self.screener, role, choose_family, series, rng)
        return draw_scenario(self.screener, role, choose_family(), series, rng, quick=True)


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

    choices: dict[str, tuple[Screener, Scenario]]

    @property
    def screener(self) -> Screener:
        return next(iter(self.choices.values()))[0]

    def pick(self, rng: np.random.Generator, wanted: str | None) -> tuple[Screener, Scenario]:
        if wanted is None:
            wanted = list(self.choices)[rng.integers(len(self.choices))]
        if wanted not in self.choices:
            raise InputError(f"options: {unknown('scenario', str(wanted), self.choices)}")
        return self.choices[wanted]


def listed(suite: str | Path | None, scenario: str | Path | None, roles: Sequence[str] | None, engine: str) -> Listed:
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
        check_names(entry)
    return Listed({each.scenario.id: (screener_for(each.grid_source, engine), each.scenario) for each in playable})
