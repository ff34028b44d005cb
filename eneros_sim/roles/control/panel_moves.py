"""The starts, stops and positions that the oracle tries."""

from eneros_sim.analysis.screen import Screen
from eneros_sim.episode.episode import Episode
from eneros_sim.roles.control.cost import running_cost, soft_cost
from eneros_sim.roles.control.task import unit_views
from eneros_sim.safety.actions import Action, StepPosition, UnitCommit
from eneros_sim.safety.controls import panel_of
from eneros_sim.safety.gateway import Plan

_MOST_DEVICES = 3
_LEAST_GAIN = 0.2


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
        for each in panel_of(episode.now.state).steppers
        for position in range(each.reach[0], each.reach[1] + 1)
        if position != each.position
    ]
    plans: list[Plan] = []
    chosen, least = list[Action](), _badness(episode, episode.now)
    while options and least > _LEAST_GAIN and len(chosen) < _MOST_DEVICES:
        states = [episode.gateway.draft(episode.now, [*chosen, option]).state for option in options]
        badness = [_badness(episode, each) for each in episode.screener.screen_all(states, near=episode.now)]
        if min(badness) > least - _LEAST_GAIN:
            break
        least = min(badness)
        best = options[badness.index(least)]
        chosen, options = [*chosen, best], [option for option in options if option.device != best.device]
        plans.append(chosen)
    return plans


def _badness(episode: Episode, screen: Screen) -> float:
    if not screen.solved:
        return float("inf")
    return round(sum(running_cost(episode.screener, screen).values()) + soft_cost(episode, screen), 4)
