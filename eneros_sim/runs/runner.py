"""A whole run: preflight, episodes, referee, summary."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError, ProviderRefusal
from eneros_sim.llm.recording import Call
from eneros_sim.runs import same_agent
from eneros_sim.runs.agent_files import Fingerprints
from eneros_sim.runs.cluster import Cluster
from eneros_sim.runs.contestants import AgentSource, contestant_for
from eneros_sim.runs.folder import writing
from eneros_sim.runs.meter import Stopped
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job, Tape, play_elsewhere, play_episode
from eneros_sim.runs.processes import stopping_on_sigterm
from eneros_sim.runs.result import EpisodeResult
from eneros_sim.runs.sitting import Progress, Sitting, chosen_suite
from eneros_sim.runs.stored import read_episodes, read_summary
from eneros_sim.runs.tidy import Tidier
from eneros_sim.runs.workers import Compute, in_threads, on_cores
from eneros_sim.scoring.records import EpisodeRecord
from eneros_sim.scoring.summary import RefereeReport, Summary

_LOST_IN_A_ROW = 3  # each has had all its retries, so by then the provider is down
_log = logging.getLogger("eneros_sim")

Outcome = tuple[int, EpisodeResult | ProviderError]


@dataclass(frozen=True)
class Run:
    folder: Path
    summary: Summary = field(repr=False)
    outage: str | None = None  # the provider's last error, if episodes were lost to it

    @cached_property
    def episodes(self) -> list[EpisodeRecord]:
        return list(read_episodes(self.folder))


def evaluate(
    agent: AgentSource = "expert",
    suite: str | Path = "semantic-20",
    *,
    out: str | Path | None = None,
    progress: Progress = lambda stage, done, total: None,
    **options: object,
) -> Run:
    """Run an agent (a spec, class, factory or function) on a suite. `options` are those of `RunOptions`.

    The same call with the same `out` goes on where it stopped, if the agent's files show that it is unchanged. They
    cannot for a class or function in memory, so there it takes `assume_same_agent=True`.
    """
    settings = RunOptions.checked(**options)
    chosen = chosen_suite(suite, settings)
    with stopping_on_sigterm(), _hiding_secrets(settings), ExitStack() as stack:
        contestant = contestant_for(agent, settings)
        stack.callback(contestant.release)
        sitting = Sitting(contestant, chosen, settings, out, progress)
        if sitting.finished:
            _log.warning("%s already holds this run, finished. Nothing was played or changed.", sitting.finished)
            return Run(sitting.finished, read_summary(sitting.finished))
        cluster = Cluster(settings.scheduler) if settings.scheduler else None
        if cluster:
            stack.callback(cluster.close, contestant)
        contestant.check()
        sitting.open()
        stack.callback(sitting.close)
        return _Runner(sitting, cluster).run()


@contextmanager
def _hiding_secrets(options: RunOptions) -> Iterator[None]:
    try:
        yield
    except (InputError, ProviderError) as error:
        error.args = (Tidier(options.arguments).message(str(error)),)
        raise


class _Runner:
    def __init__(self, sitting: Sitting, cluster: Cluster | None) -> None:
        self._sitting, self._cluster, self._folder = sitting, cluster, sitting.folder
        self._contestant, self._meter = sitting.contestant, sitting.meter
        self._write_error: InputError | None = None

    def run(self) -> Run:
        sitting, folder = self._sitting, self._folder
        again = f"repeat the command with --out {folder.path}"
        again += f" and {same_agent.OPTION}" if self._contestant.unverifiable else ""
        if folder.done:
            _log.warning("Resuming %s: %d of %d episodes are done.", folder.path, folder.done, sitting.total)
        try:
            outage = self._play_all()
            self._contestant.release()
            summary = sitting.finish(self._spread)
        except BaseException:
            if folder.holds_work:
                _log.warning("Stopped. To go on, %s", again)
            raise
        if summary.errors:
            why = self._meter.halted or outage
            advice = f"To play them, {again}"
            _log.warning("%d of %d episodes were not played: %s. %s", summary.errors, sitting.total, why, advice)
        return Run(folder.path, summary, outage)

    def _play_all(self) -> str | None:
        """The provider's last error, if it cost an episode."""
        sitting, outage, lost_in_a_row = self._sitting, None, 0
        sitting.progress("Episodes", self._folder.done, sitting.total)
        with closing(self._outcomes()) as outcomes:
            for index, outcome in outcomes:
                if self._write_error:
                    raise self._write_error
                if isinstance(outcome, ProviderRefusal):
                    raise outcome
                if isinstance(outcome, EpisodeResult):
                    sitting.add(index, outcome)
                    sitting.progress("Episodes", self._folder.done, sitting.total)
                    lost_in_a_row = 0
                elif not isinstance(outcome, Stopped):
                    outage = sitting.lost[index] = Tidier(sitting.options.arguments).error(str(outcome))
                    if (lost_in_a_row := lost_in_a_row + 1) >= _LOST_IN_A_ROW:
                        self._meter.halt(f"the provider failed {_LOST_IN_A_ROW} episodes in a row")
        return outage

    def _outcomes(self) -> Generator[Outcome, None, None]:
        contestant, workers = self._contestant, self._sitting.options.workers
        count = self._sitting.total - self._folder.done
        indices = takewhile(lambda index: not self._meter.halted, self._folder.lacks(self._sitting.total))
        if contestant.built_in and not self._cluster:
            return on_cores(self._compute_episode, indices, count, workers)
        if self._cluster:
            play, workers = self._cluster.play, workers or self._cluster.threads()
        else:
            play, workers = play_episode, workers or 1
        if not self._sitting.options.in_process and (self._cluster or min(workers, count) > 1):
            contestant.release()  # the trial's process, since each thread starts its own
        hand = partial(self._outcome, lambda job, tape: play(job, contestant, tape))
        return in_threads([hand] * max(min(workers, count), 1), indices)

    def _compute_episode(self, compute: Compute, index: int) -> Outcome:
        def play(job: Job, tape: Tape) -> EpisodeResult:
            result, files = compute(partial(play_elsewhere, job, self._contestant))
            tape.on_files(files)
            return result  # type: ignore[no-any-return]

        return self._outcome(play, index)

    def _outcome(self, play: Callable[[Job, Tape], EpisodeResult], index: int) -> Outcome:
        try:
            self._meter.proceed()
            tape = Tape(self._folder.calls_of(index), partial(self._keep, index), self._meter.proceed, self._note_files)
            result = play(self._sitting.job(index), tape)
        except ProviderError as error:
            if isinstance(error, ProviderRefusal):
                self._meter.halt(str(error))
            return index, error
        self._meter.note_episode(index, result.record.tokens)
        return index, result

    def _keep(self, index: int, at: int, call: Call) -> None:
        self._meter.note_call(index, call)
        try:
            with writing(self._folder.path):
                self._folder.add_call(index, at, call)
        except InputError as error:  # raised from here, it would count against the agent
            self._write_error = error
            self._meter.halt(str(error))

    def _note_files(self, files: Fingerprints) -> None:
        try:
            self._sitting.note_files(files)
        except InputError as error:
            self._write_error = error
            raise Stopped(str(error)) from None

    def _spread(self, tasks: Iterator[Callable[[], RefereeReport]]) -> Iterable[RefereeReport]:
        if self._cluster:
            return in_threads([self._cluster.compute] * self._cluster.threads(), tasks)
        return on_cores(lambda compute, task: compute(task), tasks, self._sitting.total, self._sitting.options.workers)
