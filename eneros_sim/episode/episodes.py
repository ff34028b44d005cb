"""A batch of episodes on one grid, each at its own step. Every phase of a step runs over the whole batch at once."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from eneros_sim.analysis.cascade import TripRound, settle_batch
from eneros_sim.analysis.screen import Screens
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.core.clock import Clock, advance, find_ends
from eneros_sim.core.commands import Commands
from eneros_sim.core.costs import TERMS, count_costs, terms_of
from eneros_sim.core.profiles import write_forecasts
from eneros_sim.episode.repairs import reclosing, repairs
from eneros_sim.physics.records import Records
from eneros_sim.physics.state import State, States
from eneros_sim.safety.actions import SwitchToggle
from eneros_sim.safety.gateway import Gateway
from eneros_sim.safety.review import BatchReview
from eneros_sim.scenario.events import Event, turn
from eneros_sim.scenario.model import Timeline
from eneros_sim.scenario.outages import PlannedOutage
from eneros_sim.scenario.profiles import Forecast, stacked


class Occurrence(NamedTuple):
    event: Event
    before: State
    after: State


class BatchOpening(NamedTuple):
    """What happened between two decisions."""

    carried: States  # the last step's, five minutes later
    occurrences: dict[int, list[Occurrence]]
    rounds: list[TripRound]


class BatchStep(NamedTuple):
    reviews: BatchReview
    after: Screens  # once protection has answered the plans that were applied against their verdicts
    cost_terms: dict[str, Floats]


class Episodes:
    """No method changes an array in place, so `copy.copy` gives a snapshot."""

    def __init__(self, gateway: Gateway, timelines: Sequence[Timeline], near: Screens | None = None) -> None:
        """`near` is a screen from which to solve the first states."""
        self.gateway, self.screener, self.timelines = gateway, gateway.screener, list(timelines)
        first = States.of([timeline.first_state for timeline in timelines])
        self.clocks = Records(Clock, first.sizes, len(first))
        self.clocks.column("steps")[:] = [timeline.steps for timeline in timelines]
        self._tabulate()
        self.now, self.openings = self._open(first, np.arange(len(first)), near)

    @property
    def done(self) -> Bools:
        return self.clocks.column("done")

    def replace(self, envs: Ints, others: "Episodes") -> None:
        """Let other episodes take the places of these environments' own."""
        self.timelines, self.clocks = self.timelines.copy(), self.clocks.copy()
        for env, timeline in zip(envs.tolist(), others.timelines, strict=True):
            self.timelines[env] = timeline
        self.clocks.rows()[envs], self.now = others.clocks.rows(), self.now.replaced(envs, others.now)
        self._tabulate()

    def step(self, commands: Commands) -> BatchStep:
        """A step of real-time control: judge, apply, charge and move on. An episode that is done stays as it is."""
        before = self.now
        commands.length[self.done] = 0
        reviews = self.gateway.review_batch(before, commands)
        after = self._protected(reviews)
        cost_terms = self._costs(before.states, reviews.planned, reviews.operations, after)
        if self.advance(after):
            holding = self._costs(self.now.states, self.now.states, 0 * reviews.operations, self.now)
            cost_terms = {
                term: cost + holding[term] * self.clocks.column("lost_steps") for term, cost in cost_terms.items()
            }
        return BatchStep(reviews, after, cost_terms)

    def advance(self, after: Screens) -> int:
        """End the step in these states, and open the next. Returns the steps that blackouts have cut off."""
        self.clocks, carried = self.clocks.copy(), after.states.copy()
        repairs_due = advance(self.screener.network, self.clocks, carried, after, self._profiles)
        moved_on = self.clocks.column("moved_on").nonzero()[0]
        for env in carried.parts.keys() & moved_on.tolist() if carried.parts else ():
            carried.parts[env] = tuple(part.a_step_later() for part in carried.parts[env])
        self.now = after
        if len(moved_on):
            self.now, self.openings = self._open(carried, moved_on, after, repairs_due > 0)
        return find_ends(self.clocks, self.now.states)

    def forecast(self, steps: int) -> Forecast:
        """For so many steps after the open one, by environment. Past an episode's end, its last row repeats."""
        states, shape = self.now.states.copy(), (len(self.timelines), steps)
        forecast = Forecast(np.empty((*shape, states.sizes.load)), np.empty((*shape, states.sizes.plant)))
        write_forecasts(self.screener.network, states, self.clocks.column("step").copy(), self._profiles, *forecast)
        return forecast

    def announced(self, env: int) -> list[PlannedOutage]:
        """The work that is known and has not begun, the earliest first."""
        step = self.clocks[env].step
        coming = [plan for plan in self.timelines[env].planned if plan.step <= step < plan.start_step]
        return sorted(coming, key=lambda plan: plan.start_step)

    def steps_to_outage(self) -> Ints:
        """[environment, switch]: the steps until announced work next takes it out, or 0."""
        steps = np.zeros((len(self.timelines), len(self.screener.grid.switches)), np.int64)
        for env in self._with_plans:
            for plan in reversed(self.announced(env)):
                steps[env, plan.switch(self.screener.grid)] = plan.start_step - self.clocks[env].step
        return steps

    def without_future(self) -> Self:
        """A copy in which forecasts come true, announced work and repairs go ahead, and nothing else happens."""
        twin, steps = copy.copy(self), self.clocks.column("step").tolist()
        twin.timelines = list(map(Timeline.as_known_in, self.timelines, steps))
        twin._tabulate()
        return twin

    def _tabulate(self) -> None:
        """Gather what every step needs of the timelines, so that it need not go through them one by one."""
        self._soft = {env: timeline.soft for env, timeline in enumerate(self.timelines) if timeline.soft}
        self._with_plans = [env for env, timeline in enumerate(self.timelines) if timeline.planned]
        self._eventful: dict[int, list[int]] = {}  # step: the environments that have an event then
        profiles = {}
        for env, timeline in enumerate(self.timelines):
            for step in timeline.events:
                self._eventful.setdefault(step, []).append(env)
            if timeline.profile is not None:
                profiles[env] = timeline.profile
        self._profiles = stacked(len(self.timelines), profiles)

    def _open(
        self, carried: States, envs: Ints, near: Screens | None, repairs_due: bool = False
    ) -> tuple[Screens, BatchOpening]:
        """Let the events of these environments' open steps happen, and protection answer them."""
        states, steady, steps, occurrences = carried, None, self.clocks.column("step").tolist(), {}
        repaired = self.clocks.column("repair_due").nonzero()[0].tolist() if repairs_due else []
        due = [env for step in set(steps) for env in self._eventful.get(step, ()) if steps[env] == step]
        due += [*repaired, *carried.parts]  # a part may hold switches that wait to be reclosed
        swinging = {}
        for env in set(envs.tolist()).intersection(due) if due else ():
            last = near.states[env] if near and env in repaired else None
            found, before_swing = self._occur(self.timelines[env], steps[env], carried[env], last)
            if found:
                states = states.copy() if states is carried else states
                states[env], occurrences[env] = found[-1].after, found
            if before_swing:
                swinging[env] = before_swing
        if swinging and self.screener.network.has_inertia:
            steady = states.replaced(np.array([*swinging]), States.of([*swinging.values()]))
        if near is None or len(envs) == len(states):
            screens, rounds = settle_batch(self.screener, states, near, steady=steady)
            return screens, BatchOpening(carried, occurrences, rounds)
        steady = steady and steady.take(envs)
        screens, rounds = settle_batch(self.screener, states.take(envs), near.take(envs), steady=steady)
        rounds = [each._replace(envs=envs[each.envs]) for each in rounds]
        return near.replaced(envs, screens), BatchOpening(carried, occurrences, rounds)

    def _occur(
        self, timeline: Timeline, step: int, state: State, last: State | None
    ) -> tuple[list[Occurrence], State | None]:
        """Repairs, reclosing and then the step's events, with the state before the first sudden one, if any.

        `last` is the state in which the last step ended, where a repair falls due.
        """
        screener, found, steady = self.screener, list[Occurrence](), None

        def happen(event: Event, before: State) -> State:
            event.apply(screener.grid, after := before.copy())
            found.append(Occurrence(event, before, after))
            return after

        if last:
            normally_closed = None if SwitchToggle in self.gateway.allowed else timeline.first_state.closed
            for repair in repairs(screener.grid, last, step, normally_closed):
                state = happen(repair, state)
        if state.parts and (closing := reclosing(screener, state, step)):
            state = happen(closing, state)
        events = timeline.events.get(step, [])
        for event in sorted(events, key=partial(turn, screener.grid)) if len(events) > 1 else events:
            steady = steady or (state if event.sudden else None)
            state = happen(event.realised(screener, state, steady or state), state)
        return found, steady

    def _protected(self, reviews: BatchReview) -> Screens:
        unsafe = (reviews.applied & ~reviews.approved).nonzero()[0]
        if not len(unsafe):
            return reviews.after
        drafts = {at: reviews.in_full[env].draft for at, env in enumerate(unsafe.tolist()) if env in reviews.in_full}
        out_of_step = {at: draft.out_of_step for at, draft in drafts.items() if draft}
        settled, _ = settle_batch(self.screener, reviews.planned.take(unsafe), reviews.after.take(unsafe), out_of_step)
        return reviews.after.replaced(unsafe, settled)

    def _costs(self, old: States, planned: States, operations: Ints, after: Screens) -> dict[str, Floats]:
        costs = np.empty((len(TERMS), len(old)))
        count_costs(self.screener.network, old, planned, operations, after, costs)
        terms = {term: costs[row] for term, row in terms_of(old.sizes).items()}
        for env, soft in self._soft.items():
            for term, cost in soft.costs(self.screener.grid, after[env], int(operations[env])).items():
                terms.setdefault(term, np.zeros(len(old)))[env] = cost
        return terms
