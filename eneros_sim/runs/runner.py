"""A whole run: preflight, episodes, referee, summary."""

import logging
import operator
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError, ProviderRefusal
from eneros_sim.runs.agent_spec import AgentSource, AgentSpec, agent_spec_for
from eneros_sim.runs.cluster import Cluster
from eneros_sim.runs.open_run import FinalSteps, OpenRun, Progress, chosen_suite, no_progress
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Hooks, Job, play_elsewhere, play_episode
from eneros_sim.runs.result import EpisodeResult
from eneros_sim.runs.spending import Stopped
from eneros_sim.runs.storage.reader import read_episodes, read_summary
from eneros_sim.runs.storage.resume import ASSUME_OPTION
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
    progress: Progress = no_progress,
    final_steps: FinalSteps | None = None,
    **options: object,
) -> Run:
    """Run an agent (a spec, class, factory or function) on a suite. `options` are those of `RunOptions`.

    The same call with the same `out` goes on where it stopped, if the agent's files show that it is unchanged. They
    cannot for a class or function in memory, so there it takes `assume_same_agent=True`.
    """
    settings = RunOptions.checked(**options)
    chosen = chosen_suite(suite, settings)
    with _stopping_on_sigterm(), _hiding_secrets(settings), ExitStack() as stack:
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
        return _play_and_finish(open_run, cluster, final_steps or FinalSteps())


@contextmanager
def _hiding_secrets(options: RunOptions) -> Iterator[None]:
    try:
        yield
    except (InputError, ProviderError) as error:
        error.args = (Sanitizer(options.arguments).message(str(error)),)
        raise


class Terminated(KeyboardInterrupt):
    """SIGTERM, which stops a run as Ctrl-C does."""


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """A program that handles the signal itself keeps its handler. Python lets only the main thread set one."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    runner = os.getpid()

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends us at once
        if os.getpid() != runner:  # a fork of ours, such as a worker in an agent's pool
            signal.raise_signal(number)
        raise Terminated

    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _play_and_finish(run: OpenRun, cluster: Cluster | None, final_steps: FinalSteps) -> Run:
    folder = run.folder
    again = f"repeat the command with --out {folder.path}" + (f" and {ASSUME_OPTION}" if run.spec.unverifiable else "")
    if folder.done:
        _log.warning("Resuming %s: %d of %d episodes are done.", folder.path, folder.done, run.total)
    try:
        outage = _play_all(run, cluster)
        run.spec.release()
        summary = run.finish(partial(_spread, run, cluster), final_steps)
    except BaseException:
        if folder.holds_work:
            _log.warning("Stopped. To go on, %s", again)
        raise
    if summary.errors:
        why = run.spending.halted or outage
        _log.warning("%d of %d episodes were not played: %s. To play them, %s", summary.errors, run.total, why, again)
    return Run(folder.path, summary, outage)


def _play_all(run: OpenRun, cluster: Cluster | None) -> str | None:
    """The provider's last error, if it cost an episode."""
    outage, lost_in_a_row = None, 0
    run.progress("Episodes", run.folder.done, run.total)
    with closing(_outcomes(run, cluster)) as outcomes:
        for index, outcome in outcomes:
            if run.write_error:
                raise run.write_error
            if isinstance(outcome, ProviderRefusal):
                raise outcome
            if isinstance(outcome, EpisodeResult):
                run.add(index, outcome)
                run.progress("Episodes", run.folder.done, run.total)
                lost_in_a_row = 0
            elif not isinstance(outcome, Stopped):
                outage = run.lost[index] = Sanitizer(run.options.arguments).error(str(outcome))
                if (lost_in_a_row := lost_in_a_row + 1) >= _LOST_IN_A_ROW:
                    run.spending.halt(f"the provider failed {_LOST_IN_A_ROW} episodes in a row")
    return outage


def _outcomes(run: OpenRun, cluster: Cluster | None) -> Generator[Outcome, None, None]:
    count, workers = run.total - run.folder.done, run.options.workers
    indices = takewhile(lambda index: not run.spending.halted, run.folder.lacks(run.total))
    if run.spec.built_in and not cluster:
        return on_cores(partial(_computed_outcome, run), indices, count, workers)
    threads = max(min(workers or (cluster.threads() if cluster else 1), count), 1)
    if not run.options.in_process and (cluster or threads > 1):
        run.spec.release()  # the trial's process, since each thread starts its own
    return in_threads([partial(_outcome, run, cluster.play if cluster else play_episode)] * threads, indices)


def _computed_outcome(run: OpenRun, compute: Compute, index: int) -> Outcome:
    return _outcome(run, partial(play_elsewhere, compute), index)


def _outcome(run: OpenRun, play: Callable[[Job, AgentSpec, Hooks], EpisodeResult], index: int) -> Outcome:
    try:
        run.spending.proceed()
        result = play(run.job(index), run.spec, run.hooks(index))
    except ProviderError as error:
        if isinstance(error, ProviderRefusal):
            run.spending.halt(str(error))
        return index, error
    run.spending.note_episode(index, result.record.tokens)
    return index, result


def _spread(
    run: OpenRun, cluster: Cluster | None, tasks: Iterator[Callable[[], RefereeReport]]
) -> Iterable[RefereeReport]:
    if cluster:
        return in_threads([cluster.compute] * cluster.threads(), tasks)
    return on_cores(operator.call, tasks, run.total, run.options.workers)
