"""The switching moves that an operator would consider in a state."""

from collections import deque

import numpy as np

from eneros_sim.analysis.faults import fault_zone
from eneros_sim.core.interlocks import mark_closable
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State

Move = tuple[tuple[int, bool], ...]  # (switch, closed), in the order of operation


def moved(grid: Grid, state: State, move: Move) -> State:
    after = state.copy()
    for switch, closed in move:
        if closed:
            after.closed[switch] = True
        else:
            after.open(grid, switch)
    return after


def switching_moves(grid: Grid, state: State) -> list[Move]:
    """Every load transfer, and every closing of a healthy branch; on a radial grid, with each way to break its loop."""
    may_close = np.empty(len(grid.switches), np.bool_)
    mark_closable(state, fault_zone(grid, state), may_close)
    first_feed, fed = grid.feed_switches.start, state.feed_closed
    moves: list[Move] = []
    for feed in np.flatnonzero(may_close[grid.feed_switches]).tolist():
        present = np.flatnonzero(fed & (grid.feeds.load == grid.feeds.load[feed])).tolist()
        moves.append((*((first_feed + other, False) for other in present), (first_feed + feed, True)))
    for branch in np.flatnonzero(may_close[grid.branch_switches]).tolist():
        loop = _path_between_ends(grid, state, branch) if grid.radial else []
        moves += [((other, False), (branch, True)) for other in loop] or [((branch, True),)]
    return moves


def _path_between_ends(grid: Grid, state: State, branch: int) -> list[int]:
    """The closed branches that join a branch's two ends; none where they are apart."""
    ends = list(zip(grid.branches.from_bus.tolist(), grid.branches.to_bus.tolist(), strict=True))
    neighbours: dict[int, list[tuple[int, int]]] = {}
    for other in np.flatnonzero(state.branch_closed & ~state.faulted_branch).tolist():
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
