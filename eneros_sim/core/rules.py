"""The gateway's rules. Each compares the grid under a plan with the grid under doing nothing.

docs/gateway.md states them, and `safety.rules` gives each its name and its words.
"""

from typing import Any

import numpy as np

from eneros_sim.arrays import Bools, Ints
from eneros_sim.compiled import entry_point, kernel, portable
from eneros_sim.core.points import NO_READING, Points
from eneros_sim.core.protection import INSTANT_TRIP_LOADING
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.physics.network import Network
from eneros_sim.physics.records import Record, Records, field
from eneros_sim.physics.state import State, same_bytes

N1_POINTS_PER_GAIN = 10.0
SHED_POINTS_PER_POINT = 5.0  # 25 MW for each point of S removed
FREE_RISK_POINTS = 1.0  # what one part of a plan may add
# Points are compared at this many decimals, which hides the solvers' own error. We round instead of allowing a
# tolerance, because an agent could use up a tolerance in every step.
POINT_DECIMALS = 3

SOLVES, EMERGENCY, SEVERITY, WORST_VIOLATION, LOAD_CUT_OFF, SHED_TOO_MUCH, N1_MARGIN, N1_SECURE = (
    1 << bit for bit in range(8)
)


class Judgement(Record):
    broken_bits: int = field(int)  # one for each rule above
    shed_points: float = field(float)  # served load that the plan takes off
    restored_points: float = field(float)  # R: load given back that an event or a relay had taken
    undone_share: float = field(float)  # how much of the agent's own shedding the plan takes back
    load_credit_points: float = field(float)  # the N-1 margin that the plan may spend because it gives load back
    debt_paid_points: float = field(float)
    most_severity_points: float = field(float)
    most_shed_points: float = field(float)
    most_n1_points: float = field(float)
    cut_off_load: int = field(int)  # the largest that goes without a LoadShed that asks for it, or -1
    emergency_reading: int = field(int)  # the one that goes furthest past an emergency limit, or NO_READING
    tripping_reading: int = field(int)  # the same, with only those branches that would trip at once
    spends_no_credit: bool = field(bool)
    only_sheds_can_ride: bool = field(bool)
    may_have_rider: bool = field(bool)


@portable
def above(points: float, most_points: float) -> bool:
    return not points <= most_points and not round(points, POINT_DECIMALS) <= round(most_points, POINT_DECIMALS)


@portable
def risk_points(screen: Points) -> float:
    """N + 10 (S + drift). The margin rule says that it may not rise, so no cycle of plans earns margin."""
    return screen.n1_points + N1_POINTS_PER_GAIN * (screen.severity_points + screen.drift_points)


@portable
def is_secure(screen: Points) -> bool:
    return screen.severity_points <= SECURE_POINTS and screen.n1_points <= SECURE_POINTS


@entry_point
def only_rebalances(old: State, new: State) -> bool:
    """Whether nothing changes but the power of units, plants and storage, and the loads' shedding."""
    return same_bytes(old.configuration, new.configuration) and old.imbalance_mw == new.imbalance_mw


@kernel
def _load_moved_mw(old: State, before: Points, after: Points, load: int) -> tuple[float, float, float]:
    """What the plan sheds of a load, gives back of an event's or a relay's, and gives back of the agent's own."""
    gained_mw = max(after.served_mw[load], 0.0) - max(before.served_mw[load], 0.0)  # a negative load is generation
    undone_mw = min(max(gained_mw, 0.0), old.dropped_mw[load])
    return max(-gained_mw, 0.0), max(gained_mw, 0.0) - undone_mw, undone_mw


@kernel
def _weigh_load(network: Network, old: State, new: State, before: Points, after: Points, out: Judgement) -> None:
    """Load that the agent shed itself earns no R when it comes back, or shedding and restoring would mint credit."""
    shed_mw = restored_mw = undone_mw = own_mw = most_cut_mw = 0.0
    out.cut_off_load = -1
    for load in range(len(old.demand_mw)):
        shed, restored, undone = _load_moved_mw(old, before, after, load)
        shed_mw, restored_mw, undone_mw = shed_mw + shed, restored_mw + restored, undone_mw + undone
        own_mw += old.dropped_mw[load]
        cut_mw = min(before.served_mw[load], new.demand_mw[load] - new.shed_mw[load]) - after.served_mw[load]
        if cut_mw > most_cut_mw:
            out.cut_off_load, most_cut_mw = load, cut_mw
    out.shed_points, out.restored_points = shed_mw / network.point_mw, restored_mw / network.point_mw
    out.undone_share = undone_mw / own_mw if undone_mw else 0.0
    undo_credit = min(out.undone_share * old.shed_credit_points, N1_POINTS_PER_GAIN * undone_mw / network.point_mw)
    out.load_credit_points = N1_POINTS_PER_GAIN * out.restored_points + undo_credit


