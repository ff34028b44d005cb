"""How the oracle mends a plan whose end would do, but which the gateway rejects for its order or for a rider."""

from collections.abc import Iterator

import numpy as np

from eneros_sim.analysis.screen import Screen
from eneros_sim.episode.episode import Episode
from eneros_sim.safety.actions import Action, LoadShed, SwitchToggle, element_of
from eneros_sim.safety.gateway import Plan, Review


def reordered_review(episode: Episode, switching: Plan, settings: Plan) -> Review:
    """The review of the first variant that is approved, or else of the plan as given."""
    first = review = episode.review([*switching, *settings])
    if first.approved or first.broken or first.after is None:
        return first
    orders = _other_orders(switching, settings, _picked_up_last(episode, first.after))
    while not review.approved and (plan := review.without_rider or next(orders, None)):
        review = episode.review(plan)
    return review if review.approved else first


def _picked_up_last(episode: Episode, after: Screen) -> tuple[Plan, Plan]:
    """What holds off half of each dead load that a plan restores, and what lets it go again."""
    names, demand_mw, shed_mw = episode.screener.grid.loads.names, after.state.demand_mw, after.state.shed_mw
    restored = np.flatnonzero((episode.now.served_mw == 0) & (after.served_mw > 0))
    hold = [LoadShed(load=names[at], p_mw=(demand_mw[at] + shed_mw[at]) / 2) for at in restored]
    return hold, [LoadShed(load=names[at], p_mw=shed_mw[at]) for at in restored]


def _other_orders(switching: Plan, settings: Plan, pick_up: tuple[Plan, Plan]) -> Iterator[list[Action]]:
    """Every opening before the closings; and the set-points after both, before both, or in between."""
    last_words = {element_of(action): action for action in switching}.values()
    openings = [action for action in last_words if isinstance(action, SwitchToggle) and not action.closed]
    closings = [action for action in last_words if action not in openings]
    joining = {element_of(action) for action in closings}  # a unit takes no set-point until it is connected
    early = [action for action in settings if element_of(action) not in joining]
    late = [action for action in settings if action not in early]
    tried = [[*switching, *settings]]
    for plan in (
        [*openings, *closings, *settings],
        [*early, *openings, *closings, *late],
        [*openings, *early, *closings, *late],
        [*openings, *pick_up[0], *closings, *settings, *(each for each in pick_up[1] if each not in settings)],
    ):
        if plan not in tried:
            tried.append(plan)
            yield plan
