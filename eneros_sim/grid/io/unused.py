"""Notes on what a pandapower net states, and would bear on a result, but is not used."""

from typing import Any

import numpy as np
import pandas as pd

from eneros_sim.grid.io.generators import cost_segments, is_further_unit
from eneros_sim.grid.io.net_tables import BUS_COLUMNS, OBJECT_TABLES, SWITCHABLE
from eneros_sim.grid.notes import note


def unused_notes(source: Any, net: Any, *, classic: bool) -> tuple[str, ...]:
    """`net` is the vetted copy of `source`. Only rows in service count."""
    found = _in_power_flow(net) | ({} if classic else _in_dispatch(source, net))
    named = {
        text: [f"{table}[{row}]" for table, chosen in tables.items() for row in _in_service(net, table, chosen)]
        for text, tables in found.items()
    }
    named["Left out, since they are out of service and their values cannot be used"] = [
        f"{table}[{row}]" for table in SWITCHABLE for row in source[table].index.difference(net[table].index)
    ]
    notes = [line for text, rows in named.items() for line in note(f"{text}:", rows)]
    for table, kind in OBJECT_TABLES.items():
        if table in source and (count := (_numbers(source[table], "in_service") != 0).sum()):
            notes.append(f"{kind} do not run, as in a plain runpp: the net has {count} in service.")
    if source.get("user_pf_options"):
        notes.append("The net's user_pf_options are not used: its model is that of runpp's defaults.")
    return tuple(notes)


def _in_power_flow(net: Any) -> dict[str, dict[str, Any]]:
    temperature = _numbers(net.line, "temperature_degree_celsius")
    return {
        "A switch's in_ka is no limit here": {"switch": _numbers(net.switch, "in_ka") > 0},
        "Line temperatures are not used, as in a plain runpp": {
            "line": ((temperature - 20).abs() > 0) | (_numbers(net.line, "tdpf") == 1)
        },
        "tap_pos has no effect without a valid tap_side and tap_changer_type, as in runpp": {
            table: _has_idle_tap(net[table]) for table in ("trafo", "trafo3w")
        },
        "slack_weight is not used": {table: _numbers(net[table], "slack_weight") > 0 for table in ("gen", "xward")},
        "A generator's own min_vm_pu and max_vm_pu are not used, only its bus's": {
            "gen": (_numbers(net.gen, "min_vm_pu") > 0) | (_numbers(net.gen, "max_vm_pu") < 2)
        },
        "The three phases are summed to a balanced power, as in runpp": {
            "asymmetric_load": True,
            "asymmetric_sgen": True,
        },
        "The limits of DC equipment are not enforced": {
            "dcline": net.dcline.filter(regex="^(min|max)_").notna().any(axis=1),
            "line_dc": True,
        },
    }


def _in_dispatch(source: Any, net: Any) -> dict[str, dict[str, Any]]:
    is_plant = net.sgen.is_plant & ~is_further_unit(net)
    fixed = {"load": True, "dcline": True, "sgen": ~is_further_unit(net) & ~is_plant}
    costs = pd.concat([net[table][["et", "element"]] for table in ("poly_cost", "pwl_cost")])
    has_cost = {table: net[table].index.isin(costs.element[costs.et == table]) for table in (*fixed, "storage")}
    unread = net.pwl_cost.loc[[cost_segments(points) is None for points in net.pwl_cost.points]]
    return {
        "A pwl_cost is not used, since its points are not rows of [from MW, to MW, price]": {
            table: net[table].index.isin(unread.element[unread.et == table]) for table in ("ext_grid", "gen", "sgen")
        },
        "Not dispatched, so controllable, their ranges and their costs are not used": {
            table: stays & ((_numbers(net[table], "controllable") == 1) | has_cost[table])
            for table, stays in fixed.items()
        },
        "The costs of plants and storage are not used": {
            "sgen": is_plant & has_cost["sgen"],
            "storage": has_cost["storage"],
        },
        "A plant can be curtailed below its min_p_mw": {"sgen": is_plant & (_numbers(net.sgen, "min_p_mw") > 0)},
        "Self-discharge is not modelled": {"storage": _numbers(net.storage, "self-discharge_percent_per_day") > 0},
        "Dispatchable here, although controllable is false": {
            "gen": (_numbers(source["gen"], "controllable") == 0).reindex(net.gen.index)
        },
        "Reactive capability curves are not used": {
            table: _numbers(net[table], "reactive_capability_curve") == 1 for table in ("gen", "sgen")
        },
    }


def _has_idle_tap(rows: Any) -> Any:
    is_off_neutral = (_numbers(rows, "tap_pos") - _numbers(rows, "tap_neutral")).abs() > 0
    has_table = _numbers(rows, "tap_dependency_table") == 1
    has_type = rows.tap_changer_type.astype(str).isin(["Ratio", "Symmetrical", "Ideal"])
    return is_off_neutral & ~((has_table | has_type) & rows.tap_side.astype(str).isin(["hv", "mv", "lv"]))


def _numbers(rows: Any, column: str) -> Any:
    """Nothing has vetted these columns, and a wrong value in one must not refuse the grid."""
    return pd.to_numeric(rows.reindex(columns=[column])[column], errors="coerce").astype(float)


def _in_service(net: Any, table: str, chosen: Any) -> Any:
    rows = net[table]
    live = np.ones(len(rows), bool) & np.asarray(chosen, bool) & np.asarray(rows.get("in_service", True), bool)
    for column in rows.columns.intersection(BUS_COLUMNS):
        live &= rows[column].isin(net.bus.index[net.bus.in_service]).to_numpy()
    return rows.index[live]
