"""Brings every source that holds a voltage into the net's `gen` table."""

from typing import Any

import numpy as np
import pandas as pd

from eneros_sim.grid.names import listed

_NUMBERS = (
    *("p_mw", "vm_pu", "va_degree", "min_p_mw", "max_p_mw", "min_q_mvar", "max_q_mvar"),
    *("ramp_mw", "cost_per_mwh"),
)


def gather_generators(net: Any, *, classic: bool) -> list[str]:
    tables = {
        "ext_grid": net.ext_grid.assign(slack=True, p_mw=net.ext_grid.get("p_mw", 0.0)),
        "gen": net.gen.assign(p_mw=net.gen.p_mw * net.gen.scaling),
    }
    notes = []
    if not classic:
        tables["sgen"] = _further_units(net)
        if net.gen.get("reactive_capability_curve", pd.Series()).isin([True]).any():
            notes.append("Reactive capability curves are not used: units hold min_q_mvar and max_q_mvar.")
    rows = [
        {"cost_per_mwh": cost} | row
        for table, units in tables.items()
        for row, cost in zip(units.to_dict("records"), _costs_per_mwh(net, table, units), strict=True)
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
    net.ext_grid, net.poly_cost = net.ext_grid.iloc[:0], net.poly_cost.iloc[:0]
    return notes


def _further_units(net: Any) -> Any:
    """Takes out the controllable `sgen`s beside a generator: pandapower's cases store a bus's second unit so."""
    held_pu = {
        bus: vm_pu
        for units in (net.gen, net.ext_grid)
        for bus, vm_pu in zip(units.bus[units.in_service], units.vm_pu[units.in_service], strict=True)
    }
    sources = net.sgen
    further = sources.bus.isin(held_pu) & sources.reindex(columns=["controllable"]).controllable.isin([True])
    net.sgen, units = sources[~further].copy(), sources[further]
    return units.assign(p_mw=units.p_mw * units.scaling, vm_pu=units.bus.map(held_pu), slack=False)


def _costs_per_mwh(net: Any, table: str, units: Any) -> Any:
    """The marginal cost in the middle of each unit's range."""
    costs = net.poly_cost[net.poly_cost.et == table].drop_duplicates("element").set_index("element")
    costs = costs.reindex(units.index)
    limits_mw = units.reindex(columns=["min_p_mw", "max_p_mw"]).astype(float)
    twice_middle_mw = limits_mw.where(limits_mw.abs() < 1e6).sum(axis=1)
    return costs.cp1_eur_per_mw + costs.cp2_eur_per_mw2.fillna(0.0) * twice_middle_mw


def share_voltage_setpoints(net: Any) -> list[str]:
    """Units on one node hold one voltage: that of the first one in service."""
    units = net.gen
    leading = units.sort_values("in_service", ascending=False, kind="stable").drop_duplicates("bus")
    shared_pu = units.bus.map(leading.set_index("bus").vm_pu)
    changed = units.name[units.in_service & ~np.isclose(shared_pu, units.vm_pu)]
    units["vm_pu"] = shared_pu
    return [f"Given the voltage set-point of the first unit on their bus: {listed(changed)}."] if len(changed) else []
