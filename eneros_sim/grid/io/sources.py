"""Finds a grid by name or path, and reads it with its operating data."""

import copy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from eneros_sim import shipped
from eneros_sim.errors import InputError, errors_of, problem_in_file, shown, unknown
from eneros_sim.grid.defaults import (
    check_order,
    check_stated_setpoints,
    with_dynamics_defaults,
    with_open_limits,
    with_plant_defaults,
    with_storage_defaults,
    with_unit_defaults,
)
from eneros_sim.grid.io.files import parse_nested, read_text
from eneros_sim.grid.io.stored_tables import read_converted
from eneros_sim.grid.model import Grid
from eneros_sim.grid.operating_data import FORMAT, SUFFIX, OperatingData, operating_path
from eneros_sim.grid.overlay import as_classic, with_operating_data

GridSource = str | Path | Grid | Any  # the last is a pandapower net
_FILE_TYPES = (".json", ".m", ".mat")


class ImportedGrid(NamedTuple):
    """A grid before any power flow has completed it."""

    grid: Grid  # ready to solve, with the file's dispatch, and open limits where none is given
    given: Grid  # the same, with NaN for each value that neither file gives
    data: OperatingData


def shipped_grids() -> list[str]:
    names = (path.name.removesuffix(SUFFIX) for path in shipped.GRIDS.glob(f"*{SUFFIX}"))
    return sorted(names, key=lambda name: (name[0], len(name), name))


def is_shipped(source: GridSource) -> bool:
    return isinstance(source, str) and source in shipped_grids()


@cache
def _shipped(name: str, classic: bool) -> ImportedGrid:
    path = shipped.GRIDS / f"{name}.json"
    filed = None if classic else read_converted(path, partial(_net_of, path))
    filed = filed or read_file(path, classic=classic)
    return _completed(replace(filed, source=name), _read_operating_data(operating_path(path)))


@cache
def _net_of(path: Path) -> Any:
    return read_file(path, classic=False).net


def grid_path(source: str | Path) -> Path:
    path = Path(source).expanduser() if str(source).startswith("~/") else Path(source)
    try:
        found = path.is_file()
    except (OSError, ValueError):
        found = False
    if not found:
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"there is no grid file {str(source)[-200:]!r}")
        raise InputError(unknown("grid", str(source), shipped_grids()))
    if path.suffix.lower() not in _FILE_TYPES:
        raise InputError(
            f"{path}: unknown file type {shown(path.suffix)}; give pandapower .json, or MATPOWER .m or .mat"
        )
    return path


def import_grid(source: GridSource, *, classic: bool = False) -> ImportedGrid:
    """The grid as its files give it. `eneros_sim.load_grid` goes on to derive what needs a power flow."""
    if is_shipped(source):
        return _shipped(source, classic)
    if not isinstance(source, str | Path):
        return _from_net(source, classic)
    path = grid_path(source)
    beside = operating_path(path)
    with errors_of(beside):
        data = _read_operating_data(beside) if beside.is_file() else OperatingData()
    with errors_of(path):
        filed = read_file(path, classic=classic)
    with errors_of(beside if beside.is_file() else path):
        return _completed(replace(filed, source=path.resolve()), data)


def _from_net(net: Any, classic: bool) -> ImportedGrid:
    from pandapower import pandapowerNet

    from eneros_sim.grid.io.convert import convert

    if not isinstance(net, pandapowerNet):
        raise InputError(f"a grid is a name, a path or a pandapower net (found {type(net).__name__})")
    name = str(net.name or "net")
    with errors_of(f"net {shown(name)}"):
        return _completed(replace(convert(net, name, classic=classic), source=copy.deepcopy(net)), OperatingData())


def read_file(path: Path, *, classic: bool) -> Grid:
    """The grid file alone, with NaN for the operating data that it lacks."""
    from eneros_sim.grid.io.convert import convert
    from eneros_sim.grid.io.m_file import read_m
    from eneros_sim.grid.io.mat_file import read_mat
    from eneros_sim.grid.io.matpower_net import matpower_net
    from eneros_sim.grid.io.pandapower_file import read_pandapower

    if path.suffix.lower() == ".json":
        return convert(read_pandapower(path), path.stem, classic=classic)
    net, notes = matpower_net((read_m if path.suffix.lower() == ".m" else read_mat)(path), classic=classic)
    grid = convert(net, path.stem, classic=classic)
    return replace(grid, notes=(*notes, *grid.notes))


def _read_operating_data(path: Path) -> OperatingData:
    fields = parse_nested(read_text(path), "TOML")
    if isinstance(version := fields.get("format", FORMAT), int) and version > FORMAT:
        raise InputError(f"format: {shown(version)} is newer than this version reads ({FORMAT}); upgrade eneros-sim")
    for name, section in fields.items():
        for key, value in section.items() if isinstance(section, dict) else ():
            if key in OperatingData.model_fields and not isinstance(value, dict):  # an element's row may have any name
                raise InputError(f"{key}: it stands in the section {shown(name)}; move it above the first [section]")
    try:
        return OperatingData.model_validate(fields)
    except ValidationError as error:
        raise InputError(" ".join(problem_in_file(error, OperatingData, fields).splitlines())) from None


def _completed(filed: Grid, data: OperatingData) -> ImportedGrid:
    given = with_storage_defaults(with_plant_defaults(with_operating_data(filed, data)), data)
    limited = with_open_limits(given)
    grid = as_classic(limited, filed) if filed.classic else with_dynamics_defaults(with_unit_defaults(limited, data))
    check_order(grid)
    check_stated_setpoints(grid, data)
    return ImportedGrid(grid, given, data)
