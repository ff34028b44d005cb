"""Hourly series of load, renewables, weather and prices: the shipped SimBench year, or a user's CSV file."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError, shown
from eneros_sim.scenario.series_clock import timeline
from eneros_sim.scenario.series_table import Table, cell_error, numbers, read_table
from eneros_sim.shipped import SCENARIOS

SIMBENCH = SCENARIOS / "series" / "simbench.csv"
MOST_BYTES = 20 * 2**20

_PLANTS = ("solar", "wind")
_RANGES = {
    "temperature_c": (-90.0, 60.0),
    "irradiance_w_m2": (-50.0, 1600.0),
    "wind_speed_m_s": (0.0, 120.0),
    "price": (-np.inf, np.inf),
    "holiday": (0.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class Series:
    """Whole days of 24 hours by the local clock, from midnight.

    Loads are shares of their own peak, and `solar` and `wind` shares of capacity. Other columns keep their units.
    """

    start: datetime
    columns: dict[str, Floats]
    holidays: frozenset[date] = frozenset()

    @property
    def hours(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def days(self) -> int:
        return self.hours // 24

    @property
    def load_shapes(self) -> list[Floats]:
        return [values for name, values in self.columns.items() if name == "load" or name.startswith("load_")]

    def date_of(self, day: int) -> date:
        return self.start.date() + timedelta(days=day)

    def load_factors(self, hour: int, n_loads: int) -> Floats:
        """Each load's share of its peak at that hour. Loads take the load shapes in turn."""
        if not self.load_shapes:
            raise InputError("the series has no load column; add one named load")
        if not 0 <= hour < self.hours:
            raise InputError(f"hour {hour} is outside the series, which has hours 0 to {self.hours - 1}")
        return np.resize([shape[hour] for shape in self.load_shapes], n_loads)


def load_series(source: str | Path = "simbench") -> Series:
    """The shipped year, or a CSV file. A file is read again only once it has changed."""
    path = SIMBENCH if source == "simbench" else Path(source)
    try:
        if not path.is_file():
            raise InputError("no such file; give a CSV file, or 'simbench'")
        status = path.stat()
        if status.st_size > MOST_BYTES:
            raise InputError(f"over the limit of {MOST_BYTES // 2**20} MB; keep fewer columns, or hourly rows")
        return _read(path.resolve(), (status.st_mtime_ns, status.st_size))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@lru_cache(maxsize=8)
def _read(path: Path, _version: tuple[int, int]) -> Series:
    table = read_table(path.read_text(encoding="utf-8-sig", errors="replace"))
    times = timeline(table.stamps, table.rows)
    columns = {}
    for name, values in numbers(table).items():
        _check_range(table, name, values)
        columns[name] = _scaled(name, table.columns[name].unit, times.hourly(values))
        columns[name].flags.writeable = False  # Every caller shares the cached arrays.
    marked = np.flatnonzero(columns.pop("holiday", np.zeros(24)).reshape(-1, 24).any(axis=1))
    if not columns:
        raise InputError("it has no series; add a column named load, solar or wind")
    return Series(times.start, columns, frozenset(times.start.date() + timedelta(days=int(day)) for day in marked))


def _check_range(table: Table, name: str, values: Floats) -> None:
    """Catches a wrong unit, and markers such as -999 that stand for a gap."""
    # A plant at rest draws a little power.
    least = -0.05 * max(values.max(), 0.0) if name in _PLANTS else 0.0
    low, high = _RANGES.get(name, (least, np.inf))
    for index in np.flatnonzero((values < low) | (values > high))[:1]:
        bound = f"below {low + 0.0:g}" if values[index] < low else f"above {high:g}"
        raise cell_error(table, name, int(index), f"is {bound}; check its unit, or fill it in if it marks a gap")


def _scaled(name: str, unit: str, values: Floats) -> Floats:
    if name in ("temperature_c", "price"):
        return values
    values = np.maximum(values, 0.0) / (100.0 if unit == "%" else 1.0)
    if name in _RANGES:
        return values
    peak = float(values.max())
    is_share = name in _PLANTS and peak <= 1 and "w" not in unit
    if peak == 0 and name not in _PLANTS:
        raise InputError(f"column {shown(name)} is 0 throughout; remove it")
    return values if is_share or peak == 0 else values / peak
