"""What each action does to the grid, and the device check: the element exists, is available and can go there."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

import numpy as np

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.sensitivity import Lever
from eneros_sim.arrays import Floats
from eneros_sim.errors import unknown
from eneros_sim.grid.model import Grid, Table
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import (
    ACTION_KINDS,
    Action,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    PublishEvent,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.interlocks import closing_objection, joins_units
from eneros_sim.safety.verdict import Objection, Refused

# Far below any meter's resolution; it keeps a value that was printed and read back from missing its bound.
ROUNDING = 1e-6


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
    given: set[tuple[str, str]] = field(default_factory=set)  # (element, unit) of each value that the plan has set
    held: set[tuple[str, str]] = field(default_factory=set)  # those on which it has since joined two islands


def reachable_mw(grid: Grid, state: State) -> tuple[Floats, Floats]:
    """The lowest and highest set-point that each unit can reach in this step."""
    units = grid.generators
    from_mw = np.where(state.closed[grid.generator_switches], state.setpoint_mw, units.min_mw)
    return np.maximum(units.min_mw, from_mw - units.ramp_mw), np.minimum(units.max_mw, from_mw + units.ramp_mw)


def settable_vm_pu(grid: Grid) -> tuple[Floats, Floats]:
    """A unit may hold any voltage in its bus's normal band."""
    return grid.buses.min_vm_pu[grid.generators.bus], grid.buses.max_vm_pu[grid.generators.bus]


def lever_range(grid: Grid, state: State, lever: Lever) -> tuple[float, float]:
    """Where a lever can go in this step."""
    if lever.quantity == "shed_mw":
        return 0.0, state.demand_mw[lever.element]
    low, high = reachable_mw(grid, state) if lever.quantity == "setpoint_mw" else settable_vm_pu(grid)
    return low[lever.element], high[lever.element]


def lever_action(grid: Grid, lever: Lever, value: float) -> Action:
    if lever.quantity == "shed_mw":
        return LoadShed(load=grid.loads.names[lever.element], p_mw=value)
    name = grid.generators.names[lever.element]
    if lever.quantity == "setpoint_mw":
        return GeneratorSetpoint(generator=name, p_mw=value)
    return VoltageSetpoint(generator=name, vm_pu=value)


@singledispatch
def carry_out(action: object, draft: Draft) -> None:
    """Apply one action to the draft, or raise `Refused`. A new action registers its own."""
    raise Refused(Objection("authority", "authority", f"{type(action).__name__} is not an action."))


def drafted(screener: Screener, now: Screen, plan: Iterable[Action]) -> Draft:
    """Devices and interlocks, action by action. Raises `Refused`."""
    draft = Draft(screener, now, now.state.copy())
    for action in plan:
        carry_out(action, draft)
    return draft


