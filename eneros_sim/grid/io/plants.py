"""Takes a net's `sgen` and `storage` rows out of it, as plants and storage. NaN marks what the file does not give."""

import re
from typing import Any

import numpy as np
import pandas as pd

from eneros_sim.arrays import Floats
from eneros_sim.grid.io.net_tables import UNLIMITED, numbers, refuse
from eneros_sim.grid.model import PlantKind, Plants, Storage, Table
from eneros_sim.grid.notes import note_on

LETTERS: dict[PlantKind, str] = {"wind": "W", "solar": "PV", "other": "P"}
_WORDS: dict[PlantKind, re.Pattern[str]] = {
    "wind": re.compile(r"(?<![a-z])(wind(?!ing|ow|sor)|(wp|wt|wtg|wka|wea)(?![a-z]))"),
    "solar": re.compile(r"(?<![a-z])(solar|photovolt|(pv|pva|rtpv)(?![a-z]))"),
}


def mark_plants(net: Any, *, classic: bool) -> None:
    """Fills `is_plant` and `kind`, unless a MATPOWER case has said that its rows are no plants. Nor are later rows."""
    rows = net.sgen
    rows["kind"], p_mw = [_kind(*labels) for labels in zip(rows.type, rows.name, strict=True)], rows.p_mw * rows.scaling
    becalmed = (p_mw == 0) & (rows.kind != "other") & (np.fmax(_size(rows, "max_p_mw"), _size(rows, "sn_mva")) > 0)
    rows["is_plant"] = rows.get("is_plant", (p_mw > 0) | becalmed).isin([True]) & (not classic)
    rows = net.storage
    has_size = sum(np.nan_to_num(_size(rows, column)) for column in ("sn_mva", "max_p_mw", "max_e_mwh")) > 0
    has_size |= (rows.p_mw * rows.scaling != 0) | (numbers(rows, "min_p_mw") < 0)
    rows["is_storage"] = has_size & (not classic)
    if not classic:
        _check(net.sgen[net.sgen.is_plant & net.sgen.in_service], rows[rows.in_service])


def _kind(*labels: object) -> PlantKind:
    return next(
        (kind for label in labels for kind, words in _WORDS.items() if words.search(str(label).lower())), "other"
    )


def _check(plants: Any, storage: Any) -> None:
    for table, rows, columns in (
        ("sgen", plants, ["sn_mva", "max_p_mw"]),
        ("storage", storage, ["sn_mva", "max_e_mwh", "min_e_mwh"]),
    ):
        for column in rows.columns.intersection(columns):
            refuse(table, rows[column], rows[column] < 0, "a capacity must not be negative")
    rows = storage.reindex(columns=["min_p_mw", "max_p_mw", "min_e_mwh", "soc_percent", "efficiency_percent"])
    max_mwh, soc, efficiency = _size(storage, "max_e_mwh"), rows.soc_percent, rows.efficiency_percent
    for column, bad, cause in (
        (rows.min_p_mw, rows.min_p_mw > rows.max_p_mw, "must not be above max_p_mw"),
        (rows.min_e_mwh, rows.min_e_mwh > max_mwh, "must not be above max_e_mwh"),
        (soc, (soc < 0) | (soc > 100), "must be within 0..100"),
        (soc, soc / 100 * max_mwh < rows.min_e_mwh * (1 - 1e-9), "leaves less than min_e_mwh stored"),
        (efficiency, (efficiency <= 0) | (efficiency > 100), "must be above 0, and at most 100"),
    ):
        refuse("storage", column, bad, cause)


def _size(rows: Any, column: str, sign: float = 1.0) -> Floats:
    """A size of 0 counts as missing. SimBench, for one, writes max_p_mw = 0 for batteries that its profiles charge."""
    values = sign * numbers(rows, column)
    return np.where((values > 0) & (values < UNLIMITED), values, np.nan)


def _holding(table: Table, rows: Any, limit_mw: Floats, p_mw: Floats, name: str) -> tuple[Floats, tuple[str, ...]]:
    """The limit, or else `sn_mva`. It is raised to the present power, so that the file's flows stay as they are."""
    limit_mw = np.where(np.isnan(limit_mw), _size(rows, "sn_mva"), limit_mw)
    raised = note_on(table, p_mw > limit_mw * (1 + 1e-6), f"Raised {name} to the p_mw of the file")
    return np.maximum(limit_mw, p_mw), raised


def take_plants(net: Any) -> tuple[Plants, tuple[str, ...]]:
    """A plant keeps its power factor. One that gives more Mvar than MW leaves its Mvar behind, as a fixed injection."""
    rows = net.sgen[net.sgen.is_plant]
    named, (p_mw, q_mvar) = Table(tuple(rows.name)), _powers(rows)
    follows = np.abs(q_mvar) <= p_mw
    max_mw, notes = _holding(named, rows, _size(rows, "max_p_mw"), p_mw, "max_mw")
    mvar_per_mw = np.divide(q_mvar, p_mw, out=np.zeros(len(rows)), where=follows & (p_mw > 0))
    net.sgen = pd.concat([net.sgen[~net.sgen.is_plant], rows[~follows].assign(p_mw=0.0, name=None)])
    del net.sgen["is_plant"], net.sgen["kind"]  # the net may be exported, and read again
    notes += note_on(named, ~follows, "Their Mvar exceed their MW, and stay fixed")
    return Plants(named.names, np.array(rows.bus, np.int64), tuple(rows.kind), max_mw, p_mw, mvar_per_mw), notes


def take_storage(net: Any) -> tuple[Storage, tuple[str, ...]]:
    """pandapower counts charging as positive. The reactive power stays behind, as a fixed injection."""
    rows = net.storage[net.storage.is_storage]
    named, (p_mw, q_mvar) = Table(tuple(rows.name)), _powers(rows)
    charge_mw, notes = _holding(named, rows, _size(rows, "max_p_mw"), p_mw, "max_charge_mw")
    discharge_mw, raised = _holding(named, rows, _size(rows, "min_p_mw", -1), -p_mw, "max_discharge_mw")
    min_mwh, max_mwh = np.nan_to_num(numbers(rows, "min_e_mwh")), _size(rows, "max_e_mwh")
    efficiency = numbers(rows, "efficiency_percent")
    net.storage = pd.concat([net.storage[~net.storage.is_storage], rows[q_mvar != 0].assign(p_mw=0.0, name=None)])
    del net.storage["is_storage"]
    storage = Storage(
        names=named.names,
        bus=np.array(rows.bus, np.int64),
        setpoint_mw=0 - p_mw,
        max_charge_mw=charge_mw,
        max_discharge_mw=discharge_mw,
        energy_mwh=np.maximum(numbers(rows, "soc_percent") / 100 * max_mwh, min_mwh),
        min_mwh=min_mwh,
        max_mwh=max_mwh,
        efficiency=np.where(efficiency > 1, efficiency / 100, efficiency),  # SimBench writes 0.95 for 95 %
    )
    zero = (numbers(rows, "max_p_mw") <= 0) | (numbers(rows, "min_p_mw") >= 0)
    notes += raised + note_on(named, zero, "Storage works both ways, although min_p_mw or max_p_mw allows only one")
    return storage, notes + note_on(named, q_mvar != 0, "The Mvar of storage stay fixed")


def _powers(rows: Any) -> tuple[Floats, Floats]:
    return numbers(rows, "p_mw") * numbers(rows, "scaling"), numbers(rows, "q_mvar") * numbers(rows, "scaling")
