"""What a role must supply to plug into the one `Episode`, and the register of roles."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from pydantic import JsonValue

from eneros_sim.episode.random_plans import random_moves, token_moves
from eneros_sim.errors import InputError, unknown
from eneros_sim.safety.actions import Action, Decision
from eneros_sim.tagged import shipped_roles

if TYPE_CHECKING:
    from eneros_sim.analysis.screen import Screen
    from eneros_sim.episode.episode import Episode, Outcome
    from eneros_sim.episode.family import Family, Played
    from eneros_sim.observation.situation import Situation
    from eneros_sim.safety.review import Plan, Review
    from eneros_sim.scenario.model import Grade, Scenario


class Agent(Protocol):
    """Made anew for each episode, so it may keep state."""

    def decide(self, situation: Situation) -> Decision: ...


@dataclass(frozen=True)
class FunctionAgent:
    """A plain function as an agent."""

    decide: Callable[[Situation], Decision]


class Role(ABC):
    """A job in the control room: what it may do, what it is shown, what it costs, and who does it well."""

    name: str
    actions: Sequence[type]
    template: Path
    families: Sequence[Family] = ()
    takes_controls = False  # whether a scenario may add its `controls` to the actions
    takes_split_start = True  # whether a scenario may begin with elements on a second busbar
    previews_show_progress = True  # whether the task is to lower the points and lost load that a verdict shows

    def problem_with(self, scenario: Scenario) -> str | None:
        """Why this role cannot play a scenario, led by the field at fault."""
        return None

    def review(self, episode: Episode, plan: Plan) -> Review:
        """The gateway's judgement of a plan. By default the one case to review is the state that it leads to."""
        return episode.gateway.review(episode.now, plan)

    def task(self, episode: Episode) -> Mapping[str, JsonValue]:
        """What this role is shown besides the grid."""
        return {}

    @abstractmethod
    def cost(self, episode: Episode, review: Review, after: Screen) -> dict[str, float]:
        """The terms of one step's cost. `review` is of the plan that was applied, which may be the empty one."""

    @abstractmethod
    def resolved(self, outcome: Outcome, reference: Outcome, score: float | None) -> bool: ...

    def secured(self, outcome: Outcome, reference: Outcome) -> bool:
        """Whether an episode that is resolved also ends as secure as the reference's."""
        return outcome.n1_points <= reference.n1_points + 1

    def clearly_worse(self, nothing: Outcome, reference: Outcome) -> bool:
        """Whether doing nothing costs enough more than the reference for the scenario to be worth scoring."""
        return nothing.cost >= max(2 * reference.cost, reference.cost + 5)

    def grade(self, scenario: Scenario, played: Played) -> Grade | None:
        """How much the cure takes; None where the role has no rule that tells its scenarios apart."""
        return None

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        """What `random` submits and `prober` previews: within each device's range, and blind to the problem."""
        return random_moves(situation, rng)

    def token_plans(self, situation: Situation) -> list[Plan]:
        """What `parrot` tries in turn: the expected type of action, with next to no effect."""
        return token_moves(situation)

    @abstractmethod
    def expert(self, situation: Situation) -> Decision:
        """Rules of thumb, from the situation alone."""

    @abstractmethod
    def oracle(self, episode: Episode) -> Agent:
        """The reference. It may solve the grid as it likes, but knows no future event."""

    def read_prompt(self, prompt: str) -> Situation | None:
        """What `expert` needs, read back from this role's prompt; None for any other text."""
        return None

    def wrote(self, prompt: str) -> bool:
        """Whether a prompt opens as this role's template does."""
        return prompt.partition("\n")[0] in self.template.read_text(encoding="utf-8").splitlines()


_REGISTERED: dict[str, Role] = {}


def register_role(role: Role) -> Role:
    _REGISTERED[role.name] = role
    return role


def registered_roles() -> list[Role]:
    """The user's own, which a new process would not know."""
    return list(_REGISTERED.values())


def all_roles() -> dict[str, Role]:
    """By name, the shipped ones first."""
    return {**shipped_roles().ROLES, **_REGISTERED}


def role_named(name: str) -> Role:
    if name not in (roles := all_roles()):
        raise InputError(f"role: {unknown('role', name, roles)}")
    return roles[name]
