"""A role that answers once, with a schedule for a time to come."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from pydantic import JsonValue

from eneros_sim.analysis.screen import Screen
from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.episode.role import Role
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.day.task import ScheduleRequest
from eneros_sim.safety.actions import Action
from eneros_sim.safety.day_actions import OfferStep, ServiceOrder, UnitBlock
from eneros_sim.safety.devices import Draft, carry_out
from eneros_sim.safety.review import Plan, Review
from eneros_sim.safety.verdict import Objection, Refused
from eneros_sim.scenario.model import Scenario

Request = TypeVar("Request", bound=ScheduleRequest)
Order = TypeVar("Order", bound=Action)


@carry_out.register
def _(action: UnitBlock | OfferStep | ServiceOrder, draft: Draft) -> None:
    """A schedule leaves the present grid as it is."""


class Study(NamedTuple):
    """A schedule, tried on the forecast."""

    objections: Sequence[Objection]
    screens: Sequence[Screen] = ()


class ScheduleRole(Role, Generic[Request, Order]):
    request_kind: type[Request]
    order_kind: type[Order]
    dollars_per_point: float
    resolved_at_score: float
    takes_split_start = False
    previews_show_progress = False

    @abstractmethod
    def study(self, episode: Episode, orders: list[Order]) -> Study:
        """Raises `Refused` for what nobody could carry out; objects to what only the physics speaks against."""

    @abstractmethod
    def dollars(self, episode: Episode, orders: list[Order]) -> dict[str, float]:
        """The terms of the cost, against what really comes."""

    @abstractmethod
    def read_task(self, prompt: str) -> dict[str, JsonValue]: ...

    def request(self, episode: Episode) -> Request:
        return next(event for event in episode.happened if isinstance(event, self.request_kind))

    def problem_with(self, scenario: Scenario) -> str | None:
        if scenario.steps != 1:
            return f'steps: the {self.name} role answers once, so give "steps": 1, not {scenario.steps}'
        if [type(event) for event in scenario.events] != [self.request_kind]:
            return f"events: the {self.name} role takes one {self.request_kind.__name__} event, and no other"
        if not scenario.scored:
            return f"scored: the {self.name} role is resolved by its score, so its scenarios must be scored"
        return None

    def review(self, episode: Episode, plan: Plan) -> Review:
        def assess(review: Review, draft: Draft) -> None:
            orders, review.of_a_schedule = self._orders(plan), True
            review.refusals, review.screens = self.study(episode, orders) if orders else Study(())

        return episode.gateway.review(episode.now, plan, assess)

    def cost(self, episode: Episode, review: Review, after: Screen) -> dict[str, float]:
        terms = self.dollars(episode, self._orders(review.plan))
        return {term: dollars / self.dollars_per_point for term, dollars in terms.items()}

    def resolved(self, outcome: Outcome, reference: Outcome, score: float | None) -> bool:
        return score is not None and score >= self.resolved_at_score

    def read_prompt(self, prompt: str) -> Situation | None:
        tries = re.search(r"try (\d+)\. Your JSON:\s*$", prompt)
        if not self.wrote(prompt) or not tries:
            return None
        return Situation(role=self.name, rejections=int(tries[1]) - 1, task=self.read_task(prompt))

    def _orders(self, plan: Plan) -> list[Order]:
        return [action for action in plan if isinstance(action, self.order_kind)]


def refused(rule: str, message: str, element: str | None = None) -> Refused:
    return Refused(Objection("device", rule, message, element))


def numbers_after(label: str, prompt: str) -> list[JsonValue]:
    """The row of numbers on the prompt's line that opens with this label."""
    return [float(number) for number in re.findall(rf"^{label}[^:\n]*: (.*)", prompt, re.MULTILINE)[0].split()]
