"""How readings answer to set-points and shedding, by finite differences of the AC power flow."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.arrays import Floats, Ints
from eneros_sim.core.cases import cases_of
from eneros_sim.physics.limits import readings
from eneros_sim.physics.state import State

_STEP_LOAD_UNITS = 0.1
_STEP_PU = 1e-3
_MOST_READINGS_IN_A_BATCH = 4_000_000


Quantity = Literal["setpoint_mw", "setpoint_vm_pu", "shed_mw", "cap_mw", "storage_mw"]


class Lever(NamedTuple):
    """One entry of one of a state's arrays."""

    quantity: Quantity
    element: int

    def of(self, state: State) -> float:
        """A cap above what the weather allows does nothing, so a plant's lever stands at its output."""
        return float(getattr(state, "plant_mw" if self.quantity == "cap_mw" else self.quantity)[self.element])


def levers(screener: Screener, screen: Screen) -> list[Lever]:
    """The set-points of running units, the shedding of loads that are fed, and live plants and storage."""
    grid, state, live = screener.grid, screen.state, screen.live
    running = state.unit_closed & live[state.unit_bus]
    fed = grid.feeds.load[state.feed_closed & live[state.feed_bus]]
    movable = running & ~grid.generators.stiff & (grid.generators.max_mw > grid.generators.min_mw)
    return [
        *(Lever("setpoint_mw", unit) for unit in np.flatnonzero(movable).tolist()),
        *(Lever("setpoint_vm_pu", unit) for unit in np.flatnonzero(running).tolist()),
        *(Lever("shed_mw", load) for load in fed.tolist() if state.demand_mw[load] > 0),
        *(
            Lever("cap_mw", plant)
            for plant in np.flatnonzero(live[state.plant_bus] & (state.available_mw > 0)).tolist()
        ),
        *(Lever("storage_mw", storage) for storage in np.flatnonzero(live[state.storage_bus]).tolist()),
    ]


def sensitivities(
    screener: Screener, screen: Screen, of: list[Lever], outages: Ints, watched: Ints, step_mw: float | None = None
) -> Floats:
    """d reading / d lever, as [lever, watched]; `watched` indexes the flattened [outage, reading].

    Governors take up each nudge, so that the figures of a balanced pair of moves add up.
    """
    grid, start_pu = screener.grid, screen.flows().voltage_pu
    nudges = np.array([_nudge(screener, screen.state, lever, step_mw) for lever in of])
    states = [screen.state, *_nudged(screen.state, of, nudges)]

    size = max(1, _MOST_READINGS_IN_A_BATCH // (len(outages) * len(screener.limits.low)))
    values = []
    for first in range(0, len(states), size):
        flows = screener.engine.solve(cases_of(grid, states[first : first + size], outages, start_pu))
        found = np.where(flows.solved[..., None], readings(flows), np.nan)
        values.append(found.reshape(len(found), -1)[:, watched])
    base, *moved = np.concatenate(values)
    return np.nan_to_num((np.reshape(moved, (len(of), len(watched))) - base) / nudges[:, None])  # type: ignore[no-any-return]


def screened_sensitivities(
    screener: Screener,
    screen: Screen,
    of: list[Lever],
    measure: Callable[[Screen], Sequence[float]],
    outages: Ints,
    steps: Sequence[float] | None = None,
) -> Floats:
    """d measure / d lever for any figures of a screen, as [lever, figure]; NaN where a nudge leaves no solution."""
    nudges = np.array(steps or [_nudge(screener, screen.state, lever) for lever in of])
    screens = screener.screen_all(_nudged(screen.state, of, nudges), near=screen, outages=outages) if of else []
    base = np.array(measure(screen))
    rises = [measure(each) - base if each.solved else base * np.nan for each in screens]
    return np.asarray(np.reshape(rises, (len(of), len(base))) / nudges[:, None])


def _nudged(state: State, of: list[Lever], nudges: Floats) -> list[State]:
    states = [state.copy() for _ in of]
    for lever, nudge, each in zip(of, nudges, states, strict=True):
        getattr(each, lever.quantity)[lever.element] = lever.of(state) + nudge
    return states


def _nudge(screener: Screener, state: State, lever: Lever, step_mw: float | None = None) -> float:
    """A small step, towards the middle of the lever's range."""
    units, at = screener.grid.generators, lever.element
    if lever.quantity == "setpoint_vm_pu":
        return _STEP_PU
    step_mw = step_mw or _STEP_LOAD_UNITS * screener.unit_mw
    if lever.quantity == "cap_mw":  # past what is available, a step would count for too little
        step_mw, middle = min(step_mw, state.available_mw[at] / 2), state.available_mw[at] / 2
    elif lever.quantity == "setpoint_mw":
        middle = (units.min_mw[at] + units.max_mw[at]) / 2
    else:
        middle = state.demand_mw[at] / 2 if lever.quantity == "shed_mw" else 0.0
    return float(step_mw if lever.of(state) <= middle else -step_mw)


def shortfalls_mw(screener: Screener, screen: Screen) -> dict[int, float]:
    """Each live island's area control error, by its first bus: the MW of set-points to add for nominal frequency."""
    grid, state, flows = screener.grid, screen.state, screen.flows()
    units, fed = grid.generators, state.feed_closed
    governed_mw = (flows.generator_mw - state.setpoint_mw) * (state.unit_closed & ~units.stiff)
    served_at_mw = np.bincount(state.feed_bus[fed], screen.served_mw[grid.feeds.load[fed]], len(grid.buses))
    damped_mw = -served_at_mw * grid.frequency.load_damping_per_hz * flows.deviation_hz
    return {
        first: float(governed_mw[flows.island[state.unit_bus] == first].sum() + damped_mw[flows.island == first].sum())
        for first in np.unique(flows.island[screen.live]).tolist()
    }
