"""Hourly series of load, renewables, weather and prices: the shipped SimBench year, or a user's CSV file."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.shipped import SCENARIOS

SIMBENCH = SCENARIOS / "series" / "simbench.csv"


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
        return np.resize([shape[hour] for shape in self.load_shapes], n_loads)


@lru_cache
def load_series(source: str | Path = "simbench") -> Series:
    names = SIMBENCH.read_text().partition("\n")[0].split(",")[1:]
    columns = dict(zip(names, np.loadtxt(SIMBENCH, delimiter=",", skiprows=1, usecols=range(1, 8)).T, strict=True))
    start = datetime(2016, 1, 1)
    days = np.flatnonzero(columns.pop("holiday")[::24])
    return Series(start, columns, frozenset(start.date() + timedelta(days=int(day)) for day in days))
