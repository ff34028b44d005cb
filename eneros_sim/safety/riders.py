"""Riders: parts of a plan that do harm, and would pass on the credit that its other parts earn.

A part is judged by what it adds to the plan without it, at the prices that it would meet as a plan of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.faults import switches_on_faults
from eneros_sim.analysis.screen import Screen
from eneros_sim.core.rules import (
    FREE_RISK_POINTS,
    N1_POINTS_PER_GAIN,
    SHED_POINTS_PER_POINT,
    above,
    only_rebalances,
    risk_points,
)
from eneros_sim.safety import explain
from eneros_sim.safety.actions import (
    Action,
    Curtail,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    PublishEvent,
    SetBusbar,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
    element_of,
)
from eneros_sim.safety.busbars import operations_of
from eneros_sim.safety.change import Change
from eneros_sim.safety.devices import Draft, drafted, lever_of, lever_range
from eneros_sim.safety.verdict import Objection, Refused

MOST_PAIRS = 16  # of branches, and as many of set-points, so that the work grows with the plan and not with its square
_READINGS_IN_A_BATCH = 2_000_000

Positions = frozenset[int]  # positions in the plan
Approved = Callable[[Sequence[Action]], Screen | None]  # what a plan leads to, if that state passes the rules
_OTHER_POWERS = ("shed_mw", "cap_mw", "storage_mw")
_WORDS = (LogMessage, PublishEvent)


class Rider(NamedTuple):
    objection: Objection
    rest: Sequence[Action]  # the plan without it


def find_rider(change: Change, plan: Sequence[Action], approved: Approved) -> Rider | None:
    """The first part found without which the plan would end within the rules too, and be clearly better."""
    if not change.may_have_rider or len(operations_of(plan)) < 2:
        return None
    actions = [action for action in plan if not isinstance(action, _WORDS)]
    sheds = {at for at, action in enumerate(actions) if isinstance(action, LoadShed)}
    parts = [part for part in _parts(change, actions) if not change.only_sheds_can_ride or part & sheds]
    for part, rest in _suspects(change, actions, parts):
        if not (without := approved(rest)) or _is_a_share_of_frequency_control(change, without):
            continue
        if above(added_points := _added_points(change, without), FREE_RISK_POINTS):
            riders = [actions[at] for at in sorted(part)]
            detail = explain.rider(riders, without, change.after, added_points, FREE_RISK_POINTS)
            return Rider(Objection("n1", "rider", *detail), rest)
    return None


def _is_a_share_of_frequency_control(change: Change, without: Screen) -> bool:
    """Where every unit that can moves one way, each share that brings frequency closer has earned its place."""
    grid, old, new = change.screener.grid, change.before.state, change.after.state
    units, moved_mw = grid.generators, new.setpoint_mw - old.setpoint_mw
    idle = ~(old.unit_closed & new.unit_closed) | units.stiff
    all_up = (idle | (moved_mw > 0) | (new.setpoint_mw >= units.max_mw)).all()
    all_down = (idle | (moved_mw < 0) | (new.setpoint_mw <= units.min_mw)).all()
    helps = abs(without.deviation_hz).max() > abs(change.after.deviation_hz).max()
    others_stay = (np.array_equal(getattr(without.state, name), getattr(new, name)) for name in _OTHER_POWERS)
    only_output = only_rebalances(without.state, new) and all(others_stay)
    return bool((all_up or all_down) and helps and only_output)


def _added_points(change: Change, without: Screen) -> float:
    """The risk that a part adds. Load that it restores pays for some, and load that it sheds must remove some."""
    gained_points = (without.unserved_mw - change.after.unserved_mw) / change.screener.point_mw
    price = N1_POINTS_PER_GAIN / (1 if gained_points > 0 else SHED_POINTS_PER_POINT)
    added_points = risk_points(change.after) - risk_points(without) - price * gained_points
    if change.spends_no_credit:  # then frequency may stand anywhere in its band, as it might without the plan
        added_points -= N1_POINTS_PER_GAIN * max(change.after.drift_points - without.drift_points, 0.0)
    return added_points


def _suspects(
    change: Change, actions: Sequence[Action], parts: list[Positions]
) -> Iterator[tuple[Positions, list[Action]]]:
    """Each part that may be a rider, with the rest of the plan.

    Only the outages that count under the whole plan are solved. That can only understate the rest's risk, so it
    clears most parts at a fraction of a screen, and never clears a rider.
    """
    screener, after = change.screener, change.after
    outages = after.outages[np.r_[0, np.flatnonzero(after.outage_points)]]
    rests = _rests(change, actions, parts)
    while batch := list(islice(rests, max(1, _READINGS_IN_A_BATCH // len(outages) // len(screener.limits.low)))):
        screens = screener.screen_all([draft.state for _, _, draft in batch], near=after, outages=outages)
        for (part, rest, _), screen in zip(batch, screens, strict=True):
            if screen.solved and above(_added_points(change, screen), FREE_RISK_POINTS):
                yield part, rest


def _rests(
    change: Change, actions: Sequence[Action], parts: list[Positions]
) -> Iterator[tuple[Positions, list[Action], Draft]]:
    """The plan without each part in turn, where that can be carried out and isolates the same faults."""
    isolating = switches_on_faults(change.screener.grid, change.after.state) & ~change.after.state.closed
    for part in parts:
        rest = [action for at, action in enumerate(actions) if at not in part]
        try:
            draft = drafted(change.screener, change.before, rest)
        except Refused:
            continue
        if rest and not draft.interlocks and not draft.state.closed[isolating].any():
            yield part, rest, draft


def _parts(change: Change, actions: Sequence[Action]) -> list[Positions]:
    """Smallest first: what is done to each element, pairs that offset each other, and all actions of a kind."""
    grid, state = change.screener.grid, change.before.state
    isolating = switches_on_faults(grid, state)
    groups: dict[Hashable, set[int]] = defaultdict(set)
    change_mw: dict[Hashable, float] = {}
    branches: dict[Hashable, None] = {}
    for at, action in enumerate(actions):
        element = element_of(action) or action.type
        own = action.type, element.partition("@")[0]  # a load's feeds go together
        labels: list[Hashable] = [own, element, action.type]
        if isinstance(action, SwitchToggle):
            switch = grid.switches.index[element]
            is_branch = switch < len(grid.branches)
            if isolating[switch] or (is_branch and action.closed and grid.branches.closed[switch] and not grid.radial):
                continue  # isolating a fault, and putting a healthy branch of a mesh back, need no other reason
            labels = [own, element, "switching", action.closed]
            if is_branch:
                branches[own] = None
        elif isinstance(action, SetBusbar):  # a substation's arrangement is one choice, as a switch's position is
            own = action.type, str(grid.substation[grid.bus_nodes[action.substation]])
            labels, branches[own] = [own, action.type, "switching"], None
        elif isinstance(action, GeneratorSetpoint | Curtail | StorageSetpoint):
            labels += ["set-points", "balance"]
            lever, value = lever_of(grid, action)
            change_mw[own] = min(value, lever_range(grid, state, lever)[1]) - lever.of(state)
        elif isinstance(action, LoadShed):
            more_mw = action.p_mw - state.shed_mw[grid.loads.index[element]]
            if more_mw > 0:
                labels += ["balance"]
                change_mw[own] = more_mw
            else:  # each load that comes back is a repair in its own right
                labels = ["restoring"]
        elif isinstance(action, VoltageSetpoint):
            labels += ["set-points"]
        for label in labels:
            groups[label].add(at)
    largest_first = sorted(change_mw, key=lambda own: -abs(change_mw[own]))
    up, down = ([own for own in largest_first if sign * change_mw[own] > 0] for sign in (1, -1))
    pairs = [*product(up[:4], down[:4]), *islice(combinations(branches, 2), MOST_PAIRS)]
    parts = [*groups.values(), *(groups[first] | groups[second] for first, second in pairs)]
    return sorted(dict.fromkeys(map(frozenset, parts)), key=len)
