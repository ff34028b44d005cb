"""One agent through one episode."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from eneros_sim.agents.hosting.awaiting import awaited
from eneros_sim.agents.hosting.child import Ended, described
from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.playthrough import play_agent
from eneros_sim.episode.role import Agent
from eneros_sim.episode.session import Session, as_decision
from eneros_sim.llm.client import ProviderError
from eneros_sim.llm.recording import Call, RecordingClient
from eneros_sim.observation.situation import Actions, Situation
from eneros_sim.observation.templates import TemplateFault
from eneros_sim.replies.parser import ReplyError
from eneros_sim.runs.agent_spec import BASELINES, BUILT_IN, AgentSpec
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.preflight import Problem
from eneros_sim.runs.result import Effort, EpisodeResult, result_of
from eneros_sim.runs.workers import Compute
from eneros_sim.safety.verdict import Verdict
from eneros_sim.scoring.records import PhysicalResult

AGENT_FAILED = "The agent failed: "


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

    def result(self, session: Session, efforts: Sequence[Effort]) -> EpisodeResult:
        baselines = baseline_standings(self) if self.repeat == 0 else {}
        return result_of(self.problem, self.repeat, self.options, session, efforts, baselines)


@dataclass(frozen=True)
class Hooks:
    """An episode's link to its run: the model calls of an earlier try, and where each new one goes, with its place.

    `proceed` is asked before each decision and each new call, and stops the episode by raising `ProviderError`.
    So may `on_files`, which learns what the agent has read before anything that it played is kept.
    """

    recorded: Sequence[Call] = ()
    on_call: Callable[[int, Call], object] = lambda at, call: None
    proceed: Callable[[], None] = lambda: None
    on_files: Callable[[Fingerprints], None] = lambda files: None


def play_episode(job: Job, spec: AgentSpec, hooks: Hooks) -> EpisodeResult:
    """Raises `ProviderError` if the model cannot be reached, which is no fault of the agent."""
    session, files = job.session(), spec.files
    sanitizer = Sanitizer(job.options.arguments, spec.model_options)

    def check_files() -> None:
        files.templates.raise_fault()
        hooks.on_files(files.read_so_far())

    def keep(call: Call) -> None:
        check_files()
        hooks.on_call(len(recorder.calls), call)

    def proceed() -> None:
        check_files()
        hooks.proceed()

    client = spec.client
    recorder = RecordingClient(client and sanitizer.around(client), hooks.recorded, keep, hooks.proceed)
    make_agent = partial(spec.make, session.episode, recorder)
    with files.templates.in_use():
        efforts = drive(session, make_agent, recorder.calls, proceed, sanitizer)
    check_files()
    return job.result(session, efforts)


def play_elsewhere(
    compute: Compute, job: Job, spec: AgentSpec, hooks: Hooks, hooks_there: Callable[[], Hooks] = Hooks
) -> EpisodeResult:
    """In another process than the runner's, which has to send home what the agent read."""
    result, files = compute(partial(_play_there, job, spec, hooks_there))
    hooks.on_files(files)
    return result  # type: ignore[no-any-return]


def _play_there(job: Job, spec: AgentSpec, hooks: Callable[[], Hooks]) -> tuple[EpisodeResult, Fingerprints]:
    return play_episode(job, spec, hooks()), spec.files.read_so_far()


def drive(
    session: Session,
    make_agent: Callable[[], Agent],
    calls: Sequence[Call] = (),
    proceed: Callable[[], None] = lambda: None,
    sanitizer: Sanitizer | None = None,
) -> list[Effort]:
    """Ask the agent until the episode ends. `calls` is the list to which its client adds."""
    agent, efforts, sanitizer = None, [], sanitizer or Sanitizer()
    while not session.done:
        proceed()
        situation, calls_before, started = session.situation(), len(calls), time.perf_counter()
        try:
            if agent is None:
                agent = make_agent()
                started = time.perf_counter()
            answer = awaited(agent.decide(situation.attach(partial(_preview, situation, sanitizer))))
            submit = partial(session.submit, as_decision(sanitizer.answer(answer)))
        except (ProviderError, TemplateFault):
            raise
        except ReplyError as error:
            submit = partial(session.submit_unparsed, sanitizer.text(str(error)))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            submit = partial(session.forfeit, AGENT_FAILED + sanitizer.error(described(error)))
            agent = None if isinstance(error, Ended) else agent
        efforts.append(Effort(time.perf_counter() - started, calls[calls_before:]))
        submit()
    return efforts


def _preview(situation: Situation, sanitizer: Sanitizer, actions: Actions) -> Verdict:
    plain = sanitizer.answer(actions)
    return situation.simulate(plain.get("actions", plain) if isinstance(plain, dict) else plain)


def baseline_standings(job: Job) -> dict[str, PhysicalResult]:
    """The mindless agents on the same scenario, with the same budget and gateway."""
    standings = {}
    for name in BASELINES:
        session = Job(job.problem, 0, job.options.model_copy(update={"engine": "fast"})).session()
        agent = BUILT_IN[name].make(session.episode, RecordingClient(None))
        standings[name] = job.problem.references.standing(play_agent(session, agent).outcome)
    return standings
