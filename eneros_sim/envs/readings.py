"""What a policy is shown, as arrays. A screen and the situation made from it give the very same numbers."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from eneros_sim.analysis.cascade import STEPS_TO_TRIP, running_timers
from eneros_sim.analysis.screen import Screen
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.observation.situation import Situation
from eneros_sim.physics.limits import POINT_HZ

Observation = NDArray[np.float32]
_BOUND = 10.0
_HALF_BAND_PU = 0.05
_HZ_PER_ONE = 2 * POINT_HZ
_OVERLOAD_PERCENT_PER_ONE = 20.0


class Readings(NamedTuple):
    closed: Bools  # [switch]
    unavailable: Bools  # [branch, then unit]: faulted, or out for the rest of the episode
    faulted_branch: Bools
    faulted_bus: Bools
    loading_percent: Floats  # [branch]
    branch_mw: Floats
    overloaded_steps: Ints  # [branch]: how long it has been above its emergency rating, if it still is
    vm_pu: Floats  # [bus], 0 where dead
    setpoint_mw: Floats  # [unit]
    frequency_hz: Floats  # [unit]: of its island; nominal where it is not connected
    demand_mw: Floats  # [load]
    served_mw: Floats
    severity_points: float
    n1_points: float


def from_screen(grid: Grid, screen: Screen) -> Readings:
    state, flows, present = screen.state, screen.batch, (screen.row, 0)
    unavailable = state.locked_out[: grid.generator_switches.stop].copy()
    unavailable[grid.branch_switches] |= state.faulted_branch
    deviation_hz = flows.deviation_hz[present][grid.generators.bus] * state.closed[grid.generator_switches]
    return Readings(
        state.closed,
        unavailable,
        state.faulted_branch,
        state.faulted_bus,
        100 * flows.branch_mva[present] / grid.branches.rating_mva,
        flows.branch_mw[present],
        running_timers(grid, screen)[1],
        np.abs(flows.voltage_pu[present]),
        state.setpoint_mw,
        grid.frequency.nominal_hz + deviation_hz,
        state.demand_mw,
        screen.served_mw,
        screen.severity_points,
        screen.n1_points,
    )


def from_situation(grid: Grid, situation: Situation) -> Readings:
    branches, units, loads = situation.branches, situation.generators, situation.loads
    faulted, feeding = {fault.element for fault in situation.faults}, {load.fed_by for load in loads}
    frequency_hz = {name: island.frequency_hz for island in situation.islands for name in island.generators}
    return Readings(
        np.array(
            [branch.closed for branch in branches]
            + [unit.status in ("running", "infeed") for unit in units]
            + [name in feeding for name in grid.feeds.names]
        ),
        np.array([each.status in ("faulted", "out") for each in (*branches, *units)]),  # type: ignore[attr-defined]
        np.array([branch.name in faulted for branch in branches]),
        np.array([bus.name in faulted for bus in situation.buses]),
        np.array([branch.loading_percent for branch in branches]),
        np.array([branch.p_mw for branch in branches]),
        np.array([STEPS_TO_TRIP - (branch.steps_to_trip or STEPS_TO_TRIP) for branch in branches]),
        np.array([bus.vm_pu or 0.0 for bus in situation.buses]),
        np.array([unit.setpoint_mw for unit in units]),
        np.array([frequency_hz.get(unit.name, situation.nominal_hz) for unit in units]),
        np.array([load.p_mw for load in loads]),
        np.array([load.served_mw for load in loads]),
        situation.severity_points,
        situation.n1_points,
    )


def shows(grid: Grid, situation: Situation) -> bool:
    """Whether a situation has this grid's elements, in its order."""
    views: list[list[Any]] = [situation.buses, situation.branches, situation.generators, situation.loads]
    tables = grid.buses, grid.branches, grid.generators, grid.loads
    return all(tuple(each.name for each in view) == table.names for view, table in zip(views, tables, strict=True))


class Encoder:
    """Readings as one flat vector, whose entries are near 0 in the grid's normal state and near 1 in trouble."""

    def __init__(self, grid: Grid) -> None:
        branches, units, loads = grid.branches, grid.generators, grid.loads
        total_mw = float(np.abs(loads.p_mw).sum()) or 1.0
        load_mw = np.maximum(np.abs(loads.p_mw), total_mw / max(len(loads), 1) / 10)
        ramp_mw = np.where((units.ramp_mw > 0) & np.isfinite(units.ramp_mw), units.ramp_mw, total_mw)
        normally_closed = np.concatenate([branches.closed, units.closed, grid.feeds.closed])
        # name: (length, the value that reads 0, the change that reads 1), in the order of `encode`
        parts: dict[str, tuple[int, Floats | float, Floats | float]] = {
            "switched": (len(grid.switches), normally_closed * 1.0, 1.0),
            "unavailable": (grid.generator_switches.stop, 0.0, 1.0),
            "faulted_bus": (len(grid.buses), 0.0, 1.0),
            "dead_bus": (len(grid.buses), 0.0, 1.0),
            "flow": (len(branches), 0.0, np.minimum(branches.rating_mva, 2 * total_mw)),
            "overload": (len(branches), 100.0, _OVERLOAD_PERCENT_PER_ONE),
            "voltage": (len(grid.buses), 1.0, _HALF_BAND_PU),
            "setpoint": (len(units), units.setpoint_mw, ramp_mw),
            "frequency": (len(units), grid.frequency.nominal_hz, _HZ_PER_ONE),
            "demand": (len(loads), loads.p_mw, load_mw),
            "unserved": (len(loads), 0.0, load_mw),
            "points": (2, 0.0, 2.0),
        }
        ends = np.cumsum([length for length, _, _ in parts.values()]).tolist()
        self.parts = {name: slice(end - parts[name][0], end) for name, end in zip(parts, ends, strict=True)}
        # A branch that is in service has no use for its entry in "unavailable", so its trip timer counts down there.
        self._timers = slice(len(grid.switches), len(grid.switches) + len(branches))
        self._zero = np.concatenate([np.broadcast_to(zero, length) for length, zero, _ in parts.values()])
        self._one = np.concatenate([np.broadcast_to(one, length) for length, _, one in parts.values()])

    def space(self) -> Box[Any]:
        return Box(-_BOUND, _BOUND, self._zero.shape, np.float32)

    def encode(self, readings: Readings) -> Observation:
        dead = readings.vm_pu == 0
        values = np.concatenate(
            [
                readings.closed,
                readings.unavailable,
                readings.faulted_bus,
                dead,
                readings.branch_mw,
                np.maximum(readings.loading_percent, 100.0),
                readings.vm_pu + dead,
                readings.setpoint_mw,
                readings.frequency_hz,
                readings.demand_mw,
                readings.demand_mw - readings.served_mw,
                np.log1p((readings.severity_points, readings.n1_points)),
            ]
        )
        values[self._timers] -= readings.overloaded_steps
        scaled = ((values - self._zero) / self._one).astype(np.float32)
        return np.minimum(np.maximum(scaled, -_BOUND), _BOUND)  # type: ignore[no-any-return]
