"""Finds a grid by name or path, and reads it with its operating data."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from eneros_sim import shipped
from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.model import Grid
from eneros_sim.grid.operate import as_classic, with_droop, with_operating_data, write_units_to_net
from eneros_sim.grid.operating import SUFFIX, OperatingData, operating_path, read_operating_data

GridSource = str | Path | Grid | Any  # the last is a pandapower net


def shipped_grids() -> list[str]:
    return sorted(
        (path.name.removesuffix(SUFFIX) for path in shipped.GRIDS.glob(f"*{SUFFIX}")),
        key=lambda name: (len(name), name),
    )


def load_grid(source: GridSource, *, classic: bool = False) -> Grid:
    if isinstance(source, Grid):
        return source
    if isinstance(source, str) and source in shipped_grids():
        return _shipped(source, classic)
    if isinstance(source, str | Path):
        if not Path(source).is_file():
            raise InputError(unknown("grid", str(source), shipped_grids()))
        return _file(Path(source), classic)
    return _assembled(source, "net", OperatingData(), classic)


@cache
def _shipped(name: str, classic: bool) -> Grid:
    return _file(shipped.GRIDS / f"{name}.json", classic)


def _file(path: Path, classic: bool) -> Grid:
    import pandapower

    data = read_operating_data(operating_path(path)) if operating_path(path).exists() else OperatingData()
    return _assembled(pandapower.from_json(str(path)), path.stem, data, classic)


def _assembled(net: Any, name: str, data: OperatingData, classic: bool) -> Grid:
    from eneros_sim.grid.convert import convert

    filed = convert(net, name, classic=classic)
    grid = with_operating_data(filed, data)
    rating = np.nan_to_num(grid.branches.rating_mva, nan=np.inf)
    emergency = np.where(np.isnan(grid.branches.emergency_rating_mva), 1.2 * rating, grid.branches.emergency_rating_mva)
    grid = replace(grid, branches=replace(grid.branches, rating_mva=rating, emergency_rating_mva=emergency))
    return write_units_to_net(as_classic(grid, filed) if classic else with_droop(grid, data.frequency.droop_percent))
