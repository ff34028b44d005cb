"""Certified scenarios from a seed. It searches for real problems, and never eases a limit to make one."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel, Field

from eneros_sim.analysis.finding import Finding
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.family import Family, NoDraw, Played
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.episode.role import Role, all_roles
from eneros_sim.errors import InputError, unknown
from eneros_sim.generation.certify import play_oracle, unfit, worst_finding
from eneros_sim.generation.draw import draw_scenario
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.series import Series
from eneros_sim.scoring.expectations import judge

_PATIENCE_ONCE_FOUND = 4  # a family that has given a scenario is rare at worst, so it gets more draws
# On a large grid a search for a cure takes about a second, and one that fails is the slowest of all.
_LARGE_GRID_BUSES = 100
_MOST_WITHOUT_CURE = 10
_NO_CURE = "the reference finds no cure that pays"


class Discard(NoDraw):
    """A draw that is no fit scenario, with the reason under which it is counted."""


def families_of(mix: str) -> list[tuple[Role, Family]]:
    found = [(role, family) for role in all_roles().values() for family in role.families if mix in family.weights]
    if not found:
        raise InputError(f"mix: {unknown('mix', mix, mixes())}")
    return found


def mixes() -> list[str]:
    families = [family for role in all_roles().values() for family in role.families]
    return list(dict.fromkeys(mix for family in families for mix in family.weights))


class GivenUp(BaseModel):
    """Why a family gave no further scenario."""

    reason: str  # the most common one
    obstacle: str | None = None  # an example of the limit that was most often broken
    obstructed_draws: int = 0

    def __str__(self) -> str:
        blame = f"; a limit stopped {self.obstructed_draws} of the draws, as when {self.obstacle}"
        return f"mostly, {self.reason}" + (blame if self.obstacle else "")


class Tally(BaseModel):
    """All that the generator needs to go on from where it was."""

    made: Counter[str] = Field(default_factory=Counter)  # scenarios, by family
    discarded: Counter[str] = Field(default_factory=Counter)  # draws, by reason
    given_up: dict[str, GivenUp] = {}  # by family

    def ids(self) -> list[str]:
        return [_id(family, number + 1) for family, count in self.made.items() for number in range(count)]


def _id(family: str, number: int) -> str:
    return f"{family}-{number:02d}"


@dataclass
class Generator:
    screener: Screener
    series: Series
    seed: int
    may_fault: Callable[[str], bool] = lambda element: True
    needs_element: bool = False  # whether to discard events, such as a frequency deviation, that fault no element
    tally: Tally = field(default_factory=Tally)

    def scenarios(self, mix: str, count: int) -> Iterator[Scenario | None]:
        """In the mix's proportions at every length. A family that gives out yields None, and leaves its share."""
        made, given_up = self.tally.made, self.tally.given_up
        while made.total() < count:
            if not (families := [pair for pair in families_of(mix) if pair[1].name not in given_up]):
                [(reason, _)] = self.tally.discarded.most_common(1)
                worst = max(given_up.values(), key=lambda each: each.obstructed_draws)
                raise InputError(
                    f"grid: {self.screener.grid.name} gave only {made.total()} of {count} scenarios "
                    f"of the {mix} mix; {worst.model_copy(update={'reason': reason})}"
                )
            role, family = min(families, key=lambda pair: (made[pair[1].name] + 0.5) / pair[1].weights[mix])
            if scenario := self.one(role, family, made[family.name] + 1):
                made[family.name] += 1
            yield scenario

    def one(self, role: Role, family: Family, number: int) -> Scenario | None:
        """Each scenario has a random stream of its own, so it does not depend on which others are made."""
        rng = np.random.default_rng(list(hashlib.sha256(f"{self.seed}/{family.name}/{number}".encode()).digest()))
        patience = 1 if number == 1 else _PATIENCE_ONCE_FOUND
        is_large = len(self.screener.grid.buses) > _LARGE_GRID_BUSES
        reasons, obstacles = Counter[str](), defaultdict[str | None, list[Finding]](list)
        for _ in range(patience * family.most_draws):
            if is_large and reasons[_NO_CURE] >= patience * _MOST_WITHOUT_CURE:
                break
            try:
                drawn = draw_scenario(self.screener, role.name, family, self.series, rng, self.may_fault)
                if self.needs_element and not all(event.element for event in drawn.noticed_events):
                    raise Discard("it faults no held-out element")
                scenario = certified(self.screener, role, family, drawn)
                self.tally.discarded += reasons
                return scenario.model_copy(update={"id": _id(family.name, number)})
            except InputError:
                reasons["its event does not fit the grid"] += 1
            except NoDraw as discard:
                reasons[str(discard)] += 1
                if discard.obstacle:
                    obstacles[discard.obstacle.element].append(discard.obstacle)
        self.tally.discarded += reasons
        found = max(obstacles.values(), key=len, default=[])
        self.tally.given_up[family.name] = GivenUp(
            reason=reasons.most_common(1)[0][0], obstacle=str(found[0]) if found else None, obstructed_draws=len(found)
        )
        return None


def certified(screener: Screener, role: Role, family: Family, scenario: Scenario) -> Scenario:
    """The scenario with its witness and grade. Only doing nothing and the reference have a say. Raises `Discard`."""
    nothing = play_plans(screener, scenario)
    all_served = nothing.steps[-1].after.unserved_mw == 0 and nothing.outcome.served_mw.any()
    if scenario.scored == (all_served and role.resolved(nothing.outcome, nothing.outcome, 0.0)):
        if scenario.scored:
            raise Discard("doing nothing resolves it")
        raise Discard("doing nothing does not resolve it", worst_finding(nothing.steps[-1].after))
    opening = Episode(screener, scenario)
    if not family.promising(opening, nothing.steps):
        raise Discard("it is too mild, or another kind of problem")
    reference = play_oracle(screener, scenario)
    if unfit(scenario, nothing, reference):
        raise Discard(_NO_CURE, worst_finding(reference.steps[-1].after))
    if scenario.scored and not role.clearly_worse(nothing.outcome, reference.outcome):
        raise Discard("doing nothing costs too little more")
    played = Played(opening, nothing.steps, reference.steps)
    if not family.accepts(played):
        raise Discard("its cure is of another kind", worst_finding(opening.now))
    marks = [judgement.marks for judgement in judge(scenario, reference.steps, {}, reference.outcome)]
    if not all(mark.passed for each in marks for name, mark in each.items() if name != "keyword"):
        raise Discard("its cure is not the one that its rule expects")
    plans = [tuple(plan) for plan in reference.plans]
    while plans and not plans[-1]:
        plans.pop()
    return scenario.model_copy(update={"witness": tuple(plans), "grade": role.grade(scenario, played)})
