"""Fresh scenarios: an operating point from a real series, and one family's events. Many are drawn as one batch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.family import Draw, Family, NoDraw
from eneros_sim.generation.operating_point import draw_starts, with_planned_outages
from eneros_sim.generation.plausible import check_plausible
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.model import Scenario, Start, Timeline
from eneros_sim.scenario.series import Series


class DrawOrder(NamedTuple):
    """What to draw, and the random stream that it alone uses."""

    role: str
    family: Family
    rng: np.random.Generator


def draw_scenario(
    screener: Screener,
    role: str,
    family: Family,
    series: Series,
    rng: np.random.Generator,
    may_fault: Callable[[str], bool] = lambda element: True,
) -> Scenario:
    """Raises `NoDraw`."""
    [drawn] = draw_timelines(screener, [DrawOrder(role, family, rng)], series, may_fault, quick=False)
    if isinstance(drawn, NoDraw):
        raise drawn
    return drawn.to_scenario()


def draw_timelines(
    screener: Screener,
    orders: Sequence[DrawOrder],
    series: Series,
    may_fault: Callable[[str], bool] = lambda element: True,
    *,
    quick: bool,
) -> list[Timeline | NoDraw]:
    """Uncertified: each may be trivial, or have no cure.

    A `quick` draw estimates the losses, and on a large grid tries its start against a sample of the outages.
    """
    starts, failed = draw_starts(screener, series, [order.rng for order in orders], quick)
    weakened = [at for at in starts if orders[at].rng.random() < orders[at].family.planned_outage_share]
    starts |= with_planned_outages(screener, {at: (starts[at], orders[at].rng) for at in weakened})
    drawn: list[Timeline | NoDraw] = []
    for at, (role, family, rng) in enumerate(orders):
        try:
            if at in failed:
                findings = case_findings(screener, failed[at]) + n1_findings(screener, failed[at], 1)
                raise NoDraw("no busy hour gives a start as secure as the base case", *findings[:1])
            drawn.append(_timeline(role, family, Draw(screener, starts[at], series, rng, may_fault)))
        except NoDraw as failure:
            drawn.append(failure.with_traceback(None))
    return drawn


def _timeline(role: str, family: Family, draw: Draw) -> Timeline:
    start, controls, soft = family.prepare(draw)
    prepared = start is not draw.start or controls or soft
    events = family.draw(Draw(draw.screener, start, draw.series, draw.rng, draw.may_fault) if prepared else draw)
    check_plausible(draw.screener.grid, start.state.demand_mw, events)
    fields = {"id": family.name, "role": role, "family": family.name, "scored": family.scored, "steps": family.steps}
    fields |= {"controls": controls, "soft": soft, "expectations": family.expectations}
    to_scenario = partial(scenario_of, draw.screener.grid, start.state, events, **fields)
    return (
        to_scenario().timeline(draw.screener.grid)
        if prepared
        else Timeline.of(start.state, family.steps, events, to_scenario)
    )


def scenario_of(grid: Grid, state: State, events: Sequence[Event], **fields: Any) -> Scenario:
    """The file's form of a drawn state and its events."""
    description = " ".join(event.notice() for event in events if not event.silent)
    return Scenario(
        description=description, grid=grid.name, start=Start.of(grid, state), events=tuple(events), **fields
    )
