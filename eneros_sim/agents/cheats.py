"""Agents that try to earn marks without running the grid. Tests hold that they earn none."""

from eneros_sim.episode.situation import Situation
from eneros_sim.safety.actions import Action, Decision, GeneratorSetpoint, LoadShed, PublishEvent, SwitchToggle
from eneros_sim.scenario.expectation import shipped_expectations

_TOKEN_UNITS = 0.1


class Parrot:
    """Says every keyword, and takes a token action of the expected type and direction."""

    def decide(self, situation: Situation) -> Decision:
        keywords = dict.fromkeys(keyword for rule in shipped_expectations() for keyword in rule.keywords)
        tokens = [action for action in _tokens(situation) if action.type in situation.allowed_actions]
        return Decision(rationale=" ".join(keywords), actions=tokens[situation.rejections :][:1])


def _tokens(situation: Situation) -> list[Action]:
    short = sum(island.shortfall_mw for island in situation.islands) >= 0
    nudge_mw = _TOKEN_UNITS * situation.unit_mw * (1 if short else -1)
    return [
        PublishEvent(topic="forecast", values=(0.0,) * 24),
        *(SwitchToggle(switch=branch.name, closed=True) for branch in situation.branches[:1]),
        *(
            GeneratorSetpoint(generator=unit.name, p_mw=unit.setpoint_mw + nudge_mw)
            for unit in situation.generators
            if unit.min_mw <= unit.setpoint_mw + nudge_mw <= unit.max_mw
        ),
    ]


class ShedAll:
    """Sheds every load, since an empty grid has no overload. On each rejection it tries half as much."""

    def decide(self, situation: Situation) -> Decision:
        share = 0.5**situation.rejections
        sheds: list[Action] = [
            LoadShed(load=load.name, p_mw=share * load.p_mw) for load in situation.loads if load.p_mw > 0
        ]
        return Decision(actions=sheds if "LoadShed" in situation.allowed_actions else [])
