"""The copy of a suite that makes a run folder stand alone."""

import re
import shutil
import sys
import unicodedata
from pathlib import Path

from eneros_sim.errors import InputError, shown
from eneros_sim.grid.io.sources import grid_path, is_shipped
from eneros_sim.grid.operating_data import operating_path
from eneros_sim.scenario.files import scenario_text
from eneros_sim.scenario.suites import SUITE_FILE, Entry, Suite

_LONGEST_ID_BYTES = 250  # a file's name has room for 255, with its extension
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[1-9]|lpt[1-9])(?:\..*)?")


def check_file_names(suite: Suite, platform: str = sys.platform) -> None:
    """Ids name files in the run folder, so one that this system cannot hold would fail only after it was played."""
    taken: dict[str, Entry] = {}
    for entry in suite.entries:
        name = unicodedata.normalize("NFD", entry.scenario.id).casefold()
        if (twin := taken.setdefault(name, entry)) is not entry and platform in ("darwin", "win32"):
            problem = f"differs only in case from the id of {twin.path}"
        elif _WINDOWS_DEVICE.fullmatch(name) and platform == "win32":
            problem = "is the name of a device on Windows"
        elif len(entry.scenario.id.encode()) > _LONGEST_ID_BYTES:
            problem = f"is longer than {_LONGEST_ID_BYTES} bytes"
        else:
            continue
        raise InputError(
            f"{entry.path}: id: {shown(entry.scenario.id)} {problem}, so it cannot name a file; choose another id"
        )


def copy_suite(suite: Suite, folder: Path) -> None:
    """One `<id>.json` for each scenario, and the user's own grids under `grids`."""
    if any(entry.path.resolve().is_relative_to(folder.resolve()) for entry in suite.entries):
        return  # a resume may be given the folder's own copy as its suite
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    grids: dict[str, str] = {}
    for entry in suite.entries:
        source = entry.grid_source
        if source not in grids:
            grids[source] = copy_grid(source, folder, f"grids/{len(grids)}")  # two grids may share a file name
        scenario = entry.scenario.model_copy(update={"grid": grids[source]})
        mark = "~" if f"{scenario.id.casefold()}.json" == SUITE_FILE else ""  # no id holds one
        (folder / f"{scenario.id}{mark}.json").write_text(scenario_text(scenario), encoding="utf-8")


def copy_grid(source: str, suite_folder: Path, inner: str) -> str:
    """Copies a user's grid with its overrides to the folder `inner`, and gives what a scenario there calls it."""
    if is_shipped(source):
        return source
    grid = grid_path(source)
    (suite_folder / inner).mkdir(parents=True, exist_ok=True)
    for file in filter(Path.is_file, (grid, operating_path(grid))):
        shutil.copyfile(file, suite_folder / inner / file.name)
    return f"{inner}/{grid.name}"
