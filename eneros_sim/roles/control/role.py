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
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.roles.control.cost import action_cost, ends_sound, running_cost
from eneros_sim.roles.control.expert.rules import expert
from eneros_sim.roles.control.families import calm, commitment, flexible, hard, inertia, standard
from eneros_sim.roles.control.oracle.rollouts import Oracle
from eneros_sim.roles.control.task import ControlsView, controls_view
from eneros_sim.roles.prompt_readers import read_controls, read_grid
from eneros_sim.safety.actions import (
    Action,
    Curtail,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    SetBusbar,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.review import Plan, Review
from eneros_sim.scenario.model import Grade, Scenario


class ControlRole(Role):
    expert = staticmethod(expert)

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
        """By the steps of the reference's cure, whether it must shed, and whether it mixes kinds of work."""
        first, end = played.reference[0].review, played.reference[-1].after
        unfinished = [
            step.after.severity_points > SECURE_POINTS
            or step.after.unserved_mw > end.unserved_mw + first.screener.unit_mw
            for step in played.reference
        ]
        if sum(unfinished) >= 2 or end.state.shed_mw.any() or len(scenario.noticed_events) > 1:
            return "hard"
        switches = sum(isinstance(action, SwitchToggle) for action in first.plan)
        overloaded = (first.before.flows().branch_mva > first.screener.grid.branches.rating_mva).any()
        sheds = any(isinstance(action, LoadShed) for action in first.plan)
        return "medium" if any(unfinished) or switches > 2 or (overloaded and not switches) or sheds else "easy"

    def random_plan(self, situation: Situation, rng: np.random.Generator) -> list[Action]:
        return random_moves(situation, rng, ControlsView.model_validate(situation.task).random_moves(rng))

    def token_plans(self, situation: Situation) -> list[Plan]:
        restated = ControlsView.model_validate(situation.task).restated()
        return [[*restated, *plan] for plan in token_moves(situation)]

    def oracle(self, episode: Episode) -> Agent:
        return Oracle(episode)

    def read_prompt(self, prompt: str) -> Situation | None:
        return read_grid(self.name, prompt, read_controls(prompt)) if self.wrote(prompt) else None


_SETPOINTS = (GeneratorSetpoint, VoltageSetpoint, LoadShed, Curtail, StorageSetpoint, LogMessage)
DISPATCH = ControlRole(
    "dispatch",
    _SETPOINTS,
    standard.DISPATCH + hard.DISPATCH + calm.DISPATCH + commitment.DISPATCH + flexible.DISPATCH + inertia.DISPATCH,
)
SELF_HEALING = ControlRole(
    "self_healing",
    (SwitchToggle, SetBusbar, *_SETPOINTS),
    standard.SELF_HEALING + hard.SELF_HEALING + calm.SELF_HEALING + flexible.SELF_HEALING,
)
