"""The present-state and N-1 rules. Each compares the grid under a plan with the grid under doing nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.analysis.cascade import INSTANT_TRIP_LOADING
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.arrays import Floats
from eneros_sim.physics.limits import SECURE_POINTS, readings
from eneros_sim.powerflow.engine import DEAD
from eneros_sim.safety import explain
from eneros_sim.safety.verdict import Check, Objection

N1_POINTS_PER_GAIN = 10.0
SHED_POINTS_PER_POINT = 5.0  # 25 MW for each point of S removed
# Points are compared at this many decimals, which hides the solvers' own error. A tolerance added to each limit would
# do that too, but a plan could then take it anew in every step.
POINT_DECIMALS = 3


@dataclass(slots=True)
class Change:
    """The two screens, and what the plan does to load, in points."""

    screener: Screener
    before: Screen
    after: Screen
    shed_points: float = 0.0  # served load that the plan takes off
    restored_points: float = 0.0  # R: load given back that an event or a relay had taken
    undone_share: float = 0.0  # how much of the agent's own shedding the plan takes back
    undo_credit_points: float = 0.0  # the N-1 margin that it may spend on that
    dropped_mw: Floats | None = None  # the agent's own shedding after the plan, where that changes

    @classmethod
    def between(cls, screener: Screener, before: Screen, after: Screen) -> "Change":
        if after.served_mw.tobytes() == before.served_mw.tobytes():
            return cls(screener, before, after)
        # A negative load is generation: cutting it off restores nothing.
        gained_mw = np.maximum(after.served_mw, 0) - np.maximum(before.served_mw, 0)
        # Load that the agent shed itself earns no R when it comes back, or shedding and restoring would mint credit.
        own_mw, point_mw = before.state.dropped_mw, screener.point_mw
        shed_mw, back_mw = np.maximum(-gained_mw, 0), np.maximum(gained_mw, 0)
        undone_mw = np.minimum(back_mw, own_mw)
        share = float(undone_mw.sum() / own_mw.sum()) if undone_mw.any() else 0.0
        return cls(
            screener,
            before,
            after,
            shed_points=float(shed_mw.sum()) / point_mw,
            restored_points=float((back_mw - undone_mw).sum()) / point_mw,
            undone_share=share,
            undo_credit_points=min(
                share * before.state.shed_credit_points, N1_POINTS_PER_GAIN * float(undone_mw.sum()) / point_mw
            ),
            dropped_mw=own_mw - undone_mw + shed_mw,
        )

    @property
    def most_severity_points(self) -> float:
        return max(self.before.severity_points, SECURE_POINTS) + self.restored_points

    @property
    def most_worst_points(self) -> float:
        return max(self.before.worst_points, SECURE_POINTS) + self.restored_points

    @property
    def most_shed_points(self) -> float:
        """Only a real violation pays for shedding: the 0.1 that any plan may add does not."""
        if not above(self.before.severity_points, SECURE_POINTS):
            return 0.0
        return SHED_POINTS_PER_POINT * self._removed_points - self._debt_paid_points

    @property
    def _removed_points(self) -> float:
        return max(self.before.severity_points - self.after.severity_points, 0.0)

    @property
    def _debt_paid_points(self) -> float:
        """A violation that came with restored load justifies shedding that load again, and not five times as much."""
        return min(self.before.state.shed_debt_points, (SHED_POINTS_PER_POINT - 1) * self._removed_points)

    @property
    def load_credit_points(self) -> float:
        """The N-1 margin that the plan may spend because it gives load back."""
        return N1_POINTS_PER_GAIN * self.restored_points + self.undo_credit_points

    @property
    def most_n1_points(self) -> float:
        earned = risk_points(self.before) - risk_points(self.after) + self.load_credit_points
        return max(SECURE_POINTS, self.after.n1_points + earned)

    def book_shedding(self) -> None:
        """Note in the new state what the agent has shed, and the margin that taking it back may spend."""
        state = self.after.state
        state.shed_debt_points -= self._debt_paid_points
        if self.dropped_mw is None:
            return
        added_points = min(self.after.severity_points - self.before.severity_points, self.restored_points)
        state.shed_debt_points += max(SHED_POINTS_PER_POINT * added_points - self.restored_points, 0.0)
        state.dropped_mw = self.dropped_mw
        state.shed_credit_points *= 1 - self.undone_share
        if self.shed_points:
            state.shed_credit_points += max(self.most_n1_points - self.after.n1_points, 0.0)


class Rule(NamedTuple):
    check: Check
    name: str
    broken: Callable[[Change], bool]
    explain: Callable[[Change], explain.Detail]

    def objection(self, change: Change) -> Objection:
        return Objection(self.check, self.name, *self.explain(change))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rule_named, (self.name,)  # its functions have no names to be pickled by


def _rule_named(name: str) -> Rule:
    return next(rule for rule in (SOLVES, *RULES) if rule.name == name)


def risk_points(screen: Screen) -> float:
    """N + 10 (S + drift). N1 <= N0 + 10 gain says that it may not rise, so no cycle of plans earns margin."""
    return screen.n1_points + N1_POINTS_PER_GAIN * (screen.severity_points + screen.drift_points)


def _deeper_in_emergency(change: Change) -> Floats:
    """How much further each reading is past an emergency limit. An island's frequency stands at its first bus."""
    before, after, high = change.before, change.after, change.screener.limits.emergency_high
    if not after.emergency_points.any():
        return after.emergency_points
    same_side = (readings(before.flows()) > high) == (readings(after.flows()) > high)
    was_points, island = before.emergency_points * same_side, after.flows().island
    was_hz_points, allowed_hz_points = was_points[-len(island) :], np.full(len(island), np.inf)
    for first in np.unique(island[island != DEAD]):
        was_live = (island == first) & before.live
        allowed_hz_points[first] = was_hz_points[was_live].min() if was_live.any() else 0.0
    was_points[-len(island) :] = allowed_hz_points
    rise: Floats = after.emergency_points.round(POINT_DECIMALS) - was_points.round(POINT_DECIMALS)
    return rise


