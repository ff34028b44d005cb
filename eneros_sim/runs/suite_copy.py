"""The copy of a suite that makes a run folder stand alone."""

import shutil
from pathlib import Path

from eneros_sim.grid.loading import is_shipped
from eneros_sim.grid.operating import operating_path
from eneros_sim.scenario.files import scenario_text
from eneros_sim.scenario.suites import Suite


def copy_suite(suite: Suite, folder: Path) -> None:
    """One `<id>.json` for each scenario, and the user's own grids under `grids`."""
    folder.mkdir(exist_ok=True)
    grids: dict[str, str] = {}
    for entry in suite.entries:
        source = entry.grid_source
        if source not in grids:
            grids[source] = source if is_shipped(source) else _copy_grid(Path(source), folder, len(grids))
        scenario = entry.scenario.model_copy(update={"grid": grids[source]})
        (folder / f"{scenario.id}.json").write_text(scenario_text(scenario), encoding="utf-8")


def _copy_grid(grid: Path, folder: Path, number: int) -> str:
    home = folder / "grids" / str(number)  # two grids may share a file name
    home.mkdir(parents=True, exist_ok=True)
    for file in (grid, operating_path(grid)):
        if file.is_file():
            shutil.copyfile(file, home / file.name)
    return (home / grid.name).relative_to(folder).as_posix()
