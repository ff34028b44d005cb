"""What a policy is shown, as one flat vector. A screen and the situation made from it give the same numbers."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from eneros_sim.arrays import Floats, Ints
from eneros_sim.core.commands import COOLDOWN_STEPS
from eneros_sim.core.points import Points
from eneros_sim.core.policy import FORECAST_AT, OBSERVATION_BOUND, write_observations
from eneros_sim.core.protection import STEPS_TO_TRIP
from eneros_sim.episode.episodes import Episodes
from eneros_sim.grid.model import STEP_HOURS, Grid
from eneros_sim.observation.situation import Situation
from eneros_sim.physics.limits import POINT_HZ
from eneros_sim.physics.network import network_of
from eneros_sim.physics.records import Records
from eneros_sim.physics.state import State, States

Observation = NDArray[np.float32]
Outlook = tuple[Floats, Floats, Ints]  # `Episodes.forecast`, and `Episodes.steps_to_outage`
_NO_OUTLOOK: Outlook = np.empty((0, 0, 0)), np.empty((0, 0, 0)), np.empty((0, 0), np.int64)
_Parts = dict[str, tuple[int, Floats | float, Floats | float]]

_HALF_BAND_PU = 0.05
_HZ_PER_ONE = 2 * POINT_HZ
_OVERLOAD_PERCENT_PER_ONE = 20.0
_STEPS_PER_ONE = 12


class Encoder:
    """Its entries are near 0 in the grid's normal state, and near 1 in trouble."""

    def __init__(self, grid: Grid) -> None:
        branches, units, loads = grid.branches, grid.generators, grid.loads
        total_mw = float(np.abs(loads.p_mw).sum()) or 1.0
        load_mw = np.maximum(np.abs(loads.p_mw), total_mw / max(len(loads), 1) / 10)
        ramp_mw = np.where((units.ramp_mw > 0) & np.isfinite(units.ramp_mw), units.ramp_mw, total_mw)
        # name: (length, the value that reads 0, the change that reads 1), in the order that `core.policy` writes them
        parts: _Parts = {
            "switched": (len(grid.switches), State.initial(grid).closed.astype(float), 1.0),
            "unavailable": (len(branches) + len(units), 0.0, 1.0),
            "faulted_bus": (len(grid.buses), 0.0, 1.0),
            "dead_bus": (len(grid.buses), 1.0 * (grid.substation != np.arange(len(grid.buses))), 1.0),
            "flow": (len(branches), 0.0, np.minimum(branches.rating_mva, 2 * total_mw)),
            "overload": (len(branches), 100.0, _OVERLOAD_PERCENT_PER_ONE),
            "voltage": (len(grid.buses), 1.0, _HALF_BAND_PU),
            "setpoint": (len(units), units.setpoint_mw, ramp_mw),
            "frequency": (len(units), grid.frequency.nominal_hz, _HZ_PER_ONE),
            "demand": (len(loads), loads.p_mw, load_mw),
            "unserved": (len(loads), 0.0, load_mw),
            "points": (2, 0.0, 2.0),
        }
        movable = np.flatnonzero(np.isin(grid.terminal_bus, grid.double_busbars))
        parts |= _flexibility(grid, len(movable))
        outlook_at = sum(length for length, _, _ in parts.values())
        # Any other grid keeps the width on which its policies were trained.
        self._looks_ahead = bool(grid.plants or grid.storage or len(movable))
        parts |= _outlook(grid, total_mw) if self._looks_ahead else {}
        ends = np.cumsum([length for length, _, _ in parts.values()]).tolist()
        self.parts = {
            name: slice(end - parts[name][0], end) for name, end in zip(parts, ends, strict=True) if parts[name][0]
        }
        self._network = network_of(grid)
        self._zero = np.concatenate([np.broadcast_to(zero, length) for length, zero, _ in parts.values()])
        one = np.concatenate([np.broadcast_to(one, length) for length, _, one in parts.values()])
        self._scales = self._zero, np.where(one > 0, one, 1.0), movable, outlook_at

    def space(self) -> Box[Any]:
        return Box(-OBSERVATION_BOUND, OBSERVATION_BOUND, self._zero.shape, np.float32)

    def observe(self, episodes: Episodes) -> Observation:
        outlook = (
            (*episodes.forecast(FORECAST_AT[-1]), episodes.steps_to_outage()) if self._looks_ahead else _NO_OUTLOOK
        )
        return self.encode(episodes.now.states, episodes.now, outlook)

    def encode(self, states: States, screens: Records[Any], outlook: Outlook) -> Observation:
        """[environment, entry]."""
        observations = np.empty((len(states), len(self._zero)), np.float32)
        write_observations(self._network, states, screens, outlook, self._scales, observations)
        return observations


def _flexibility(grid: Grid, movable: int) -> _Parts:
    plants, storage, frequency = grid.plants, grid.storage, grid.frequency
    swings = int(network_of(grid).has_inertia)
    return {
        "available": (len(plants), plants.available_mw, plants.max_mw),
        "cap": (len(plants), plants.max_mw, plants.max_mw),
        "curtailed": (len(plants), 0.0, plants.max_mw),
        "storage_power": (len(storage), 0.0, storage.rated_mw),
        "stored": (len(storage), storage.min_mwh, storage.max_mwh - storage.min_mwh),
        "missing": (len(storage), 0.0, storage.rated_mw * _STEPS_PER_ONE * STEP_HOURS),
        "busbar": (movable, 0.0, 1.0),
        "cooldown": (len(grid.double_busbars), 0.0, COOLDOWN_STEPS),
        "rocof": (swings, 0.0, frequency.max_rocof_hz_per_s),
        "nadir": (swings, 0.0, frequency.emergency_band_hz),
    }


