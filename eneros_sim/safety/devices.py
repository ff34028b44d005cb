"""Carries out actions as the commands of `core.commands`, and words the device check's refusals."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.sensitivity import Lever, Quantity
from eneros_sim.arrays import Floats
from eneros_sim.core import commands
from eneros_sim.core.commands import Command, Commands
from eneros_sim.errors import unknown
from eneros_sim.grid.model import Grid, Table
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import (
    ACTION_KINDS,
    Action,
    Curtail,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    PublishEvent,
    SetBusbar,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.interlocks import closing_objection, joins_units
from eneros_sim.safety.verdict import Objection, Refused


class _Setting(NamedTuple):
    """An action that sets one number: its command, the grid's table, its own two fields, and the unit."""

    action: type[Action]
    operation: int
    table: str
    element: str
    value: str
    unit: str = "MW"


_SETTINGS: dict[Quantity, _Setting] = {
    "setpoint_mw": _Setting(GeneratorSetpoint, commands.SET_OUTPUT, "generators", "generator", "p_mw"),
    "setpoint_vm_pu": _Setting(VoltageSetpoint, commands.SET_VOLTAGE, "generators", "generator", "vm_pu", "pu"),
    "shed_mw": _Setting(LoadShed, commands.SHED, "loads", "load", "p_mw"),
    "cap_mw": _Setting(Curtail, commands.CURTAIL, "plants", "plant", "max_mw"),
    "storage_mw": _Setting(StorageSetpoint, commands.SET_STORAGE, "storage", "storage", "p_mw"),
}
_QUANTITIES = {key: quantity for quantity, each in _SETTINGS.items() for key in (each.action, each.operation)}
Setting = GeneratorSetpoint | VoltageSetpoint | LoadShed | Curtail | StorageSetpoint
_PROBLEMS = {
    commands.NOT_CONNECTED: "is not connected, so it takes no set-point.",
    commands.IS_INFEED: "is an infeed: it takes the balance and has no set-point.",
    commands.LOCKED_OUT: "is out of service and cannot be closed.",
}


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
    coupled: str | None = None  # the substation that the last actions have rearranged on load, with its coupler closed


def reachable_mw(grid: Grid, state: State) -> tuple[Floats, Floats]:
    """The lowest and highest set-point that each unit can reach in this step."""
    bounds = np.empty((2, len(grid.generators)))
    commands.mark_reachable_mw(network_of(grid), state, bounds)
    return bounds[0], bounds[1]


def settable_vm_pu(grid: Grid) -> tuple[Floats, Floats]:
    return network_of(grid).min_vm_pu, network_of(grid).max_vm_pu


def usable_on(grid: Grid, kinds: Iterable[type]) -> list[type]:
    """Without the actions for equipment that the grid does not have."""
    counts: dict[type, int] = {
        Curtail: len(grid.plants),
        StorageSetpoint: len(grid.storage),
        SetBusbar: len(grid.double_busbars),
    }
    return [kind for kind in kinds if counts.get(kind, 1)]


def settable(grid: Grid, state: State, lever: Lever) -> tuple[float, float]:
    """The values that the device check takes in this step."""
    return commands.reach(network_of(grid), state, _SETTINGS[lever.quantity].operation, lever.element)


def lever_range(grid: Grid, state: State, lever: Lever) -> tuple[float, float]:
    """Where a lever can go in this step."""
    low, high = settable(grid, state, lever)
    return low, min(high, state.available_mw.item(lever.element)) if lever.quantity == "cap_mw" else high


def action_kind(lever: Lever) -> type[Action]:
    return _SETTINGS[lever.quantity].action


def lever_action(grid: Grid, lever: Lever, value: float) -> Action:
    setting = _SETTINGS[lever.quantity]
    return setting.action(**{setting.element: getattr(grid, setting.table).names[lever.element], setting.value: value})


def lever_of(grid: Grid, action: Setting) -> tuple[Lever, float]:
    """The reverse of `lever_action`. Raises `Refused`."""
    quantity = next(_QUANTITIES[kind] for kind in type(action).__mro__ if kind in _QUANTITIES)
    _, _, table, element, value, _ = _SETTINGS[quantity]
    return Lever(quantity, position(getattr(grid, table), element, getattr(action, element))), getattr(action, value)


