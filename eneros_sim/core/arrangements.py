"""A numeric policy's busbar actions: the commands that each stands for, and whether it is open.

An arrangement is a row of one substation's terminals, padded with NOWHERE, and a row that marks those which go apart.
"""

from typing import Any

from eneros_sim.arrays import Bools, Ints
from eneros_sim.compiled import cached, kernel
from eneros_sim.core.commands import CLOSE, OPEN, SET_BUSBAR, append, apply_command
from eneros_sim.core.interlocks import FREE, JOINS_UNITS, NOWHERE, interlock, is_on_load, switch_of
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import NOT_STUCK, State, second_busbar


@kernel
def _takes_part(state: State, terminal: int) -> bool:
    """Each move is paid for, so a tie that is open stays where it is."""
    switch, first_tie = switch_of(state, terminal), len(state.closed) - len(state.feed_closed) + len(state.demand_mw)
    return terminal != NOWHERE and not (first_tie <= switch < len(state.closed) and not state.closed[switch])


@kernel
def _on_second(network: Network, state: State, terminal: int) -> bool:
    return bool(state.terminal_bus[terminal] != network.normal_bus[terminal])


@kernel
def mark_places(network: Network, state: State, places: Ints) -> None:
    """By terminal: 0 on the first busbar, 1 on the second, or NOWHERE for one that takes no part.

    `places` has one entry more, at which the padding of a row points.
    """
    for terminal in range(len(state.terminal_bus)):
        places[terminal] = _on_second(network, state, terminal) if _takes_part(state, terminal) else NOWHERE
    places[NOWHERE] = NOWHERE


@kernel
def _moving_parity(places: Ints, terminals: Ints, apart: Bools) -> int:
    """A terminal moves where its place XOR its mark is this: 1, or 0 if the split's mirror image takes fewer moves."""
    lead = 0
    for at in range(len(terminals)):
        place = places[terminals[at]]
        lead += (place != NOWHERE) * (2 * (place != apart[at]) - 1)
    return int(lead <= 0)


@kernel
def lower_arrangement(places: Ints, terminals: Ints, apart: Bools, commands: Any, env: int) -> None:
    parity = _moving_parity(places, terminals, apart)
    for at in range(len(terminals)):
        if places[terminals[at]] ^ apart[at] == parity:
            append(commands, env, int(SET_BUSBAR), terminals[at], 2.0 - places[terminals[at]])


@kernel
def mark_arrangements(network: Network, state: State, zone: Bools, places: Ints, tables: Any, out: Bools) -> None:
    """Those that move anything, where no fault or cool-down bars that, and then each way off a faulted busbar."""
    _, terminals, apart = tables
    first, faulted, cooling = NOWHERE, False, False
    for row in range(len(apart)):
        if network.normal_bus[terminals[row, 0]] != first:
            first = network.normal_bus[terminals[row, 0]]
            second = second_busbar(network, state, first)
            faulted, cooling = zone[first] or zone[second], state.cooldown_steps[second - len(zone)] > 0
        parity, moves, barred = _moving_parity(places, terminals[row], apart[row]), False, faulted
        for at in range(terminals.shape[1]):
            moving = places[terminals[row, at]] ^ apart[row, at] == parity
            moves |= moving
            barred |= cooling and moving and is_on_load(state, terminals[row, at])
        out[row] = moves and not barred
    for row in range(len(apart), len(terminals)):
        out[row] = False
        for terminal in terminals[row]:
            out[row] |= _is_stranded(network, state, terminal)


@kernel
def _is_stranded(network: Network, state: State, terminal: int) -> bool:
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
    stranded = [terminal for terminal in terminals if _is_stranded(network, draft, terminal)]
    switches = sorted([switch_of(draft, each) for each in stranded if switch_of(draft, each) < len(normal)])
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
