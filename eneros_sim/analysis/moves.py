"""The switching moves that an operator would consider in a state."""

from collections import Counter, deque
from collections.abc import Iterable
from itertools import chain, combinations, islice

import numpy as np

from eneros_sim.analysis.faults import fault_zone
from eneros_sim.analysis.screen import Screen
from eneros_sim.arrays import Bools
from eneros_sim.core.commands import CLOSE, OPEN, SET_BUSBAR, Command, apply_command
from eneros_sim.core.interlocks import mark_closable
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import State

Move = tuple[Command, ...]  # in the order of operation
_MOST_SPLITS = 128  # of one substation; those with the fewest elements apart come first


def opening(switches: Iterable[int]) -> Move:
    return tuple(Command(OPEN, switch) for switch in switches)


def moved(grid: Grid, state: State, move: Move) -> State:
    """No interlock is asked."""
    after, network = state.copy(), network_of(grid)
    for command in move:
        apply_command(network, state, after, *command)
    return after


def switching_moves(grid: Grid, state: State) -> list[Move]:
    """Every load transfer, and every closing of a healthy branch; on a radial grid, with each way to break its loop."""
    may_close = np.empty(len(grid.switches), np.bool_)
    mark_closable(state, fault_zone(grid, state), may_close)
    first_feed, fed = grid.feed_switches.start, state.feed_closed
    moves: list[Move] = []
    for feed in np.flatnonzero(may_close[grid.feed_switches]).tolist():
        present = first_feed + np.flatnonzero(fed & (grid.feeds.load == grid.feeds.load[feed]))
        moves.append((*opening(present.tolist()), Command(CLOSE, first_feed + feed)))
    for branch in np.flatnonzero(may_close[grid.branch_switches]).tolist():
        breaks = _ways_to_break_loop(state, branch) if grid.radial else [()]
        moves += [(*each, Command(CLOSE, branch)) for each in breaks]
    return moves


def splits(grid: Grid, connected: list[int]) -> list[tuple[int, ...]]:
    """The sets of a substation's terminals that could go to busbar 2. Each busbar gets a branch and more."""
    branch_ends = {terminal for terminal in connected if terminal < 2 * len(grid.branches)}
    apart = chain.from_iterable(combinations(connected, size) for size in range(2, len(connected) // 2 + 1))
    sound = (
        terminals
        for terminals in islice(apart, 16 * _MOST_SPLITS)
        if 0 < len(branch_ends.intersection(terminals)) < len(branch_ends)
        and (2 * len(terminals) < len(connected) or connected[0] not in terminals)  # the other half is the same split
    )
    return list(islice(sound, _MOST_SPLITS))


def terminals_connected(state: State) -> Bools:
    return np.concatenate(
        [state.branch_closed, state.closed, np.ones(state.sizes.plant + state.sizes.storage, np.bool_)]
    )


def connected_terminals(grid: Grid, state: State, substation: int) -> list[int]:
    return np.flatnonzero(terminals_connected(state) & (grid.terminal_bus == substation)).tolist()


def busbar_moves(grid: Grid, state: State, substations: Iterable[int]) -> list[Move]:
    """Every other arrangement of those that have two busbars and may be rearranged now, the unsplit one included."""
    zone, moves = fault_zone(grid, state), list[Move]()
    free = grid.double_busbars[state.cooldown_steps == 0]
    for first in (
        np.intersect1d(list(substations), free[~zone[free] & ~zone[grid.other_busbar[free]]]).astype(int).tolist()
    ):
        connected = connected_terminals(grid, state, first)
        apart_now = {terminal for terminal in connected if state.terminal_bus[terminal] != first}
        for apart in [(), *splits(grid, connected)]:
            changed = apart_now.symmetric_difference(apart)
            if apart and 2 * len(changed) > len(connected):  # its mirror image takes fewer operations
                changed = set(connected) - changed
            moves.append(tuple(Command(SET_BUSBAR, at, 1.0 if at in apart_now else 2.0) for at in sorted(changed)))
    return list(filter(None, moves))


def troubled_substations(grid: Grid, screen: Screen) -> list[int]:
    """Those that are split, and those at an overloaded branch or one branch away from it."""
    near, ends = np.zeros(len(grid.buses), np.bool_), grid.branches.ends
    near[ends[screen.branch_mva > grid.branches.rating_mva]] = True
    near[ends[near[ends].any(axis=1)]] = True
    near[grid.terminal_bus[screen.state.terminal_bus != grid.terminal_bus]] = True
    return np.flatnonzero(near).tolist()


def evacuation(grid: Grid, state: State) -> Move:
    """Takes everything off each faulted busbar whose other busbar is healthy. What was on it must be open by then."""
    zone, bus = state.faulted_bus, state.terminal_bus
    stranded = np.flatnonzero(zone[bus] & ~fault_zone(grid, state)[grid.other_busbar[bus]]).tolist()
    return tuple(Command(SET_BUSBAR, at, 2.0 if bus[at] == grid.terminal_bus[at] else 1.0) for at in stranded)


def _ways_to_break_loop(state: State, branch: int) -> list[Move]:
    """Parallel circuits are no loop, and opening one of them breaks none."""
    ends = list(zip(state.from_bus.tolist(), state.to_bus.tolist(), strict=True))
    conducting = np.flatnonzero(state.branch_closed & ~state.faulted_branch).tolist()
    circuits = Counter(frozenset(ends[other]) for other in conducting)
    loop = [] if circuits[frozenset(ends[branch])] else _path_between_ends(ends, conducting, branch)
    return [opening([other]) for other in loop if circuits[frozenset(ends[other])] == 1] if loop else [()]


def _path_between_ends(ends: list[tuple[int, int]], conducting: list[int], branch: int) -> list[int]:
    """The conducting branches that join a branch's two ends; none where they are apart."""
    neighbours: dict[int, list[tuple[int, int]]] = {}
    for other in conducting:
        first, second = ends[other]
        neighbours.setdefault(first, []).append((second, other))
        neighbours.setdefault(second, []).append((first, other))
    start, goal = ends[branch]
    paths: dict[int, list[int]] = {start: []}
    frontier = deque([start])
    while frontier and goal not in paths:
        bus = frontier.popleft()
        for neighbour, other in neighbours.get(bus, []):
            if neighbour not in paths:
                paths[neighbour] = [*paths[bus], other]
                frontier.append(neighbour)
    return paths.get(goal, [])
