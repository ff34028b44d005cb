"""The tables of a pandapower net that bear on its power flow, and the checks that they hold what they should."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandapower import create_empty_network

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError, shown
from eneros_sim.grid.io.files import check_rows

UNLIMITED = 1e6  # for "no limit", pandapower writes 1e9
BRANCH_ENDS = {"line": ("from_bus", "to_bus"), "trafo": ("hv_bus", "lv_bus"), "impedance": ("from_bus", "to_bus")}
BUS_COLUMNS = ("bus", "from_bus", "to_bus", "hv_bus", "mv_bus", "lv_bus")
FIXED_INJECTIONS = ("sgen", "motor", "storage", "ward", "asymmetric_load", "asymmetric_sgen", "shunt")
ONLY_IN_PANDAPOWER = (
    *("xward", "dcline", "svc", "ssc", "tcsc"),
    *("vsc", "vsc_stacked", "vsc_bipolar", "line_dc", "source_dc", "load_dc"),
)
_ELEMENTS = (
    *("bus", "ext_grid", "gen", "load", "line", "trafo", "trafo3w", "impedance", "switch"),
    *FIXED_INJECTIONS,
    *ONLY_IN_PANDAPOWER,
)
POWER_FLOW_TABLES = (
    *(*_ELEMENTS, "bus_dc", "poly_cost", "pwl_cost"),
    *("trafo_characteristic_table", "shunt_characteristic_table"),
)
OBJECT_TABLES = {"controller": "Controllers", "protection": "Protection devices"}
SWITCHABLE = ("ext_grid", "gen", "load", "line", "trafo", "trafo3w", "impedance")
VOLTAGE_DEPENDENCE = [f"const_{kind}_{power}_percent" for kind in "zi" for power in "pq"]
SWITCHED = {"b": "bus", "l": "line", "t": "trafo", "t3": "trafo3w"}

_NO_IMPEDANCE = "leaves it no impedance; give it one, or use a bus-bus switch"
_LARGEST = 1e15
_WINDINGS = ("hv", "mv", "lv")
_POSITIVE = {
    "bus": "vn_kv",
    "ext_grid": "vm_pu",
    "gen": "vm_pu",
    "line": "parallel",
    "trafo": "sn_mva vn_hv_kv vn_lv_kv parallel df",
    "trafo3w": " ".join(f"sn_{side}_mva vn_{side}_kv" for side in _WINDINGS),
    "impedance": "sn_mva",
}
_FINITE = {
    "ext_grid": "va_degree",
    "gen": "p_mw scaling",
    "load": "p_mw q_mvar scaling",
    "sgen": "p_mw q_mvar scaling",
    "storage": "p_mw q_mvar scaling",
    "shunt": "p_mw q_mvar step",
    "line": "length_km r_ohm_per_km x_ohm_per_km c_nf_per_km g_us_per_km",
    "trafo": "vk_percent vkr_percent pfe_kw i0_percent shift_degree",
    "trafo3w": " ".join(f"vk_{side}_percent vkr_{side}_percent" for side in _WINDINGS),
    "impedance": "rft_pu xft_pu rtf_pu xtf_pu",
}
_OPTIONAL_NUMBERS = (
    *("min_vm_pu", "max_vm_pu", "min_p_mw", "max_p_mw", "min_q_mvar", "max_q_mvar"),
    *("rating_mva", "emergency_rating_mva", "ramp_mw", "cost_per_mwh", "cp1_eur_per_mw", "cp2_eur_per_mw2"),
    *("max_loading_percent", "max_loading_percent_nminus1", "efficiency_percent"),
)


@cache
def _template() -> Any:
    return create_empty_network(add_stdtypes=False)


def empty_net() -> Any:
    return copy.deepcopy(_template())


def numbers(rows: Any, column: str) -> Floats:
    """A column's values, which are all NaN if the table lacks it."""
    return np.array(rows[column].astype(float)) if column in rows else np.full(len(rows), np.nan)


