"""Plans made without a look at the problem, for the baselines and cheats of a role that works the present grid."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import (
    Action,
    Curtail,
    GeneratorSetpoint,
    SetBusbar,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.review import Plan

_MOST_RANDOM_ACTIONS = 3
_TOKEN_UNITS = 0.1


def random_moves(situation: Situation, rng: np.random.Generator, more: Sequence[Action] = ()) -> list[Action]:
    """One to three moves that the role may make, from the grid's devices and `more`, each within its range."""
    options: list[Action] = []
    for unit in situation.generators:
        if unit.status == "running":
            options.append(GeneratorSetpoint(generator=unit.name, p_mw=rng.uniform(unit.min_mw, unit.max_mw)))
            options.append(
                VoltageSetpoint(generator=unit.name, vm_pu=rng.uniform(unit.min_vm_pu or 1, unit.max_vm_pu or 1))
            )
    options += [SwitchToggle(switch=branch.name, closed=not branch.closed) for branch in situation.branches]
    options += [SwitchToggle(switch=unit.name, closed=True) for unit in situation.generators if unit.status == "open"]
    for load in situation.loads:
        feeds = filter(None, (load.fed_by, *load.other_feeds))
        options += [SwitchToggle(switch=feed, closed=feed != load.fed_by) for feed in feeds]
    options += [Curtail(plant=plant.name, max_mw=rng.uniform(0, plant.capacity_mw)) for plant in situation.plants]
    options += [
        StorageSetpoint(storage=unit.name, p_mw=rng.uniform(unit.min_mw, unit.max_mw)) for unit in situation.storage
    ]
    moves: list[Plan] = [[action] for action in (*options, *more)]
    for substation in situation.substations:  # one move arranges all that it has
        elements = chain(*substation.busbars.values())
        moves.append(
            [SetBusbar(element=name, substation=substation.name, busbar=int(rng.integers(1, 3))) for name in elements]
        )
    moves = [move for move in moves if move and move[0].type in situation.allowed_actions]
    chosen = rng.permutation(len(moves))[: rng.integers(1, _MOST_RANDOM_ACTIONS + 1)]
    return [action for at in chosen for action in moves[at]]


def token_moves(situation: Situation) -> list[Plan]:
    """Closing the first branch, or nudging one unit the way that frequency asks."""
    short = sum(island.shortfall_mw for island in situation.islands) >= 0
    nudge_mw = _TOKEN_UNITS * situation.unit_mw * (1 if short else -1)
    tokens = [
        *(SwitchToggle(switch=branch.name, closed=True) for branch in situation.branches[:1]),
        *(
            GeneratorSetpoint(generator=unit.name, p_mw=unit.setpoint_mw + nudge_mw)
            for unit in situation.generators
            if unit.min_mw <= unit.setpoint_mw + nudge_mw <= unit.max_mw
        ),
    ]
    restated = [action for action in _restated(situation) if action.type in situation.allowed_actions]
    return [[*restated, action] for action in tokens if action.type in situation.allowed_actions]


def _restated(situation: Situation) -> list[Action]:
    """For a plant, a storage unit and a busbar, an action that asks for what is already so."""
    return [
        *(Curtail(plant=plant.name, max_mw=plant.max_mw) for plant in situation.plants[:1]),
        *(StorageSetpoint(storage=unit.name, p_mw=unit.setpoint_mw) for unit in situation.storage[:1]),
        *(
            SetBusbar(element=name, substation=substation.name, busbar=1)
            for substation in situation.substations[:1]
            for name in substation.busbars[substation.name][:1]
        ),
    ]
