"""Rewrites any pandapower net into the plain form that `Grid.net` promises, with the same power flow."""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eneros_sim.grid.names import BRANCH_ENDS, name_elements


class Normalised(NamedTuple):
    net: Any
    bus_nodes: dict[str, int]
    notes: list[str]


def normalise(source: Any, *, classic: bool) -> Normalised:
    net = copy.deepcopy(source)
    _gather_generators(net)
    for column in ("p_mw", "q_mvar"):
        net.load[column] *= net.load.scaling
    net.load["scaling"] = 1.0
    name_elements(net)
    node = pd.Series(np.arange(len(net.bus)), net.bus.index)
    bus_nodes = dict(zip(net.bus.name, node.tolist(), strict=True))
    for table, columns in {**BRANCH_ENDS, **dict.fromkeys(("gen", "load", "sgen", "shunt"), ("bus",))}.items():
        for column in columns:
            net[table][column] = node[net[table][column]].to_numpy()
    for table in ("bus", "gen", "load", *BRANCH_ENDS):
        net[table] = net[table].reset_index(drop=True)
    return Normalised(net, bus_nodes, [])


def _gather_generators(net: Any) -> None:
    cost = net.poly_cost.set_index(["et", "element"]).cp1_eur_per_mw
    net.gen["p_mw"] *= net.gen.scaling
    infeeds = net.ext_grid.assign(
        slack=True, p_mw=0.0, cost_per_mwh=[cost.get(("ext_grid", i)) for i in net.ext_grid.index]
    )
    units = net.gen.assign(cost_per_mwh=[cost.get(("gen", i)) for i in net.gen.index])
    rows = infeeds.to_dict("records") + units.to_dict("records")
    columns = [
        "name",
        "bus",
        "p_mw",
        "vm_pu",
        "min_p_mw",
        "max_p_mw",
        "min_q_mvar",
        "max_q_mvar",
        "slack",
        "in_service",
        "cost_per_mwh",
    ]
    net.gen = (
        pd.DataFrame(rows, columns=columns)
        .sort_values("bus", kind="stable")
        .assign(
            scaling=1.0, slack_weight=0.0, sn_mva=np.nan, type=None, controllable=True, reactive_capability_curve=False
        )
    )
    net.ext_grid = net.ext_grid.iloc[:0]
    net.poly_cost = net.poly_cost.iloc[:0]
