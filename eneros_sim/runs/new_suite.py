"""Generates a suite as a folder that stands on its own."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.errors import InputError
from eneros_sim.generation.generator import Generator, families_of
from eneros_sim.generation.holdout import held_out_elements
from eneros_sim.runs.preflight import log_notes
from eneros_sim.runs.storage.reader import check_outside_runs
from eneros_sim.runs.storage.suite_copy import copy_grid
from eneros_sim.scenario.files import readable_json, scenario_text
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.series import load_series
from eneros_sim.scenario.suites import SUITE_FILE, SuiteFile

MOST_SCENARIOS = 10_000
GRID_FOLDER = "grid"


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
    discarded: dict[str, int]  # draws, by reason
    ruled_out: list[str]  # families that gave no scenario
    ran_out: list[str]  # families that gave fewer than their share

    def suite_file(self) -> SuiteFile:
        """It names no folder of the machine that made it."""
        recipe, grid = self.recipe, Path(self.recipe.grid).name
        made = {"grid": grid, "mix": recipe.mix, "count": recipe.count, "seed": recipe.seed}
        made["series"] = Path(recipe.series).name
        if recipe.series != Recipe.series:
            made["series_sha256"] = hashlib.sha256(Path(recipe.series).read_bytes()).hexdigest()
        if recipe.columns:
            made["series_columns"] = recipe.columns
        if self.held_out:
            made["only_faults" if recipe.only_held_out else "never_faults"] = self.held_out
        made |= {"discarded": self.discarded, "ruled_out": self.ruled_out, "ran_out": self.ran_out}
        return SuiteFile(description=f"{recipe.count} scenarios of the {recipe.mix} mix on {grid}.", generated=made)


def generate_suite(recipe: Recipe, out: Path, progress: Callable[[int], None] = lambda made: None) -> NewSuite:
    """Writes nothing unless every scenario was found, and never into a folder that holds anything."""
    _check_free(out)
    suite = drawn_suite(recipe, progress)
    _check_free(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        grid = copy_grid(recipe.grid, out, GRID_FOLDER)
        scenarios = [scenario.model_copy(update={"grid": grid}) for scenario in suite.scenarios]
        write_suite(out, scenarios, suite.suite_file())
    except OSError as error:
        raise InputError(f"out: cannot write {error.filename}: {error.strerror}") from None
    return suite


def drawn_suite(recipe: Recipe, progress: Callable[[int], None] = lambda made: None) -> NewSuite:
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
    scenarios: list[Scenario] = []
    for scenario in generator.scenarios(recipe.mix, recipe.count):
        scenarios.append(scenario)
        progress(len(scenarios))
    made = Counter(scenario.family for scenario in scenarios)
    return NewSuite(
        recipe,
        scenarios,
        sorted(held),
        dict(generator.discarded.most_common()),
        ruled_out=[family for family in generator.exhausted if not made[family]],
        ran_out=[family for family in generator.exhausted if made[family]],
    )


def write_suite(folder: Path, scenarios: Sequence[Scenario], suite_file: SuiteFile) -> None:
    listing = suite_file.model_dump(mode="json")
    texts = {f"{scenario.id}.json": scenario_text(scenario) for scenario in scenarios}
    texts[SUITE_FILE] = readable_json({name: value for name, value in listing.items() if value}) + "\n"
    for name, text in texts.items():
        with (folder / name).open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)


def _check(recipe: Recipe) -> None:
    families_of(recipe.mix)
    if not 1 <= recipe.count <= MOST_SCENARIOS:
        raise InputError(f"count: must be from 1 to {MOST_SCENARIOS} (found {recipe.count})")
    if recipe.only_held_out and not recipe.hold_out:
        raise InputError("only-held-out: it needs --hold-out, to say which elements")


def _check_free(out: Path) -> None:
    check_outside_runs("out", out)
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"out: {out} is not an empty folder, and nothing is ever overwritten; choose another")
        if not (parent := next(each for each in out.absolute().parents if each.exists())).is_dir():
            raise InputError(f"out: {parent} is a file, so it cannot hold {out}")
    except OSError as error:
        raise InputError(f"out: {out}: {error.strerror}") from None
