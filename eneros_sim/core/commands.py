"""What an action does to a state. Each is first lowered to a command: an operation, an element and a value."""

from typing import Any, NamedTuple

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import cached, entry_point, kernel, portable
from eneros_sim.core.interlocks import FREE, interlock
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State, States, open_switch

SET_OUTPUT, SET_VOLTAGE, SHED, OPEN, CLOSE = range(5)
DONE, NOT_CONNECTED, IS_INFEED, LOCKED_OUT, OUT_OF_RANGE, PAST_RAMP = range(6)

# Far below any meter's resolution; it keeps a value that was printed and read back from missing its bound.
ROUNDING = 1e-6


class Commands(NamedTuple):
    """One plan for each environment. The arrays are by [environment, place in the plan]."""

    length: Ints  # [environment]
    operation: Ints
    element: Ints  # a unit, a load or a switch, by its position in the grid's table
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
    if operation != SHED and not state.unit_closed[element]:
        return NOT_CONNECTED
    if operation == SET_OUTPUT and network.stiff[element]:
        return IS_INFEED
    low, high = reach(network, state if operation == SHED else now, operation, element)
    if not is_within(value, low, high):
        could_in_time = operation == SET_OUTPUT and network.min_mw[element] <= value <= network.max_mw[element]
        return PAST_RAMP if could_in_time else OUT_OF_RANGE
    values = (
        state.shed_mw if operation == SHED else state.setpoint_mw if operation == SET_OUTPUT else state.setpoint_vm_pu
    )
    values[element] = min(max(value, low), high)
    return DONE


@cached()
def apply_commands(network: Network, now: States, states: States, commands: Any, operations: Ints) -> None:
    """Carry out each plan, and count its switching operations.

    A plan is set aside, with -1 operations and nothing to solve, where a device or an interlock has a say. So is one
    that sheds among other commands, since that may have stages.
    """
    counts, kinds, elements, values = commands
    for env in range(len(now)):
        state, operations[env] = states[env], 0
        for at in range(counts[env]):
            kind, element = kinds[env, at], elements[env, at]
            if kind >= OPEN and state.closed[element] == (kind == CLOSE):
                continue
            operations[env] += kind >= OPEN
            irregular = (kind == SHED and counts[env] > 1) or (
                kind == CLOSE and interlock(network, state, element)[0] != FREE
            )
            if irregular or apply_command(network, now[env], state, kind, element, values[env, at]) != DONE:
                operations[env] = -1
                for byte in range(len(state.flow_inputs)):
                    state.flow_inputs[byte] = now[env].flow_inputs[byte]
                break
