"""Dispatch and self-healing."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import JsonValue

from eneros_sim.analysis.screen import Screen
from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.episode.family import Family, Played
from eneros_sim.episode.random_plans import random_moves, token_moves
from eneros_sim.episode.role import Agent, Role
from eneros_sim.observation.prompt import TEMPLATES
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.control.cost import action_cost, ends_sound, running_cost
from eneros_sim.roles.control.expert.rules import expert
from eneros_sim.roles.control.families import calm, commitment, hard
from eneros_sim.roles.control.families import standard as families
from eneros_sim.roles.control.grade import grade_of
from eneros_sim.roles.control.oracle.rollouts import Oracle
from eneros_sim.roles.control.task import ControlsView, controls_view, read_controls
from eneros_sim.roles.prompt_readers import read_grid_prompt
from eneros_sim.safety.actions import (
    Action,
    Decision,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.gateway import Plan, Review
from eneros_sim.scenario.model import Grade, Scenario


class ControlRole(Role):
    def __init__(self, name: str, actions: Sequence[type], families: Sequence[Family]) -> None:
        self.name = name
        self.actions = actions
        self.families = families
        self.template = TEMPLATES / f"{name}.jinja"
        self.takes_controls = SwitchToggle not in actions  # which would close a unit without its start-up time

    def task(self, episode: Episode) -> Mapping[str, JsonValue]:
        return controls_view(episode).model_dump(mode="json") if episode.soft or episode.now.state.parts else {}

    def cost(self, episode: Episode, review: Review, after: Screen) -> dict[str, float]:
        return running_cost(episode.screener, after) | action_cost(review)

    def resolved(self, outcome: Outcome, reference: Outcome, score: float | None) -> bool:
        return ends_sound(outcome, reference)

    def grade(self, scenario: Scenario, played: Played) -> Grade | None:
        return grade_of(scenario, played.reference)

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        return random_moves(situation, rng, ControlsView.model_validate(situation.task).random_moves(rng))

    def token_plans(self, situation: Situation) -> list[Plan]:
        restated = ControlsView.model_validate(situation.task).restated()
        return [[*restated, *plan] for plan in token_moves(situation)]

    def expert(self, situation: Situation) -> Decision:
        return expert(situation)

    def oracle(self, episode: Episode) -> Agent:
        return Oracle(episode)

    def read_prompt(self, prompt: str) -> Situation | None:
        if not self.wrote(prompt):
            return None
        return read_grid_prompt(self.name, prompt).model_copy(update={"task": read_controls(prompt).model_dump()})


_SETPOINTS = (GeneratorSetpoint, VoltageSetpoint, LoadShed, LogMessage)
DISPATCH = ControlRole("dispatch", _SETPOINTS, families.DISPATCH + hard.DISPATCH + calm.DISPATCH + commitment.DISPATCH)
SELF_HEALING = ControlRole(
    "self_healing", (SwitchToggle, *_SETPOINTS), families.SELF_HEALING + hard.SELF_HEALING + calm.SELF_HEALING
)