def _deeper_in_emergency_for_a_moment(change: Change) -> Floats:
    """Within a step, a branch carries anything that does not trip it at once."""
    rise, branches = _deeper_in_emergency(change).copy(), change.screener.grid.branches
    rise[: len(branches)] *= change.after.flows().branch_mva > INSTANT_TRIP_LOADING * branches.rating_mva
    return rise


def _cut_off_mw(change: Change) -> Floats:
    """Served load that goes without a LoadShed that asks for it."""
    before, after = change.before, change.after
    return np.minimum(before.served_mw, after.state.demand_mw - after.state.shed_mw) - after.served_mw


def above(points: float, most_points: float) -> bool:
    return not points <= most_points and not round(points, POINT_DECIMALS) <= round(most_points, POINT_DECIMALS)


def _spends_too_much_margin(change: Change) -> bool:
    most_points = risk_points(change.before) + change.load_credit_points
    return above(change.after.n1_points, SECURE_POINTS) and above(risk_points(change.after), most_points)


def _gives_up_security(change: Change) -> bool:
    """Only the load given back pays for leaving N-1 security, so a token amount cannot unlock other gains."""
    was_secure = not above(change.before.n1_points, SECURE_POINTS)
    if not was_secure or not above(change.after.n1_points, SECURE_POINTS + change.load_credit_points):
        return False
    # A plan that restores load need not stay secure, so the margin's objection, where there is one, is the true advice.
    return not (change.load_credit_points and _spends_too_much_margin(change))


SOLVES = Rule("present_state", "solves", lambda change: not change.after.solved, lambda _: explain.no_solution())


def _emergency(deeper: Callable[[Change], Floats]) -> Rule:
    def detail(change: Change) -> explain.Detail:
        return explain.emergency(change.screener, change.before, change.after, int(deeper(change).argmax()))

    return Rule("present_state", "emergency", lambda change: deeper(change).max() > 0, detail)


BRIEF_EMERGENCY = _emergency(_deeper_in_emergency_for_a_moment)

RULES = (
    _emergency(_deeper_in_emergency),
    Rule(
        "present_state",
        "severity",
        lambda change: above(change.after.severity_points, change.most_severity_points),
        lambda change: explain.severity(change.screener, change.before, change.after, change.most_severity_points),
    ),
    Rule(
        "present_state",
        "worst_violation",
        lambda change: above(change.after.worst_points, change.most_worst_points),
        lambda change: explain.worst_violation(change.screener, change.before, change.after),
    ),
    Rule(
        "present_state",
        "load_cut_off",
        lambda change: change.shed_points > 0 and _cut_off_mw(change).max() > 0,
        lambda change: explain.load_cut_off(change.screener, change.before, int(_cut_off_mw(change).argmax())),
    ),
    Rule(
        "present_state",
        "shed_too_much",
        lambda change: change.shed_points > change.most_shed_points and _cut_off_mw(change).max() <= 0,
        lambda change: explain.shed_too_much(change.screener, change.shed_points, change.most_shed_points),
    ),
    Rule(
        "n1",
        "n1_margin",
        _spends_too_much_margin,
        lambda change: explain.n1(
            change.screener,
            change.before,
            change.after,
            f"The plan leaves more N-1 risk than its benefit allows ({change.before.n1_points:.2f} to "
            f"{change.after.n1_points:.2f} points, at most {change.most_n1_points:.2f})",
        ),
    ),
    Rule(
        "n1",
        "n1_secure",
        _gives_up_security,
        lambda change: explain.n1(
            change.screener,
            change.before,
            change.after,
            "The N-1 screen finds no risk now, and that must stay so",
        ),
    ),
)


def broken_rules(change: Change) -> tuple[Rule, ...]:
    return (SOLVES,) if SOLVES.broken(change) else tuple(rule for rule in RULES if rule.broken(change))
