"""A scenario's profiles and forecasts as one array, in the form that `core.profiles` describes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.core.commands import is_within
from eneros_sim.core.profiles import ACTUAL, FORECAST
from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid
from eneros_sim.scenario.events import lookup

Figures = Mapping[str, Mapping[str, Sequence[float]]]  # by a scenario's field, then by element, one for each step
LOAD_FIELDS = {"load_profile": ACTUAL, "load_forecast": FORECAST}
PLANT_FIELDS = {"plant_profile_mw": ACTUAL, "plant_forecast_mw": FORECAST}
_NO_PROFILES = np.empty((0, 0, 0, 0))


class Forecast(NamedTuple):
    """The present powers, moved on as their forecasts move. One that has no forecast stays as it is."""

    load_mw: Floats  # [..., steps ahead, load], from the next step on
    available_mw: Floats  # [..., steps ahead, plant]


def profile_of(grid: Grid, steps: int, figures: Figures) -> Floats:
    """[step, ACTUAL or FORECAST, column]. Raises `InputError`, led by the field, for what does not fit the grid."""
    profile = np.full((steps, 2, len(grid.loads) + len(grid.plants)), np.nan)
    for field, kind in LOAD_FIELDS.items():
        for name, shares in figures[field].items():
            profile[:, kind, lookup(grid.loads, "load", name, field)] = shares
    for field, kind in PLANT_FIELDS.items():
        for name, powers_mw in figures[field].items():
            plant = lookup(grid.plants, "plant", name, field)
            if not is_within(most_mw := max(powers_mw), 0, max_mw := grid.plants.max_mw[plant]):
                raise InputError(f"{field}.{name}[{powers_mw.index(most_mw)}]: {most_mw:g} is outside 0 to {max_mw:g}")
            profile[:, kind, len(grid.loads) + plant] = powers_mw
    return profile


def figures_of(grid: Grid, profile: Floats) -> Figures:
    """The reverse of `profile_of`."""
    shapes = profile.shape[-1] - len(grid.plants)
    loads = {name: at % shapes for name, at in grid.loads.index.items()}
    plants = {name: shapes + at for name, at in grid.plants.index.items()}
    return {
        field: {name: profile[:, kind, at].tolist() for name, at in named.items() if not np.isnan(profile[0, kind, at])}
        for fields, named in ((LOAD_FIELDS, loads), (PLANT_FIELDS, plants))
        for field, kind in fields.items()
    }


def has_forecast(profile: Floats | None) -> bool:
    return profile is not None and not np.isnan(profile[0, FORECAST]).all()


def as_forecast(profile: Floats | None) -> Floats | None:
    """The profile in which every forecast comes true, and nothing else moves."""
    return profile.take([FORECAST, FORECAST], axis=1) if profile is not None and has_forecast(profile) else None


def stacked(envs: int, profiles: Mapping[int, Floats]) -> Floats:
    """With the environment as a first axis, or empty if none has a profile."""
    if not profiles:
        return _NO_PROFILES
    stack = np.full((envs, *np.max([each.shape for each in profiles.values()], axis=0)), np.nan)
    for env, profile in profiles.items():
        stack[env, : len(profile)] = profile
    return stack
