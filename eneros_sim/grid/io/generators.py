"""Brings every source that holds a voltage into the net's `gen` table."""

from typing import Any

import numpy as np
import pandas as pd

from eneros_sim.grid.io.costs import unit_costs
from eneros_sim.grid.io.names import listed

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
        for row, cost in zip(units.to_dict("records"), unit_costs(net, table, units).to_dict("records"), strict=True)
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


def share_voltage_setpoints(net: Any) -> list[str]:
    """Units on one node hold one voltage: that of the first one in service."""
    units = net.gen
    leading = units.sort_values("in_service", ascending=False, kind="stable").drop_duplicates("bus")
    shared_pu = units.bus.map(leading.set_index("bus").vm_pu)
    changed = units.name[units.in_service & ~np.isclose(shared_pu, units.vm_pu)]
    units["vm_pu"] = shared_pu
    return [f"Given the voltage set-point of the first unit on their bus: {listed(changed)}."] if len(changed) else []
