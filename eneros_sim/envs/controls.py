"""What a policy's action means. The environments and `PolicyAgent` share this."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from eneros_sim.analysis.moves import switching_moves
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.core.commands import Commands
from eneros_sim.core.policy import lower_dispatch, lower_switching, write_masks
from eneros_sim.errors import InputError, shown
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import network_of
from eneros_sim.physics.records import Records
from eneros_sim.physics.state import State, States


class DispatchControls:
    """One entry for each unit: the change of its set-point, as a share of one step's ramp."""

    def __init__(self, grid: Grid) -> None:
        units = grid.generators
        self.names, self._network = units.names, network_of(grid)
        range_mw = np.where(np.isfinite(units.ramp_mw), units.ramp_mw, units.max_mw - units.min_mw)
        self._ramp_mw = np.where(units.stiff, 0.0, range_mw)

    def space(self) -> Box[Any]:
        return Box(-1.0, 1.0, (len(self.names),), np.float32)

    def checked(self, actions: Any, envs: int | None = None) -> Floats:
        """[environment, unit], from one action, or from one for each of `envs`."""
        shares = _as_array(actions, np.float64)
        if shares.shape != (*_batch(envs), len(self.names)) or not np.isfinite(shares).all():
            raise _refusal(f"{len(self.names)} finite numbers, one for each unit", actions, envs)
        return shares.reshape(envs or 1, -1)

    def commands(self, shares: Floats, states: States) -> Commands:
        commands = Commands.empty(*shares.shape)
        lower_dispatch(self._network, states, shares, self._ramp_mw, tuple(commands))
        return commands


class SwitchingControls:
    """0 holds, and 1 + i operates switch i. On a radial grid, the rest each close a tie and open its loop elsewhere."""

    def __init__(self, grid: Grid) -> None:
        switches = grid.switches.names
        moves = [[command.element for command in move] for move in switching_moves(grid, State.initial(grid))]
        pairs = [move for move in moves if len(move) == 2 and move[1] < len(grid.branches)]
        self.names = ("hold", *switches, *(f"{switches[tie]} for {switches[branch]}" for branch, tie in pairs))
        self._network, self._exchanges = network_of(grid), np.array(pairs, np.int64).reshape(-1, 2)
        self._longest_plan = int(np.bincount(grid.feeds.load).max(initial=2))

    def space(self) -> Discrete[np.int64]:
        return Discrete(len(self.names))

    def checked(self, actions: Any, envs: int | None = None) -> Ints:
        """[environment], from one action, or from one for each of `envs`."""
        numbers = _as_array(actions, None)
        whole = numbers.shape == _batch(envs) and numbers.dtype.kind in "iu"
        if not whole or not 0 <= numbers.min() <= numbers.max() < len(self.names):
            raise _refusal(f"a whole number from 0 to {len(self.names) - 1}", actions, envs)
        return numbers.astype(np.int64).reshape(-1)

    def commands(self, choices: Ints, states: States) -> Commands:
        commands = Commands.empty(len(choices), self._longest_plan)
        lower_switching(self._network, states, choices, self._exchanges, tuple(commands))
        return commands

    def masks(self, states: States, screens: Records[Any]) -> Bools:
        """[environment, action]: those that no device or interlock is seen to rule out."""
        masks = np.empty((len(states), len(self.names)), np.bool_)
        write_masks(self._network, states, screens, self._exchanges, masks)
        return masks


def _as_array(actions: Any, kind: type | None) -> NDArray[Any]:
    try:
        return np.array(actions, kind, order="C")
    except (TypeError, ValueError):
        return np.empty(0)


def _batch(envs: int | None) -> tuple[int, ...]:
    return () if envs is None else (envs,)


def _refusal(needed: str, actions: Any, envs: int | None) -> InputError:
    each = "" if envs is None else f", for each of the {envs} environments"
    return InputError(f"action: must be {needed}{each} (found {' '.join(shown(actions).split())})")
