"""A suite: a folder of scenario files, one such file, or a list that names others."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.io.sources import shipped_grids
from eneros_sim.grid.operating_data import operating_path
from eneros_sim.scenario.files import is_other_json, parse_scenario, read_json, validated
from eneros_sim.scenario.model import Scenario
from eneros_sim.shipped import GRIDS, SCENARIOS

SUITE_FILE = "suite.json"


class SuiteFile(BaseModel):
    """A folder's `suite.json`. The suite is the folder's own scenarios, then those that `include` names."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    description: str = ""
    include: tuple[str, ...] = ()  # scenario files or suite folders, from this folder
    generated: dict[str, object] | None = None  # how `generate` made it


@dataclass(frozen=True)
class Entry:
    path: Path
    scenario: Scenario

    @property
    def grid_source(self) -> str:
        """A shipped grid's name, or the whole path of a grid file."""
        grid = self.scenario.grid
        return grid if grid in shipped_grids() else str((self.path.parent / grid).resolve())


@dataclass(frozen=True)
class Suite:
    name: str
    entries: tuple[Entry, ...]

    def __len__(self) -> int:
        return len(self.entries)

    def digest(self) -> str:
        """A hash of what the scenarios say, whatever their files' layout, and of their grids' files."""
        digest = hashlib.sha256()
        for entry in self.entries:
            digest.update(entry.scenario.model_dump_json().encode())
        for source in dict.fromkeys(entry.grid_source for entry in self.entries):
            grid = GRIDS / f"{source}.json" if source in shipped_grids() else Path(source)
            for file in filter(Path.is_file, (grid, operating_path(grid))):
                digest.update(file.read_bytes().replace(b"\r\n", b"\n"))  # as Git may check it out on Windows
        return digest.hexdigest()[:16]

    def select(self, *, role: str | None = None, ids: tuple[str, ...] = (), limit: int | None = None) -> "Suite":
        roles = sorted({entry.scenario.role for entry in self.entries})
        if role is not None and role not in roles:
            raise InputError(f"role: {self.name} has no {shown(role)} scenario; it has {', '.join(roles)}")
        entries = [entry for entry in self.entries if role in (None, entry.scenario.role)]
        known = [entry.scenario.id for entry in entries]
        for wanted in ids:
            if wanted not in known:
                raise InputError(f"scenario: {unknown(f'{self.name} scenario', wanted, known)}")
        return replace(self, entries=tuple([entry for entry in entries if not ids or entry.scenario.id in ids][:limit]))


def shipped_suites() -> dict[str, SuiteFile]:
    return {path.parent.name: _suite_file(path.parent) for path in sorted(SCENARIOS.glob(f"*/{SUITE_FILE}"))}


def load_suite(source: str | Path) -> Suite:
    """A shipped suite by name, or a folder or file by path."""
    shipped = shipped_suites()
    path = SCENARIOS / source if source in shipped else Path(source).expanduser()
    if source in shipped and Path(source, SUITE_FILE).exists() and not path.samefile(source):
        raise InputError(
            f"suite: {source!r} is both a shipped suite and a folder here; give ./{source} for the folder, or rename it"
        )
    if not str(source) or not path.exists():
        raise InputError(f"suite: {unknown('suite or path', str(source), shipped)}")
    path = _without_suite_file(path)
    entries: dict[str, Entry] = {}
    for file in _files(path, set()):
        entry = Entry(file, parse_scenario(read_json(file), file))
        if (twin := entries.setdefault(entry.scenario.id, entry)) is not entry:
            raise InputError(f"{file}: id: {entry.scenario.id!r} is also the id of {twin.path}")
    if not entries:
        raise InputError(f"suite: {path} holds no scenario file (*.json)")
    return Suite(path.resolve().name.removesuffix(".json"), tuple(entries.values()))


def _files(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Each scenario file once, however many lists name it."""
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.iterdir(), key=_turn):
        named_so = file.suffix.lower() == ".json" and not file.name.startswith(".") and file.name != SUITE_FILE
        if named_so and file.is_file() and not is_other_json(file):
            yield from _files(file, seen)
    for number, name in enumerate(_suite_file(path).include):
        if not (path / name).exists():
            raise InputError(f"{path / SUITE_FILE}: include[{number}]: there is no file or folder {shown(name)}")
        yield from _files(_without_suite_file(path / name), seen)


def _without_suite_file(path: Path) -> Path:
    return path.parent if path.name == SUITE_FILE else path


def _turn(file: Path) -> tuple[int, str]:
    """`bus-fault-01`, `line-trip-01`, `bus-fault-02`: kinds take turns, so that the first few are a fair sample."""
    number = file.stem.rpartition("-")[2]
    return int(number) if number.isdecimal() else 0, file.name


def _suite_file(folder: Path) -> SuiteFile:
    path = folder / SUITE_FILE
    return validated(SuiteFile, read_json(path), path) if path.exists() else SuiteFile()
