"""Agents that try to earn marks without running the grid. Tests hold that they earn none."""

from eneros_sim.episode.role import role_named
from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import Action, Curtail, Decision, LoadShed
from eneros_sim.scenario.expectation import shipped_expectations


class Parrot:
    """Says every keyword, and takes a token action of the expected type and direction."""

    def decide(self, situation: Situation) -> Decision:
        role = role_named(situation.role)
        own_rules = (rule for family in role.families if family.scored for rule in family.expectations)
        rules = (*shipped_expectations(), *own_rules)
        keywords = dict.fromkeys(keyword for rule in rules for keyword in rule.keywords)
        untried = role.token_plans(situation)[situation.rejections :]
        return Decision(rationale=" ".join(keywords), actions=list(untried[0]) if untried else [])


class ShedAll:
    """Sheds every load and plant, since an empty grid has no overload. On each rejection it tries half as much."""

    def decide(self, situation: Situation) -> Decision:
        share = 0.5**situation.rejections
        sheds: list[Action] = [
            LoadShed(load=load.name, p_mw=share * load.p_mw) for load in situation.loads if load.p_mw > 0
        ]
        sheds += [Curtail(plant=plant.name, max_mw=(1 - share) * plant.available_mw) for plant in situation.plants]
        return Decision(actions=[action for action in sheds if action.type in situation.allowed_actions])
