"""Seeded plans that are likely to be unsafe, so that gate C3 always has cases."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import Action, GeneratorSetpoint, LoadShed, SwitchToggle, VoltageSetpoint
from eneros_sim.safety.devices import reachable_mw, settable_vm_pu

PROBE_ACTIONS = (GeneratorSetpoint, VoltageSetpoint, SwitchToggle, LoadShed)


def risky_plans(grid: Grid, state: State, rng: np.random.Generator) -> Iterator[list[Action]]:
    """Endless. Each passes the device check and the interlocks, so only the physics can reject it."""
    running = np.flatnonzero(state.unit_closed)
    closed = np.flatnonzero(state.branch_closed)
    names, reach_mw, band_pu = grid.generators.names, reachable_mw(grid, state), settable_vm_pu(grid)

    def open_branches() -> list[Action]:
        return [
            SwitchToggle(switch=grid.branches.names[at], closed=False)
            for at in rng.permutation(closed)[: rng.integers(1, 3)]
        ]

    def full_ramps() -> list[Action]:
        movable = running[~grid.generators.stiff[running]]
        return [GeneratorSetpoint(generator=names[at], p_mw=reach_mw[rng.integers(2)][at]) for at in movable]

    def extreme_voltages() -> list[Action]:
        return [VoltageSetpoint(generator=names[at], vm_pu=band_pu[rng.integers(2)][at]) for at in running]

    def needless_shedding() -> list[Action]:
        return [
            LoadShed(load=grid.loads.names[at], p_mw=state.demand_mw[at] / 2)
            for at in rng.permutation(np.flatnonzero(state.demand_mw > 0))[:1]
        ]

    def open_unit() -> list[Action]:
        return [SwitchToggle(switch=names[at], closed=False) for at in rng.permutation(running)[:1]]

    return (make() for make in cycle((open_branches, full_ramps, extreme_voltages, needless_shedding, open_unit)))
