"""The cost of one step of real-time control, and the state in which it should end."""

import numpy as np

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.safety.gateway import Review

PER_UNSERVED_MW = 1.0
PER_SEVERITY_POINT = 4.0
PER_N1_POINT = 0.1
PER_MOVED_MW = 0.1
PER_MOVED_PU = 10.0  # 0.1 for each 0.01 pu
PER_OPERATION = 2.0


def ends_sound(outcome: Outcome, reference: Outcome) -> bool:
    """Within limits, with every fault isolated, and serving what the reference serves."""
    served = outcome.served_mw.sum() >= reference.served_mw.sum() - outcome.unit_mw
    return outcome.severity_points <= SECURE_POINTS and outcome.faults_isolated and bool(served)


def running_cost(screener: Screener, screen: Screen) -> dict[str, float]:
    """What a state costs in every step for which it lasts."""
    return {
        "unserved": PER_UNSERVED_MW * screen.unserved_mw / screener.unit_mw,
        "severity": PER_SEVERITY_POINT * screen.severity_points,
        "n1": PER_N1_POINT * screen.n1_points,
    }


def soft_cost(episode: Episode, screen: Screen, operations: int = 0) -> float:
    """What the episode adds to a step for its scenario's soft constraints."""
    return sum(episode.soft.costs(episode.screener.grid, screen, operations).values()) if episode.soft else 0.0


def action_cost(review: Review) -> dict[str, float]:
    """What a plan costs once."""
    draft, before = review.draft, review.before.state
    if draft is None or not draft.touched:
        return {"moves": 0.0, "switching": 0.0}
    moved_mw = np.abs(draft.state.setpoint_mw - before.setpoint_mw).sum() / review.screener.unit_mw
    moved_pu = np.abs(draft.state.setpoint_vm_pu - before.setpoint_vm_pu).sum()
    return {
        "moves": float(PER_MOVED_MW * moved_mw + PER_MOVED_PU * moved_pu),
        "switching": PER_OPERATION * draft.operations,
    }
