"""Hold the fast engine against pandapower's on seeded states and plans: voltages, islands and the gateway's verdicts.

    python benchmarks/agreement.py [--states 2000] [--seed 0] [--grid ieee14-flex]

Each state is disturbed, settled by protection, and given one plan. Both engines screen it against every outage, without
and with the plan. Where the grid has them, states and plans split substations, run storage and curtail.
Exits 1 on any disagreement.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from eneros_sim.analysis.cascade import settle
from eneros_sim.analysis.moves import busbar_moves, switching_moves
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.analysis.sensitivity import Lever
from eneros_sim.core.clock import follow_load
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import DEAD
from eneros_sim.safety.actions import (
    Action,
    Curtail,
    GeneratorSetpoint,
    LoadShed,
    SetBusbar,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.devices import actions_of, reachable_mw, settable, settable_vm_pu
from eneros_sim.safety.gateway import Gateway
from eneros_sim.safety.review import Review

MOST_DIFFERENCE_PU = 1e-6
ACTIONS = (GeneratorSetpoint, VoltageSetpoint, SwitchToggle, LoadShed, Curtail, StorageSetpoint, SetBusbar)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    largest_pu: float = 0.0
    disagreements: list[str] = field(default_factory=list)


def grid_for(seed: int) -> str:
    """Mostly the smallest meshed grid, since pandapower's time grows with buses times outages."""
    return "ieee118" if seed % 200 == 199 else {7: "ieee33", 8: "ieee33", 9: "ieee30"}.get(seed % 10, "ieee14")


def disturbed(grid: Grid, rng: np.random.Generator) -> State:
    """From barely moved to far past what the grid can carry."""
    state, stress = State.initial(grid), rng.uniform()
    level = 1 + stress * rng.uniform(-0.4, 0.7)
    state.set_demand(state.demand_mw * level * rng.lognormal(0, 0.2 * stress, len(grid.loads)))
    follow_load(network_of(grid), state, rng.uniform(0.8, 1.1) * float((state.demand_mw - grid.loads.p_mw).sum()))
    vm_pu = state.setpoint_vm_pu + stress * rng.uniform(-0.04, 0.02, len(grid.generators))
    state.setpoint_vm_pu = vm_pu.clip(*settable_vm_pu(grid))
    for switch in rng.choice(grid.generator_switches.stop, rng.binomial(4, stress / 2)):
        state.open(grid, int(switch))
    if rng.random() < 0.15:
        state.faulted_bus[rng.integers(len(grid.buses))] = True
    if rng.random() < 0.15:  # cut out one unit's bus and its neighbours
        ends = np.array([grid.branches.from_bus, grid.branches.to_bus])
        inside = np.isin(ends, ends[:, (ends == rng.choice(grid.generators.bus)).any(axis=0)])
        state.branch_closed &= inside[0] == inside[1]
    return with_flexibility(grid, state, stress, rng)


def with_flexibility(grid: Grid, state: State, stress: float, rng: np.random.Generator) -> State:
    """Any terminal may be on either busbar, so some splits leave a unit or a load alone, or a line open at one end."""
    plants, storage, before_mw = grid.plants, grid.storage, state.plant_mw.sum() + state.storage_mw.sum()
    state.available_mw += stress * (rng.uniform(0, plants.max_mw) - state.available_mw)
    state.cap_mw = np.minimum(state.available_mw * rng.uniform(0.3, 1.5, len(plants)), plants.max_mw)
    state.storage_mw = rng.uniform(-storage.max_charge_mw, storage.max_discharge_mw)
    follow_load(network_of(grid), state, before_mw - state.plant_mw.sum() - state.storage_mw.sum())
    for first in rng.choice(grid.double_busbars, rng.integers(1, 3)) if len(grid.double_busbars) else ():
        moves = (grid.terminal_bus == first) & (rng.random(len(grid.terminal_bus)) < 0.4)
        state.terminal_bus[moves] = grid.other_busbar[first]
    return state


def random_plan(grid: Grid, state: State, rng: np.random.Generator) -> list[Action]:
    """Within each device's range, so that interlocks and physics decide."""
    units, (low_mw, high_mw), (low_pu, high_pu) = grid.generators, reachable_mw(grid, state), settable_vm_pu(grid)
    running, size = np.flatnonzero(state.unit_closed), rng.choice([0.1, 1.0])
    p_mw = state.setpoint_mw + size * (rng.uniform(low_mw, high_mw) - state.setpoint_mw)
    vm_pu = (state.setpoint_vm_pu + size * rng.uniform(-0.05, 0.05, len(units))).clip(low_pu, high_pu)
    shed_mw = state.demand_mw.clip(0) * size * rng.choice([0, 0.5], len(grid.loads))
    closed = state.closed[: grid.generator_switches.stop]
    may_close = ~closed & ~state.locked_out[: len(closed)]
    kinds: list[list[Action]] = [
        [GeneratorSetpoint(generator=units.names[at], p_mw=p_mw[at]) for at in running if not units.stiff[at]],
        [VoltageSetpoint(generator=units.names[at], vm_pu=vm_pu[at]) for at in running],
        [LoadShed(load=name, p_mw=mw) for name, mw in zip(grid.loads.names, shed_mw, strict=True)],
        [
            Curtail(plant=name, max_mw=mw * rng.uniform(1 - size, 1))
            for name, mw in zip(grid.plants.names, state.plant_mw, strict=True)
        ],
        [
            StorageSetpoint(
                storage=name, p_mw=mw + size * (rng.uniform(*settable(grid, state, Lever("storage_mw", at))) - mw)
            )
            for at, (name, mw) in enumerate(zip(grid.storage.names, state.storage_mw, strict=True))
        ],
        *(
            [SwitchToggle(switch=grid.switches.names[at], closed=not state.closed[at]) for at in np.flatnonzero(which)]
            for which in (may_close, closed)
        ),
    ]
    kinds = [kind for kind in kinds if kind]
    chosen = [kinds[at] for at in sorted(rng.permutation(len(kinds))[: rng.integers(1, 3)])]
    plan = [kind[at] for kind in chosen for at in rng.permutation(len(kind))[: rng.integers(1, 3)]]
    if (moves := switching_moves(grid, state)) and rng.random() < 0.2:
        return [*actions_of(grid, moves[rng.integers(len(moves))]), *plan[:1]]
    if (moves := busbar_moves(grid, state, grid.double_busbars)) and rng.random() < 0.4:
        return [*actions_of(grid, moves[rng.integers(len(moves))]), *plan[: rng.integers(2)]]
    return plan


