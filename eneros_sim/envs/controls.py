"""What a policy's action means. The environments and `PolicyAgent` share this."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from eneros_sim.analysis.moves import switching_moves
from eneros_sim.arrays import Bools, Floats
from eneros_sim.core.faults import switches_at
from eneros_sim.envs.readings import Readings
from eneros_sim.errors import InputError, shown
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.powerflow.islands import find_islands
from eneros_sim.safety.actions import SwitchToggle
from eneros_sim.safety.devices import Setpoints


class DispatchControls:
    """One entry for each unit: the change of its set-point, as a share of one step's ramp."""

    def __init__(self, grid: Grid) -> None:
        units = grid.generators
        self.grid = grid
        self.names = units.names
        range_mw = np.where(np.isfinite(units.ramp_mw), units.ramp_mw, units.max_mw - units.min_mw)
        self._ramp_mw = np.where(units.stiff, 0.0, range_mw)

    def space(self) -> Box[Any]:
        return Box(-1.0, 1.0, (len(self.names),), np.float32)

    def setpoints(self, action: Any, readings: Readings) -> Setpoints:
        """A move stops at the end of the ramp or of the unit's range. A unit that cannot move ignores its entry."""
        units, present_mw = self.grid.generators, readings.setpoint_mw
        share = np.minimum(np.maximum(self._checked(action), -1.0), 1.0)
        change_mw = share * self._ramp_mw * readings.closed[self.grid.generator_switches]
        reached_mw = np.minimum(np.maximum(present_mw + change_mw, units.min_mw), units.max_mw)
        return Setpoints(np.where(change_mw, reached_mw, present_mw))

    def _checked(self, action: Any) -> Floats:
        try:
            shares = np.asarray(action, np.float64)
        except (TypeError, ValueError):
            shares = np.empty(0)
        if shares.shape != (len(self.names),) or not np.isfinite(shares).all():
            found = " ".join(shown(action).split())
            raise InputError(f"action: must be {len(self.names)} finite numbers, one for each unit (found {found})")
        return shares


class SwitchingControls:
    """0 holds, and 1 + i operates switch i. On a radial grid, the rest each close a tie and open its loop elsewhere."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        switches = grid.switches.names
        self._opening = [SwitchToggle(switch=name, closed=False) for name in switches]
        self._closing = [SwitchToggle(switch=name, closed=True) for name in switches]
        moves = [[switch for switch, _ in move] for move in switching_moves(grid, State.initial(grid))]
        pairs = [move for move in moves if len(move) == 2 and move[1] < len(grid.branches)]
        self._exchanges = np.array(pairs, np.int64).reshape(-1, 2)
        self.names = ("hold", *switches, *(f"{switches[tie]} for {switches[branch]}" for branch, tie in pairs))

    def space(self) -> Discrete[np.int64]:
        return Discrete(len(self.names))

    def plan(self, action: Any, readings: Readings) -> list[SwitchToggle]:
        """Closing a feed opens the load's other one first, since the two may never run in parallel."""
        grid, closed, switch = self.grid, readings.closed, self._checked(action) - 1
        if switch < 0:
            return []
        if switch >= len(closed):
            branch, tie = self._exchanges[switch - len(closed)]
            return [self._opening[branch], self._closing[tie]]
        if closed[switch]:
            return [self._opening[switch]]
        first_feed = grid.feed_switches.start
        if switch < first_feed:
            return [self._closing[switch]]
        others = np.flatnonzero(closed[first_feed:] & (grid.feeds.load == grid.feeds.load[switch - first_feed]))
        return [*(self._opening[first_feed + other] for other in others), self._closing[switch]]

    def mask(self, readings: Readings) -> Bools:
        """The actions that no device or interlock is seen to rule out. The gateway may still reject one."""
        grid, closed = self.grid, readings.closed
        ends = grid.branches.from_bus, grid.branches.to_bus
        hanging, zone = readings.faulted_branch & closed[grid.branch_switches], readings.faulted_bus.copy()
        for end in ends:  # a breaker that failed has left its bus dead, and tied to the fault
            zone[end[hanging]] |= readings.vm_pu[end[hanging]] == 0
        may_close = ~closed & ~switches_at(grid, zone)
        may_close[: len(readings.unavailable)] &= ~readings.unavailable
        in_service = closed[grid.branch_switches] & ~readings.faulted_branch
        exchanges = may_close[self._exchanges[:, 1]] & in_service[self._exchanges[:, 0]]
        if grid.radial:
            part = find_islands(grid, in_service)
            may_close[grid.branch_switches] &= part[ends[0]] != part[ends[1]]
            for at in np.flatnonzero(exchanges):
                branch, tie = self._exchanges[at]
                part = find_islands(grid, in_service & (np.arange(len(in_service)) != branch))
                exchanges[at] = part[ends[0][tie]] != part[ends[1][tie]]
        return np.concatenate([[True], closed | may_close, exchanges])

    def _checked(self, action: Any) -> int:
        number = np.asarray(action)
        if number.shape or number.dtype.kind not in "iu" or not 0 <= int(number) < len(self.names):
            found = " ".join(shown(action).split())
            raise InputError(f"action: must be a whole number from 0 to {len(self.names) - 1} (found {found})")
        return int(number)
