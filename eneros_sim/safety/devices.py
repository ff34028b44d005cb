"""What each action does to the grid, and the device check: the element exists, is available and can go there."""

from dataclasses import dataclass, field
from functools import singledispatch

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import unknown
from eneros_sim.grid.model import Grid, Table
from eneros_sim.physics.screen import Screen, Screener
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import (
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    PublishEvent,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.interlocks import closing_objection
from eneros_sim.safety.verdict import Objection, Refused

# Far below any meter's resolution; it keeps a value that was printed and read back from missing its bound.
_ROUNDING = 1e-6


@dataclass(slots=True)
class Draft:
    """A plan part way through its actions."""

    screener: Screener
    now: Screen
    state: State
    touched: bool = False
    operations: int = 0
    interlocks: list[Objection] = field(default_factory=list)
    out_of_step: list[int] = field(default_factory=list)


def reachable_mw(grid: Grid, state: State) -> tuple[Floats, Floats]:
    """The lowest and highest set-point that each unit can reach in this step."""
    units = grid.generators
    return (
        np.maximum(units.min_mw, state.setpoint_mw - units.ramp_mw),
        np.minimum(units.max_mw, state.setpoint_mw + units.ramp_mw),
    )


def settable_vm_pu(grid: Grid) -> tuple[Floats, Floats]:
    """A unit may hold any voltage in its bus's normal band."""
    return grid.buses.min_vm_pu[grid.generators.bus], grid.buses.max_vm_pu[grid.generators.bus]


@singledispatch
def carry_out(action: object, draft: Draft) -> None:
    """Apply one action to the draft, or raise `Refused`. A new action registers its own."""
    raise Refused(Objection("authority", "authority", f"{type(action).__name__} is not an action."))


@carry_out.register
def _(action: GeneratorSetpoint, draft: Draft) -> None:
    grid = draft.screener.grid
    unit = _running_unit(draft, action.generator)
    if grid.generators.stiff[unit]:
        raise _refused("available", action.generator, "is an infeed: it takes the balance and has no set-point.")
    low_mw, high_mw = reachable_mw(grid, draft.now.state)
    in_range = grid.generators.min_mw[unit] <= action.p_mw <= grid.generators.max_mw[unit]
    rule = "ramp" if in_range else "range"
    draft.state.setpoint_mw[unit] = within(rule, action.generator, action.p_mw, low_mw[unit], high_mw[unit], "MW")
    draft.touched = True


@carry_out.register
def _(action: VoltageSetpoint, draft: Draft) -> None:
    unit = _running_unit(draft, action.generator)
    low_pu, high_pu = settable_vm_pu(draft.screener.grid)
    draft.state.setpoint_vm_pu[unit] = within(
        "range", action.generator, action.vm_pu, low_pu[unit], high_pu[unit], "pu"
    )
    draft.touched = True


@carry_out.register
def _(action: LoadShed, draft: Draft) -> None:
    load = position(draft.screener.grid.loads, "load", action.load)
    most_mw = max(draft.state.demand_mw[load], 0.0)
    draft.state.shed_mw[load] = within("range", action.load, action.p_mw, 0.0, most_mw, "MW")
    draft.touched = True


@carry_out.register
def _(action: SwitchToggle, draft: Draft) -> None:
    grid, state = draft.screener.grid, draft.state
    switch = position(grid.switches, "switch", action.switch)
    if state.closed[switch] == action.closed:
        return
    draft.touched = True
    draft.operations += 1
    if not action.closed:
        state.open(grid, switch)
        return
    if state.locked_out[switch]:
        raise _refused("available", action.switch, "is out of service and cannot be closed.")
    if objection := closing_objection(draft.screener, state, switch):
        draft.interlocks.append(objection)
        if objection.rule == "out_of_step":
            draft.out_of_step.append(switch)
    state.closed[switch] = True


@carry_out.register
def _(action: LogMessage | PublishEvent, draft: Draft) -> None:
    """Words and numbers leave the grid as it is."""


def position(table: Table, kind: str, name: str) -> int:
    if name not in table.index:
        raise Refused(
            Objection("device", "exists", f"The plan cannot be carried out ({unknown(kind, name, table.names)}).")
        )
    return table.index[name]


def within(rule: str, element: str, value: float, low: float, high: float, unit: str) -> float:
    if low - _ROUNDING <= value <= high + _ROUNDING:
        return float(min(max(value, low), high))
    message = f"{element} cannot go to {value:g} {unit}: in this step it can reach {low:g} to {high:g} {unit}."
    after = float(value) if np.isfinite(value) else None
    limit = float(low if value < low else high)
    raise Refused(Objection("device", rule, message, element, after=after, limit=limit, unit=unit))


def _running_unit(draft: Draft, name: str) -> int:
    grid = draft.screener.grid
    unit = position(grid.generators, "generator", name)
    if not draft.state.closed[grid.generator_switches][unit]:
        raise _refused("available", name, "is not connected, so it takes no set-point.")
    return unit


def _refused(rule: str, element: str, problem: str) -> Refused:
    return Refused(Objection("device", rule, f"{element} {problem}", element))
