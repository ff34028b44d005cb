"""Thermal-unit data that a grid file lacks, derived from each unit's size and its place in the merit order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.grid.model import Grid
from eneros_sim.roles.day.task import ROUNDING_MW, Data

_STEPS_IN_AN_HOUR = 12


class _Duty(NamedTuple):
    below_share: float  # of the fleet's capacity, cheapest first, under which the middle of the unit lies
    min_up_h: int
    min_down_h: int
    start_h: int
    start_cost_per_mw: float
    ramp_share_per_h: float
    no_load_share: float  # of an hour's energy cost at full load


_BASE_LOAD = _Duty(0.45, 8, 8, 6, 100.0, 0.4, 0.1)
_MID_MERIT = _Duty(0.8, 4, 4, 2, 50.0, 0.5, 0.15)
_PEAKING = _Duty(1.0, 2, 2, 0, 20.0, 1.0, 0.3)


class Unit(Data):
    name: str
    min_mw: float
    max_mw: float
    ramp_mw_per_h: float  # also the most that it gives in its first hour, and in its last
    cost_per_mwh: float
    no_load_cost_per_h: float
    start_cost: float
    start_h: int  # from the order to start, which is given at 00:00 at the earliest
    min_up_h: int
    min_down_h: int


def units_of(grid: Grid) -> list[Unit]:
    """In the grid's order."""
    table = grid.generators
    order = np.argsort(table.cost_per_mwh, kind="stable")
    middle_mw = np.empty(len(table))
    middle_mw[order] = np.cumsum(table.max_mw[order]) - table.max_mw[order] / 2
    units = []
    for at, name in enumerate(table.names):
        max_mw, share = table.max_mw[at], middle_mw[at] / table.max_mw.sum()
        duty = next(duty for duty in (_BASE_LOAD, _MID_MERIT, _PEAKING) if share < duty.below_share)
        ramp_mw = min(duty.ramp_share_per_h * max_mw, _STEPS_IN_AN_HOUR * table.ramp_mw[at])
        units.append(
            Unit(
                name=name,
                min_mw=table.min_mw[at],
                max_mw=max_mw,
                ramp_mw_per_h=max(round(ramp_mw, 1), table.min_mw[at]),
                cost_per_mwh=table.cost_per_mwh[at],
                no_load_cost_per_h=round(duty.no_load_share * max_mw * table.cost_per_mwh[at]),
                start_cost=round(duty.start_cost_per_mw * max_mw),
                start_h=duty.start_h,
                min_up_h=duty.min_up_h,
                min_down_h=duty.min_down_h,
            )
        )
    return units


def column(units: Sequence[Unit], field: str) -> Floats:
    return np.array([getattr(unit, field) for unit in units], dtype=np.float64)


def in_turn(amount: Floats, room: Floats, rank: Floats) -> Floats:
    """Share out each row's amount, [row], over its room, [row, unit], filling the lowest rank first."""
    order = np.argsort(rank, kind="stable")
    shares, ordered = np.empty_like(room), room[:, order]
    shares[:, order] = np.clip(amount[:, None] - (np.cumsum(ordered, axis=1) - ordered), 0, ordered)
    return shares


def in_proportion(weights: Floats, low_mw: Floats, high_mw: Floats, wanted_mw: Floats) -> Floats:
    """[row, unit]: each row's MW shared by the weights, and cut to each unit's range."""
    share = wanted_mw[:, None] / np.maximum(weights.sum(axis=1, keepdims=True), ROUNDING_MW)
    return np.asarray(np.clip(share * weights, low_mw, high_mw))


def followed(base_mw: Floats, low_mw: Floats, high_mw: Floats, price: Floats, wanted_mw: Floats) -> Floats:
    """[row, unit]: from the base points, the cheapest units are raised first and the dearest lowered first."""
    short_mw = wanted_mw - base_mw.sum(axis=1)
    return base_mw + in_turn(short_mw, high_mw - base_mw, price) - in_turn(-short_mw, base_mw - low_mw, -price)
