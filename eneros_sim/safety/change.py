"""Two screens, and what the gateway's rules make of going from the one to the other."""

from typing import Self

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.core.rules import Judgement, judge


class Change(Judgement):
    screener: Screener
    before: Screen
    after: Screen

    @classmethod
    def between(cls, screener: Screener, before: Screen, after: Screen, *, books: bool = False) -> Self:
        """If it `books`, what the plan sheds is entered in the accounts of `after.state`."""
        change = cls(before.state.sizes)
        change.screener, change.before, change.after = screener, before, after
        judge(screener.network, before.state, after.state, before, after, change, books)
        return change
