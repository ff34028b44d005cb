"""`SetBusbar`: which terminal an action means, and the words of the interlocks on moving it."""

from collections.abc import Iterable

import numpy as np

from eneros_sim.core import commands, interlocks
from eneros_sim.errors import unknown
from eneros_sim.grid.model import Grid
from eneros_sim.safety.actions import Action, SetBusbar
from eneros_sim.safety.devices import Draft, carry_out, refused
from eneros_sim.safety.interlocks import out_of_step
from eneros_sim.safety.verdict import Objection, Refused


def terminal_of(grid: Grid, action: SetBusbar) -> int:
    """A load may be named by itself, or by its feed at that substation. Raises `Refused`."""
    name, element = action.substation, action.element
    if name not in grid.bus_nodes:
        raise refused("exists", name, f"is no substation ({unknown('bus', name, grid.bus_nodes)}).")
    first = grid.substation[grid.bus_nodes[name]]
    if grid.other_busbar[first] == first:
        doubles = ", ".join(grid.buses.names[bus] for bus in grid.double_busbars)
        raise refused("available", name, f"has only one busbar; those with two are {doubles}.")
    here = {grid.terminal_names[at]: at for at in np.flatnonzero(grid.terminal_bus == first).tolist()}
    for terminal_name, terminal in here.items():
        if element in (terminal_name, terminal_name.partition("@")[0]):
            return terminal
    raise refused("exists", element, f"is not at {name}, which has {', '.join(here)}.")


def operations_of(plan: Iterable[Action]) -> list[list[Action]]:
    """The plan's actions one by one, except that adjacent moves at one substation are one rearrangement."""
    groups: list[list[Action]] = []
    for action in plan:
        last = groups[-1][-1] if groups else None
        if isinstance(action, SetBusbar) and isinstance(last, SetBusbar) and last.substation == action.substation:
            groups[-1].append(action)
        else:
            groups.append([action])
    return groups


@carry_out.register
def _(action: SetBusbar, draft: Draft) -> None:
    screener, state, name = draft.screener, draft.state, action.substation
    grid, terminal = screener.grid, terminal_of(screener.grid, action)
    if action.busbar not in (1, 2):
        raise refused("range", name, f"has the busbars 1 and 2, but no busbar {action.busbar}.")
    first = int(grid.terminal_bus[terminal])
    if (state.terminal_bus[terminal] == first) == (action.busbar == 1):
        return
    code, on_load = interlocks.busbar_interlock(screener.network, draft.now.state, state, terminal)
    if code == interlocks.JOINS_UNITS:
        if draft.coupled != name and (slip := out_of_step(screener, state, first, grid.other_busbar[first])):
            raise _interlock("out_of_step", action, f"closes the coupler, which {slip}: balance both first.")
        draft.held |= draft.given
    elif code != interlocks.FREE:
        steps = draft.now.state.cooldown_steps[np.searchsorted(grid.double_busbars, first)]
        rule, problem = _PROBLEMS[code]
        raise _interlock(rule, action, problem.format(steps=steps))
    commands.apply_command(screener.network, draft.now.state, state, commands.SET_BUSBAR, terminal, action.busbar * 1.0)
    draft.touched, draft.coupled = True, name if on_load else draft.coupled
    draft.operations += 1


_PROBLEMS = {
    interlocks.COOLING_DOWN: (
        "cooldown",
        "must wait for {steps} more step(s), since that substation was just rearranged.",
    ),
    interlocks.ONTO_FAULTED_BUS: ("onto_fault", "connects it to a fault: isolate the fault first."),
    interlocks.LOOP: ("loop", "makes a loop in a grid that must stay radial: first open a branch of that loop."),
}


def _interlock(rule: str, action: SetBusbar, problem: str) -> Refused:
    """These are wired into the disconnectors, so not even `monitor` mode can pass them."""
    message = f"Moving {action.element} to busbar {action.busbar} of {action.substation} {problem}"
    return Refused(Objection("interlock", rule, message, action.element))
