"""Putting a run's episodes before the referee.

They are played again from their transcripts, so what is judged is what the folder holds, wherever it was played.
"""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from eneros_sim.audit.referee import Referee, evidence_of
from eneros_sim.llm.recording import ReplayMismatch
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job
from eneros_sim.runs.playback import play_back
from eneros_sim.safety.actions import LogMessage, PublishEvent
from eneros_sim.scoring.records import Transcript
from eneros_sim.scoring.summary import RefereeReport

_SAMPLED_EPISODES = 6
_COST_TOLERANCE = 1e-6

Played = tuple[Job, Transcript]
Spread = Callable[[Iterator[Callable[[], RefereeReport]]], Iterable[RefereeReport]]


def refereed(episodes: Iterator[Played], options: RunOptions, spread: Spread) -> RefereeReport:
    """A seeded sample, or every state of every episode. `spread` runs tasks in any order."""
    referee = Referee(options.engine, options.seed, everything=options.referee == "all")
    if options.referee == "sample":
        for played in heapq.nsmallest(_SAMPLED_EPISODES, episodes, key=partial(_lot, options.seed)):
            _offer(referee, *played)
    elif first := next(episodes, None):
        _offer(referee, *first)  # the probes are of its grid
        for report in spread(partial(_judged, *played) for played in episodes):
            referee.absorb(report)
    return referee.report()


def _judged(job: Job, transcript: Transcript) -> RefereeReport:
    referee = Referee(job.options.engine, job.options.seed, everything=True)
    _offer(referee, job, transcript)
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