def _outlook(grid: Grid, total_mw: float) -> _Parts:
    elements, plants = len(grid.branches) + len(grid.generators), grid.plants
    return {
        "demand_forecast": (len(FORECAST_AT), 0.0, total_mw / 10),
        "available_forecast": (len(FORECAST_AT) * len(plants), 0.0, np.tile(plants.max_mw, len(FORECAST_AT))),
        "planned_work": (elements, 0.0, 1.0),
        "repair": (elements + len(grid.buses), 0.0, 1.0),
    }


def shown_in(grid: Grid, situation: Situation) -> tuple[States, Records[Points], Outlook]:
    """A batch of one, with as much of the state, of its screen and of the future as a policy is shown."""
    branches, units, loads, state = situation.branches, situation.generators, situation.loads, State.initial(grid)
    faulted, feeding = {fault.element for fault in situation.faults}, {load.fed_by for load in loads}
    state.branch_closed = np.array([branch.closed for branch in branches])
    state.unit_closed = np.array([unit.status in ("running", "infeed") for unit in units])
    state.feed_closed = np.array([name in feeding for name in grid.feeds.names])
    state.branch_locked_out = np.array([branch.status == "out" for branch in branches])
    state.unit_locked_out = np.array([unit.status == "out" for unit in units])
    state.faulted_branch = np.array([branch.name in faulted for branch in branches])
    state.faulted_bus = np.array([bus.name in faulted for bus in situation.buses])
    state.overloaded_steps = np.array([STEPS_TO_TRIP - (branch.steps_to_trip or STEPS_TO_TRIP) for branch in branches])
    state.setpoint_mw = np.array([unit.setpoint_mw for unit in units])
    state.demand_mw = np.array([load.p_mw for load in loads])
    _show_flexibility(grid, situation, state)
    screen = Points(state.sizes)
    for swing in situation.worst_swings:
        if swing.value is not None:
            is_nadir = swing.kind == "nadir"
            (screen.nadir_hz if is_nadir else screen.rocof_hz_per_s)[0] = swing.value - is_nadir * situation.nominal_hz
    screen.severity_points, screen.n1_points = situation.severity_points, situation.n1_points
    screen.branch_mva = np.array([branch.loading_percent * (branch.rating_mva or 0.0) / 100 for branch in branches])
    screen.branch_mw = np.array([branch.p_mw for branch in branches])
    screen.vm_pu = np.array([bus.vm_pu or 0.0 for bus in situation.buses])
    screen.served_mw = np.array([load.served_mw for load in loads])
    for island in situation.islands:
        buses = state.unit_bus[[grid.generators.index[name] for name in island.generators]]
        screen.deviation_hz[buses] = island.frequency_hz - situation.nominal_hz
    outlook = _shown_outlook(grid, situation, state)
    return States.of([state]), Records(Points, screen.sizes, screen.memory), outlook


def _shown_outlook(grid: Grid, situation: Situation, state: State) -> Outlook:
    """It also sets the state's repair timers. Past the end of the episode, a forecast's last row repeats."""
    steps_to_outage = np.zeros((1, len(grid.switches)), np.int64)
    for outage in reversed(situation.outages):
        if outage.element not in grid.switches.index:
            state.bus_repair_steps[grid.buses.index[outage.element]] = outage.ends_in
        else:
            timers = steps_to_outage[0] if outage.starts_in else state.repair_steps
            timers[grid.switches.index[outage.element]] = outage.starts_in or outage.ends_in
    load_mw, available_mw = (
        np.tile(now_mw, (1, FORECAST_AT[-1], 1)) for now_mw in (state.demand_mw, state.available_mw)
    )
    if forecast := situation.forecast:
        for out, rows in (load_mw, forecast.load_mw), (available_mw, forecast.available_mw):
            for at, row in enumerate(rows.values()):
                out[0, :, at] = np.take(row, range(FORECAST_AT[-1]), mode="clip")
    return load_mw, available_mw, steps_to_outage


def _show_flexibility(grid: Grid, situation: Situation, state: State) -> None:
    plants, storage = situation.plants, situation.storage
    state.available_mw = np.array([plant.available_mw for plant in plants])
    state.cap_mw = np.array([plant.max_mw for plant in plants])
    state.storage_mw = np.array([unit.setpoint_mw for unit in storage])
    state.stored_mwh = np.array([unit.stored_mwh for unit in storage])
    state.first_stored_mwh = np.array([unit.first_stored_mwh for unit in storage])
    state.cooldown_steps = np.array([substation.cooldown_steps for substation in situation.substations], np.int16)
    for first, substation in zip(grid.double_busbars, situation.substations, strict=True):
        for terminal in np.flatnonzero(grid.terminal_bus == first):
            if grid.terminal_names[terminal] not in substation.busbars[substation.name]:
                state.terminal_bus[terminal] = grid.other_busbar[first]


def shows(grid: Grid, situation: Situation) -> bool:
    """Whether a situation has this grid's elements, in its order."""
    views: list[list[Any]] = [situation.buses, situation.branches, situation.generators, situation.loads]
    views += [situation.plants, situation.storage]
    tables = grid.buses, grid.branches, grid.generators, grid.loads, grid.plants, grid.storage
    return all(tuple(each.name for each in view) == table.names for view, table in zip(views, tables, strict=True))
