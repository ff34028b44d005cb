"""One scenario, played step by step. It calls no agent, writes no file and never branches on a role."""

import copy
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from eneros_sim.analysis.cascade import Trip, settle, timers_advanced
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.arrays import Floats
from eneros_sim.core.faults import faults_isolated
from eneros_sim.episode.role import Role, role_named
from eneros_sim.physics.state import State
from eneros_sim.safety.gateway import Gateway, Mode, Plan, Review
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.model import Scenario


class Occurrence(NamedTuple):
    event: Event
    before: State
    after: State


class Opening(NamedTuple):
    """What happened between two decisions."""

    carried: State  # the last step's state, with its overload timers moved on
    occurrences: list[Occurrence]
    trips: list[Trip]


@dataclass(slots=True)
class Step:
    index: int
    opening: Opening
    review: Review  # of the last plan submitted; `review.before` is what the agent saw
    trips: list[Trip]  # protection's answer to a plan that was applied against its verdict
    after: Screen
    cost_terms: dict[str, float]

    @property
    def cost(self) -> float:
        return sum(self.cost_terms.values())


@dataclass(frozen=True)
class Outcome:
    """An episode's cost so far, and the grid as it stands."""

    cost_terms: dict[str, float]
    severity_points: float
    n1_points: float
    served_mw: Floats  # [load]
    faults_isolated: bool
    unit_mw: float
    state: State

    @property
    def cost(self) -> float:
        return sum(self.cost_terms.values())


class Episode:
    def __init__(self, screener: Screener, scenario: Scenario, mode: Mode = "enforce") -> None:
        self.screener = screener
        self._role_name = scenario.role
        added = scenario.controls.actions if scenario.controls else ()
        self.gateway = Gateway(screener, (*self.role.actions, *added), mode)
        self.soft = scenario.soft
        self.steps = scenario.steps
        self.step_index = 0
        self.done = False
        self.happened: tuple[Event, ...] = ()
        self.cost_terms: Counter[str] = Counter()
        self._future: dict[int, list[Event]] = {}
        for event in scenario.events:
            self._future.setdefault(event.step, []).append(event)
        self.now, self.opening = self._open_step(scenario.first_state(screener.grid), None)

    @property
    def role(self) -> Role:
        """Kept by name, so that a copy or a pickle of the episode holds no role."""
        return role_named(self._role_name)

    @property
    def blacked_out(self) -> bool:
        """No unit can run again."""
        return bool(self.now.state.locked_out[self.screener.grid.generator_switches].all())

    def review(self, plan: Plan) -> Review:
        review = self.role.review(self, plan)
        review.soft = self.soft
        return review

    def step(self, plan: Plan) -> Step:
        return self.conclude(self.review(plan))

    def conclude(self, review: Review) -> Step:
        """End the step: apply the reviewed plan, or nothing if it was rejected, charge the step, and open the next."""
        if self.done or review.before is not self.now:
            raise RuntimeError("the episode is over" if self.done else "this review is of another state")
        applied = review if review.applied else self.review(())
        after, trips = self._apply(applied)
        step = Step(self.step_index, self.opening, review, trips, after, self._cost(applied, after))

        self.now = after
        self.step_index += 1
        if self.step_index < self.steps:
            self.now, self.opening = self._open_step(timers_advanced(self.screener.grid, after), after)
            if self.blacked_out:
                self._charge_to_the_end(step)
        self.done = self.blacked_out or self.step_index == self.steps
        self.cost_terms.update(step.cost_terms)
        return step

    def outcome(self) -> Outcome:
        now, screener = self.now, self.screener
        isolated = faults_isolated(screener.grid, now.state)
        points = now.severity_points, now.n1_points
        return Outcome(dict(self.cost_terms), *points, now.served_mw, isolated, screener.unit_mw, now.state)

    def fork(self) -> "Episode":
        """A copy for looking ahead, in which nothing more happens and the gateway enforces."""
        fork = copy.copy(self)
        fork._future, fork.cost_terms = {}, Counter()
        fork.gateway = Gateway(self.screener, self.gateway.allowed)
        return fork

    def _cost(self, applied: Review, after: Screen) -> dict[str, float]:
        terms = self.role.cost(self, applied, after)
        return terms | self.soft.costs(self.screener.grid, after, applied.operations) if self.soft else terms

    def _apply(self, review: Review) -> tuple[Screen, list[Trip]]:
        if review.approved and review.after:
            return review.after, []
        assert review.draft, "a plan that is applied has been drafted"
        draft = review.draft
        return settle(self.screener, draft.state, near=review.after or self.now, out_of_step=draft.out_of_step)

    def _open_step(self, carried: State, near: Screen | None) -> tuple[Screen, Opening]:
        state, occurrences = carried, []
        for event in self._future.get(self.step_index, ()):
            before, state = state, state.copy()
            event.apply(self.screener.grid, state)
            occurrences.append(Occurrence(event, before, state))
            if not event.silent:
                self.happened += (event,)
        if near and near.state is state:
            return near, Opening(carried, [], [])
        screen, trips = settle(self.screener, state, near=near)
        return screen, Opening(carried, occurrences, trips)

    def _charge_to_the_end(self, step: Step) -> None:
        for term, cost in self._cost(self.review(()), self.now).items():
            step.cost_terms[term] += cost * (self.steps - self.step_index)
