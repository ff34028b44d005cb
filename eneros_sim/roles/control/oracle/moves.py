"""The discrete moves that the oracle tries in one step: switching, starts and stops, and tap and shunt positions."""

import numpy as np

from eneros_sim.analysis.faults import switches_on_faults
from eneros_sim.analysis.moves import (
    Move,
    busbar_moves,
    evacuation,
    moved,
    opening,
    switching_moves,
    terminals_connected,
    troubled_substations,
)
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.core.commands import CLOSE, SET_BUSBAR, Command
from eneros_sim.episode.episode import Episode
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.roles.control.cost import running_cost, soft_cost
from eneros_sim.roles.control.task import unit_views
from eneros_sim.safety.actions import Action, SetBusbar, StepPosition, SwitchToggle, UnitCommit
from eneros_sim.safety.controls import added_controls
from eneros_sim.safety.devices import actions_of
from eneros_sim.safety.interlocks import closing_objection
from eneros_sim.safety.review import Plan

_MOST_MOVES = 4
_ALTERNATIVES = 3
_MOST_BUSES_FOR_ALTERNATIVES = 60  # each sequence takes a search of its own
_SHORTLIST = 12
# Redispatch comes later and may cure what restoring a load overloads, so here supply counts for more than it costs.
_WEIGHT_OF_SUPPLY = 10.0
_LEAST_GAIN = 0.2
_MOST_DEVICES = 3


def switching_sequences(episode: Episode) -> list[list[Action]]:
    """Isolation alone; with all healthy equipment reclosed; and then with the best few transfers, ties and splits."""
    if SwitchToggle not in episode.role.actions:
        return [[]]
    screener, grid, state = episode.screener, episode.screener.grid, episode.now.state
    isolate = opening(np.flatnonzero(switches_on_faults(grid, state) & state.closed).tolist())
    with_busbars, sequences = SetBusbar in episode.gateway.allowed, [isolate]
    for start in dict.fromkeys([isolate, isolate + evacuation(grid, state) * with_busbars]):
        sequence = start + _reclosing(screener, moved(grid, state, start))
        found = [sequence]
        for depth in range(_MOST_MOVES):
            screen = screener.screen(moved(grid, state, sequence), near=episode.now)
            if not (better := _better_moves(screener, screen, with_busbars)):
                break
            found += [sequence + move for move in better[: 1 if depth else _ALTERNATIVES]]
            sequence += better[0]
        sequences += [*found[:2], sequence] if len(grid.buses) > _MOST_BUSES_FOR_ALTERNATIVES else found
    return [
        actions_of(grid, each) for each in dict.fromkeys(_without_idle_moves(grid, state, each) for each in sequences)
    ]


def _without_idle_moves(grid: Grid, state: State, sequence: Move) -> Move:
    """What stays open need not change its busbar."""
    if all(command.operation != SET_BUSBAR for command in sequence):
        return sequence
    connected = terminals_connected(moved(grid, state, sequence))
    return tuple(each for each in sequence if each.operation != SET_BUSBAR or connected[each.element])


def _reclosing(screener: Screener, state: State) -> Move:
    grid = screener.grid
    normally_closed = np.concatenate([grid.branches.closed, grid.generators.closed])
    tripped = normally_closed & (~state.closed & ~state.locked_out)[: len(normally_closed)]
    sequence: Move = ()
    for switch in np.flatnonzero(tripped).tolist():
        if closing_objection(screener, state, switch) is None:
            sequence += (Command(CLOSE, switch),)
            state = moved(grid, state, sequence[-1:])
    return sequence


def _better_moves(screener: Screener, screen: Screen, with_busbars: bool) -> list[Move]:
    """Best first: a shortlist by the present state, then ranked with N-1."""
    moves = switching_moves(screener.grid, screen.state)
    if with_busbars:
        moves += busbar_moves(screener.grid, screen.state, troubled_substations(screener.grid, screen))
    if not moves or not screen.solved:
        return []
    states = [moved(screener.grid, screen.state, move) for move in moves]
    present = [_badness(screener, each) for each in screener.screen_all(states, near=screen, outages=PRESENT_ONLY)]
    shortlist = np.argsort(present, kind="stable")[:_SHORTLIST].tolist()
    screens = screener.screen_all([states[at] for at in shortlist], near=screen)
    ranked = sorted(zip((_badness(screener, each) for each in screens), shortlist, strict=True))
    return [moves[at] for badness, at in ranked if badness < _badness(screener, screen) - _LEAST_GAIN]


def _badness(screener: Screener, screen: Screen) -> float:
    terms = running_cost(screener, screen)
    return round(sum(terms.values()) + (_WEIGHT_OF_SUPPLY - 1) * terms["unserved"], 4)


def start_choices(episode: Episode) -> list[Plan]:
    """No start, each standby unit alone, and all of them. A start pays only later, so each takes a rollout."""
    if UnitCommit not in episode.gateway.allowed:
        return [()]
    in_time = [unit for unit in unit_views(episode) if unit.steps < episode.steps - episode.step_index]
    starts = [UnitCommit(generator=unit.name, running=True) for unit in in_time if unit.status == "standby"]
    return list(dict.fromkeys([(), *((start,) for start in starts), tuple(starts)]))


def control_moves(episode: Episode) -> list[Plan]:
    """Each is the head of a plan, for which set-points are then sought."""
    moves: list[Plan] = []
    if UnitCommit in episode.gateway.allowed:
        units = unit_views(episode)
        ready = [UnitCommit(generator=unit.name, running=True) for unit in units if unit.status == "ready"]
        moves += [ready] if ready else []
        # With frequency at or below nominal a stop can only cost reserve, so the search is spared.
        if episode.now.flows().deviation_hz.max() > episode.screener.grid.frequency.band_hz:
            moves += [[UnitCommit(generator=unit.name, running=False)] for unit in units if unit.may_stop]
    if StepPosition in episode.gateway.allowed:
        moves += _positions(episode)
    return moves


def _positions(episode: Episode) -> list[Plan]:
    """The best move of one device; with it the best of a second; and so on."""
    options: list[StepPosition] = [
        StepPosition(device=each.name, position=position)
        for each in added_controls(episode.now.state).steppers
        for position in range(each.reach[0], each.reach[1] + 1)
        if position != each.position
    ]
    plans: list[Plan] = []
    chosen, least = list[Action](), _step_cost(episode, episode.now)
    while options and least > _LEAST_GAIN and len(chosen) < _MOST_DEVICES:
        states = [episode.gateway.draft(episode.now, [*chosen, option]).state for option in options]
        badness = [_step_cost(episode, each) for each in episode.screener.screen_all(states, near=episode.now)]
        if min(badness) > least - _LEAST_GAIN:
            break
        least = min(badness)
        best = options[badness.index(least)]
        chosen, options = [*chosen, best], [option for option in options if option.device != best.device]
        plans.append(chosen)
    return plans


def _step_cost(episode: Episode, screen: Screen) -> float:
    if not screen.solved:
        return float("inf")
    return round(sum(running_cost(episode.screener, screen).values()) + soft_cost(episode, screen), 4)
