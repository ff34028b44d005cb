"""A whole episode, played from a list of plans or by a trusted agent."""

from collections.abc import Sequence
from dataclasses import dataclass

from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.episode import Episode, Outcome, Step
from eneros_sim.episode.role import Agent
from eneros_sim.episode.session import Session
from eneros_sim.safety.review import Plan
from eneros_sim.scenario.model import Scenario


@dataclass(frozen=True)
class Playthrough:
    steps: list[Step]
    outcome: Outcome

    @property
    def plans(self) -> list[Plan]:
        return [step.review.plan for step in self.steps]


def play_plans(screener: Screener, scenario: Scenario, plans: Sequence[Plan] = ()) -> Playthrough:
    """Each plan in turn through the enforcing gateway, and then nothing."""
    episode, steps = Episode(screener, scenario), []
    while not episode.done:
        steps.append(episode.step(plans[episode.step_index] if episode.step_index < len(plans) else ()))
    return Playthrough(steps, episode.outcome())


def play_agent(session: Session, agent: Agent) -> Playthrough:
    """For the package's own agents: whatever one raises is a fault of ours, and is not caught."""
    while not session.done:
        session.submit(agent.decide(session.situation()))
    return Playthrough(session.steps, session.episode.outcome())
