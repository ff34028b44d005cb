"""A recorded episode played again, for the states that its record does not hold."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, repeat
from math import isclose
from typing import NamedTuple, cast

from pydantic import TypeAdapter

from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.safety.actions import AnyAction
from eneros_sim.safety.devices import Draft
from eneros_sim.safety.gateway import Mode
from eneros_sim.safety.review import Review
from eneros_sim.safety.verdict import Verdict
from eneros_sim.scenario.suites import Entry
from eneros_sim.scoring.records import Transcript

_PLAN = TypeAdapter(list[AnyAction])
_HOLD = Verdict(approved=True, applied=True)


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


def replay_agent(entry: Entry, transcript: Transcript, gateway: str) -> Replay:
    """A step ends on its last answer, whatever the verdict."""
    verdicts = {turn.step: turn.verdict for turn in transcript.turns}
    return _played(entry, [verdicts.get(step, _HOLD) for step in range(len(transcript.steps))], cast(Mode, gateway))


def replay_reference(entry: Entry, transcript: Transcript) -> Replay:
    """The transcript ends at the agent's blackout, and the witness may not. But the run may have set that aside."""
    plans = [_PLAN.validate_python(step.reference_plan) for step in transcript.steps]
    witness = [list(plan) for plan in entry.scenario.witness or ()]
    if witness[: len(plans)] == plans:
        plans = witness
    return _played(entry, [Verdict(approved=True, applied=True, actions=plan) for plan in plans], "enforce")


def _approve(after: Screen, review: Review, draft: Draft) -> None:
    review.after = after


def _played(entry: Entry, verdicts: Sequence[Verdict], mode: Mode) -> Replay:
    episode, steps = Episode(screener_for(entry.grid_source, "fast"), entry.scenario, mode), []
    for verdict in chain(verdicts, repeat(_HOLD)):
        if episode.done:
            break
        review = episode.review(verdict.actions if verdict.applied else ())
        if verdict.approved and not review.approved and review.change:  # the rules of its day are the ones that count
            review = episode.gateway.review(episode.now, review.plan, partial(_approve, review.change.after))
        steps.append(episode.conclude(review))
    return Replay(episode.screener, steps)
