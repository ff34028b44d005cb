"""A state as a pandapower net."""

from typing import Any

import pandapower

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen
from eneros_sim.core.cases import cases_of
from eneros_sim.powerflow.export import solved_network


def to_pandapower(screen: Screen) -> Any:
    """A net that a plain `runpp` solves to the same voltages and loadings. Each busbar is a bus of its own."""
    grid, state = screen.screener.grid, screen.state
    cases = cases_of(grid, [state], PRESENT_ONLY, screen.voltage_pu[0])
    net, plants, storage = solved_network(grid, cases, screen.screener.engine.solve(cases)), grid.plants, grid.storage
    for at, (name, p_mw) in enumerate(zip(plants.names, state.plant_mw, strict=True)):
        details = {"name": name, "type": plants.kind[at], "sn_mva": plants.max_mw[at]}
        limits = {"min_p_mw": 0.0, "max_p_mw": state.available_mw[at]}
        pandapower.create_sgen(net, state.plant_bus[at], p_mw, p_mw * plants.mvar_per_mw[at], **details, **limits)
    for at, name in enumerate(storage.names):
        pandapower.create_storage(
            net,
            state.storage_bus[at],
            p_mw=-state.storage_mw[at],  # pandapower counts charging as positive
            max_e_mwh=storage.max_mwh[at],
            min_e_mwh=storage.min_mwh[at],
            soc_percent=100 * state.stored_mwh[at] / storage.max_mwh[at],
            min_p_mw=-storage.max_discharge_mw[at],
            max_p_mw=storage.max_charge_mw[at],
            name=name,
        )
    return net
