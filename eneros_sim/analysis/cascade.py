"""Lets protection act until nothing more trips, with a power flow after each trip. `core.protection` decides them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener, Screens
from eneros_sim.arrays import Ints
from eneros_sim.core import protection
from eneros_sim.core.protection import Relays
from eneros_sim.grid.model import Grid
from eneros_sim.physics.records import Records
from eneros_sim.physics.state import State, States
from eneros_sim.powerflow.engine import DEAD

_REASONS = {
    protection.OUT_OF_STEP: "closed out of step",
    protection.FAULT: "fault",
    protection.PARALLELED_FEEDS: "paralleled feeds",
    protection.UNDER_FREQUENCY: "under-frequency",
    protection.NADIR: "under-frequency, with a nadir of {nadir_hz:.2f} Hz",
    protection.COLLAPSE: "collapse",
    protection.OVERLOAD: "overload at {percent:.0f} %",
}


class Trip(NamedTuple):
    """One action of protection."""

    reason: str
    opened: tuple[str, ...]
    shed_mw: float
    before: State
    after: State

    def __str__(self) -> str:
        return f"{self.reason}: " + (
            f"opened {', '.join(self.opened)}" if self.opened else f"shed {self.shed_mw:.4g} MW"
        )


class TripRound(NamedTuple):
    """At most one trip in each of some environments."""

    envs: Ints
    relays: Records[Relays]
    before: States
    after: States


def trips_of(grid: Grid, rounds: Iterable[TripRound], env: int) -> list[Trip]:
    trips = []
    for envs, all_relays, before, after in rounds:
        for at in np.flatnonzero(envs == env).tolist():
            if (relays := all_relays[at]).cause != protection.NO_TRIP:
                reason = "blackout after " * relays.blacks_out + _REASONS[relays.cause]
                switches = np.flatnonzero(relays.opens).tolist()
                if relays.cause == protection.OUT_OF_STEP:
                    switches.sort(key=relays.out_of_step.item)
                opened = tuple(grid.switches.names[switch] for switch in switches)
                nadir_hz = grid.frequency.nominal_hz + relays.nadir_hz[relays.failing_buses.argmax()]
                reason = reason.format(percent=100 * relays.loading, nadir_hz=nadir_hz)
                trips.append(Trip(reason, opened, float(relays.shed_mw.sum()), before[at], after[at]))
    return trips


def settle(
    screener: Screener,
    state: State,
    *,
    near: Screen | None = None,
    out_of_step: Iterable[int] = (),
    steady: State | None = None,
) -> tuple[Screen, list[Trip]]:
    """`settle_batch` for one state."""
    nearby, steadies = Screens.of([near]) if near else None, States.of([steady]) if steady else None
    screens, rounds = settle_batch(screener, States.of([state]), nearby, {0: out_of_step}, steadies)
    return screens[0] if rounds else screens.of_state(0, state), trips_of(screener.grid, rounds, 0)


def settle_batch(
    screener: Screener,
    states: States,
    near: Screens | None,
    out_of_step: Mapping[int, Iterable[int]] | None = None,
    steady: States | None = None,
) -> tuple[Screens, list[TripRound]]:
    """Every screen that it returns has a solution. `out_of_step` has the switches that were closed so.

    `steady` has the states just before the sudden events that led to these, from which frequency swings. Without it,
    the states were reached gradually, and only an overload's trip starts a swing.
    """
    network, relays, rounds = screener.network, Records(Relays, states.sizes, len(states)), []
    for env, switches in (out_of_step or {}).items():
        for number, switch in enumerate(switches, start=1):
            relays.column("out_of_step")[env, switch] = number

    def tripped(envs: Ints, before: States) -> States:
        after = before.copy()
        protection.carry_out_trips(network, after, relays)
        rounds.append(TripRound(envs, relays.copy(), before, after))
        return after

    while protection.find_short_circuits(network, states, relays):
        states = tripped(np.arange(len(states)), states)
    screens = screener.screen_batch(states, near=near)
    if steady is not None and network.has_inertia:
        protection.start_swings(steady, screener.screen_batch(steady, near=near, outages=PRESENT_ONLY), states, relays)
    if not _find_relay_trips(states, screens, relays):
        return screens, rounds
    envs = np.flatnonzero(relays.column("cause"))
    relays = Records(Relays, relays.sizes, relays.memory_at(envs))
    first, present = states.take(envs), screens.take(envs)
    while True:  # only the present state counts until the cascade has ended
        present = screener.screen_batch(tripped(envs, present.states), near=present, outages=PRESENT_ONLY)
        if not _find_relay_trips(first, present, relays):
            return screens.replaced(envs, screener.screen_batch(present.states, near=present)), rounds


def _find_relay_trips(first: States, screens: Screens, relays: Records[Relays]) -> int:
    network, solved = screens.screener.network, screens.column("solved")
    for env in np.flatnonzero(~solved).tolist() if np.count_nonzero(solved) < len(solved) else ():
        relays.column("collapsed_island")[env] = _collapsed_island(screens[env])
    if network.has_inertia:
        protection.follow_swings(network, first, screens.states, screens, relays)
    return protection.find_relay_trips(network, first, screens.states, screens, relays)


def _collapsed_island(screen: Screen) -> int:
    """Each island is solved alone, so that a healthy one keeps its load."""
    islands = np.unique(screen.island[screen.island != DEAD])
    if len(islands) == 1:
        return int(islands[0])
    alone = [screen.state.copy() for _ in islands]
    for state, island in zip(alone, islands, strict=True):
        state.unit_closed &= screen.island[state.unit_bus] == island
    return int(islands[np.argmin([each.solved for each in screen.screener.screen_all(alone, outages=PRESENT_ONLY)])])