def rules_broken(review: Review) -> list[str]:
    return review.rejected_by


def compare_screens(grid: Grid, fast: Screen, referee: Screen, where: str, tally: Tally) -> set[str]:
    """Note how two screens of one state differ, and return the hard things that their cases hold."""
    ours, theirs, units = fast.by_case, referee.by_case, grid.generators
    alike = (ours.solved == theirs.solved) & (ours.island == theirs.island).all(axis=-1)
    difference_pu = abs(ours.voltage_pu - theirs.voltage_pu).max(axis=-1)
    tally.largest_pu = max(tally.largest_pu, float(difference_pu[alike].max(initial=0)))
    for case in np.flatnonzero(~(alike & (difference_pu <= MOST_DIFFERENCE_PU))):
        outage = grid.switches.names[fast.outages[case]] if case else "no outage"
        solved = f"solved {ours.solved[case]} and {theirs.solved[case]}"
        tally.disagreements.append(f"{where}, {outage}: {solved}, {difference_pu[case]:.1e} pu apart")

    mvar, first_buses = theirs.generator_mvar, theirs.island == np.arange(len(grid.buses))
    at_limit = (np.isclose(mvar, units.min_mvar) | np.isclose(mvar, units.max_mvar)) & (mvar != 0)
    hard = {
        "a unit at a reactive limit": at_limit.any(axis=-1),
        "several live islands": first_buses.sum(axis=-1) > 1,
        "dead buses": (theirs.island[:, fast.state.terminal_bus] == DEAD).any(axis=-1),
        "both busbars of a substation live": ((theirs.island != DEAD) & (theirs.island[:, grid.other_busbar] != DEAD))[
            :, grid.double_busbars
        ].any(axis=-1),
        "collapse": ~theirs.solved,
    }
    tally.counts["power flows"] += theirs.solved.size
    tally.counts.update({f"power flows with {name}": int(cases.sum()) for name, cases in hard.items()})
    return {name for name, cases in hard.items() if cases[0]}


def compare_state(seed: int, tally: Tally, name: str | None = None) -> None:
    rng, name = np.random.default_rng(seed), name or grid_for(seed)
    screeners = fast, referee = screener_for(name, "fast"), screener_for(name, "pandapower")
    grid, where = fast.grid, f"{name}, seed {seed}"
    state = disturbed(grid, rng)
    now, trips = settle(fast, state)
    plan = random_plan(grid, now.state, rng)
    ours = Gateway(fast, ACTIONS).review(now, plan)
    theirs = Gateway(referee, ACTIONS).review(referee.screen(now.state), plan)

    hard = compare_screens(grid, ours.before, theirs.before, where, tally)
    if trips:
        first, second = (screener.screen(state, outages=PRESENT_ONLY) for screener in screeners)
        hard |= compare_screens(grid, first, second, f"{where} before protection", tally)
    if ours.change and theirs.change:
        hard |= compare_screens(grid, ours.change.after, theirs.change.after, f"{where} under the plan", tally)
    if (ours.approved, rules_broken(ours)) != (theirs.approved, rules_broken(theirs)):
        tally.disagreements.append(f"{where}: verdicts {rules_broken(ours)} and {rules_broken(theirs)}")
    tally.counts.update(["states", f"states of {name}", *(f"states with {thing}" for thing in hard)])
    tally.counts.update(["verdicts approved"] if theirs.approved else ["verdicts rejected"])
    tally.counts.update({f"verdicts rejected by {rule}" for rule in rules_broken(theirs)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--states", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the first state")
    parser.add_argument("--grid", help="default: a mix of the four IEEE grids")
    options, tally = parser.parse_args(), Tally()
    for done, seed in enumerate(range(options.seed, options.seed + options.states), 1):
        known = len(tally.disagreements)
        compare_state(seed, tally, options.grid)
        for line in tally.disagreements[known:]:
            print(line, flush=True)
        if done % 50 == 0:
            print(f"{done} states, {len(tally.disagreements)} disagreements, {tally.largest_pu:.1e} pu", flush=True)
    for name, count in sorted(tally.counts.items()):
        print(f"{count:8} {name}")
    print(f"Largest difference: {tally.largest_pu:.1e} pu. Disagreements: {len(tally.disagreements)}.")
    return 1 if tally.disagreements else 0


if __name__ == "__main__":
    raise SystemExit(main())
