"""What a policy's action means. The environments and `PolicyAgent` share this."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from eneros_sim.analysis.moves import connected_terminals, splits, switching_moves
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.core.arrangements import lower_evacuation
from eneros_sim.core.commands import Commands
from eneros_sim.core.interlocks import NOWHERE
from eneros_sim.core.policy import lower_dispatch, lower_switching, write_masks
from eneros_sim.errors import InputError, shown
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import network_of
from eneros_sim.physics.records import Records
from eneros_sim.physics.state import State, States


class DispatchControls:
    """One entry for each unit, plant and storage unit: the change of its output, as a share of a ramp or its size."""

    def __init__(self, grid: Grid) -> None:
        units, plants, storage = grid.generators, grid.plants, grid.storage
        self.names, self._network = units.names + plants.names + storage.names, network_of(grid)
        range_mw = np.where(np.isfinite(units.ramp_mw), units.ramp_mw, units.max_mw - units.min_mw)
        movable = ~units.stiff & (units.max_mw > units.min_mw)
        self._ramp_mw = np.concatenate([np.where(movable, range_mw, 0.0), plants.max_mw, storage.rated_mw])
        self.have_effect = bool(self._ramp_mw.any())
        self._each = "unit" if len(self.names) == len(units) else "unit, plant and storage unit"

    def space(self) -> Box[Any]:
        return Box(-1.0, 1.0, (len(self.names),), np.float32)

    def checked(self, actions: Any, envs: int | None = None) -> Floats:
        """[environment, entry], from one action, or from one for each of `envs`."""
        shares = _as_array(actions, np.float64)
        if shares.shape != (*_batch(envs), len(self.names)) or not np.isfinite(shares).all():
            raise _refusal(f"{len(self.names)} finite numbers, one for each {self._each}", actions, envs)
        return shares.reshape(envs or 1, -1)

    def commands(self, shares: Floats, states: States) -> Commands:
        commands = Commands.empty(*shares.shape)
        lower_dispatch(self._network, states, shares, self._ramp_mw, tuple(commands))
        return commands


class SwitchingControls:
    """0 holds, and 1 + i operates switch i. On a radial grid, the next each close a tie and open its loop elsewhere.

    Then come the arrangements of each substation with two busbars, and last each one's way off a faulted busbar.
    """

    have_effect = True

    def __init__(self, grid: Grid) -> None:
        switches = grid.switches.names
        moves = [[command.element for command in move] for move in switching_moves(grid, State.initial(grid))]
        pairs = [move for move in moves if len(move) == 2 and move[1] < len(grid.branches)]
        exchanges = (f"{switches[tie]} for {switches[branch]}" for branch, tie in pairs)
        arrangements, terminals, apart = _busbar_actions(grid)
        self.names = ("hold", *switches, *exchanges, *arrangements)
        self._network, self._tables = network_of(grid), (np.array(pairs, np.int64).reshape(-1, 2), terminals, apart)
        self._longest_plan = max(int(np.bincount(grid.feeds.load).max(initial=2)), 3 * terminals.shape[1])
        self._first_evacuation = len(self.names) - len(grid.double_busbars)
        self._normal = State.initial(grid).closed.copy()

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
        lower_switching(self._network, states, choices, self._tables, tuple(commands))
        for env in (choices >= self._first_evacuation).nonzero()[0].tolist() if len(self._tables[1]) else ():
            terminals = self._tables[1][choices[env] - len(self.names)]
            lower_evacuation(self._network, states[env].copy(), terminals, self._normal, tuple(commands), env)
        return commands

    def masks(self, states: States, screens: Records[Any]) -> Bools:
        """[environment, action]: those that no device or interlock is seen to rule out."""
        masks = np.empty((len(states), len(self.names)), np.bool_)
        write_masks(self._network, states, screens, self._tables, masks)
        return masks


def _busbar_actions(grid: Grid) -> tuple[list[str], Ints, Bools]:
    """Their names, the terminals of each one's substation, and for an arrangement which of those go apart."""
    normal, firsts = State.initial(grid), grid.double_busbars.tolist()
    ways = [
        (first, apart) for first in firsts for apart in [(), *splits(grid, connected_terminals(grid, normal, first))]
    ]
    places = [first for first, _ in ways] + firsts
    here = {first: np.flatnonzero(grid.terminal_bus == first) for first in firsts}
    terminals = np.full((len(places), max(map(len, here.values()), default=0)), NOWHERE)
    apart = np.zeros((len(ways), terminals.shape[1]), np.bool_)
    for at, first in enumerate(places):
        terminals[at, : len(here[first])] = here[first]
    for at, (_, chosen) in enumerate(ways):
        apart[at] = [terminal in chosen for terminal in terminals[at].tolist()]
    words = [" ".join([*(grid.terminal_names[at] for at in each), "apart" if each else "merged"]) for _, each in ways]
    words += ["off its fault"] * len(firsts)
    return [f"{grid.buses.names[first]}: {each}" for first, each in zip(places, words, strict=True)], terminals, apart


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