@kernel
def _set_allowances(old: State, before: Points, after: Points, out: Judgement) -> None:
    out.most_severity_points = max(before.severity_points, SECURE_POINTS) + out.restored_points
    earned_points = risk_points(before) - risk_points(after) + out.load_credit_points
    out.most_n1_points = max(SECURE_POINTS, after.n1_points + earned_points)
    removed_points = max(before.severity_points - after.severity_points, 0.0)
    # A violation that came with restored load justifies shedding that load again, and not five times as much.
    out.debt_paid_points = min(old.shed_debt_points, (SHED_POINTS_PER_POINT - 1) * removed_points)
    # Only a real violation pays for shedding: the 0.1 that any plan may add does not.
    if above(before.severity_points, SECURE_POINTS):
        out.most_shed_points = SHED_POINTS_PER_POINT * removed_points - out.debt_paid_points


@kernel
def _earlier_points(network: Network, before: Points, earlier: int, after: Points, reading: int) -> float:
    """How far an earlier reading was already past the side of the emergency limits that this one is past."""
    high = network.emergency_high[reading]
    same_side = (before.readings[earlier] > high) == (after.readings[reading] > high)
    return before.emergency_points[earlier] if same_side else 0.0


@kernel
def _allowed_emergency_points(
    network: Network, old: State, new: State, before: Points, after: Points, reading: int
) -> float:
    """A busbar's voltage, or an island's frequency, is held to the best that any of its terminals had before."""
    if reading < len(after.branch_mva):
        return _earlier_points(network, before, reading, after, reading)
    is_frequency, bus = divmod(reading - len(after.branch_mva), len(after.island))
    if is_frequency and after.island[bus] != bus:  # it stands at the island's first bus
        return np.inf
    least = np.inf
    for terminal in range(len(new.terminal_bus)):
        now_at, was_at = new.terminal_bus[terminal], old.terminal_bus[terminal]
        if (after.island[now_at] if is_frequency else now_at) == bus and before.island[was_at] >= 0:
            least = min(least, _earlier_points(network, before, reading - bus + was_at, after, reading))
    return least if least < np.inf else 0.0


@kernel
def _find_deeper_emergencies(
    network: Network, old: State, new: State, before: Points, after: Points, out: Judgement
) -> None:
    out.emergency_reading = out.tripping_reading = NO_READING
    most_rise = most_tripping_rise = 0.0
    for reading in range(len(after.readings)):
        if after.emergency_points[reading] > 0:
            allowed_points = _allowed_emergency_points(network, old, new, before, after, reading)
            rise = round(after.emergency_points[reading], POINT_DECIMALS) - round(allowed_points, POINT_DECIMALS)
            if rise > most_rise:
                out.emergency_reading, most_rise = reading, rise
            is_branch = reading < len(after.branch_mva)
            trips = not is_branch or after.branch_mva[reading] > INSTANT_TRIP_LOADING * network.rating_mva[reading]
            if trips and rise > most_tripping_rise:
                out.tripping_reading, most_tripping_rise = reading, rise


