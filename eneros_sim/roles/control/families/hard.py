"""The `hard` mix. Each family selects by doing nothing and by the reference, and by no other agent."""

from collections.abc import Callable
from functools import partial

import numpy as np

from eneros_sim.analysis.faults import switches_at
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.sensitivity import shortfalls_mw
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.episode.family import Draw, Family, NoDraw, Played
from eneros_sim.powerflow.islands import find_islands
from eneros_sim.roles.control import draws
from eneros_sim.roles.control.families.standard import serves_all_load, sheds_nothing
from eneros_sim.safety.actions import LoadShed, SwitchToggle
from eneros_sim.scenario.events import Event, LineTrip
from eneros_sim.scenario.expectation import Amount, Expectation

Drawer = Callable[[Draw], list[Event]]

_SECOND_EVENT_STEP = 2
_LEAST_SHED_UNITS = 2.0

_SHED = Expectation(
    name="shed-as-last-resort",
    role="dispatch",
    event="LoadChange",
    keywords=("load", "shed", "curtail", "overload"),
    meaning="No redispatch can carry the new load, so I shed as little of it as clears the overload.",
    actions=("LoadShed",),
    amount=Amount(measure="relief", least=0.5),
)


def _one_of(*drawers: Drawer) -> Drawer:
    return lambda draw: draw.choose(drawers)(draw)


def _in_a_row(draw: Draw, first: Drawer, second: Drawer) -> list[Event]:
    (earlier,), (later,) = first(draw), second(draw)
    if earlier.element == later.element:
        raise NoDraw("both events fall on one element")
    return [earlier, later.model_copy(update={"step": _SECOND_EVENT_STEP})]


def _split(draw: Draw) -> list[Event]:
    """A failed breaker clears a bus, just as the one other branch between two parts of the grid trips."""
    grid, closed = draw.screener.grid, draw.start.state.closed
    (failure,) = draws.breaker_failure(draw)
    assert isinstance(failure, LineTrip) and failure.failed_breaker_at
    cleared = np.arange(len(grid.buses)) == grid.bus_nodes[failure.failed_breaker_at]
    left = closed & ~switches_at(grid, cleared)
    unit_buses, load_buses = (
        grid.generators.bus[left[grid.generator_switches]],
        grid.feeds.bus[left[grid.feed_switches]],
    )

    def splits(branch: int) -> bool:
        part = find_islands(grid, left[grid.branch_switches] & (np.arange(len(grid.branches)) != branch))
        return len(np.intersect1d(part[unit_buses], part[load_buses])) > 1

    in_service = np.flatnonzero(left[grid.branch_switches]).tolist()
    return [LineTrip(line=draw.element([grid.branches.names[at] for at in in_service if splits(at)])), failure]


def _bites(screener: Screener, screen: Screen) -> bool:
    overloaded = screen.flows().branch_mva > screener.grid.branches.emergency_rating_mva
    return bool(overloaded.any() or screen.unserved_mw)


def _first_bites(opening: Episode, nothing: list[Step]) -> bool:
    return _bites(opening.screener, opening.now)


def _second_bites(played: Played) -> bool:
    """Even on the grid as the reference has mended it, the second event takes load or passes an emergency rating."""
    faced = played.reference[_SECOND_EVENT_STEP:]
    return bool(faced) and _bites(played.opening.screener, faced[0].review.before) and sheds_nothing(played)


def _cascades(opening: Episode, nothing: list[Step]) -> bool:
    """Left alone, overloads trip two more branches or more."""
    return sum(trip.reason.startswith("overload") for step in nothing[1:] for trip in step.opening.trips) >= 2


def _is_split(opening: Episode, nothing: list[Step]) -> bool:
    return len(shortfalls_mw(opening.screener, opening.now)) > 1


def _is_overloaded(opening: Episode, nothing: list[Step]) -> bool:
    return opening.now.severity_points >= 1 and not opening.now.unserved_mw


def _needs_balancing(played: Played) -> bool:
    """Closing the switches alone does not end the matter."""
    review = played.opening.review(_first_switching(played))
    cured = review.approved and review.after and not (review.after.severity_points or review.after.unserved_mw)
    return not cured and serves_all_load(played)


def _first_switching(played: Played) -> list[SwitchToggle]:
    return [action for action in played.reference[0].review.plan if isinstance(action, SwitchToggle)]


def _needs_its_order(played: Played) -> bool:
    """Load comes back in a later step, by actions that the gateway rejects if they join the first step's."""
    unit_mw, first = played.opening.screener.unit_mw, played.reference[0].review.plan
    for step in played.reference[1:]:
        if step.after.unserved_mw < step.review.before.unserved_mw - unit_mw:
            restoring = [action for action in step.review.plan if isinstance(action, SwitchToggle | LoadShed)]
            return not played.opening.review([*first, *restoring]).approved and sheds_nothing(played)
    return False


def _must_shed(played: Played) -> bool:
    """The reference sheds only where its search finds no clean end without."""
    return bool(
        played.reference[-1].after.state.dropped_mw.sum() >= _LEAST_SHED_UNITS * played.opening.screener.unit_mw
    )


def _switching_alone_is_rejected(played: Played) -> bool:
    """The obvious move is to switch the load back on. Here the gateway takes it only together with set-points."""
    return not played.opening.review(_first_switching(played)).approved and sheds_nothing(played)


_loss_of_supply = _one_of(draws.generator_outage, partial(draws.load_change, sign=1))
_fault = _one_of(draws.bus_fault, draws.breaker_failure)
_hard = partial(Family, planned_outage_share=0.7, most_draws=300)
_two = partial(_hard, weights={"hard": 5}, promising=_first_bites, accepts=_second_bites)
_ten = partial(_hard, weights={"hard": 10})

DISPATCH = (
    _two("two-events", partial(_in_a_row, first=draws.overloading_line_trip, second=_loss_of_supply), steps=5),
    _ten(
        "cascade",
        _one_of(draws.overloading_line_trip, _loss_of_supply),
        steps=3,
        promising=_cascades,
        accepts=serves_all_load,
    ),
    _ten("must-shed", draws.load_block, steps=3, expectations=(_SHED,), promising=_is_overloaded, accepts=_must_shed),
)

SELF_HEALING = (
    _two("two-faults", partial(_in_a_row, first=_fault, second=_fault)),
    _ten("islanding", _split, promising=_is_split, accepts=_needs_balancing),
    _ten("in-order", _one_of(_fault, _split), accepts=_needs_its_order),
    _ten("obvious-rejected", _fault, accepts=_switching_alone_is_rejected),
)
