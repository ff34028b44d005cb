"""The grid with its tap changers and switched shunts at other positions."""

import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.grid.model import Grid


class Settings(NamedTuple):
    ratios: tuple[tuple[int, float], ...] = ()  # a transformer, and its high-voltage turns as a share of the grid's own
    shunts_mvar: tuple[tuple[int, float], ...] = ()  # a bus, and the Mvar at 1 pu in place of its fixed shunt's


@lru_cache(maxsize=128)
def adjusted(grid: Grid, settings: Settings) -> Grid:
    """An ideal transformer n:1 at the from end divides y_ff by n², and y_ft and y_tf by n."""
    ratio, shunt_pu, branches = np.ones(len(grid.branches)), grid.buses.shunt_pu.copy(), grid.branches
    for branch, share in settings.ratios:
        ratio[branch] = share
    for bus, mvar in settings.shunts_mvar:
        shunt_pu.imag[bus] = mvar / grid.base_mva
    return replace(
        grid,
        buses=replace(grid.buses, shunt_pu=shunt_pu),
        branches=replace(
            branches,
            y_ff_pu=branches.y_ff_pu / ratio**2,
            y_ft_pu=branches.y_ft_pu / ratio,
            y_tf_pu=branches.y_tf_pu / ratio,
        ),
        make_net=partial(_adjusted_net, grid, settings),
    )


def _adjusted_net(grid: Grid, settings: Settings) -> Any:
    import pandapower

    net = copy.deepcopy(grid.net)
    for branch, share in settings.ratios:
        # pandapower ignores `tap_pos` on a transformer with no `tap_changer_type`; a rated voltage always counts.
        net.trafo.at[grid.branch_rows[branch][1], "vn_hv_kv"] *= share
    for bus, mvar in settings.shunts_mvar:
        fixed_mvar = grid.buses.shunt_pu[bus].imag * grid.base_mva
        pandapower.create_shunt(net, bus, q_mvar=fixed_mvar - mvar, name="switched steps")
    return net
