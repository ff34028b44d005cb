"""A grid with one state's taps and shunts built in, since pandapower keeps those in its net."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandapower

from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import Adjustments, Cases, Engine, Flows

_Values = tuple[tuple[float, ...], ...]  # the fields of `Adjustments` for one state


def adjusted(grid: Grid, adjustments: Adjustments | None, state: int = 0) -> Grid:
    return _adjusted(grid, _values(adjustments, state)) if adjustments else grid


def solve_adjusted(grid: Grid, cases: Cases, new_engine: Callable[[Grid], Engine]) -> Flows:
    """Each group of states with the same adjustments goes to an engine for that variant of the grid."""
    groups: dict[Grid, list[int]] = {}
    for state in range(len(cases.branch_on)):
        groups.setdefault(adjusted(grid, cases.adjustments, state), []).append(state)
    parts = [
        _engine(new_engine, variant).solve(cases.of_states(states)._replace(adjustments=None))
        for variant, states in groups.items()
    ]
    order = np.argsort(np.concatenate(list(groups.values())))
    return Flows._make(np.concatenate(field)[order] for field in zip(*parts, strict=True))


def _values(adjustments: Adjustments, state: int) -> _Values:
    return tuple(tuple(each[state].tolist()) for each in adjustments)


@lru_cache(maxsize=32)
def _engine(new_engine: Callable[[Grid], Engine], variant: Grid) -> Engine:
    return new_engine(variant)


@lru_cache(maxsize=32)
def _adjusted(grid: Grid, values: _Values) -> Grid:
    """An ideal transformer n:1 at the from end divides y_ff by n², and y_ft and y_tf by n."""
    (ratio, shunt_mvar), buses, branches = map(np.array, values), grid.buses, grid.branches
    net: Any = copy.deepcopy(grid.net)
    for branch in np.flatnonzero(ratio != 1):
        table, index = grid.branch_rows[branch]
        if table != "trafo":
            raise ValueError(f"{branches.names[branch]} is no transformer, so it has no tap ratio")
        # pandapower ignores `tap_pos` on a transformer with no `tap_changer_type`; a rated voltage always counts.
        net.trafo.at[index, "vn_hv_kv"] *= ratio[branch]
    for bus in np.flatnonzero(shunt_mvar):
        pandapower.create_shunt(net, bus, q_mvar=-shunt_mvar[bus], name="switched steps")
    return replace(
        grid,
        buses=replace(buses, shunt_pu=buses.shunt_pu + 1j * shunt_mvar / grid.base_mva),
        branches=replace(
            branches,
            y_ff_pu=branches.y_ff_pu / ratio**2,
            y_ft_pu=branches.y_ft_pu / ratio,
            y_tf_pu=branches.y_tf_pu / ratio,
        ),
        make_net=lambda: net,
    )
