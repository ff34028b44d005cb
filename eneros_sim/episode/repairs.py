"""The end of an outage. An agent that can switch gets the element back open; for any other, the crew recloses it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from eneros_sim.analysis.faults import switches_at
from eneros_sim.analysis.screen import Screener
from eneros_sim.arrays import Bools
from eneros_sim.core.clock import follow_load
from eneros_sim.core.commands import CLOSE, apply_command
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import NOT_STUCK, Part, State
from eneros_sim.safety.controls import added_controls
from eneros_sim.safety.interlocks import closing_objection
from eneros_sim.scenario.outages import FieldWork


@dataclass(frozen=True)
class ToReclose(Part):
    """The switches that the crew closes as soon as no interlock forbids it."""

    switches: tuple[int, ...]


def _to_reclose(state: State) -> set[int]:
    return set(part.switches if (part := state.part(ToReclose)) else ())


def _set_to_reclose(state: State, switches: set[int]) -> None:
    state.parts = tuple(part for part in state.parts if not isinstance(part, ToReclose))
    if switches:
        state.put(ToReclose(tuple(sorted(switches))))


class Repair(FieldWork):
    """A fault has been repaired, or planned work has ended. It energises nothing."""

    type: Literal["Repair"]
    name: str
    to_reclose: frozenset[int]

    @property
    def element(self) -> str:
        return self.name

    def apply(self, grid: Grid, state: State) -> None:
        _set_to_reclose(state, _to_reclose(state) | self.to_reclose)
        if (switch := grid.switches.index.get(self.name)) is None:
            state.faulted_bus[grid.buses.index[self.name]] = False
            return
        state.open(grid, switch)  # a line may still hang on its failed breaker
        state.locked_out[switch] = False
        if switch < len(grid.branches):
            state.faulted_branch[switch], state.stuck_bus[switch] = False, NOT_STUCK

    def notice(self) -> str:
        who = "The crew reconnects it once the interlocks allow" if self.to_reclose else "It has not been reconnected"
        return f"Work on {self.name} has ended. {who}."


class Reclosing(FieldWork):
    """A unit comes back at its minimum, and the others are scheduled to make room."""

    type: Literal["Reclosing"]
    names: tuple[str, ...]

    def apply(self, grid: Grid, state: State) -> None:
        for name in self.names:
            _reclose(grid, state, grid.switches.index[name])

    def notice(self) -> str:
        return f"The crew closed {', '.join(self.names)}."


def _reclose(grid: Grid, state: State, switch: int) -> None:
    network, unit = network_of(grid), switch - grid.generator_switches.start
    if 0 <= unit < len(grid.generators) and not network.stiff[unit]:
        follow_load(network, state, -float(network.min_mw[unit]))
    apply_command(network, state.copy(), state, CLOSE, switch, 0.0)
    _set_to_reclose(state, _to_reclose(state) - {switch})


def repairs(grid: Grid, last: State, step: int, normally_closed: Bools | None) -> Iterator[Repair]:
    """Those whose timers ran out in the step that ended in `last`. Without `normally_closed`, the crew closes nothing.

    It closes the element, and what protection opened around a faulted busbar or a failed breaker. A unit that the
    dispatcher may start and stop is left to the dispatcher.
    """
    buses, switches = np.arange(len(grid.buses)), np.arange(len(grid.switches))
    may_close = np.zeros(len(switches), np.bool_) if normally_closed is None else normally_closed.copy()
    may_close[[grid.generator_switches.start + each.unit for each in added_controls(last).units]] = False
    due = [(grid.buses.names[bus], bus, False) for bus in buses[last.bus_repair_steps == 1]]
    for switch in switches[last.repair_steps == 1]:
        stuck_bus = last.stuck_bus[switch] if switch < len(grid.branches) else NOT_STUCK
        due.append((grid.switches.names[switch], stuck_bus, switches == switch))
    for name, bus, own in due:
        opened = switches_at(grid, buses == bus, last) & ~last.closed & ~last.locked_out | own
        yield Repair(type="Repair", step=step, name=name, to_reclose=frozenset(switches[opened & may_close].tolist()))


def reclosing(screener: Screener, state: State, step: int) -> Reclosing | None:
    """What the crew can close now. Each switch meets the same interlocks as an agent's would, branches first."""
    grid, names = screener.grid, []
    for switch in sorted(_to_reclose(state)):
        if not (state.locked_out[switch] or closing_objection(screener, state, switch)):
            _reclose(grid, state := state.copy(), switch)
            names.append(grid.switches.names[switch])
    return Reclosing(type="Reclosing", step=step, names=tuple(names)) if names else None