@kernel
def _broken_bits(before: Points, after: Points, found: Judgement) -> int:
    if not after.solved:
        return SOLVES
    credit_points, cuts_off = found.load_credit_points, found.cut_off_load >= 0
    overspends = above(after.n1_points, SECURE_POINTS) and above(
        risk_points(after), risk_points(before) + credit_points
    )
    # Only the load given back pays for leaving N-1 security, so a token amount cannot unlock other gains.
    gives_up = not above(before.n1_points, SECURE_POINTS) and above(after.n1_points, SECURE_POINTS + credit_points)
    return (
        EMERGENCY * (found.emergency_reading != NO_READING)
        + SEVERITY * above(after.severity_points, found.most_severity_points)
        + WORST_VIOLATION * above(after.worst_points, max(before.worst_points, SECURE_POINTS) + found.restored_points)
        + LOAD_CUT_OFF * (cuts_off and found.shed_points > 0)
        + SHED_TOO_MUCH * (not cuts_off and found.shed_points > found.most_shed_points)
        + N1_MARGIN * overspends
        # A plan that restores load need not stay secure, so there the margin's objection is the true advice.
        + N1_SECURE * (gives_up and not (credit_points != 0 and overspends))
    )


@kernel
def _find_room_for_riders(old: State, new: State, before: Points, after: Points, out: Judgement) -> None:
    """A secure grid may be moved freely. Units share a redispatch, as loads share a shedding, so where that spends no
    credit, a share that could be better is no rider. All that is left to ask then is whether the shedding is needed.
    """
    within_s = after.severity_points <= max(before.severity_points, SECURE_POINTS)
    out.spends_no_credit = within_s and after.n1_points <= before.n1_points + FREE_RISK_POINTS
    only_sheds = rebalances = only_rebalances(old, new)
    for unit in range(len(old.setpoint_mw)):
        only_sheds &= old.setpoint_mw[unit] == new.setpoint_mw[unit]
    for plant in range(len(old.cap_mw)):
        only_sheds &= old.cap_mw[plant] == new.cap_mw[plant]
    for storage in range(len(old.storage_mw)):
        only_sheds &= old.storage_mw[storage] == new.storage_mw[storage]
    out.only_sheds_can_ride = is_secure(after) or (rebalances and out.spends_no_credit)
    out.may_have_rider = not out.only_sheds_can_ride or (out.shed_points > 0 and not only_sheds)


@kernel
def _book_shedding(old: State, new: State, before: Points, after: Points, found: Judgement) -> None:
    """Note in the new state what the agent has shed, and the margin that taking it back may spend."""
    added_points = min(after.severity_points - before.severity_points, found.restored_points)
    new.shed_debt_points -= found.debt_paid_points
    new.shed_debt_points += max(SHED_POINTS_PER_POINT * added_points - found.restored_points, 0.0)
    for load in range(len(old.demand_mw)):
        shed_mw, _, undone_mw = _load_moved_mw(old, before, after, load)
        if shed_mw or undone_mw:
            new.dropped_mw[load] = old.dropped_mw[load] - undone_mw + shed_mw
    new.shed_credit_points *= 1 - found.undone_share
    if found.shed_points:
        new.shed_credit_points += max(found.most_n1_points - after.n1_points, 0.0)


@entry_point
def judge(
    network: Network, states: Any, planned: Any, screens: Any, planned_screens: Any, judgements: Any, books: bool
) -> None:
    """Takes single records or batches. If it `books`, each plan's shedding is entered in its planned state."""
    for env in range(len(judgements)):
        old, new, before, after = states[env], planned[env], screens[env], planned_screens[env]
        out = judgements[env]
        _weigh_load(network, old, new, before, after, out)
        _set_allowances(old, before, after, out)
        _find_deeper_emergencies(network, old, new, before, after, out)
        out.broken_bits = _broken_bits(before, after, out)
        _find_room_for_riders(old, new, before, after, out)
        if books:
            _book_shedding(old, new, before, after, out)


@entry_point
def sort_out(
    judgements: Records[Judgement],
    parts: Ints,
    operations: Ints,
    monitoring: bool,
    projecting: bool,
    approved: Bools,
    applied: Bools,
    undecided: Ints,
) -> int:
    """Give the verdicts that a plan's end decides. List and count the other plans, which so far are not applied.

    Those have been set aside, have stages, may have a rider, or are to be projected.
    """
    count = 0
    for env in range(len(judgements)):
        approved[env] = judgements[env].broken_bits == 0
        applied[env] = approved[env] or monitoring
        has_parts = parts[env] > 1 and (operations[env] > 0 or (approved[env] and judgements[env].may_have_rider))
        if operations[env] < 0 or (applied[env] and has_parts) or (projecting and not approved[env]):
            undecided[count], applied[env] = env, False
            count += 1
        operations[env] *= applied[env]
    return count
