"""A scenario's two reference costs, of doing nothing and of the best known play, and what makes it fit to be scored."""

from dataclasses import dataclass

from eneros_sim.analysis.finding import Finding
from eneros_sim.analysis.findings import case_findings
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.episode.playthrough import Playthrough, play_agent, play_plans
from eneros_sim.episode.role import Role, role_named
from eneros_sim.episode.session import Session
from eneros_sim.scenario.model import Scenario
from eneros_sim.scoring.records import PhysicalResult
from eneros_sim.scoring.score import score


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


def play_oracle(screener: Screener, scenario: Scenario) -> Playthrough:
    session = Session(Episode(screener, scenario), budget=0)
    return play_agent(session, session.episode.role.oracle(session.episode))


def play_reference(screener: Screener, scenario: Scenario) -> Playthrough:
    """The witness replayed; the oracle, where there is none."""
    if scenario.witness is None:
        return play_oracle(screener, scenario)
    return play_plans(screener, scenario, scenario.witness)


def reference_costs(scenario: Scenario, nothing: Playthrough, reference: Playthrough) -> ReferenceCosts:
    return ReferenceCosts(role_named(scenario.role), scenario.scored, nothing.outcome, reference.outcome)


def worst_finding(screen: Screen) -> Finding | None:
    return next(iter(case_findings(screen.screener, screen, most=1)), None)


def unfit(scenario: Scenario, nothing: Playthrough, reference: Playthrough) -> str | None:
    """Why the scenario cannot be judged, led by the field to mend; None if it can."""
    field, who = ("events", "the oracle") if scenario.witness is None else ("witness", "it")
    for step in reference.steps:
        if not step.review.approved:
            return f"witness[{step.index}]: the gateway rejects it. {step.review.verdict().reason}"
    costs = reference_costs(scenario, nothing, reference)
    if not scenario.scored:
        calm = costs.resolved(nothing.outcome)
        return None if calm else "scored: it is false, but doing nothing does not resolve the scenario"
    if costs.resolved(nothing.outcome):  # which only says that the reference serves no more load
        if not reference.outcome.served_mw.any():
            return "events: the grid blacks out under the reference too; make the event smaller"
        if costs.role.clearly_worse(nothing.outcome, reference.outcome):
            return "steps: the trouble is over by the last step, so doing nothing resolves it; end the episode sooner"
        return 'events: doing nothing resolves the scenario; make the event larger, or set "scored": false'
    if not costs.resolved(reference.outcome):
        points = f"{reference.outcome.severity_points:.2f} points of violation remain"
        left = points if reference.outcome.faults_isolated else "a fault is not isolated"
        return f"{field}: {who} does not resolve the scenario ({left})"
    if costs.score(reference.outcome) is None:
        return f"{field}: {who} does no better than doing nothing, so no score can be given"
    return None
