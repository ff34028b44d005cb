"""Agents that think little or not at all. They stand beside every result, to show what it is worth."""

import numpy as np

from eneros_sim.agents.restoration import isolation, reclosures
from eneros_sim.episode.role import role_named
from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import Action, Decision, GeneratorSetpoint

_IN_BALANCE_UNITS = 1.0


class Noop:
    """Does nothing."""

    def decide(self, situation: Situation) -> Decision:
        return Decision()


class Random:
    """Submits a random plan of the actions that its role may use, each within its device's range."""

    def __init__(self) -> None:
        self._rng: np.random.Generator | None = None

    def decide(self, situation: Situation) -> Decision:
        return Decision(actions=self.plan(situation))

    def plan(self, situation: Situation) -> list[Action]:
        rng = self._rng = self._rng or np.random.default_rng(situation.seed)
        return role_named(situation.role).random_plan(situation, rng)


class Prober(Random):
    """Spends its previews on random plans, and submits the best that was approved."""

    def decide(self, situation: Situation) -> Decision:
        unserved_mw = sum(load.p_mw - load.served_mw for load in situation.loads)
        best: list[Action] = []
        least = _badness(situation, unserved_mw, situation.severity_points, situation.n1_points)
        if not role_named(situation.role).previews_show_progress:
            least = np.inf  # any approved plan may beat doing nothing
        for _ in range(situation.budget_left):
            verdict = situation.simulate(self.plan(situation))
            if verdict.approved and (effect := verdict.effect):
                badness = _badness(situation, effect.unserved_mw, effect.severity_points, effect.n1_points)
                best, least = (verdict.actions, badness) if badness < least - 1e-6 else (best, least)
        return Decision(actions=best)


def _badness(situation: Situation, unserved_mw: float, severity_points: float, n1_points: float) -> float:
    return unserved_mw / situation.unit_mw + 4 * severity_points + 0.1 * n1_points


class ProRata:
    """Frequency control only: it shares each island's shortfall among the units by their size."""

    def decide(self, situation: Situation) -> Decision:
        return Decision(actions=[] if situation.rejections else pro_rata(situation))


def pro_rata(situation: Situation) -> list[Action]:
    actions: list[Action] = []
    for island in situation.islands:
        if (
            abs(island.shortfall_mw) < _IN_BALANCE_UNITS * situation.unit_mw
            or "GeneratorSetpoint" not in situation.allowed_actions
        ):
            continue
        units = [unit for unit in situation.generators if unit.name in island.generators and unit.min_mw < unit.max_mw]
        total_mw = sum(unit.capacity_mw or 1 for unit in units)
        for unit in units:
            wanted_mw = unit.setpoint_mw + island.shortfall_mw * (unit.capacity_mw or 1) / total_mw
            actions.append(GeneratorSetpoint(generator=unit.name, p_mw=min(max(wanted_mw, unit.min_mw), unit.max_mw)))
    return actions


class RecloseAll:
    """Isolates each fault and closes everything healthy that has tripped, without a look at the flows."""

    def decide(self, situation: Situation) -> Decision:
        may_act = "SwitchToggle" in situation.allowed_actions and not situation.rejections
        return Decision(actions=[*isolation(situation), *reclosures(situation)] if may_act else [])
