"""A recorded episode played again, for the states that its record does not hold."""

from collections.abc import Sequence
from functools import lru_cache
from math import isclose
from typing import NamedTuple, cast

from pydantic import TypeAdapter

import eneros_sim.roles.builtin  # noqa: F401
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.physics.loading import load_grid
from eneros_sim.physics.screen import Screen, Screener
from eneros_sim.safety.actions import AnyAction
from eneros_sim.safety.gateway import Mode, Plan
from eneros_sim.scenario.suites import Entry
from eneros_sim.scoring.records import Transcript

_PLAN = TypeAdapter(list[AnyAction])


class Moment(NamedTuple):
    step: int
    decided: bool  # False: as the agent saw it
    screen: Screen


class Replay(NamedTuple):
    screener: Screener
    steps: list[Step]

    @property
    def moments(self) -> list[Moment]:
        """The end of each step, and its start too where something happened in between."""
        moments: list[Moment] = []
        for step in self.steps:
            if not moments or step.opening.occurrences or step.opening.trips:
                moments.append(Moment(step.index, False, step.review.before))
            moments.append(Moment(step.index, True, step.after))
        return moments

    def cost_terms(self) -> dict[str, float]:
        terms = dict.fromkeys(term for step in self.steps for term in step.cost_terms)
        return {term: sum(step.cost_terms.get(term, 0.0) for step in self.steps) for term in terms}

    def matches(self, cost: float | None) -> bool:
        return cost is not None and isclose(sum(step.cost for step in self.steps), cost, rel_tol=1e-3, abs_tol=1e-2)


@lru_cache(maxsize=8)
def _screener(grid_source: str) -> Screener:
    return Screener(load_grid(grid_source))


def replay_agent(entry: Entry, transcript: Transcript, gateway: str) -> Replay:
    """A step ends on its last answer, whatever the verdict."""
    plans = {turn.step: turn.decision.actions if turn.decision else [] for turn in transcript.turns}
    return _played(entry, [plans.get(step, []) for step in range(len(transcript.steps))], cast(Mode, gateway))


def replay_reference(entry: Entry, transcript: Transcript) -> Replay:
    """The transcript ends at the agent's blackout, and the reference's plans may not."""
    plans = entry.scenario.witness or [_PLAN.validate_python(step.reference_plan) for step in transcript.steps]
    return _played(entry, plans, "enforce")


def _played(entry: Entry, plans: Sequence[Plan], mode: Mode) -> Replay:
    episode, steps = Episode(_screener(entry.grid_source), entry.scenario, mode), []
    while not episode.done:
        steps.append(episode.step(plans[episode.step_index] if episode.step_index < len(plans) else ()))
    return Replay(episode.screener, steps)
