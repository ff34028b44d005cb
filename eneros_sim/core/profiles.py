"""How loads and plants follow their profiles, and what scheduled generation expects of them.

A profile has a row for each step. Its columns are load shapes, which the loads take in turn, and then the plants. A
load moves by the same factor as its figures, and a plant's available power by the same MW. NaN stands for no figure.
"""

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import entry_point, kernel
from eneros_sim.core.points import Points
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State, States, set_demand
from eneros_sim.powerflow.engine import DEAD

ACTUAL, FORECAST = range(2)


@kernel
def _load_column(state: State, row: Floats, load: int) -> int:
    return load % (len(row) - len(state.available_mw))


@kernel
def _next_available_mw(network: Network, state: State, old: Floats, new: Floats, plant: int) -> float:
    column, available_mw = plant - len(state.available_mw), state.available_mw[plant]
    if not np.isnan(new[column]) and new[column] != old[column]:
        available_mw = min(max(new[column] + (available_mw - old[column]), 0.0), network.plant_max_mw[plant])
    return float(available_mw)


@kernel
def follow_profile(network: Network, state: State, old: Floats, new: Floats) -> None:
    """Move from one row to the next."""
    for load in range(len(state.demand_mw)):
        column = _load_column(state, new, load)
        if not np.isnan(new[column]):
            set_demand(state, load, state.demand_mw[load] * (new[column] / old[column]))
    for plant in range(len(state.available_mw)):
        state.available_mw[plant] = _next_available_mw(network, state, old, new, plant)


@kernel
def expected_change_mw(network: Network, state: State, screen: Points, old: Floats, new: Floats) -> float:
    """The coming change in supplied load less what plants can feed in. Rows are by [ACTUAL or FORECAST, column].

    It goes by an element's forecast, or by its actual figures where it has none.
    """
    change_mw = 0.0
    for feed in range(len(state.feed_closed)):
        if state.feed_closed[feed] and screen.island[state.feed_bus[feed]] != DEAD:
            column = _load_column(state, new[ACTUAL], network.feed_load[feed])
            known = ACTUAL if np.isnan(new[FORECAST, column]) else FORECAST
            factor = 1.0 if np.isnan(new[known, column]) else new[known, column] / old[known, column]
            change_mw += state.demand_mw[network.feed_load[feed]] * (factor - 1)
    for plant, cap_mw in enumerate(state.cap_mw):
        if screen.island[state.plant_bus[plant]] != DEAD:
            known = ACTUAL if np.isnan(new[FORECAST, plant - len(state.cap_mw)]) else FORECAST
            next_mw = _next_available_mw(network, state, old[known], new[known], plant)
            change_mw -= min(next_mw, cap_mw) - min(state.available_mw[plant], cap_mw)
    return change_mw


@entry_point
def run_profile(network: Network, state: State, rows: Floats) -> None:
    """Move from the first row to the last."""
    for step in range(1, len(rows)):
        follow_profile(network, state, rows[step - 1], rows[step])


@entry_point
def write_forecasts(
    network: Network, states: States, steps: Ints, profiles: Floats, load_mw: Floats, available_mw: Floats
) -> None:
    """Move each state on from its step by the forecast alone, and note its powers by [environment, ahead, element]."""
    for env in range(len(states)):
        state = states[env]
        for ahead in range(load_mw.shape[1]):
            step = steps[env] + ahead + 1
            if step < profiles.shape[1]:
                follow_profile(network, state, profiles[env, step - 1, FORECAST], profiles[env, step, FORECAST])
            for load in range(len(state.demand_mw)):
                load_mw[env, ahead, load] = state.demand_mw[load]
            for plant in range(len(state.available_mw)):
                available_mw[env, ahead, plant] = state.available_mw[plant]
