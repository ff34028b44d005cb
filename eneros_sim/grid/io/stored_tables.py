"""A shipped net's tables as `convert` gives them, stored so that loading need not wait for pandapower's import."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from eneros_sim.grid.model import Branches, Buses, Feeds, Frequency, Generators, Grid, Loads

_TABLES = {"buses": Buses, "branches": Branches, "generators": Generators, "loads": Loads, "feeds": Feeds}
_ARRAYS = ("contingencies", "bus_xy", "unsecurable")


def _stored_path(net_path: Path) -> Path:
    return net_path.parent / "converted" / net_path.name


def _digest(net_path: Path) -> str:
    return hashlib.sha256(net_path.read_bytes()).hexdigest()


def _packed(array: Any) -> list[Any]:
    numbers = array.view(np.float64) if array.dtype.kind == "c" else array
    cells = numbers.astype(object)
    cells[np.isnan(numbers)] = None
    return [array.dtype.name, cells.tolist()]


def _unpacked(dtype: str, numbers: list[Any]) -> Any:
    return np.array(numbers, np.float64).view(dtype) if dtype == "complex128" else np.array(numbers, dtype)


def store_converted(grid: Grid, net_path: Path) -> None:
    if grid.plants.names or grid.storage.names:
        raise ValueError(f"{net_path.name}: a shipped grid gives its plants and storage in its operating data")
    content: dict[str, Any] = {"format": 1, "sha256": _digest(net_path), "base_mva": grid.base_mva}
    content |= {"nominal_hz": grid.frequency.nominal_hz, "branch_rows": grid.branch_rows, "bus_nodes": grid.bus_nodes}
    content |= {name: _packed(getattr(grid, name)) for name in _ARRAYS}
    for name in _TABLES:
        names, *columns = (getattr(getattr(grid, name), field.name) for field in fields(getattr(grid, name)))
        content[name] = [names, *map(_packed, columns)]
    _stored_path(net_path).parent.mkdir(exist_ok=True)
    _stored_path(net_path).write_text(json.dumps(content) + "\n", encoding="utf-8")


def read_converted(net_path: Path, make_net: Callable[[], Any]) -> Grid | None:
    """None if the net has changed since its tables were stored."""
    content = json.loads(_stored_path(net_path).read_bytes())
    if content["sha256"] != _digest(net_path):
        return None
    tables = {
        name: kind(tuple(content[name][0]), *(_unpacked(*column) for column in content[name][1:]))
        for name, kind in _TABLES.items()
    }
    return Grid(
        name=net_path.stem,
        base_mva=content["base_mva"],
        frequency=Frequency(content["nominal_hz"], np.nan, np.nan, np.nan),
        radial=False,
        make_net=make_net,
        branch_rows=tuple((table, row) for table, row in content["branch_rows"]),
        bus_nodes=content["bus_nodes"],
        **tables,
        **{name: _unpacked(*content[name]) for name in _ARRAYS},
    )
