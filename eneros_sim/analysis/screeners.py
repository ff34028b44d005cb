"""The one screener of each grid and engine, which a process shares."""

from functools import lru_cache

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.grid.model import Grid


def screener_for(grid_source: str, engine: str) -> Screener:
    """Kept for as long as `load_grid` keeps the grid, which is until its files change."""
    return _screener(load_grid(grid_source), engine)


@lru_cache(maxsize=8)
def _screener(grid: Grid, engine: str) -> Screener:
    return Screener(grid, engine)
