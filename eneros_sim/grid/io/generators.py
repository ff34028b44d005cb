"""Brings every source that holds a voltage into the net's `gen` table, each with one price."""

from typing import Any

import numpy as np
import pandas as pd

from eneros_sim.grid.notes import note

_OTHER_TERMS = "^(cp0|cp2|cq|redispatch)"
_NUMBERS = (
    *("p_mw", "vm_pu", "va_degree", "min_p_mw", "max_p_mw", "min_q_mvar", "max_q_mvar"),
    *("ramp_mw", "cost_per_mwh", "has_cost_curve"),
)


def gather_generators(net: Any, *, classic: bool) -> None:
    tables = {
        "ext_grid": net.ext_grid.assign(slack=True, p_mw=net.ext_grid.get("p_mw", 0.0)),
        "gen": net.gen.assign(p_mw=net.gen.p_mw * net.gen.scaling),
    }
    if not classic:
        tables["sgen"] = _further_units(net)
    rows = [
        cost | row
        for table, units in tables.items()
        for row, cost in zip(units.to_dict("records"), _unit_costs(net, table, units).to_dict("records"), strict=True)
    ]
    types = {"bus": np.int64, "slack": bool, "in_service": bool} | dict.fromkeys(_NUMBERS, float)
    units = pd.DataFrame(rows, columns=list(types)).astype(types).sort_values("bus", kind="stable", ignore_index=True)
    net.gen = units.assign(
        name=None,
        scaling=1.0,
        slack_weight=0.0,
        sn_mva=np.nan,
        type=None,
        controllable=True,
        reactive_capability_curve=False,
    )
    for table in ("ext_grid", "poly_cost", "pwl_cost"):
        net[table] = net[table].iloc[:0]


def _held_pu(net: Any) -> dict[int, float]:
    return {
        bus: vm_pu
        for units in (net.gen, net.ext_grid)
        for bus, vm_pu in zip(units.bus[units.in_service], units.vm_pu[units.in_service], strict=True)
    }


def is_further_unit(net: Any) -> Any:
    """Which `sgen`s are controllable and beside a generator: pandapower's cases store a bus's second unit so."""
    return net.sgen.bus.isin(_held_pu(net)) & net.sgen.reindex(columns=["controllable"]).controllable.isin([True])


def _further_units(net: Any) -> Any:
    further = is_further_unit(net)
    net.sgen, units = net.sgen[~further].copy(), net.sgen[further]
    return units.assign(p_mw=units.p_mw * units.scaling, vm_pu=units.bus.map(_held_pu(net)), slack=False)


def share_voltage_setpoints(net: Any) -> tuple[str, ...]:
    """Units on one node hold one voltage: that of the first one in service."""
    units = net.gen
    leading = units.sort_values("in_service", ascending=False, kind="stable").drop_duplicates("bus")
    shared_pu = units.bus.map(leading.set_index("bus").vm_pu)
    changed = units.name[units.in_service & ~np.isclose(shared_pu, units.vm_pu)]
    units["vm_pu"] = shared_pu
    return note("Given the voltage set-point of the first unit on their bus:", changed)


def _unit_costs(net: Any, table: str, units: Any) -> Any:
    """`cost_per_mwh`, the mean slope of each unit's cost over its range, and `has_cost_curve` if there is more."""
    limits_mw = units.reindex(columns=["min_p_mw", "max_p_mw"]).astype(float)
    limits_mw = limits_mw.where(limits_mw.abs() < 1e6)
    terms = net.poly_cost[net.poly_cost.et == table].drop_duplicates("element").set_index("element")
    terms = terms.reindex(units.index)
    price = terms.cp1_eur_per_mw + terms.cp2_eur_per_mw2.fillna(0.0) * limits_mw.sum(axis=1)
    has_curve = (terms.filter(regex=_OTHER_TERMS).select_dtypes("number").abs() > 0).any(axis=1)

    pieces = net.pwl_cost[(net.pwl_cost.et == table) & net.pwl_cost.element.isin(units.index)]
    for row in pieces.drop_duplicates(["element", "power_type"]).itertuples():
        unit, segments = int(row.element), cost_segments(row.points)
        if row.power_type == "q":
            has_curve[unit] = True
        elif segments is not None:
            price[unit] = np.nan_to_num(price[unit]) + _mean_slope(segments, *limits_mw.loc[unit])
            has_curve[unit] |= np.ptp(segments[:, 2]) > 0
    return pd.DataFrame({"cost_per_mwh": price, "has_cost_curve": has_curve})


def cost_segments(points: Any) -> Any:
    """A `pwl_cost` as rows of from MW, to MW and price; None if it is not that."""
    try:
        segments = np.array(points, float).reshape(len(points), 3)
    except (OverflowError, TypeError, ValueError):
        return None
    widths_mw = segments[:, 1] - segments[:, 0]
    return segments if np.isfinite(segments).all() and (widths_mw >= 0).all() and widths_mw.any() else None


def _mean_slope(segments: Any, min_mw: float, max_mw: float) -> float:
    """A missing minimum is 0. A unit with no range takes the mean over all the segments."""
    within_mw = segments[:, :2].clip(np.nan_to_num(min_mw), np.nan_to_num(max_mw, nan=np.inf))
    widths_mw = np.diff(within_mw if np.diff(within_mw).any() else segments[:, :2])[:, 0]
    return float(np.average(segments[:, 2], weights=widths_mw))