class OwnAction(Action):
    """An action from outside the package. Its effect is a method, and so travels with it to worker processes."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        # A script's class arrives in another process without its `type`, and gets its fields only afterwards.
        ACTION_KINDS.setdefault(cls.__name__, cls)

    @abstractmethod
    def carry_out(self, draft: Draft) -> None:
        """Change `draft.state` and set `draft.touched`, or raise `Refused`."""


@carry_out.register
def _(action: OwnAction, draft: Draft) -> None:
    action.carry_out(draft)


@carry_out.register
def _(action: GeneratorSetpoint, draft: Draft) -> None:
    grid = draft.screener.grid
    unit = _running_unit(draft, action.generator)
    if grid.generators.stiff[unit]:
        raise refused("available", action.generator, "is an infeed: it takes the balance and has no set-point.")
    low_mw, high_mw = reachable_mw(grid, draft.now.state)
    in_range = grid.generators.min_mw[unit] <= action.p_mw <= grid.generators.max_mw[unit]
    rule = "ramp" if in_range else "range"
    before_mw = float(draft.now.state.setpoint_mw[unit])
    p_mw = within(rule, action.generator, action.p_mw, low_mw[unit], high_mw[unit], "MW", before_mw)
    note_value(draft, action.generator, "MW")
    draft.state.setpoint_mw[unit] = p_mw


@dataclass(frozen=True, slots=True)
class Setpoints:
    """A `GeneratorSetpoint` for every unit at once, without the cost of one object each."""

    p_mw: Floats

    def one_by_one(self, grid: Grid, present_mw: Floats) -> list[GeneratorSetpoint]:
        moved = np.flatnonzero(self.p_mw != present_mw)
        return [GeneratorSetpoint(generator=grid.generators.names[at], p_mw=self.p_mw[at]) for at in moved]


def one_by_one(grid: Grid, state: State, plan: Iterable[Action | Setpoints]) -> list[Action]:
    """A plan with its `Setpoints` written out as actions."""
    return [
        single
        for action in plan
        for single in (action.one_by_one(grid, state.setpoint_mw) if isinstance(action, Setpoints) else [action])
    ]


@carry_out.register
def _(action: Setpoints, draft: Draft) -> None:
    grid, state = draft.screener.grid, draft.state
    low_mw, high_mw = reachable_mw(grid, draft.now.state)
    movable = state.closed[grid.generator_switches] & ~grid.generators.stiff
    moved = action.p_mw != state.setpoint_mw
    if (moved & ~(movable & (low_mw <= action.p_mw) & (action.p_mw <= high_mw))).any():
        for single in action.one_by_one(grid, state.setpoint_mw):  # which names the unit at fault
            carry_out(single, draft)
    elif moved.any():
        state.setpoint_mw[:] = action.p_mw
        draft.touched = True


@carry_out.register
def _(action: VoltageSetpoint, draft: Draft) -> None:
    unit = _running_unit(draft, action.generator)
    low_pu, high_pu = settable_vm_pu(draft.screener.grid)
    before_pu = float(draft.now.state.setpoint_vm_pu[unit])
    vm_pu = within("range", action.generator, action.vm_pu, low_pu[unit], high_pu[unit], "pu", before_pu)
    note_value(draft, action.generator, "pu")
    draft.state.setpoint_vm_pu[unit] = vm_pu


@carry_out.register
def _(action: LoadShed, draft: Draft) -> None:
    load = position(draft.screener.grid.loads, "load", action.load)
    most_mw = max(draft.state.demand_mw[load], 0.0)
    shed_mw = within("range", action.load, action.p_mw, 0.0, most_mw, "MW", float(draft.now.state.shed_mw[load]))
    note_value(draft, action.load, "MW")
    draft.state.shed_mw[load] = shed_mw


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
        raise refused("available", action.switch, "is out of service and cannot be closed.")
    if objection := closing_objection(draft.screener, state, switch):
        draft.interlocks.append(objection)
        if objection.rule == "out_of_step":
            draft.out_of_step.append(switch)
    if draft.given and joins_units(draft.screener, state, switch):
        draft.held |= draft.given
    _close(grid, draft.now.state, state, switch)


@carry_out.register
def _(action: LogMessage | PublishEvent, draft: Draft) -> None:
    """Words and numbers leave the grid as it is."""


def _close(grid: Grid, now: State, state: State, switch: int) -> None:
    """Opening and closing within one plan neither cools a branch nor takes a unit down faster than its ramp."""
    state.closed[switch] = True
    if switch < len(grid.branches):
        state.overloaded_steps[switch] = now.overloaded_steps[switch]
    elif (unit := switch - len(grid.branches)) < len(grid.generators) and not grid.generators.stiff[unit]:
        state.setpoint_mw[unit] = reachable_mw(grid, now)[0][unit]


def note_value(draft: Draft, element: str, unit: str) -> None:
    """A value that is set only to pass the synchronising check, and then taken back, would never be judged."""
    if (element, unit) in draft.held:
        raise refused("held", element, "was set before two islands were joined, so it keeps that value in this step.")
    draft.given.add((element, unit))
    draft.touched = True


def position(table: Table, kind: str, name: str) -> int:
    if name not in table.index:
        raise Refused(
            Objection("device", "exists", f"The plan cannot be carried out ({unknown(kind, name, table.names)}).")
        )
    return table.index[name]


def within(
    rule: str, element: str, value: float, low: float, high: float, unit: str, before: float | None = None
) -> float:
    if low - ROUNDING <= value <= high + ROUNDING:
        return float(min(max(value, low), high))
    message = f"{element} cannot go to {value:g} {unit}: in this step it can reach {low:g} to {high:g} {unit}."
    after = float(value) if np.isfinite(value) else None
    limit = float(low if value < low else high)
    raise Refused(Objection("device", rule, message, element, before=before, after=after, limit=limit, unit=unit))


def _running_unit(draft: Draft, name: str) -> int:
    grid = draft.screener.grid
    unit = position(grid.generators, "generator", name)
    if not draft.state.closed[grid.generator_switches][unit]:
        raise refused("available", name, "is not connected, so it takes no set-point.")
    return unit


def refused(rule: str, element: str, problem: str) -> Refused:
    return Refused(Objection("device", rule, f"{element} {problem}", element))