@contextmanager
def pandapower_errors(where: str) -> Iterator[None]:
    """pandas and pandapower raise errors of every type for a malformed table."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(f"{where}: pandapower cannot use this ({cause})") from error


def vetted(source: Any) -> Any:
    """A new net with copies of the tables that bear on the power flow, each checked."""
    net = empty_net()
    for key in ("sn_mva", "f_hz"):
        if not isinstance(source[key], Real) or not 1 / _LARGEST < source[key] < _LARGEST:
            raise InputError(f"{key}: must be a number above 0 (found {shown(source[key])})")
        net[key] = float(source[key])
    for table in POWER_FLOW_TABLES:
        if isinstance(source.get(table), pd.DataFrame) and len(source[table]):
            check_rows(table, len(source[table]))
            net[table] = _typed(table, source[table].copy(), net.get(table, pd.DataFrame()))
    if net.bus.empty:
        raise InputError("bus: the table is empty")
    for table in _ELEMENTS:
        if len(net[table]):
            _check_values(net, table)
    _check_switches(net)
    return net


def refuse(table: str, column: Any, bad: Any, cause: str) -> None:
    if np.any(bad):
        row = int(np.argmax(bad))
        found = shown(column.iloc[row : row + 1].tolist()[0])
        raise InputError(f"{table}[{column.index[row]}].{column.name}: {cause} (found {found})")


def _is_number(value: object) -> bool:
    return isinstance(value, float | np.number) or (isinstance(value, int) and abs(value) < _LARGEST)


def _typed(table: str, rows: Any, template: Any) -> Any:
    if (
        rows.index.dtype.kind not in "iu"
        or rows.index.has_duplicates
        or not 0 <= rows.index.min() <= rows.index.max() < _LARGEST
    ):
        raise InputError(f"{table}: each row needs its own whole number, 0 or more, as index")
    kinds = {column: template[column].dtype.kind for column in template} | {
        column: "f" for column in _OPTIONAL_NUMBERS if column in rows
    }
    for column, kind in kinds.items():
        if column not in rows:
            if column in ("in_service", "closed", *BUS_COLUMNS):
                raise InputError(f"{table}: column {column!r} is missing")
            rows[column] = False if kind == "b" else np.nan
        elif kind == "b" and rows[column].dtype != bool:
            values = rows[column].astype(object)
            valid = values.map(lambda value: isinstance(value, Real | np.bool_) and value in (0, 1))
            may_be_blank = column not in ("in_service", "closed")
            refuse(table, values, ~(valid | (values.isna() & may_be_blank)), "must be true or false")
            rows[column] = values.where(valid, False).astype(bool)
        elif kind in "fiu" and rows[column].dtype.kind not in ("f" if kind == "f" else "iu"):
            values = rows[column].astype(object)
            valid = values.map(_is_number)
            refuse(table, values, ~(valid | values.isna()), "must be a number")
            rows[column] = values.where(valid, np.nan).astype(float)
    return rows


def _check_values(net: Any, table: str) -> None:
    """A row that is out of service cannot spoil the grid: if it is faulty, it is left out with its switches."""
    rows = net[table]
    idle = ~rows.in_service.to_numpy() if table not in ("bus", "switch") else np.zeros(len(rows), bool)
    faulty = np.zeros(len(rows), bool)
    for column, bad, cause in _faults(net, table):
        refuse(table, column, bad & ~idle, cause)
        faulty |= bad.to_numpy(bool)
    buses = [column for column in BUS_COLUMNS if column in _template()[table]]
    net[table] = rows[~faulty].astype(dict.fromkeys(buses, np.int64))
    if faulty.any():
        is_its_switch = (net.switch.et.astype(str).map(SWITCHED) == table) & net.switch.element.isin(rows.index[faulty])
        net.switch = net.switch[~is_its_switch].copy()


def _faults(net: Any, table: str) -> Iterator[tuple[Any, Any, str]]:
    """Each check as its column, the rows that fail it, and the cause."""
    rows = net[table]
    for column in _FINITE.get(table, "").split():
        yield rows[column], ~(rows[column].abs() < _LARGEST), "must be a finite number"
    for column in _POSITIVE.get(table, "").split():
        yield rows[column], ~rows[column].between(1 / _LARGEST, _LARGEST), "must be a number above 0"
    for column in BUS_COLUMNS:
        if column in _template()[table]:
            yield rows[column], ~rows[column].isin(net.bus.index), "there is no such bus"
    if table == "load":
        for power in "pq":
            impedance, current = (rows[f"const_{kind}_{power}_percent"] for kind in "zi")
            yield impedance, impedance + current > 100, f"must be at most 100 together with {current.name}"
    if table == "line":
        yield rows.length_km, rows.length_km == 0, _NO_IMPEDANCE
        yield rows.x_ohm_per_km, (rows.r_ohm_per_km == 0) & (rows.x_ohm_per_km == 0), _NO_IMPEDANCE
    if table == "impedance":
        for way in ("ft", "tf"):
            yield rows[f"x{way}_pu"], (rows[f"r{way}_pu"] == 0) & (rows[f"x{way}_pu"] == 0), _NO_IMPEDANCE
    for side in {"trafo": [""], "trafo3w": [f"_{side}" for side in _WINDINGS]}.get(table, []):
        whole, real = rows[f"vk{side}_percent"], rows[f"vkr{side}_percent"]
        yield whole, (whole == 0) | (whole.abs() < real.abs()), f"must be above 0, and at least {real.name}"
    if "tap_dependent_impedance" in rows:
        column = rows.tap_dependent_impedance
        yield column, column.isin([True]), "spline objects are not read; use tap_dependency_table"
    if table == "trafo3w" and "tap_dependency_table" in rows:
        column = rows.tap_dependency_table
        yield column, column.isin([True]), "is not supported for three windings; enter the present values"


def _check_switches(net: Any) -> None:
    switches = net.switch
    refuse("switch", switches.et, ~switches.et.astype(str).isin(SWITCHED), f"must be one of {', '.join(SWITCHED)}")
    for kind, table in SWITCHED.items():
        own = switches[switches.et == kind]
        refuse("switch", own.element, ~own.element.isin(net[table].index), f"there is no such {table}")
        if kind != "b":
            ends = net[table].loc[own.element, [column for column in BUS_COLUMNS if column in _template()[table]]]
            at_an_end = (ends.to_numpy() == own.bus.to_numpy()[:, None]).any(axis=1)
            refuse("switch", own.bus, ~at_an_end, f"is not an end of its {table}")
    switches["element"] = switches.element.astype(np.int64)
