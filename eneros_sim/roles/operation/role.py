"""The operation role."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from pydantic import JsonValue

from eneros_sim.analysis.screen import Screen
from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.episode.family import Played
from eneros_sim.episode.random_plans import random_moves
from eneros_sim.episode.role import Agent, FunctionAgent, Role
from eneros_sim.observation.prompt import TEMPLATES
from eneros_sim.observation.situation import Situation
from eneros_sim.physics.state import State
from eneros_sim.roles.control.cost import action_cost, ends_sound, running_cost
from eneros_sim.roles.operation.bay import bays_of
from eneros_sim.roles.operation.expert import expert
from eneros_sim.roles.operation.families import FAMILIES
from eneros_sim.roles.operation.oracle import oracle_decision
from eneros_sim.roles.operation.orders import SwitchingOrder
from eneros_sim.roles.operation.sequence import assess_sequence
from eneros_sim.roles.operation.task import DeviceView, OperationView, operation_view
from eneros_sim.roles.prompt_readers import read_grid, read_operation
from eneros_sim.safety.actions import (
    Action,
    GeneratorSetpoint,
    LogMessage,
    Operate,
    SendCrew,
    VoltageSetpoint,
)
from eneros_sim.safety.review import Plan, Review
from eneros_sim.scenario.model import Grade, Scenario

PER_WAITING_ORDER = 30.0
PER_CREW = 5.0


class OperationRole(Role):
    name = "operation"
    actions = (Operate, SendCrew, GeneratorSetpoint, VoltageSetpoint, LogMessage)
    template = TEMPLATES / "operation.jinja"
    families = FAMILIES
    takes_split_start = False
    previews_show_progress = False
    expert = staticmethod(expert)

    def problem_with(self, scenario: Scenario) -> str | None:
        if not any(isinstance(event, SwitchingOrder) for event in scenario.events):
            return "events: the operation role needs a ReleaseOrder or a ReturnOrder"
        return None

    def review(self, episode: Episode, plan: Plan) -> Review:
        return episode.gateway.review(
            episode.now, plan, partial(assess_sequence, monitoring=episode.gateway.monitoring)
        )

    def task(self, episode: Episode) -> Mapping[str, JsonValue]:
        return operation_view(episode.screener, episode.now).model_dump(mode="json")

    def cost(self, episode: Episode, review: Review, after: Screen) -> dict[str, float]:
        return {
            "waiting": PER_WAITING_ORDER * _orders_waiting(after.state),
            "crews": PER_CREW * (_crews_sent(after.state) - _crews_sent(review.before.state)),
            **running_cost(episode.screener, after),
            **action_cost(review),
        }

    def resolved(self, outcome: Outcome, reference: Outcome, score: float | None) -> bool:
        unharmed = outcome.state.faulted_bus.sum() <= reference.state.faulted_bus.sum()
        return bool(not _orders_waiting(outcome.state) and ends_sound(outcome, reference) and unharmed)

    def grade(self, scenario: Scenario, played: Played) -> Grade | None:
        """By what the plain procedure leaves out: an alarm, a second order, and an outage that misses its level."""
        orders = [event for event in scenario.events if isinstance(event, SwitchingOrder)]
        study = operation_view(played.opening.screener, played.opening.now).study
        snags = any(order.alarms for order in orders) + (len(orders) > 1) + bool(study and not study.meets_level)
        # A wait for a crew also spreads the work over several steps.
        snags += any(isinstance(action, SendCrew) for step in played.reference for action in step.review.plan)
        return "hard" if snags > 1 else "medium" if snags else "easy"

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        devices = _devices(situation)
        crews = [SendCrew(device=each.name) for each in devices if each.crew_steps and not each.crew_sent]
        moves = [Operate(device=each.name, closed=not each.closed) for each in devices]
        return random_moves(situation, rng, [*moves, *crews])

    def token_plans(self, situation: Situation) -> list[Plan]:
        return [[Operate(device=each.name, closed=each.closed)] for each in _devices(situation)]

    def oracle(self, episode: Episode) -> Agent:
        return FunctionAgent(partial(oracle_decision, episode))

    def read_prompt(self, prompt: str) -> Situation | None:
        return read_grid(self.name, prompt, read_operation(prompt)) if self.wrote(prompt) else None


def _devices(situation: Situation) -> list[DeviceView]:
    return [device for order in OperationView.model_validate(situation.task).orders for device in order.devices]


def _orders_waiting(state: State) -> int:
    return sum(not bay.done(state) for bay in bays_of(state))


def _crews_sent(state: State) -> int:
    return sum(device.crew_sent for bay in bays_of(state) for device in bay.devices)


OPERATION = OperationRole()
