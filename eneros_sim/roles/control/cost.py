"""The cost of one step of real-time control, by term, and the state in which an episode should end."""

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.core.costs import (
    ACTION_TERMS,
    ENERGY_TERMS,
    RUNNING_TERMS,
    action_costs,
    energy_costs,
    running_costs,
    terms_of,
)
from eneros_sim.episode.episode import Episode, Outcome
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.safety.review import Review


def ends_sound(outcome: Outcome, reference: Outcome) -> bool:
    """Within limits, with every fault isolated, and serving what the reference serves."""
    served = outcome.served_mw.sum() >= reference.served_mw.sum() - outcome.unit_mw
    return outcome.severity_points <= SECURE_POINTS and outcome.faults_isolated and bool(served)


def running_cost(screener: Screener, screen: Screen) -> dict[str, float]:
    """What a state costs in every step for which it lasts."""
    network, known = screener.network, terms_of(screen.state.sizes)
    terms = dict(zip(RUNNING_TERMS, running_costs(network, screen), strict=True))
    if screen.sizes.plant or screen.sizes.storage:
        energy = zip(ENERGY_TERMS, energy_costs(network, screen.state, screen), strict=True)
        terms |= {term: cost for term, cost in energy if term in known}
    return terms


def soft_cost(episode: Episode, screen: Screen, operations: int = 0) -> float:
    """What the episode adds to a step for its scenario's soft constraints."""
    return sum(episode.soft.costs(episode.screener.grid, screen, operations).values()) if episode.soft else 0.0


def action_cost(review: Review) -> dict[str, float]:
    """What a plan costs once."""
    old, network = review.before.state, review.screener.network
    costs = action_costs(network, old, review.draft.state if review.draft else old, review.operations)
    return dict(zip(ACTION_TERMS, costs, strict=True))
