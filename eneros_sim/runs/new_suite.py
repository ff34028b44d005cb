"""Generates a suite as a folder that stands on its own."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.errors import InputError
from eneros_sim.generation.generator import Generator, Tally, families_of
from eneros_sim.generation.holdout import held_out_elements
from eneros_sim.grid.io.sources import grid_path, is_shipped
from eneros_sim.grid.operating_data import operating_path
from eneros_sim.runs.preflight import log_notes
from eneros_sim.runs.storage.suite_copy import copy_grid
from eneros_sim.runs.storage.suite_draft import GRID_FOLDER, drafting, save, unfinished_in, write_whole
from eneros_sim.scenario.files import read_scenario, readable_json, scenario_text
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.series import load_series
from eneros_sim.scenario.suites import SUITE_FILE, SuiteFile

MOST_SCENARIOS = 10_000


@dataclass(frozen=True)
class Recipe:
    """All that a generated suite depends on."""

    grid: str
    count: int
    seed: int
    mix: str = "standard"
    series: str = "simbench"
    hold_out: tuple[str, ...] = ()
    only_held_out: bool = False
    columns: dict[str, str] = field(default_factory=dict)  # the series' titles, by quantity


@dataclass(frozen=True)
class NewSuite:
    recipe: Recipe
    scenarios: list[Scenario]
    held_out: list[str]
    tally: Tally

    @property
    def discarded(self) -> dict[str, int]:
        """Draws, by reason."""
        return dict(self.tally.discarded.most_common())

    @property
    def ruled_out(self) -> list[str]:
        """The families that gave no scenario."""
        return [family for family in self.tally.given_up if not self.tally.made[family]]

    @property
    def ran_out(self) -> list[str]:
        """The families that gave fewer than their share."""
        return [family for family in self.tally.given_up if self.tally.made[family]]

    def suite_file(self) -> SuiteFile:
        made = _origin(self.recipe, self.held_out)
        made |= {"discarded": self.discarded, "ruled_out": self.ruled_out, "ran_out": self.ran_out}
        made["given_up_because"] = {family: str(why) for family, why in self.tally.given_up.items()}
        description = f"{self.recipe.count} scenarios of the {self.recipe.mix} mix on {made['grid']}."
        return SuiteFile(description=description, generated=made)


def generate_suite(recipe: Recipe, out: Path, progress: Callable[[int], None] = lambda made: None) -> NewSuite:
    """Writes each scenario as it is found. `out` is a new or empty folder, or one that this recipe left unfinished."""
    unfinished_in(out)  # so that a wrong folder is refused before the grid's data are derived
    generator, held_out = _generator(recipe)
    origin = _origin(recipe, held_out) | {"version": version("eneros-sim")}
    if not is_shipped(recipe.grid):
        file = grid_path(recipe.grid)
        origin["grid_sha256"] = _sha256(*filter(Path.is_file, (file, operating_path(file))))
    with drafting(out, origin) as unfinished:
        generator.tally = unfinished.tally
        scenarios = [read_scenario(out / f"{name}.json") for name in unfinished.tally.ids()]
        grid = scenarios[0].grid if scenarios else copy_grid(recipe.grid, out, GRID_FOLDER)
        for scenario in generator.scenarios(recipe.mix, recipe.count):
            if scenario:
                scenarios.append(scenario.model_copy(update={"grid": grid}))
                write_whole(out / f"{scenario.id}.json", scenario_text(scenarios[-1]))
                progress(len(scenarios))
            save(out, unfinished)
        suite = NewSuite(recipe, scenarios, held_out, generator.tally)
        write_suite(out, [], suite.suite_file())
    return suite


def drawn_suite(recipe: Recipe) -> NewSuite:
    """The same suite in memory."""
    generator, held_out = _generator(recipe)
    scenarios = list(filter(None, generator.scenarios(recipe.mix, recipe.count)))
    return NewSuite(recipe, scenarios, held_out, generator.tally)


def write_suite(folder: Path, scenarios: Sequence[Scenario], suite_file: SuiteFile) -> None:
    for scenario in scenarios:
        write_whole(folder / f"{scenario.id}.json", scenario_text(scenario))
    listing = {name: value for name, value in suite_file.model_dump(mode="json").items() if value}
    write_whole(folder / SUITE_FILE, readable_json(listing) + "\n")


def _generator(recipe: Recipe) -> tuple[Generator, list[str]]:
    """With the names of the held-out elements."""
    _check(recipe)
    series, grid = load_series(recipe.series, recipe.columns), load_grid(recipe.grid)
    log_notes([recipe.grid])
    held = held_out_elements(grid, recipe.hold_out)
    if recipe.hold_out and not held:
        raise InputError(f"hold-out: {','.join(recipe.hold_out)} is no element of {grid.name}; give a larger share")
    generator = Generator(
        Screener(grid),
        series,
        recipe.seed,
        may_fault=lambda element: (element in held) == recipe.only_held_out,
        needs_element=recipe.only_held_out,
    )
    return generator, sorted(held)


def _origin(recipe: Recipe, held_out: list[str]) -> dict[str, Any]:
    """The recipe as `suite.json` has it, which names no folder of the machine that made it."""
    origin = {"grid": Path(recipe.grid).name, "mix": recipe.mix, "count": recipe.count, "seed": recipe.seed}
    origin["series"] = Path(recipe.series).name
    if recipe.series != Recipe.series:
        origin["series_sha256"] = _sha256(Path(recipe.series))
    if recipe.columns:
        origin["series_columns"] = recipe.columns
    if held_out:
        origin["only_faults" if recipe.only_held_out else "never_faults"] = held_out
    return origin


def _sha256(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _check(recipe: Recipe) -> None:
    families_of(recipe.mix)
    if not 1 <= recipe.count <= MOST_SCENARIOS:
        raise InputError(f"count: must be from 1 to {MOST_SCENARIOS} (found {recipe.count})")
    if recipe.only_held_out and not recipe.hold_out:
        raise InputError("only-held-out: it needs --hold-out, to say which elements")
