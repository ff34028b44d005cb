"""A run from the opening of its folder until that is sealed, or left for a resume."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.audit.key import audit_key
from eneros_sim.audit.log import read_records
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError
from eneros_sim.llm.recording import Call
from eneros_sim.report.writer import write_reports
from eneros_sim.runs.agent_spec import AgentSpec
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Hooks, Job
from eneros_sim.runs.preflight import Problem, log_notes, prepare
from eneros_sim.runs.refereeing import Played, Spread, refereed
from eneros_sim.runs.result import EpisodeResult, blank_record
from eneros_sim.runs.spending import Spending
from eneros_sim.runs.storage import resume
from eneros_sim.runs.storage.access import writing
from eneros_sim.runs.storage.episode_files import Entry
from eneros_sim.runs.storage.folder import RunFolder
from eneros_sim.runs.storage.manifest import Manifest
from eneros_sim.runs.storage.reader import (
    EPISODES,
    SUITE,
    SUMMARY,
    TEMPLATE,
    TRANSCRIPTS,
    check_outside_runs,
    read_episodes,
    read_lines,
    read_transcripts,
)
from eneros_sim.runs.storage.suite_copy import check_file_names, copy_suite
from eneros_sim.scenario.suites import Suite, load_suite
from eneros_sim.scoring.gates import AuditCounts
from eneros_sim.scoring.records import EpisodeRecord, Transcript
from eneros_sim.scoring.summary import RefereeReport, Summary, summarise

Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many


class FinalSteps(NamedTuple):
    """What follows a run's episodes. Both take seconds, so a test of anything else may put its own in their place."""

    referee: Callable[[Iterator[Played], RunOptions, Spread], RefereeReport] = refereed
    write_reports: Callable[..., None] = write_reports


def no_progress(stage: str, done: int, total: int) -> None:
    pass


def chosen_suite(source: str | Path, options: RunOptions) -> Suite:
    suite = load_suite(source).select(role=options.role, ids=options.scenario, limit=options.limit)
    for entry in suite.entries:
        check_names(entry)
    return suite


