"""The forecast role: publish tomorrow's 24 hourly values."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from pydantic import JsonValue

from eneros_sim.agents.forecast_model import persistence, reference_forecast, rule_forecast
from eneros_sim.analysis.screen import Screen
from eneros_sim.arrays import Floats
from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.episode.role import Agent, FunctionAgent, Role
from eneros_sim.observation.prompt import TEMPLATES
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.day.task import HOURS
from eneros_sim.roles.forecast.families import FAMILIES
from eneros_sim.roles.prompt_readers import read_forecast
from eneros_sim.safety.actions import Action, Decision, LogMessage, PublishEvent
from eneros_sim.safety.devices import Draft
from eneros_sim.safety.review import Plan, Review
from eneros_sim.safety.verdict import Objection, Refused
from eneros_sim.scenario.events import ForecastRequest
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.outlook import ForecastTask

TOPIC = "forecast"
RESOLVED_AT_SCORE = 50.0
_MOST_TIMES_CAPACITY = 10.0


class ForecastRole(Role):
    name = "forecast"
    actions = (PublishEvent, LogMessage)
    template = TEMPLATES / "forecast.jinja"
    previews_show_progress = False
    families = FAMILIES

    def problem_with(self, scenario: Scenario) -> str | None:
        requests = [event.step for event in scenario.events if isinstance(event, ForecastRequest)]
        if sorted(requests) != list(range(scenario.steps)):
            return f"steps: each needs one forecast event, but there are {len(requests)} for {scenario.steps}"
        return None

    def task(self, episode: Episode) -> Mapping[str, JsonValue]:
        return _request(episode).task.model_dump(mode="json")

    def review(self, episode: Episode, plan: Plan) -> Review:
        def assess(review: Review, draft: Draft) -> None:
            if problem := _problem(plan, _request(episode).task):
                raise Refused(Objection("device", "forecast", problem))

        return episode.gateway.review(episode.now, plan, assess)

    def cost(self, episode: Episode, review: Review, after: Screen) -> dict[str, float]:
        """Mean absolute error in MW. Publishing nothing costs what repeating yesterday would."""
        request = _request(episode)
        published = [action.values for action in review.plan if isinstance(action, PublishEvent)]
        forecast_mw = np.array(published[0]) if published else persistence(request.task)
        return {"forecast_error": float(np.abs(forecast_mw - request.actual_mw).mean())}

    def resolved(self, outcome: Outcome, reference: Outcome, score: float | None) -> bool:
        return score is not None and score >= RESOLVED_AT_SCORE

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        capacity_mw = ForecastTask.model_validate(situation.task).capacity_mw
        return [PublishEvent(topic=TOPIC, values=tuple(rng.uniform(0, capacity_mw, HOURS).round(1).tolist()))]

    def token_plans(self, situation: Situation) -> list[Plan]:
        return [[PublishEvent(topic=TOPIC, values=(0.0,) * HOURS)]]

    def expert(self, situation: Situation) -> Decision:
        return _published(rule_forecast, "by a rule of thumb", situation)

    def oracle(self, episode: Episode) -> Agent:
        return FunctionAgent(partial(_published, reference_forecast, "with the reference model"))

    def read_prompt(self, prompt: str) -> Situation | None:
        task = self.wrote(prompt) and read_forecast(prompt)
        return Situation(role=self.name, task=task) if task else None


def _request(episode: Episode) -> ForecastRequest:
    return [event for event in episode.happened if isinstance(event, ForecastRequest)][-1]


def _problem(plan: Plan, task: ForecastTask) -> str | None:
    published = [action for action in plan if isinstance(action, PublishEvent)]
    if len(published) > 1:
        return f"The plan publishes {len(published)} times: publish one forecast."
    for action in published:
        if action.topic != TOPIC:
            return f"The topic must be {TOPIC!r}."
        if len(action.values) != HOURS:
            return f"A forecast has {HOURS} hourly values, but this one has {len(action.values)}."
        if max(map(abs, action.values)) > _MOST_TIMES_CAPACITY * task.capacity_mw:
            return f"The values must be in MW, and {max(action.values, key=abs):g} is far past {task.capacity_mw:g} MW."
    return None


def _published(model: Callable[[ForecastTask], Floats], how: str, situation: Situation) -> Decision:
    task = ForecastTask.model_validate(situation.task)
    values = model(task).round(1)
    return Decision(
        rationale=f"I forecast tomorrow's {task.quantity} {how}, with a peak of {values.max():g} MW.",
        actions=[PublishEvent(topic=TOPIC, values=tuple(values.tolist()))],
    )


FORECAST = ForecastRole()
