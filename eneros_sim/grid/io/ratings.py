"""The thermal limits of a net's branches, as `runpp` measures them."""

from typing import Any

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.grid.io.net_tables import BRANCH_ENDS, UNLIMITED, numbers

# For "no limit", case files write 9,900 MVA or a row of nines.
_PLACEHOLDER_MVA = 9900.0
UNLIMITED_MVA = 99_000.0


def ratings(net: Any) -> dict[str, Any]:
    """The columns of `Branches` that hold limits. NaN marks a missing one."""
    tables = [_of_table(net, table) for table in BRANCH_ENDS]
    return {column: np.concatenate([table[column] for table in tables]) for column in tables[0]}


def rated_current(net: Any, table: str) -> tuple[Floats, Floats, Floats]:
    """What `runpp` takes as 100 %: one circuit's MVA, the number of circuits after derating, and each end's voltage.

    The current at an end is at its limit when it would carry that power at that voltage, in pu of the end's bus.
    """
    rows = net[table]
    bus_kv = net.bus.vn_kv.to_numpy(float)[rows[list(BRANCH_ENDS[table])].to_numpy(np.int64)]
    if table == "impedance":
        return np.full(len(rows), np.nan), np.ones(len(rows)), np.ones_like(bus_kv)
    circuits = numbers(rows, "df") * numbers(rows, "parallel")
    if table == "line":
        return np.sqrt(3) * numbers(rows, "max_i_ka") * bus_kv[:, 0], circuits, bus_kv[:, :1] / bus_kv
    return numbers(rows, "sn_mva"), circuits, rows[["vn_hv_kv", "vn_lv_kv"]].to_numpy(float) / bus_kv


def _of_table(net: Any, table: str) -> dict[str, Any]:
    """A row's `rating_mva`, which is how a MATPOWER case arrives here, overrides its rated current."""
    rows = net[table]
    each_mva, circuits, rated_vm_pu = rated_current(net, table)
    stated_mva = numbers(rows, "rating_mva")
    by_current = np.isnan(stated_mva) & _is_limit(each_mva) & (circuits > 0)
    nameplate_mva = np.where(by_current, each_mva * circuits, np.nan)
    normal, emergency = (
        np.where((percent > 0) & (percent < UNLIMITED), percent / 100, np.nan)
        for percent in (numbers(rows, "max_loading_percent"), numbers(rows, "max_loading_percent_nminus1"))
    )
    normal = np.fmin(np.nan_to_num(normal, nan=1.0), emergency)
    emergency_mva = numbers(rows, "emergency_rating_mva")
    has_emergency = (emergency_mva > 0) & (emergency_mva < UNLIMITED)
    # runpp measures a three-winding transformer at its terminals, and not at its star point.
    at_star = np.c_[numbers(rows, "from_star"), numbers(rows, "to_star")] == 1
    return {
        "rating_mva": np.where(_is_limit(stated_mva), stated_mva, nameplate_mva * normal),
        "emergency_rating_mva": np.where(has_emergency, emergency_mva, nameplate_mva * emergency),
        "by_current": by_current,
        "rated_vm_pu": np.where(at_star, 0.0, np.where(by_current[:, None], rated_vm_pu, 1.0)),
        "nameplate_mva": nameplate_mva,
    }


def _is_limit(mva: Floats) -> Any:
    return (mva > 0) & (mva < UNLIMITED_MVA) & ~np.isclose(mva, _PLACEHOLDER_MVA)