def action_of(grid: Grid, command: Command) -> Action:
    operation, element, value = command
    if operation in _QUANTITIES:
        return lever_action(grid, Lever(_QUANTITIES[operation], element), value)
    if operation != commands.SET_BUSBAR:
        return SwitchToggle(switch=grid.switches.names[element], closed=operation == commands.CLOSE)
    name, substation = grid.terminal_names[element].partition("@")[0], grid.buses.names[grid.terminal_bus[element]]
    return SetBusbar(element=name, substation=substation, busbar=int(value))


def actions_of(grid: Grid, plan: Iterable[Command]) -> list[Action]:
    return [action_of(grid, command) for command in plan]


def plan_of(grid: Grid, batch: Commands, env: int) -> list[Action]:
    """One environment's commands as actions."""
    return actions_of(grid, map(Command, *(each[env, : batch.length[env]].tolist() for each in batch[1:])))


@singledispatch
def carry_out(action: object, draft: Draft) -> None:
    """Apply one action to the draft, or raise `Refused`. A new action registers its own."""
    raise Refused(Objection("authority", "authority", f"{type(action).__name__} is not an action."))


def carry_out_next(action: Action, draft: Draft) -> None:
    if draft.coupled and getattr(action, "substation", None) != draft.coupled:
        draft.coupled = None
    carry_out(action, draft)


def drafted(screener: Screener, now: Screen, plan: Iterable[Action]) -> Draft:
    """Devices and interlocks, action by action. Raises `Refused`."""
    draft = Draft(screener, now, now.state.copy())
    for action in plan:
        carry_out_next(action, draft)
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
def _(action: Setting, draft: Draft) -> None:
    network, now, (lever, value) = draft.screener.network, draft.now.state, lever_of(draft.screener.grid, action)
    _, operation, _, element, _, unit = _SETTINGS[lever.quantity]
    name, code = (
        getattr(action, element),
        commands.apply_command(network, now, draft.state, operation, lever.element, float(value)),
    )
    if code in _PROBLEMS:
        raise refused("available", name, _PROBLEMS[code])
    if code != commands.DONE:
        low, high = settable(draft.screener.grid, draft.state if operation == commands.SHED else now, lever)
        rule = "ramp" if code == commands.PAST_RAMP else "range"
        raise _out_of_reach(rule, name, value, low, high, unit, lever.of(now))
    note_value(draft, name, unit)


@carry_out.register
def _(action: SwitchToggle, draft: Draft) -> None:
    screener, state = draft.screener, draft.state
    switch = position(screener.grid.switches, "switch", action.switch)
    if state.closed[switch] == action.closed:
        return
    draft.touched = True
    draft.operations += 1
    if action.closed and (objection := closing_objection(screener, state, switch)):
        draft.interlocks.append(objection)
        if objection.rule == "out_of_step":
            draft.out_of_step.append(switch)
    if action.closed and draft.given and joins_units(screener, state, switch):
        draft.held |= draft.given
    operation = commands.CLOSE if action.closed else commands.OPEN
    if code := commands.apply_command(screener.network, draft.now.state, state, operation, switch, 0.0):
        raise refused("available", action.switch, _PROBLEMS[code])


@carry_out.register
def _(action: LogMessage | PublishEvent, draft: Draft) -> None:
    """Words and numbers leave the grid as it is."""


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
    """The value, which is refused unless it lies in the range."""
    if not commands.is_within(value, low, high):
        raise _out_of_reach(rule, element, value, low, high, unit, before)
    return float(min(max(value, low), high))


def _out_of_reach(
    rule: str, element: str, value: float, low: float, high: float, unit: str, before: float | None
) -> Refused:
    message = f"{element} cannot go to {value:g} {unit}: in this step it can reach {low:g} to {high:g} {unit}."
    after = float(value) if np.isfinite(value) else None
    limit = float(low if value < low else high)
    return Refused(Objection("device", rule, message, element, before=before, after=after, limit=limit, unit=unit))


def refused(rule: str, element: str, problem: str) -> Refused:
    return Refused(Objection("device", rule, f"{element} {problem}", element))
