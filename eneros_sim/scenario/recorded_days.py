"""The days that ship with a grid: five-minute actuals and day-ahead forecasts of its loads and plants."""

import datetime
import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from eneros_sim import shipped
from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.io.sources import is_shipped
from eneros_sim.grid.model import STEP_HOURS, Grid

FORMAT = 1
STEPS = round(24 / STEP_HOURS)
SPLITS = ("train", "test")


class Powers(NamedTuple):
    load_mw: Floats  # [step, load]
    available_mw: Floats  # [step, plant]


class RecordedDay(NamedTuple):
    """Step 0 begins at midnight. The arrays are shared, so they are read-only."""

    actual: Powers
    forecast: Powers  # made the day before for each hour, and held for that hour's steps


def recorded_dates(grid: Grid, split: Literal["train", "test"] | None = None) -> tuple[datetime.date, ...]:
    """The dates of one split or of both, in order. Most grids have none."""
    if split not in (*SPLITS, None):
        raise InputError(unknown("split", str(split), SPLITS))
    if not (is_shipped(grid.source) and _folder(grid).is_dir()):
        return ()
    dates = (date for name in SPLITS if split in (name, None) for date in _index(_folder(grid))[name])
    return tuple(sorted(map(datetime.date.fromisoformat, dates)))


@lru_cache(maxsize=128)
def recorded_day(grid: Grid, date: datetime.date) -> RecordedDay:
    """A region's load is shared among its buses in the proportions of the base case."""
    if date not in (dates := recorded_dates(grid)):
        raise InputError(f"{grid.name}: {unknown('recorded day', str(date), map(str, dates))}")
    return RecordedDay(*(_powers(grid, _folder(grid) / f"{name}.csv", date) for name in RecordedDay._fields))


def _folder(grid: Grid) -> Path:
    return shipped.GRIDS / f"{grid.source}.days"


@cache
def _index(folder: Path) -> Any:
    index = json.loads((folder / "index.json").read_bytes())
    if index["format"] != FORMAT:
        raise InputError(f"{folder}: has format {index['format']}, and this version reads {FORMAT}")
    return index


@cache
def _lines(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """The names of the columns, and each date's lines, which are parsed only when that day is asked for."""
    header, *lines = path.read_text(encoding="utf-8").splitlines()
    by_date: dict[str, list[str]] = {}
    for line in lines:
        date, _, values = line.split(",", 2)
        by_date.setdefault(date, []).append(values)
    return header.split(",")[2:], by_date


def _powers(grid: Grid, path: Path, date: datetime.date) -> Powers:
    columns, by_date = _lines(path)
    table = np.loadtxt(by_date[date.isoformat()], delimiter=",")
    table = table.repeat(STEPS // len(table), axis=0)
    load_mw = np.zeros((STEPS, len(grid.loads)))
    for region, names in _index(path.parent)["regions"].items():
        loads = [grid.loads.index[name] for name in names]
        base_mw = grid.loads.p_mw[loads]
        load_mw[:, loads] = np.outer(table[:, columns.index(region)], base_mw / base_mw.sum())
    available_mw = table.take([columns.index(name) for name in grid.plants.names], axis=1)
    load_mw.flags.writeable = available_mw.flags.writeable = False
    return Powers(load_mw, available_mw)
