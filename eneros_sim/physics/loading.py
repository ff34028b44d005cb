"""Loads a grid that is ready to play."""

from eneros_sim.grid import loading
from eneros_sim.grid.loading import GridSource
from eneros_sim.grid.model import Grid


def load_grid(source: GridSource, *, classic: bool = False) -> Grid:
    """A grid from a shipped name, a file or a pandapower net."""
    return loading.load_grid(source, classic=classic)
