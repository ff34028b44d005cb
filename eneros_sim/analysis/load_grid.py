"""Loads a grid that is ready to play."""

from functools import lru_cache
from pathlib import Path

from eneros_sim.grid import loading
from eneros_sim.grid.loading import GridSource
from eneros_sim.grid.model import Grid
from eneros_sim.grid.operating import operating_path


def load_grid(source: GridSource, *, classic: bool = False) -> Grid:
    """A grid from a shipped name, a pandapower net or JSON file, or a MATPOWER `.m` or `.mat` file.

    Operating data that it lacks are derived, and listed in its `notes`. With `classic` it has the file's own dispatch
    and slacks, no reactive limits, and nothing derived. A file is read once in a process, until it changes.
    """
    if classic or isinstance(source, Grid) or loading.is_shipped(source):
        return loading.load_grid(source, classic=classic)
    if not isinstance(source, str | Path):
        return _derived(source)
    path = loading.grid_path(source)
    files = [file.stat() for file in (path, operating_path(path)) if file.is_file()]
    return _derived_file(path, path.resolve(), *((file.st_mtime_ns, file.st_size) for file in files))


@lru_cache(maxsize=8)
def _derived_file(path: Path, *_version: object) -> Grid:
    return _derived(path)


def _derived(source: GridSource) -> Grid:
    draft = loading.read_draft(source)
    # Imported only now, so that a bad file is refused without the wait.
    from eneros_sim.analysis.derive.operating_data import derive

    return derive(draft)
