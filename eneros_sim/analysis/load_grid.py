"""Loads a grid that is ready to play."""

from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from eneros_sim.grid.io.sources import GridSource, grid_path, import_grid, is_shipped
from eneros_sim.grid.model import Grid
from eneros_sim.grid.operating_data import operating_path

_CLASSIC_OF: WeakKeyDictionary[Grid, Grid] = WeakKeyDictionary()


def load_grid(source: GridSource, *, classic: bool = False) -> Grid:
    """A grid from a shipped name, a pandapower net or JSON file, or a MATPOWER `.m` or `.mat` file.

    Operating data that it lacks are derived, and listed in its `notes`. With `classic` it has the file's own dispatch
    and slacks, no reactive limits, and nothing derived. A file is read once in a process, until it changes.
    """
    if isinstance(source, Grid):
        return _classic_of(source) if classic and not source.classic else source
    if classic or is_shipped(source):
        return import_grid(source, classic=classic).grid
    if not isinstance(source, str | Path):
        return _derived(source)
    path = grid_path(source)
    files = [file.stat() for file in (path, operating_path(path)) if file.is_file()]
    return _derived_file(path, path.resolve(), *((file.st_mtime_ns, file.st_size) for file in files))


def _classic_of(grid: Grid) -> Grid:
    """Converting takes far longer than a power flow, so the result is kept for as long as the grid lives."""
    if grid not in _CLASSIC_OF:
        _CLASSIC_OF[grid] = load_grid(grid.source, classic=True)
    return _CLASSIC_OF[grid]


@lru_cache(maxsize=8)
def _derived_file(path: Path, *_version: object) -> Grid:
    return _derived(path)


def _derived(source: GridSource) -> Grid:
    imported = import_grid(source)
    # Imported only now, so that a bad file is refused without the wait.
    from eneros_sim.analysis.derive.operating_data import derive

    return derive(imported)
