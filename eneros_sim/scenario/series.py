"""Hourly series of load, renewables, weather and prices: the shipped SimBench year, or a user's CSV file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError, errors_of, shown
from eneros_sim.scenario.series_clock import check_counted_hours, period_starts, time_columns
from eneros_sim.scenario.series_columns import Column, chosen_columns, doubt
from eneros_sim.scenario.series_table import CsvTable, numbers, read_table
from eneros_sim.shipped import SCENARIOS

SIMBENCH = SCENARIOS / "series" / "simbench.csv"
MOST_BYTES = 20 * 2**20

_PLANTS = ("solar", "wind")
_RANGES = {"temperature_c": (-90, 60), "irradiance_w_m2": (-50, 1600), "wind_speed_m_s": (0, 120), "holiday": (0, 1)}


@dataclass(frozen=True, eq=False)
class Series:
    """Whole days of 24 hours by the local clock, from midnight.

    Loads are shares of their own peak, and `solar` and `wind` shares of capacity. Other columns keep their units.
    """

    start: datetime
    columns: dict[str, Floats]
    holidays: frozenset[date] = frozenset()
    read_as: dict[str, str] = field(default_factory=dict)  # what each of the file's columns was taken as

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


def load_series(source: str | Path | Series = "simbench", columns: Mapping[str, str] | None = None) -> Series:
    """The shipped year, or a CSV file. `columns` gives the title of a quantity's column, or "" for none."""
    if isinstance(source, Series):
        return source
    path = SIMBENCH if source == "simbench" else Path(source)
    with errors_of(path):
        if not path.is_file():
            raise InputError("no such file; give a CSV file, or 'simbench'")
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"over the limit of {MOST_BYTES // 2**20} MB; keep fewer columns, or hourly rows")
        return _read(path.read_text(encoding="utf-8-sig", errors="replace"), *(columns or {}).items())


@lru_cache(maxsize=4)
def _read(text: str, *named: tuple[str, str]) -> Series:
    table = read_table(text, dict(named))
    wanted, times, unused = chosen_columns(table.header, dict(named))
    day, clock = time_columns(table, times, unused)
    minutes, edge = period_starts(table, day, clock, wanted)
    hours, hour_of_row, counts = np.unique(minutes // 60, return_inverse=True, return_counts=True)
    if not (days := range(-(-hours[0] // 24), (hours[-1] + 1) // 24)):
        raise InputError("the rows cover no whole day; give at least one, from 00:00 to 23:00")
    by_column = numbers(table, wanted)
    totals: dict[str, Floats] = {}
    for column, values in zip(wanted, by_column, strict=True):
        if column.name != "price":
            _check_range(table, column, values)
        # An hour that the clocks doubled is averaged, and one that they skipped is interpolated.
        hourly = np.interp(range(24 * days.start, 24 * days.stop), hours, np.bincount(hour_of_row, values) / counts)
        totals[column.name] = totals.get(column.name, 0.0) + hourly
    check_counted_hours(table, clock, minutes, np.array(by_column))
    columns = {column.name: _scaled(column, totals[column.name]) for column in wanted}
    holidays = [date.fromordinal(days[hour // 24]) for hour in np.flatnonzero(columns.pop("holiday", ())).tolist()]
    taken = {each.position: each.name for each in wanted} | {day.position: "date", clock.position: f"period's {edge}"}
    read_as = {column.title: taken.get(column.position, "left out") for column in table.header}
    return Series(datetime.fromordinal(days.start), columns, frozenset(holidays), read_as)


def _check_range(table: CsvTable, column: Column, values: Floats) -> None:
    """Catches a wrong unit, and markers such as -999 and 99999 that stand for a gap."""
    # A plant at rest draws a little power.
    least = -0.05 * max(values.max(), 0.0) if column.name in _PLANTS else 0.0
    low, high = _RANGES.get(column.name) or (least, _highest_plausible(values))
    for index in np.flatnonzero((values < low) | (values > high))[:1]:
        bound = f"below {low + 0.0:g}" if values[index] < low else f"above {high:g}"
        raise table.error(column, index, f"is {bound}; check its unit, or fill it in if it marks a gap")


def _highest_plausible(values: Floats) -> float:
    """The value below the first leap in the top half: one of five times, or of a tenth to a row of nines."""
    top = np.unique(values[values >= np.median(values[values > 0] if values.max() > 0 else np.inf)])
    leaps = top[1:] > top[:-1] * np.where(np.isin(top[1:] // 1, 10 ** np.arange(3, 10) - 1), 1.1, 5)
    return float(top[leaps.argmax()]) if leaps.any() else np.inf


def _scaled(column: Column, values: Floats) -> Floats:
    if column.name not in ("temperature_c", "price"):
        values = np.maximum(values, 0.0) / (100.0 if column.unit == "%" else 1.0)
    # Operating points are drawn from the busiest quarter of the hours.
    if column.quantity == "load" and (zeros := np.mean(values == 0)) > 0.75:
        raise doubt(f"column {shown(column.title)} is 0 in {zeros:.0%} of the hours, which is no grid's load", "load")
    if column.quantity == "load" or (column.name in _PLANTS and values.max() > (0 if "w" in column.unit else 1)):
        values /= values.max()
    values.flags.writeable = False  # Every caller shares the cached arrays.
    return values
