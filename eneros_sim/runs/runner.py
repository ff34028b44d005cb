"""A whole run: preflight, episodes, referee, summary."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.agents.hosting.processes import stopping_on_sigterm
from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError, ProviderRefusal
from eneros_sim.llm.recording import Call
from eneros_sim.runs.agent_spec import AgentSource, agent_spec_for
from eneros_sim.runs.cluster import Cluster
from eneros_sim.runs.open_run import OpenRun, Progress, chosen_suite
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Hooks, Job, play_elsewhere, play_episode
from eneros_sim.runs.result import EpisodeResult
from eneros_sim.runs.spending import Stopped
from eneros_sim.runs.storage import resume as same_agent
from eneros_sim.runs.storage.folder import writing
from eneros_sim.runs.storage.reader import read_episodes, read_summary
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
        spec = agent_spec_for(agent, settings)
        stack.callback(spec.release)
        open_run = OpenRun(spec, chosen, settings, out, progress)
        if open_run.finished:
            _log.warning("%s already holds this run, finished. Nothing was played or changed.", open_run.finished)
            return Run(open_run.finished, read_summary(open_run.finished))
        cluster = Cluster(settings.scheduler) if settings.scheduler else None
        if cluster:
            stack.callback(cluster.close, spec)
        spec.check()
        open_run.open()
        stack.callback(open_run.close)
        return _Runner(open_run, cluster).run()


@contextmanager
def _hiding_secrets(options: RunOptions) -> Iterator[None]:
    try:
        yield
    except (InputError, ProviderError) as error:
        error.args = (Sanitizer(options.arguments).message(str(error)),)
        raise


class _Runner:
    def __init__(self, open_run: OpenRun, cluster: Cluster | None) -> None:
        self._open_run, self._cluster, self._folder = open_run, cluster, open_run.folder
        self._spec, self._spending = open_run.spec, open_run.spending
        self._write_error: InputError | None = None

    def run(self) -> Run:
        open_run, folder = self._open_run, self._folder
        again = f"repeat the command with --out {folder.path}"
        again += f" and {same_agent.OPTION}" if self._spec.unverifiable else ""
        if folder.done:
            _log.warning("Resuming %s: %d of %d episodes are done.", folder.path, folder.done, open_run.total)
        try:
            outage = self._play_all()
            self._spec.release()
            summary = open_run.finish(self._spread)
        except BaseException:
            if folder.holds_work:
                _log.warning("Stopped. To go on, %s", again)
            raise
        if summary.errors:
            why = self._spending.halted or outage
            advice = f"To play them, {again}"
            _log.warning("%d of %d episodes were not played: %s. %s", summary.errors, open_run.total, why, advice)
        return Run(folder.path, summary, outage)

    def _play_all(self) -> str | None:
        """The provider's last error, if it cost an episode."""
        open_run, outage, lost_in_a_row = self._open_run, None, 0
        open_run.progress("Episodes", self._folder.done, open_run.total)
        with closing(self._outcomes()) as outcomes:
            for index, outcome in outcomes:
                if self._write_error:
                    raise self._write_error
                if isinstance(outcome, ProviderRefusal):
                    raise outcome
                if isinstance(outcome, EpisodeResult):
                    open_run.add(index, outcome)
                    open_run.progress("Episodes", self._folder.done, open_run.total)
                    lost_in_a_row = 0
                elif not isinstance(outcome, Stopped):
                    outage = open_run.lost[index] = Sanitizer(open_run.options.arguments).error(str(outcome))
                    if (lost_in_a_row := lost_in_a_row + 1) >= _LOST_IN_A_ROW:
                        self._spending.halt(f"the provider failed {_LOST_IN_A_ROW} episodes in a row")
        return outage

    def _outcomes(self) -> Generator[Outcome, None, None]:
        spec, workers = self._spec, self._open_run.options.workers
        count = self._open_run.total - self._folder.done
        indices = takewhile(lambda index: not self._spending.halted, self._folder.lacks(self._open_run.total))
        if spec.built_in and not self._cluster:
            return on_cores(self._compute_episode, indices, count, workers)
        if self._cluster:
            play, workers = self._cluster.play, workers or self._cluster.threads()
        else:
            play, workers = play_episode, workers or 1
        if not self._open_run.options.in_process and (self._cluster or min(workers, count) > 1):
            spec.release()  # the trial's process, since each thread starts its own
        hand = partial(self._outcome, lambda job, hooks: play(job, spec, hooks))
        return in_threads([hand] * max(min(workers, count), 1), indices)

    def _compute_episode(self, compute: Compute, index: int) -> Outcome:
        def play(job: Job, hooks: Hooks) -> EpisodeResult:
            result, files = compute(partial(play_elsewhere, job, self._spec))
            hooks.on_files(files)
            return result  # type: ignore[no-any-return]

        return self._outcome(play, index)

    def _outcome(self, play: Callable[[Job, Hooks], EpisodeResult], index: int) -> Outcome:
        try:
            self._spending.proceed()
            hooks = Hooks(
                self._folder.calls_of(index), partial(self._keep, index), self._spending.proceed, self._note_files
            )
            result = play(self._open_run.job(index), hooks)
        except ProviderError as error:
            if isinstance(error, ProviderRefusal):
                self._spending.halt(str(error))
            return index, error
        self._spending.note_episode(index, result.record.tokens)
        return index, result

    def _keep(self, index: int, at: int, call: Call) -> None:
        self._spending.note_call(index, call)
        try:
            with writing(self._folder.path):
                self._folder.add_call(index, at, call)
        except InputError as error:  # raised from here, it would count against the agent
            self._write_error = error
            self._spending.halt(str(error))

    def _note_files(self, files: Fingerprints) -> None:
        try:
            self._open_run.note_files(files)
        except InputError as error:
            self._write_error = error
            raise Stopped(str(error)) from None

    def _spread(self, tasks: Iterator[Callable[[], RefereeReport]]) -> Iterable[RefereeReport]:
        if self._cluster:
            return in_threads([self._cluster.compute] * self._cluster.threads(), tasks)
        return on_cores(
            lambda compute, task: compute(task), tasks, self._open_run.total, self._open_run.options.workers
        )
