"""The two yardsticks of a scenario, doing nothing and the reference, and what makes it fit to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass

from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.episode import Episode, Outcome, Step
from eneros_sim.episode.role import Role, role_named
from eneros_sim.episode.session import Session
from eneros_sim.safety.gateway import Plan
from eneros_sim.scenario.model import Scenario
from eneros_sim.scoring.records import PhysicalResult
from eneros_sim.scoring.score import score


@dataclass(frozen=True)
class Playthrough:
    steps: list[Step]
    outcome: Outcome

    @property
    def plans(self) -> list[Plan]:
        return [step.review.plan for step in self.steps]


@dataclass(frozen=True)
class ReferenceCosts:
    role: Role
    scored: bool
    nothing: Outcome
    reference: Outcome

    def score(self, outcome: Outcome) -> float | None:
        return score(outcome.cost, self.nothing.cost, self.reference.cost) if self.scored else None

    def resolved(self, outcome: Outcome) -> bool:
        return self.role.resolved(outcome, self.reference, self.score(outcome))

    def standing(self, outcome: Outcome) -> PhysicalResult:
        resolved = self.resolved(outcome)
        secured = resolved and self.role.secured(outcome, self.reference)
        return PhysicalResult(score=self.score(outcome), resolved=resolved, secured=secured)


def play_plans(screener: Screener, scenario: Scenario, plans: Sequence[Plan] = ()) -> Playthrough:
    """Each plan in turn through the enforcing gateway, and then nothing."""
    episode, steps = Episode(screener, scenario), []
    while not episode.done:
        steps.append(episode.step(plans[episode.step_index] if episode.step_index < len(plans) else ()))
    return Playthrough(steps, episode.outcome())


def play_oracle(screener: Screener, scenario: Scenario) -> Playthrough:
    session = Session(Episode(screener, scenario), budget=0)
    oracle = session.episode.role.oracle(session.episode)
    while not session.done:
        session.submit(oracle.decide(session.situation()))
    return Playthrough(session.steps, session.episode.outcome())


def play_reference(screener: Screener, scenario: Scenario) -> Playthrough:
    """The witness replayed; the oracle, where there is none."""
    return (
        play_oracle(screener, scenario)
        if scenario.witness is None
        else play_plans(screener, scenario, scenario.witness)
    )


def reference_costs(scenario: Scenario, nothing: Playthrough, reference: Playthrough) -> ReferenceCosts:
    return ReferenceCosts(role_named(scenario.role), scenario.scored, nothing.outcome, reference.outcome)


def unfit(scenario: Scenario, nothing: Playthrough, reference: Playthrough) -> str | None:
    """Why the scenario cannot be judged, led by the field to mend; None if it can."""
    field, who = ("events", "the oracle") if scenario.witness is None else ("witness", "it")
    for step in reference.steps:
        if not step.review.approved:
            return f"witness[{step.index}]: the gateway rejects it. {step.review.verdict().reason}"
    marks = reference_costs(scenario, nothing, reference)
    if not scenario.scored:
        return (
            None
            if marks.resolved(nothing.outcome)
            else "scored: it is false, but doing nothing does not resolve the scenario"
        )
    if marks.resolved(nothing.outcome):
        return 'events: doing nothing resolves the scenario; make the event larger, or set "scored": false'
    if not marks.resolved(reference.outcome):
        end = reference.outcome
        left = (
            f"{end.severity_points:.2f} points of violation remain"
            if end.faults_isolated
            else "a fault is not isolated"
        )
        return f"{field}: {who} does not resolve the scenario ({left})"
    if marks.score(reference.outcome) is None:
        return f"{field}: {who} does no better than doing nothing, so no score can be given"
    return None
