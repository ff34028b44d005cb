"""One scenario, played step by step. It calls no agent, writes no file and never branches on a role."""

import copy
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

from eneros_sim.analysis.cascade import Trip, settle, trips_of
from eneros_sim.analysis.faults import faults_isolated
from eneros_sim.analysis.screen import Screen, Screener, Screens
from eneros_sim.arrays import Floats
from eneros_sim.core.clock import is_blacked_out
from eneros_sim.episode.episodes import Episodes, Occurrence
from eneros_sim.episode.role import Role, role_named
from eneros_sim.physics.state import State
from eneros_sim.safety.devices import usable_on
from eneros_sim.safety.gateway import Gateway, Mode
from eneros_sim.safety.review import Plan, Review
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.profiles import Forecast, has_forecast


class Opening(NamedTuple):
    """What happened between two decisions."""

    carried: State  # the last step's state, five minutes later
    occurrences: list[Occurrence]
    trips: list[Trip]


class Outage(NamedTuple):
    """Its times are in steps from now."""

    element: str
    starts_in: int  # 0 once it has begun
    ends_in: int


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
    """A batch of one, with its role's own review and cost, and with objects that say what happened."""

    now: Screen
    opening: Opening

    def __init__(self, screener: Screener, scenario: Scenario, mode: Mode = "enforce") -> None:
        self.screener, self.soft, self.steps, self._role_name = screener, scenario.soft, scenario.steps, scenario.role
        added = scenario.controls.actions if scenario.controls else ()
        self.gateway = Gateway(screener, (*usable_on(screener.grid, self.role.actions), *added), mode)
        self.step_index, self.done = 0, False
        self.happened: tuple[Event, ...] = ()
        self.cost_terms: Counter[str] = Counter()
        self._batch = Episodes(self.gateway, [scenario.timeline(screener.grid)])
        self.now = self._batch.now[0]
        self._note_opening()

    def __copy__(self) -> Self:
        """A snapshot, with the same future."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), cost_terms=self.cost_terms.copy(), _batch=copy.copy(self._batch))
        return twin

    @property
    def role(self) -> Role:
        """Kept by name, so that a copy or a pickle of the episode holds no role."""
        return role_named(self._role_name)

    @property
    def blacked_out(self) -> bool:
        """No unit can run again."""
        return is_blacked_out(self.now.state)

    def forecast(self, steps: int) -> Forecast | None:
        """For so many steps after this one, as far as the episode goes. None if the scenario has no forecast."""
        if not has_forecast(self._batch.timelines[0].profile):
            return None
        ahead = max(min(steps, self.steps - self.step_index - 1), 0)
        return Forecast._make(powers[0] for powers in self._batch.forecast(ahead))

    def outages(self) -> list[Outage]:
        """What is out and will be back, and then the work that has been announced."""
        grid, state = self.screener.grid, self.now.state
        timers = ((grid.switches, state.repair_steps), (grid.buses, state.bus_repair_steps))
        outages = [Outage(table.names[at], 0, int(left[at])) for table, left in timers for at in left.nonzero()[0]]
        for plan in self._batch.announced(0):
            starts_in = plan.start_step - self.step_index
            outages.append(Outage(plan.element, starts_in, starts_in + plan.duration_steps))
        return outages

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

        lost_steps, clock = self._batch.advance(Screens.of([after])), self._batch.clocks[0]
        self.now, self.step_index, self.done = after, clock.step, clock.done
        if clock.moved_on:
            opened = self._batch.now[0]
            unchanged = opened.state.same_grid_as(after.state) and opened.state.parts == after.state.parts
            self.now = after if unchanged else opened  # one screen for one state, so that the referee samples it once
            self._note_opening()
        for term, cost in self._cost(self.review(()), self.now).items() if lost_steps else ():
            step.cost_terms[term] += cost * lost_steps
        self.cost_terms.update(step.cost_terms)
        return step

    def outcome(self) -> Outcome:
        now, screener = self.now, self.screener
        isolated = faults_isolated(screener.grid, now.state)
        points = now.severity_points, now.n1_points
        return Outcome(dict(self.cost_terms), *points, now.served_mw, isolated, screener.unit_mw, now.state)

    def fork(self) -> "Episode":
        """A copy for looking ahead, in which the gateway enforces. Of the future, it has what the agent is told."""
        fork = copy.copy(self)
        fork._batch, fork.cost_terms = self._batch.without_future(), Counter()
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

    def _note_opening(self) -> None:
        carried, occurrences, rounds = self._batch.openings
        self.opening = Opening(carried[0], occurrences.get(0, []), trips_of(self.screener.grid, rounds, 0))
        self.happened += tuple(each.event for each in self.opening.occurrences if not each.event.silent)
