"""`project` mode: the nearest set-points that the gateway approves, in place of those that it rejects."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeGuard

import numpy as np

from eneros_sim.analysis.linear import least_cost_moves
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.sensitivity import Lever, levers
from eneros_sim.analysis.soft_limits import drift_rows, limit_rows
from eneros_sim.arrays import Floats
from eneros_sim.core.costs import PER_MOVED_MW, PER_MOVED_PU
from eneros_sim.core.rules import N1_POINTS_PER_GAIN
from eneros_sim.safety.actions import Action, Curtail, LoadShed
from eneros_sim.safety.devices import Setting, lever_action, lever_of, lever_range, settable
from eneros_sim.safety.review import Plan, Projection, Review
from eneros_sim.safety.verdict import Refused

_MW_PER_PU = PER_MOVED_PU / PER_MOVED_MW
_RISK_PRICES = (0.5, 2.0, 10.0, 100.0)  # MW of distance worth one point of risk
_HALVINGS = 6


def projected(rejected: Review, judge: Callable[[Plan], Review]) -> Projection | None:
    """The rest of the plan stays as it is. None where no set-points are found that make it safe."""
    screener, now = rejected.screener, rejected.before
    plan, clipped_distance = _within_reach(screener, now, rejected.plan)
    asked = judge(plan) if clipped_distance else rejected
    if asked.approved:
        return Projection(asked, [action for action in plan if _is_setpoint(action)], clipped_distance)
    if asked.after is None:
        return None

    after = asked.after
    controls = [
        lever
        for lever in levers(screener, after)
        if lever.quantity == "setpoint_mw"
        or (lever.quantity != "shed_mw" and lever.of(after.state) != lever.of(now.state))
    ]
    wanted, held = (np.array([lever.of(state) for lever in controls]) for state in (after.state, now.state))
    weights = np.array([_weight(screener, lever) for lever in controls])
    # A cap that holds nothing back yet is no control, and stays as it was asked for.
    idle = [each for each in plan if isinstance(each, Curtail) and lever_of(screener.grid, each)[0] not in controls]
    rest = [action for action in plan if not _is_setpoint(action) or action in idle]

    def attempt(values: Floats) -> Projection:
        setpoints = [
            lever_action(screener.grid, lever, value) for lever, value in zip(controls, values.tolist(), strict=True)
        ]
        return Projection(
            judge([*rest, *setpoints]), setpoints, clipped_distance + float(weights @ np.abs(values - wanted))
        )

    # Each start that is safe is walked back towards what was asked, as far as it stays so.
    starts = [held, *_less_risky(screener, now, after, controls, weights)] if controls else []
    found = [nearest for start in starts if (nearest := _last_safe(attempt, start, wanted))]
    return min(found, key=lambda each: round(each.distance, 6), default=None)


def _last_safe(attempt: Callable[[Floats], Projection], safe: Floats, unsafe: Floats) -> Projection | None:
    best = attempt(safe)
    if not best.review.approved:
        return None
    for _ in range(_HALVINGS):
        middle = (safe + unsafe) / 2
        if (tried := attempt(middle)).review.approved:
            best, safe = tried, middle
        else:
            unsafe = middle
    return best


def _less_risky(
    screener: Screener, now: Screen, asked: Screen, controls: list[Lever], weights: Floats
) -> Iterator[Floats]:
    """For a rising price of risk, the set-points with the least distance + price × (N + 10 (S + drift))."""
    if not asked.solved:
        return
    wanted = np.array([lever.of(asked.state) for lever in controls])
    low, high = np.transpose([lever_range(screener.grid, now.state, lever) for lever in controls])
    rows = limit_rows(screener, asked, controls, N1_POINTS_PER_GAIN, 1.0) + drift_rows(
        screener, asked, controls, N1_POINTS_PER_GAIN
    )
    last = wanted
    for price in _RISK_PRICES:
        values = (wanted + least_cost_moves(low - wanted, high - wanted, weights / price, weights / price, rows)).clip(
            low, high
        )
        if not np.allclose(values, last):
            yield (last := values)


def _within_reach(screener: Screener, now: Screen, plan: Plan) -> tuple[Plan, float]:
    """The plan with each set-point cut back to its range and ramp, and by how much."""
    reachable, distance = [], 0.0
    for action in plan:
        with suppress(Refused):  # the gateway names an unknown element
            if _is_setpoint(action):
                lever, asked = lever_of(screener.grid, action)
                value = float(np.clip(asked, *settable(screener.grid, now.state, lever)))
                distance += _weight(screener, lever) * abs(value - asked)
                action = lever_action(screener.grid, lever, value)
        reachable.append(action)
    return reachable, distance


def _is_setpoint(action: Action) -> TypeGuard[Setting]:
    return isinstance(action, Setting) and not isinstance(action, LoadShed)


def _weight(screener: Screener, lever: Lever) -> float:
    return _MW_PER_PU * screener.unit_mw if lever.quantity == "setpoint_vm_pu" else 1.0
