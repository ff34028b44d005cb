"""The kinds of maintenance round that an asset manager meets."""

from functools import partial
from typing import NamedTuple

import numpy as np

from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.roles.day.draws import draw_days, forecast_of
from eneros_sim.roles.maintenance.simulator import OutageSimulator
from eneros_sim.roles.maintenance.task import Asset, ServiceRound, ServiceTask

_DAYS = 14
_PEAK_SHARE_OF_BASE_CASE = (0.72, 0.88)
_CANDIDATES = 12


class _Kind(NamedTuple):
    measure: str
    failure_cost: tuple[int, int]  # in thousands
    service_days: tuple[int, int]
    cost_per_day: int


_LINE = _Kind("joint temperature", (150, 400), (1, 3), 4000)
_TRANSFORMER = _Kind("dissolved gas", (500, 1200), (2, 4), 6000)
_UNIT = _Kind("vibration", (400, 900), (3, 5), 8000)


class _Condition(NamedTuple):
    reading: tuple[int, int]
    rise: tuple[int, int]  # over the last 30 days
    alarms: tuple[int, int]


_WORN = _Condition((100, 130), (0, 8), (1, 4))
_FAILING_FAST = _Condition((70, 95), (18, 32), (0, 1))
_HIGH_BUT_STEADY = _Condition((75, 100), (0, 1), (0, 1))
_SOUND = _Condition((35, 65), (0, 4), (0, 3))


def _within(draw: Draw, bounds: tuple[int, int]) -> int:
    return int(draw.rng.integers(*bounds, endpoint=True))


def _new_asset(draw: Draw, name: str) -> Asset:
    grid = draw.screener.grid
    is_transformer = name in grid.branches.index and grid.branch_rows[grid.branches.index[name]][0] == "trafo"
    kind = _UNIT if name in grid.generators.index else _TRANSFORMER if is_transformer else _LINE
    days = _within(draw, kind.service_days)
    return Asset(
        name=name,
        measure=kind.measure,
        reading_before=0,
        reading=0,
        alarms=0,
        failure_cost=round(1000 * _within(draw, kind.failure_cost), -4),
        service_days=days,
        service_cost=days * kind.cost_per_day,
    )


def _in_condition(draw: Draw, asset: Asset, condition: _Condition) -> Asset:
    reading, rise, alarms = (_within(draw, bounds) for bounds in condition)
    return Asset.model_validate(dict(asset) | {"reading_before": reading - rise, "reading": reading, "alarms": alarms})


def _draw(draw: Draw, crews: int, conditions: tuple[_Condition, ...]) -> list[ServiceRound]:
    """Only assets that have a secure window are listed: the others are no choice to make."""
    grid, rng = draw.screener.grid, draw.rng
    actual_mw = draw_days(draw, _DAYS, _PEAK_SHARE_OF_BASE_CASE).max(axis=1)
    in_service = np.flatnonzero(draw.start.state.closed[: grid.feed_switches.start])
    names = [name for at in rng.permutation(in_service) if draw.may_fault(name := grid.switches.names[at])]
    if len(names) < len(conditions):
        raise NoDraw("the grid has too few assets")
    candidates = tuple(_new_asset(draw, name) for name in names[:_CANDIDATES])
    task = ServiceTask(crews=crews, forecast_peak_mw=forecast_of(actual_mw, rng), assets=candidates)
    views = OutageSimulator(draw.screener, draw.start, task).view().assets
    possible = [candidate for candidate, view in zip(candidates, views, strict=True) if view.start_days]
    if len(possible) < len(conditions):
        raise NoDraw("too few assets have a secure window")
    assets = [_in_condition(draw, asset, condition) for asset, condition in zip(possible, conditions, strict=False)]
    task = task.model_copy(update={"assets": tuple(sorted(assets, key=lambda asset: grid.switches.index[asset.name]))})
    return [ServiceRound(task=task, actual_peak_mw=tuple(actual_mw.tolist()))]


def _family(name: str, crews: int, *conditions: _Condition) -> Family:
    draw = partial(_draw, crews=crews, conditions=conditions)
    return Family(name, draw, {"maintenance": 8}, steps=1)


FAMILIES = (
    _family("service-one-crew", 1, *[_WORN] * 4, _FAILING_FAST, _HIGH_BUT_STEADY, _SOUND),
    _family("service-two-crews", 2, *[_WORN] * 4, *[_FAILING_FAST] * 2, _HIGH_BUT_STEADY, _SOUND),
    _family("service-hidden-wear", 1, _WORN, *[_FAILING_FAST] * 2, *[_HIGH_BUT_STEADY] * 2, *[_SOUND] * 2),
)