class OpenRun:
    """Making one changes nothing. Unless the run is `finished`: `open`, `add` each episode, `finish`, and `close`."""

    def __init__(
        self, spec: AgentSpec, suite: Suite, options: RunOptions, out: str | Path | None, progress: Progress
    ) -> None:
        self.spec, self.options, self.progress, self._suite = spec, options, progress, suite
        self._out, self._key = None if out is None else Path(out).expanduser(), audit_key()
        check_outside_runs("out", self._out or Path("runs"))
        check_file_names(suite)
        self._manifest, self._manifest_lock = Manifest.of(spec, suite, options, self._key), threading.Lock()
        self._earlier = resume.earlier_manifest(self._out, self._manifest) if self._out else None
        if self._earlier:
            self._manifest, doubts = resume.on_resume(self._earlier, self._manifest, spec)
            if doubts and not options.assume_same_agent:
                raise InputError(
                    f"out: {self._out} may hold a different run, since the agent cannot be shown to be unchanged "
                    f"({doubts[0]}); choose another folder or, if it does play as before, add {resume.ASSUME_OPTION}"
                )
        self.total = len(suite) * options.repeats
        self.finished = self._out if self._out and self._earlier and resume.is_finished(self._out, self._key) else None
        self.spending, self._closed = Spending(options), False
        self.lost: dict[int, str] = {}  # why, by each episode's place in the run
        self.write_error: InputError | None = None  # from within an episode, for the runner to raise

    def open(self) -> None:
        """All that can be wrong with the input shows here, before the folder is touched."""
        if self.options.meaning:
            from eneros_sim.scoring.meaning import load_model

            load_model()
        log_notes(entry.grid_source for entry in self._suite.entries)
        self._problems: list[Problem] = []
        for entry in self._suite.entries:
            self.progress("Preflight", len(self._problems), len(self._suite))
            self._problems.append(prepare(entry, self.options.engine))
        self._try_template()
        self._manifest = resume.on_reading(self._manifest, self.spec.files.read_so_far())[0]
        with writing(self._out or Path("runs")):
            self.folder = RunFolder(self._out, self._earlier, self._manifest, self._key, self.spending)
            try:
                self._copy_inputs()
            except BaseException:
                self.close()
                raise

    def job(self, index: int) -> Job:
        repeat, at = divmod(index, len(self._problems))
        return Job(self._problems[at], repeat, self.options)

    def hooks(self, index: int) -> Hooks:
        recorded, _ = self.folder.pending.read(index)
        return Hooks(recorded, partial(self._keep_call, index), self.spending.proceed, self._note_files)

    def add(self, index: int, result: EpisodeResult) -> None:
        with writing(self.folder.path):
            self.folder.add(index, Entry.played(result))

    def finish(self, spread: Spread, steps: FinalSteps) -> Summary:
        path = self.folder.path
        with writing(path):
            self.folder.file_the_rest(self.total, self._lost_record)
        referee = steps.referee(self._played(), self.options, spread)
        episodes, trail = read_lines(path / EPISODES, EpisodeRecord), AuditCounts.of(read_records(path))
        summary = summarise(self._manifest.setup, episodes, trail, referee, self.options.thresholds)
        if summary.tokens.input is not None or summary.tokens.output is not None:
            summary.money = self.options.money(summary.tokens.input or 0, summary.tokens.output or 0)
        with writing(path):
            (path / SUMMARY).write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
            suite = load_suite(path / SUITE)
            steps.write_reports(path, summary, partial(read_episodes, path), read_transcripts(path), suite)
            self.folder.filed.log.seal()
        return summary

    def close(self) -> None:
        self.spending.halt("the run has ended")
        with self._manifest_lock:
            self._closed = True
        self.folder.close()

    def _keep_call(self, index: int, at: int, call: Call) -> None:
        self.spending.note_call(index, call)
        with self._writing_in_episode():
            self.folder.pending.add_call(index, at, call)

    def _note_files(self, files: Fingerprints) -> None:
        """Records what the agent has read. Raises `Stopped` if it is not what the run has played so far."""
        with self._manifest_lock:
            manifest, doubts = resume.on_reading(self._manifest, files)
            if doubts and not self.options.assume_same_agent:
                self.spending.stop(doubts[0])
            if self._closed:  # the folder may be another process's by now
                self.spending.stop("the run has ended")
            if manifest != self._manifest:
                with self._writing_in_episode():
                    self.folder.write_manifest(manifest)
                self._manifest = manifest

    @contextmanager
    def _writing_in_episode(self) -> Iterator[None]:
        try:
            with writing(self.folder.path):
                yield
        except InputError as error:  # raised from here, it would count against the agent
            self.write_error = error
            self.spending.stop(str(error))

    def _try_template(self) -> None:
        if harness := self.spec.harness:
            with self.spec.files.templates.in_use():
                for problem in {problem.scenario.role: problem for problem in self._problems}.values():
                    Job(problem, 0, self.options).session().situation().to_prompt(harness.template)

    def _copy_inputs(self) -> None:
        copy_suite(self._suite, self.folder.path / SUITE)
        if (harness := self.spec.harness) and harness.template:
            (self.folder.path / TEMPLATE).write_bytes(self.spec.files.templates.contents[harness.template] or b"")

    def _lost_record(self, index: int) -> EpisodeRecord:
        job, why = self.job(index), self.lost.get(index) or f"not played: {self.spending.halted}"
        return blank_record(job.problem.scenario, job.repeat).model_copy(update={"error": why})

    def _played(self) -> Iterator[Played]:
        problems = {problem.scenario.id: problem for problem in self._problems}
        if self.options.referee == "sample":
            self.progress("Referee", 0, 1)
        for done, each in enumerate(read_lines(self.folder.path / TRANSCRIPTS, Transcript)):
            if self.options.referee == "all":
                self.progress("Referee", done, self.total)
            yield Job(problems[each.scenario], each.repeat, self.options), each
