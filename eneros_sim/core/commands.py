"""What an action does to a state. Each is first lowered to a command: an operation, an element and a value."""

from typing import Any, NamedTuple

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel, portable
from eneros_sim.core.interlocks import FREE, JOINS_UNITS, busbar_interlock, interlock, is_on_load
from eneros_sim.core.storage import sustainable_mw
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State, States, open_switch, second_busbar

SET_OUTPUT, SET_VOLTAGE, SHED, CURTAIL, SET_STORAGE, OPEN, CLOSE, SET_BUSBAR = range(8)
DONE, NOT_CONNECTED, IS_INFEED, LOCKED_OUT, OUT_OF_RANGE, PAST_RAMP = range(6)

# Far below any meter's resolution; it keeps a value that was printed and read back from missing its bound.
ROUNDING = 1e-6
COOLDOWN_STEPS = 3  # a substation that is rearranged on load can be so again this many steps later


class Command(NamedTuple):
    operation: int
    element: int  # by its position in the grid's table; for SET_BUSBAR a terminal
    value: float = 0.0


class Commands(NamedTuple):
    """One plan for each environment. The arrays are by [environment, place in the plan]."""

    length: Ints  # [environment]
    operation: Ints
    element: Ints
    value: Floats

    @classmethod
    def empty(cls, envs: int, longest: int) -> "Commands":
        shape = envs, longest
        return cls(np.zeros(envs, np.int64), np.empty(shape, np.int64), np.empty(shape, np.int64), np.empty(shape))


@kernel
def append(commands: Any, env: int, operation: int, element: int, value: float) -> None:
    count, operations, elements, values = commands
    operations[env, count[env]], elements[env, count[env]], values[env, count[env]] = operation, element, value
    count[env] += 1


@portable
def is_within(value: float, low: float, high: float) -> bool:
    return low - ROUNDING <= value <= high + ROUNDING


@entry_point
def reach(network: Network, now: State, operation: int, element: int) -> tuple[float, float]:
    """The lowest and the highest value that a command may set in this step."""
    if operation == SET_VOLTAGE:
        return network.min_vm_pu[element], network.max_vm_pu[element]
    if operation == SHED:
        return 0.0, max(now.demand_mw[element], 0.0)
    if operation == CURTAIL:
        return 0.0, network.plant_max_mw[element]
    if operation == SET_STORAGE:
        return sustainable_mw(network, now, element)
    min_mw, max_mw, ramp_mw = network.min_mw[element], network.max_mw[element], network.ramp_mw[element]
    from_mw = now.setpoint_mw[element] if now.unit_closed[element] else min_mw
    return max(min_mw, from_mw - ramp_mw), min(max_mw, from_mw + ramp_mw)


@entry_point
def mark_reachable_mw(network: Network, now: State, out: Floats) -> None:
    for unit in range(len(now.unit_closed)):
        out[0, unit], out[1, unit] = reach(network, now, int(SET_OUTPUT), unit)


@kernel
def _close(network: Network, now: State, state: State, switch: int) -> None:
    """Opening and closing within one plan neither cools a branch nor takes a unit down faster than its ramp."""
    state.closed[switch], unit = True, switch - len(state.branch_closed)
    if unit < 0:
        state.overloaded_steps[switch] = now.overloaded_steps[switch]
    elif unit < len(state.unit_closed) and not network.stiff[unit]:
        state.setpoint_mw[unit] = reach(network, now, int(SET_OUTPUT), unit)[0]


@kernel
def _busbar(network: Network, state: State, terminal: int, number: float) -> int:
    first = network.normal_bus[terminal]
    return int(first if number == 1 else second_busbar(network, state, first))


@entry_point
def apply_command(network: Network, now: State, state: State, operation: int, element: int, value: float) -> int:
    """Change `state`, which began as a copy of `now`. Returns DONE, or why the device cannot do it."""
    if operation == OPEN:
        open_switch(network, state, element)
        return DONE
    if operation == CLOSE:
        if state.locked_out[element]:
            return LOCKED_OUT
        _close(network, now, state, element)
        return DONE
    if operation == SET_BUSBAR:
        if is_on_load(state, element):
            state.cooldown_steps[_busbar(network, state, element, 2.0) - len(state.faulted_bus)] = COOLDOWN_STEPS
        state.terminal_bus[element] = _busbar(network, state, element, value)
        return DONE
    if operation <= SET_VOLTAGE and not state.unit_closed[element]:
        return NOT_CONNECTED
    if operation == SET_OUTPUT and network.stiff[element]:
        return IS_INFEED
    low, high = reach(network, state if operation == SHED else now, operation, element)
    if not is_within(value, low, high):
        could_in_time = operation == SET_OUTPUT and network.min_mw[element] <= value <= network.max_mw[element]
        return PAST_RAMP if could_in_time else OUT_OF_RANGE
    values = state.setpoint_mw, state.setpoint_vm_pu, state.shed_mw, state.cap_mw, state.storage_mw
    values[operation][element] = min(max(value, low), high)
    return DONE


@cached()
def apply_commands(network: Network, now: States, states: States, commands: Any, operations: Ints, parts: Ints) -> None:
    """Carry out each plan, and count its switching operations and its parts. A substation's rearrangement is one part.

    A plan is set aside, with -1 operations and nothing to solve, where a device or an interlock has a say. So is one
    that sheds among other commands, since that may have stages.
    """
    counts, kinds, elements, values = commands
    for env in range(len(now)):
        state, operations[env], parts[env], substation = states[env], 0, counts[env], -1
        for at in range(counts[env]):
            kind, element, code = kinds[env, at], elements[env, at], FREE
            goes_on = kind == SET_BUSBAR and network.normal_bus[element] == substation
            if kind == SET_BUSBAR:
                if state.terminal_bus[element] == _busbar(network, state, element, values[env, at]):
                    continue
                code, substation = busbar_interlock(network, now[env], state, element)[0], network.normal_bus[element]
                coupled = (
                    goes_on and state.cooldown_steps[_busbar(network, state, element, 2.0) - len(state.faulted_bus)]
                )
                code = FREE if code == JOINS_UNITS and coupled else code
            elif kind >= OPEN and state.closed[element] == (kind == CLOSE):
                continue
            else:
                code, substation = interlock(network, state, element)[0] if kind == CLOSE else FREE, -1
            operations[env] += kind >= OPEN
            parts[env] -= goes_on
            irregular = code != FREE or (kind == SHED and counts[env] > 1)
            if irregular or apply_command(network, now[env], state, kind, element, values[env, at]) != DONE:
                operations[env] = -1
                for byte in range(len(state.flow_inputs)):
                    state.flow_inputs[byte] = now[env].flow_inputs[byte]
                break
