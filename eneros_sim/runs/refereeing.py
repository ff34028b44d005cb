"""Putting a run's episodes before the referee.

They are played again from their transcripts, so what is judged is what the folder holds, wherever it was played.
"""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from eneros_sim.audit.referee import Referee, evidence_of
from eneros_sim.llm.recording import ReplayMismatch
from eneros_sim.runs.play import Job
from eneros_sim.runs.playback import play_back
from eneros_sim.safety.actions import LogMessage, PublishEvent
from eneros_sim.scoring.records import Transcript
from eneros_sim.scoring.summary import RefereeReport

_SAMPLED_EPISODES = 6
_COST_TOLERANCE = 1e-6

Played = tuple[Job, Transcript]
Spread = Callable[[Iterator[Callable[[], RefereeReport]]], Iterable[RefereeReport]]


def one_by_one(tasks: Iterator[Callable[[], RefereeReport]]) -> Iterator[RefereeReport]:
    return (task() for task in tasks)


def refereed(episodes: Iterable[Played], engine: str, seed: int, spread: Spread | None) -> RefereeReport:
    """A seeded sample; or with `spread`, which runs tasks in any order, every state of every episode."""
    referee = Referee(engine, seed, everything=spread is not None)
    if spread is None:
        for played in heapq.nsmallest(_SAMPLED_EPISODES, episodes, key=partial(_lot, seed)):
            _offer(referee, *played)
        return referee.report()
    waiting = iter(episodes)
    if first := next(waiting, None):
        _offer(referee, *first)  # the probes are of its grid
    for report in spread(partial(_judged, engine, seed, played) for played in waiting):
        referee.absorb(report)
    return referee.report()


def _judged(engine: str, seed: int, played: Played) -> RefereeReport:
    referee = Referee(engine, seed, everything=True)
    _offer(referee, *played)
    return referee.report(with_probes=False)


def _lot(seed: int, played: Played) -> tuple[bool, bytes]:
    """Episodes in which the agent tried to change the grid come first."""
    transcript = played[1]
    actions = (action for turn in transcript.turns if turn.verdict.effect for action in turn.verdict.actions)
    idle = all(isinstance(action, LogMessage | PublishEvent) for action in actions)
    return idle, hashlib.sha256(f"{seed}/{transcript.scenario}/{transcript.repeat}".encode()).digest()


def _offer(referee: Referee, job: Job, transcript: Transcript) -> None:
    name = f"{transcript.scenario}, repeat {transcript.repeat}"
    try:
        session, _ = play_back(job, transcript)
    except ReplayMismatch as mismatch:
        referee.absorb(RefereeReport(disagreements=[f"{name}: played again, {mismatch}"]))
        return
    then, now = sum(sum(step.cost_terms.values()) for step in transcript.steps), sum(s.cost for s in session.steps)
    if abs(then - now) > _COST_TOLERANCE * max(1.0, abs(then)):
        referee.absorb(RefereeReport(disagreements=[f"{name}: played again, it costs {now:g} and not {then:g}"]))
    referee.offer(evidence_of(session, job.problem.grid_source, name))
