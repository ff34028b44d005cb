"""What a `Situation` shows of plants, storage and substations with two busbars."""

from collections.abc import Collection

import numpy as np

from eneros_sim.analysis.screen import Screen
from eneros_sim.analysis.sensitivity import Lever
from eneros_sim.arrays import Bools
from eneros_sim.core import costs
from eneros_sim.grid.model import Grid
from eneros_sim.observation.situation import PlantView, StorageView, SubstationView
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import Curtail, StorageSetpoint
from eneros_sim.safety.devices import settable


def plants(screen: Screen) -> list[PlantView]:
    grid, state = screen.screener.grid, screen.state
    output_mw = state.plant_mw * screen.live[state.plant_bus]
    return [
        PlantView(
            name=name,
            bus=grid.buses.names[state.plant_bus[at]],
            kind=grid.plants.kind[at],
            p_mw=output_mw[at],
            available_mw=state.available_mw[at],
            max_mw=state.cap_mw[at],
            capacity_mw=grid.plants.max_mw[at],
        )
        for at, name in enumerate(grid.plants.names)
    ]


def storage(screen: Screen) -> list[StorageView]:
    grid, state, views = screen.screener.grid, screen.state, []
    for at, name in enumerate(grid.storage.names):
        (low_mw, high_mw), bus = settable(grid, state, Lever("storage_mw", at)), state.storage_bus[at]
        views.append(
            StorageView(
                name=name,
                bus=grid.buses.names[bus],
                setpoint_mw=state.storage_mw[at],
                p_mw=state.storage_mw[at] if screen.live[bus] else 0.0,
                min_mw=low_mw,
                max_mw=high_mw,
                stored_mwh=state.stored_mwh[at],
                min_mwh=grid.storage.min_mwh[at],
                max_mwh=grid.storage.max_mwh[at],
                first_stored_mwh=state.first_stored_mwh[at],
                efficiency=grid.storage.efficiency[at],
            )
        )
    return views


def substations(screen: Screen) -> list[SubstationView]:
    grid, state = screen.screener.grid, screen.state
    return [
        SubstationView(
            name=grid.buses.names[first],
            busbars={
                grid.buses.names[bus]: [grid.terminal_names[at] for at in np.flatnonzero(state.terminal_bus == bus)]
                for bus in (first, grid.other_busbar[first])
            },
            cooldown_steps=steps,
        )
        for first, steps in zip(grid.double_busbars, state.cooldown_steps.tolist(), strict=True)
    ]


def spare_busbars(grid: Grid, state: State) -> Bools:
    """By bus: a busbar that has nothing on it but open feeds, while its substation has another."""
    spare, in_use = grid.other_busbar != np.arange(len(grid.buses)), np.ones(len(state.terminal_bus), np.bool_)
    in_use[len(grid.branches) :][grid.feed_switches] = state.feed_closed
    spare[state.terminal_bus[in_use]] = False
    return spare  # type: ignore[no-any-return]


def prices(network: Network, allowed: Collection[type]) -> dict[str, float]:
    """An agent that may waste wind or stored energy must be able to weigh that against the other costs."""
    unit_mw = network.redispatch_unit_mw
    energy = {"curtailed_mw": costs.PER_CURTAILED_MW / unit_mw} if Curtail in allowed else {}
    energy |= {"missing_mwh": costs.PER_MISSING_MWH / unit_mw} if StorageSetpoint in allowed else {}
    others = {
        "unserved_mw": costs.PER_UNSERVED_MW / network.unit_mw,
        "severity_point": costs.PER_SEVERITY_POINT,
        "n1_point": costs.PER_N1_POINT,
        "moved_mw": costs.PER_MOVED_MW / unit_mw,
        "operation": costs.PER_OPERATION,
    }
    return energy and others | energy
