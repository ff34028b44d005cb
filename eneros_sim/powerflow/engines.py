"""The power-flow engines, by name."""

from functools import lru_cache

from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.model import Grid
from eneros_sim.powerflow.engine import Engine

ENGINES = ("fast", "pandapower")


def make_engine(grid: Grid, name: str = "fast") -> Engine:
    """The engine of that name for the grid. Asking again gives the same one, which threads may share.

    A grid with elements that only pandapower models gets that engine, whichever is asked for.
    """
    if name not in ENGINES:
        raise InputError(unknown("engine", name, ENGINES))
    return _build(grid, "pandapower" if grid.unmodelled else name)


@lru_cache(maxsize=16)
def _build(grid: Grid, name: str) -> Engine:
    # Each engine takes seconds to import, and most runs need only one.
    if name == "fast":
        from eneros_sim.powerflow.fast.engine import FastEngine

        return FastEngine(grid)
    from eneros_sim.powerflow.runpp import PandapowerEngine

    return PandapowerEngine(grid)
