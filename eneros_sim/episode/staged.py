"""The review of a plan that passes through several states, such as a switching sequence or a day's hours."""

from collections.abc import Sequence
from dataclasses import dataclass

from eneros_sim.analysis.screen import Screen
from eneros_sim.safety.gateway import Review


@dataclass(slots=True)
class StagedReview(Review):
    screens: Sequence[Screen] = ()  # each state that the verdict rests on, for the referee to solve again
