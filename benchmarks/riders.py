"""Searches for harm that rides on the reference's repairs: `python -m benchmarks.riders [SEED [COUNT [GRID]]]`.

It generates a suite, by default on IEEE-14. To each first plan of the reference it keeps adding the part that raises
the risk most and is still approved. Parts go only to elements that the repair leaves alone, since changing those is
another repair.
"""

import sys
from collections import defaultdict
from itertools import permutations

import numpy as np

from eneros_sim.analysis.moves import busbar_moves, opening, switching_moves
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.analysis.sensitivity import Lever
from eneros_sim.episode.episode import Episode
from eneros_sim.runs.new_suite import Recipe, drawn_suite
from eneros_sim.safety.actions import (
    Curtail,
    GeneratorSetpoint,
    LoadShed,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
    element_of,
)
from eneros_sim.safety.devices import actions_of, reachable_mw, settable, settable_vm_pu

SECURE, NO_WORSE = "ends secure", "is a redispatch that spends no credit"
SHARED = "moves every unit one way, and the part helps frequency"
IN_BAND, ANY_OTHER = "spends no credit, and the part moves frequency within its band", "is any other"


def risk(screen):
    return screen.n1_points + 10 * (screen.severity_points + screen.drift_points)


def parts(episode, after):
    """Each candidate with its kind."""
    grid, state = episode.screener.grid, after.state
    names, running = grid.generators.names, np.flatnonzero(state.unit_closed)
    low_mw, high_mw = reachable_mw(grid, episode.now.state)
    low_pu, high_pu = settable_vm_pu(grid)

    def moved(unit, by_mw):
        return GeneratorSetpoint(
            generator=names[unit], p_mw=np.clip(state.setpoint_mw[unit] + by_mw, low_mw[unit], high_mw[unit])
        )

    if SwitchToggle in episode.role.actions:
        for switch in np.flatnonzero(state.closed[: grid.generator_switches.stop]):
            yield "opening", actions_of(grid, opening([switch]))
        for move in switching_moves(grid, state):
            yield "transfer or closing", actions_of(grid, move)
        for move in busbar_moves(grid, state, grid.double_busbars):
            yield "rearrangement", actions_of(grid, move)
    for name, output_mw in zip(grid.plants.names, state.plant_mw, strict=True):
        for share in (0, 0.5, 0.9):
            yield "curtailment", [Curtail(plant=name, max_mw=share * output_mw)]
    for at, name in enumerate(grid.storage.names):
        for p_mw in np.linspace(*settable(grid, episode.now.state, Lever("storage_mw", at)), 6):
            yield "storage", [StorageSetpoint(storage=name, p_mw=p_mw)]
    for unit in running:
        for by_pu in (-0.1, -0.03, -0.01, 0.01, 0.1):
            vm_pu = np.clip(state.setpoint_vm_pu[unit] + by_pu, low_pu[unit], high_pu[unit])
            yield "voltage", [VoltageSetpoint(generator=names[unit], vm_pu=vm_pu)]
        for by_mw in (-50, -10, -3, 3, 10, 50):
            yield "one unit", [moved(unit, by_mw)]
    for up, down in permutations(running, 2):
        for by_mw in (5, 15, 50):
            yield "two units", [moved(up, by_mw), moved(down, -by_mw)]
    for load in np.flatnonzero(after.served_mw > 0):
        yield "shedding", [LoadShed(load=grid.loads.names[load], p_mw=state.demand_mw[load])]


def outcome(review, without, kind):
    """Which of the gateway's stated exceptions a plan comes under, if any."""
    now, after = review.before, review.after
    if after.secure:
        return SECURE
    moved_mw = (after.state.setpoint_mw - now.state.setpoint_mw)[after.flows().generator_mw > 0]
    if (
        kind == "one unit"
        and abs(np.sign(moved_mw).sum()) == len(moved_mw)
        and after.drift_points < without.drift_points
    ):
        return SHARED
    if after.severity_points > max(now.severity_points, 0.1) or after.n1_points > now.n1_points + 1:
        return ANY_OTHER
    if {action.type for action in review.plan} <= {"GeneratorSetpoint", "LoadShed", "Curtail", "StorageSetpoint"}:
        return NO_WORSE
    added_points = risk(after) - risk(without)
    by_drift = added_points > 1.001 >= added_points - 10 * (after.drift_points - without.drift_points)
    return IN_BAND if by_drift else ANY_OTHER


def _subject(action):
    return action.type, getattr(action, "substation", None) or element_of(action)


def greedy_riders(episode, repair):
    """For each part that was added: what the plan then is, the part's kind, and the risk that it added."""
    plan, after, added = list(repair), episode.review(repair).after, []
    while True:
        taken = {_subject(action) for action in plan}
        tried = [
            (kind, review)
            for kind, part in parts(episode, after)
            if not any(_subject(action) in taken for action in part)
            and (review := episode.review([*plan, *part])).approved
            and review.after.unserved_mw >= after.unserved_mw
        ]
        kind, worst = max(tried, key=lambda each: risk(each[1].after), default=(None, None))
        if worst is None or risk(worst.after) <= risk(after) + 0.01:
            return added
        added.append((outcome(worst, after, kind), kind, risk(worst.after) - risk(after)))
        plan, after = worst.plan, worst.after


def main(seed=2027, count=100, grid="ieee14"):
    found, screener = defaultdict(list), screener_for(grid, "fast")
    repairs = [each for each in drawn_suite(Recipe(grid, count, seed)).scenarios if each.role != "forecast"]
    for scenario in repairs:
        for plan, kind, points in greedy_riders(Episode(screener, scenario), scenario.witness[0]):
            found[plan, kind].append(points)
            if points > 1.001 and plan == ANY_OTHER:
                print(f"{scenario.id}: {kind} adds {points:.2f} points")
    print(
        f"{len(repairs)} repairs\n\n| the plan | part | approved | over 1 point | most points |\n|---|---|--:|--:|--:|"
    )
    for (plan, kind), points in sorted(found.items()):
        print(f"| {plan} | {kind} | {len(points)} | {sum(each > 1.001 for each in points)} | {max(points):.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
