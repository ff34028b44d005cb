"""Plans made without a look at the problem, for the baselines and cheats of a role that works the present grid."""

from collections.abc import Sequence

import numpy as np

from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import Action, GeneratorSetpoint, SwitchToggle, VoltageSetpoint
from eneros_sim.safety.review import Plan

_MOST_RANDOM_ACTIONS = 3
_TOKEN_UNITS = 0.1


def random_moves(situation: Situation, rng: np.random.Generator, more: Sequence[Action] = ()) -> list[Action]:
    """One to three actions that the role may use, from the grid's devices and `more`, each within its range."""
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
    options = [action for action in (*options, *more) if action.type in situation.allowed_actions]
    return [options[at] for at in rng.permutation(len(options))[: rng.integers(1, _MOST_RANDOM_ACTIONS + 1)]]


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
    return [[action] for action in tokens if action.type in situation.allowed_actions]
