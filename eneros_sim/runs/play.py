"""One agent through one episode."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import Agent
from eneros_sim.episode.session import Session, as_decision
from eneros_sim.llm.client import ProviderError
from eneros_sim.llm.recording import Call, RecordingClient
from eneros_sim.runs.contestants import BASELINES, BUILT_IN, Contestant, Seat
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.preflight import Problem, screener_for
from eneros_sim.runs.result import Effort, EpisodeResult, result_of
from eneros_sim.safety.reply import ReplyError
from eneros_sim.scoring.records import Standing

_LONGEST_ERROR = 500


@dataclass(frozen=True)
class Job:
    problem: Problem
    repeat: int
    options: RunOptions

    @property
    def seed(self) -> int:
        """It depends on nothing but the run's seed and the episode, and gives neither away."""
        name = f"{self.options.seed}/{self.problem.scenario.id}/{self.repeat}"
        return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) >> 1

    def session(self) -> Session:
        screener = screener_for(self.problem.grid_source, self.options.engine)
        episode = Episode(screener, self.problem.scenario, self.options.gateway)
        return Session(episode, budget=self.options.budget, seed=self.seed)


def play_episode(job: Job, contestant: Contestant) -> EpisodeResult:
    """Raises `ProviderError` if the model cannot be reached, which is no fault of the agent."""
    session = job.session()
    recorder = RecordingClient(contestant.client) if contestant.client else None
    efforts = drive(
        session, lambda: contestant.make(Seat(session.episode, recorder)), recorder.calls if recorder else []
    )
    baselines = baseline_standings(job) if job.repeat == 0 else {}
    return result_of(job.problem, job.repeat, job.options, session, efforts, baselines)


def drive(session: Session, make_agent: Callable[[], Agent], calls: Sequence[Call] = ()) -> list[Effort]:
    """Ask the agent until the episode ends. `calls` is the list to which its client adds."""
    agent, efforts = None, []
    while not session.done:
        situation, calls_before, started = session.situation(), len(calls), time.perf_counter()
        try:
            agent = agent or make_agent()
            decision = as_decision(agent.decide(situation))
        except ProviderError:
            raise
        except (Exception, SystemExit) as error:
            elapsed_s = time.perf_counter() - started
            if isinstance(error, ReplyError):
                session.submit_unparsed(str(error))
            else:
                session.forfeit(f"The agent failed: {type(error).__name__}: {error}"[:_LONGEST_ERROR])
        else:
            elapsed_s = time.perf_counter() - started
            session.submit(decision)
        efforts.append(Effort(elapsed_s, calls[calls_before:]))
    return efforts


def baseline_standings(job: Job) -> dict[str, Standing]:
    """The mindless agents on the same scenario, with the same budget and gateway."""
    standings = {}
    for name in BASELINES:
        session = Job(job.problem, 0, job.options.model_copy(update={"engine": "fast"})).session()
        agent = BUILT_IN[name].make(Seat(session.episode, None))
        while not session.done:
            session.submit(agent.decide(session.situation()))
        standings[name] = job.problem.yardsticks.standing(session.episode.outcome())
    return standings
