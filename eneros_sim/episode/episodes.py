"""A batch of episodes on one grid, each at its own step. Every phase of a step runs over the whole batch at once."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from eneros_sim.analysis.cascade import TripRound, settle_batch
from eneros_sim.analysis.screen import Screens
from eneros_sim.arrays import Bools, Floats, Ints
from eneros_sim.core.clock import Clock, advance, find_ends
from eneros_sim.core.commands import Commands
from eneros_sim.core.costs import TERMS, count_costs, terms_of
from eneros_sim.physics.records import Records
from eneros_sim.physics.state import State, States
from eneros_sim.safety.gateway import Gateway
from eneros_sim.safety.review import BatchReview
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.model import Timeline

_NO_SHARES = np.empty((0, 0, 0))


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
        advance(self.screener.network, self.clocks, carried, after, self._load_shares)
        moved_on = self.clocks.column("moved_on").nonzero()[0]
        for env in carried.parts.keys() & moved_on.tolist() if carried.parts else ():
            carried.parts[env] = tuple(part.a_step_later() for part in carried.parts[env])
        self.now = after
        if len(moved_on):
            self.now, self.openings = self._open(carried, moved_on, after)
        return find_ends(self.clocks, self.now.states)

    def without_future(self) -> Self:
        """A copy in which no more events happen, and load stays as it is."""
        twin = copy.copy(self)
        twin.timelines = [timeline._replace(events={}, load_shares=None) for timeline in self.timelines]
        twin._tabulate()
        return twin

    def _tabulate(self) -> None:
        """Gather what every step needs of the timelines, so that it need not go through them one by one."""
        self._soft = {env: timeline.soft for env, timeline in enumerate(self.timelines) if timeline.soft}
        self._eventful: dict[int, list[int]] = {}  # step: the environments that have an event then
        profiles = {}
        for env, timeline in enumerate(self.timelines):
            for step in timeline.events:
                self._eventful.setdefault(step, []).append(env)
            if timeline.load_shares is not None:
                profiles[env] = timeline.load_shares
        self._load_shares = _NO_SHARES
        if profiles:
            self._load_shares = np.ones(
                (len(self.timelines), *np.max([each.shape for each in profiles.values()], axis=0))
            )
            for env, shares in profiles.items():
                self._load_shares[env, : len(shares)] = shares

    def _open(self, carried: States, envs: Ints, near: Screens | None) -> tuple[Screens, BatchOpening]:
        """Let the events of these environments' open steps happen, and protection answer them."""
        states, steps, occurrences = carried, self.clocks.column("step").tolist(), {}
        due = [env for step in set(steps) for env in self._eventful.get(step, ()) if steps[env] == step]
        for env in set(envs.tolist()).intersection(due) if due else ():
            state, occurrences[env] = carried[env], list[Occurrence]()
            for event in self.timelines[env].events[steps[env]]:
                before, state = state, state.copy()
                event.apply(self.screener.grid, state)
                occurrences[env].append(Occurrence(event, before, state))
            states = states.copy() if states is carried else states
            states[env] = state
        if near is None or len(envs) == len(states):
            screens, rounds = settle_batch(self.screener, states, near)
            return screens, BatchOpening(carried, occurrences, rounds)
        screens, rounds = settle_batch(self.screener, states.take(envs), near.take(envs))
        rounds = [each._replace(envs=envs[each.envs]) for each in rounds]
        return near.replaced(envs, screens), BatchOpening(carried, occurrences, rounds)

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
