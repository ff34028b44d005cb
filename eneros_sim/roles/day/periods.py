"""The grid in a run of periods, each with its own load and its own equipment out, solved in AC as one batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener, injected_mw, losses_mw
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.physics.state import State
from eneros_sim.powerflow.islands import find_islands
from eneros_sim.safety.verdict import Objection

_LOSS_ROUNDS = 2

Dispatch = Callable[[Floats], Floats]  # the MW wanted in each period -> set-points by [period, unit]


class Operated(NamedTuple):
    output_mw: Floats  # [period, unit]
    served_mw: Floats  # [period]: less than the load where the running units cannot meet it


@dataclass(frozen=True)
class Periods:
    """Loads keep the shares, and units the voltages, that they have in `start`."""

    screener: Screener
    start: Screen
    load_mw: Floats  # [period]
    out: Bools  # [period, switch]

    def operate(self, dispatch: Dispatch) -> Operated:
        """Set-points that meet the load and the AC losses, as frequency control would leave them."""
        operated = self._dispatched(dispatch, np.zeros(len(self.load_mw)))
        for _ in range(_LOSS_ROUNDS):
            screens = self.screens(operated, PRESENT_ONLY)
            operated = self._dispatched(dispatch, np.array([self._net_losses_mw(screen) for screen in screens]))
        return operated

    def screens(self, operated: Operated, outages: Ints | None = None) -> list[Screen]:
        states = []
        for out, output_mw, served_mw in zip(self.out, *operated, strict=True):
            state = self.start.state.copy()
            state.set_demand(state.demand_mw * served_mw / state.demand_mw.sum())
            state.closed &= ~out
            state.setpoint_mw = output_mw
            states.append(state)
        return self.screener.screen_all(states, near=self.start, outages=outages)

    def _dispatched(self, dispatch: Dispatch, lost_mw: Floats) -> Operated:
        output_mw = dispatch(self.load_mw + lost_mw)
        return Operated(output_mw, np.clip(output_mw.sum(axis=1) - lost_mw, 0, self.load_mw))

    def _net_losses_mw(self, screen: Screen) -> float:
        """What the units must give besides the load: the losses, less the injections that nobody dispatches."""
        grid = self.screener.grid
        fixed_mw = injected_mw(grid, screen)
        return losses_mw(grid, screen) - fixed_mw if screen.solved else 0.0


def with_stranded_units(grid: Grid, state: State, out: Bools) -> Bools:
    """`out`, by [period, switch], and the units that it cuts off from the bulk of the grid."""
    out = out.copy()
    patterns, pattern_of = np.unique(out[:, grid.branch_switches], axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        island = find_islands(grid, state.branch_closed & ~pattern)
        stranded = island[grid.generators.bus] != np.bincount(island).argmax()
        out[pattern_of == number, grid.generator_switches] |= stranded
    return out


def insecurity(screener: Screener, screen: Screen, when: str, advice: str) -> Objection:
    """The worst finding of a period that is not secure enough: now if there is one, and else after an outage."""
    if screen.unserved_mw > 0 and screen.solved:
        message = f"{when}: {screen.unserved_mw:.1f} MW of load is cut off. {advice}"
        return Objection("present_state", "load_cut_off", message, after=screen.unserved_mw, limit=0.0, unit="MW")
    present = screen.severity_points > SECURE_POINTS or not screen.n1_points
    finding = (case_findings(screener, screen) if present else n1_findings(screener, screen, 1))[0]
    message, value = f"{when}: {finding}. {advice}", (None, finding.value, finding.limit, finding.unit)
    if present:
        return Objection("present_state", "severity", message, finding.element, finding.contingency, *value)
    return Objection("n1", "n1_secure", message, finding.element, finding.contingency, *value)
