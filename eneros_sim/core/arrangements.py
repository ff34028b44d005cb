"""A numeric policy's busbar actions: the commands that each stands for, and whether it is open.

An arrangement is a row of one substation's terminals, padded with NOWHERE, and a row that marks those which go apart.
"""

from typing import Any

from eneros_sim.arrays import Bools, Ints
from eneros_sim.compiled import cached, kernel
from eneros_sim.core.commands import CLOSE, OPEN, SET_BUSBAR, append, apply_command
from eneros_sim.core.interlocks import FREE, JOINS_UNITS, NOWHERE, interlock, is_on_load
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import NOT_STUCK, State, second_busbar


@kernel
def _switch_of(state: State, terminal: int) -> int:
    """Past the last switch for a plant or a storage unit."""
    return terminal - len(state.branch_closed) * (terminal >= len(state.branch_closed))


@kernel
def _takes_part(state: State, terminal: int) -> bool:
    """Each move is paid for, so a tie that is open stays where it is."""
    switch, first_tie = _switch_of(state, terminal), len(state.closed) - len(state.feed_closed) + len(state.demand_mw)
    return terminal != NOWHERE and not (first_tie <= switch < len(state.closed) and not state.closed[switch])


@kernel
def _on_second(network: Network, state: State, terminal: int) -> bool:
    return bool(state.terminal_bus[terminal] != network.normal_bus[terminal])


@kernel
def _is_mirrored(network: Network, state: State, terminals: Ints, apart: Bools) -> bool:
    """Whether the same split takes fewer moves with the two busbars exchanged."""
    lead = 0
    for at, terminal in enumerate(terminals):
        if _takes_part(state, terminal):
            lead += 1 if _on_second(network, state, terminal) != apart[at] else -1
    return lead > 0


@kernel
def lower_arrangement(network: Network, state: State, terminals: Ints, apart: Bools, commands: Any, env: int) -> None:
    mirrored = _is_mirrored(network, state, terminals, apart)
    for at, terminal in enumerate(terminals):
        if _takes_part(state, terminal) and _on_second(network, state, terminal) != (apart[at] != mirrored):
            append(commands, env, int(SET_BUSBAR), terminal, 1.0 + (apart[at] != mirrored))


@kernel
def may_arrange(network: Network, state: State, zone: Bools, terminals: Ints, apart: Bools) -> bool:
    """Whether it moves anything, and no fault or cool-down bars that."""
    first, mirrored = network.normal_bus[terminals[0]], _is_mirrored(network, state, terminals, apart)
    second, moves, on_load = second_busbar(network, state, first), False, False
    for at, terminal in enumerate(terminals):
        if _takes_part(state, terminal) and _on_second(network, state, terminal) != (apart[at] != mirrored):
            moves, on_load = True, on_load or is_on_load(state, terminal)
    return moves and not (zone[first] or zone[second] or (on_load and state.cooldown_steps[second - len(zone)]))


@kernel
def is_stranded(network: Network, state: State, terminal: int) -> bool:
    """Whether it is on a faulted busbar whose other busbar is healthy."""
    if not _takes_part(state, terminal) or not state.faulted_bus[state.terminal_bus[terminal]]:
        return False
    first = network.normal_bus[terminal]
    return not state.faulted_bus[first + second_busbar(network, state, first) - state.terminal_bus[terminal]]


@cached()
def _give(network: Network, draft: State, commands: Any, env: int, command: tuple[int, int, float]) -> None:
    append(commands, env, *command)
    apply_command(network, draft, draft, *command)


@cached()
def lower_evacuation(network: Network, draft: State, terminals: Ints, normal: Bools, commands: Any, env: int) -> None:
    """Open what is stranded, move it, and close what was closed or normally is: feeds, then branches, then units.

    `draft` is a copy of the state, which follows the commands so that each closing meets the interlocks in its turn.
    """
    draft.stuck_bus[:] = NOT_STUCK  # no observation shows it
    stranded = [terminal for terminal in terminals if is_stranded(network, draft, terminal)]
    switches = sorted([_switch_of(draft, each) for each in stranded if _switch_of(draft, each) < len(normal)])
    wanted, first_feed = normal | draft.closed, len(normal) - len(draft.feed_closed)
    for switch in switches:
        if draft.closed[switch]:
            _give(network, draft, commands, env, (int(OPEN), switch, 0.0))
    for terminal in stranded:
        _give(network, draft, commands, env, (int(SET_BUSBAR), terminal, 2.0 - _on_second(network, draft, terminal)))
    for feeds in (True, False):
        for switch in switches:
            if (switch >= first_feed) == feeds and wanted[switch] and (feeds or not draft.locked_out[switch]):
                code = interlock(network, draft, switch)[0]
                if code in (FREE, JOINS_UNITS):
                    _give(network, draft, commands, env, (int(CLOSE), switch, 0.0))
