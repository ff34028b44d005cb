"""A family: one kind of problem that the generator can draw for a role."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from eneros_sim.analysis.finding import Finding
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.safety.controls import Controls
from eneros_sim.safety.soft import SoftConstraints
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.expectation import Expectation
from eneros_sim.scenario.series import Series

T = TypeVar("T")


class NoDraw(Exception):
    """The grid, the series or this starting point offers no such problem. Its text says why."""

    def __init__(self, reason: str, obstacle: Finding | None = None) -> None:
        super().__init__(reason)
        self.obstacle = obstacle  # the broken limit that is to blame, if one is


@dataclass(frozen=True)
class Draw:
    """What a family draws its events from."""

    screener: Screener
    start: Screen
    series: Series
    rng: np.random.Generator
    may_fault: Callable[[str], bool] = lambda element: True  # false for an element that is held out

    def choose(self, options: Sequence[T], otherwise: str = "the grid has no device to choose from") -> T:
        if not options:
            raise NoDraw(otherwise)
        return options[int(self.rng.integers(len(options)))]

    def element(self, names: Sequence[str], otherwise: str = "no element suits the event") -> str:
        allowed = [name for name in names if self.may_fault(name)]
        return self.choose(allowed, "the hold-out leaves no element that suits the event" if names else otherwise)

    def mw(self, low_mw: float, high_mw: float) -> float:
        """An amount with the digits that an operator would read."""
        tenth_mw = self.screener.unit_mw / 10
        return round(max(round(self.rng.uniform(low_mw, high_mw) / tenth_mw), 1) * tenth_mw, 9)


class Setting(NamedTuple):
    """A starting point, with what the scenario adds to its role."""

    start: Screen
    controls: Controls | None = None
    soft: SoftConstraints | None = None


class Played(NamedTuple):
    """How a drawn scenario went, for a family to judge whether it is the problem that it was after."""

    opening: Episode  # not yet stepped
    nothing: list[Step]
    reference: list[Step]


@dataclass(frozen=True)
class Family:
    name: str
    draw: Callable[[Draw], Sequence[Event]]
    weights: dict[str, int]  # how many scenarios it gives to each mix that it belongs to
    steps: int = 6
    scored: bool = True
    planned_outage_share: float = 0.0  # of the draws that start with a branch out for work
    prepare: Callable[[Draw], Setting] = lambda draw: Setting(draw.start)  # before the events are drawn
    expectations: tuple[Expectation, ...] = ()
    accepts: Callable[[Played], bool] = lambda played: True
    # Asked of the opening and of doing nothing, before the reference is sought, which takes far longer.
    promising: Callable[[Episode, list[Step]], bool] = lambda opening, nothing: True
    most_draws: int = 120  # in vain, before the grid counts as ruling the family out
