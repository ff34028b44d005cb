"""What no drawn event may do, whichever family draws it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.episode.family import NoDraw
from eneros_sim.grid.model import Grid
from eneros_sim.scenario.events import Event, LineTrip, LoadChange


def check_plausible(grid: Grid, demand_mw: Floats, events: Sequence[Event]) -> None:
    """Raises `NoDraw` if a load more than doubles, or a breaker fails where there is none."""
    growth = np.zeros(len(demand_mw))
    for event in events:
        if isinstance(event, LineTrip) and event.failed_breaker_at in star_points(grid):
            raise NoDraw("a transformer's star point has no breaker")
        if isinstance(event, LoadChange):
            loads = slice(None) if event.load is None else grid.loads.index[event.load]
            growth[loads] += event.delta_mw / max(demand_mw[loads].sum(), 1e-12)
            if growth.max() > 1:
                raise NoDraw("a load would more than double")


@lru_cache(maxsize=16)
def star_points(grid: Grid) -> frozenset[str]:
    """The buses inside three-winding transformers: three windings meet there, and nothing else is connected.

    MATPOWER files give a winding at nominal ratio as a line, which shows by having neither resistance nor charging.
    """
    branches = grid.branches
    is_transformer = np.array([table == "trafo" for table, _ in grid.branch_rows], np.bool_)
    is_reactance = np.isclose(branches.y_ft_pu.real, 0) & np.isclose(branches.y_ff_pu, -branches.y_ft_pu)
    every, windings, transformers = (
        np.bincount(branches.ends[kind].ravel(), minlength=len(grid.buses))
        for kind in (slice(None), is_transformer | is_reactance, is_transformer)
    )
    is_star = (every == 3) & (windings == 3) & (transformers > 0) & (grid.buses.fixed_injection_mva == 0)
    is_star[grid.terminal_bus[2 * len(branches) :]] = False
    return frozenset(grid.buses.names[bus] for bus in np.flatnonzero(is_star))
