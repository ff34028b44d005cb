"""One sitting of a run: from its folder being opened to its being sealed, or left for a resume."""

import shutil
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.audit.log import audit_key, read_records
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError
from eneros_sim.report.writer import write_reports
from eneros_sim.runs.agent_spec import AgentSpec
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job
from eneros_sim.runs.preflight import Problem, log_notes, prepare
from eneros_sim.runs.refereeing import Spread, one_by_one, refereed
from eneros_sim.runs.result import EpisodeResult, blank_record
from eneros_sim.runs.spending import Spending, Stopped
from eneros_sim.runs.storage import resume as same_agent
from eneros_sim.runs.storage.episode_files import Entry
from eneros_sim.runs.storage.folder import RunFolder, earlier_manifest, is_finished, writing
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
        self._manifest, self._planning = Manifest.of(spec, suite, options, self._key), threading.Lock()
        self._earlier = earlier_manifest(self._out, self._manifest) if self._out else None
        if self._earlier:
            self._manifest, doubts = same_agent.on_resume(self._earlier, self._manifest, spec)
            if doubts and not options.assume_same_agent:
                raise InputError(
                    f"out: {self._out} may hold a different run, since the agent cannot be shown to be unchanged "
                    f"({doubts[0]}); choose another folder or, if it does play as before, add {same_agent.OPTION}"
                )
        self.total = len(suite) * options.repeats
        self.finished = self._out if self._out and self._earlier and is_finished(self._out, self._key) else None
        self.spending, self._closed = Spending(options), False
        self.lost: dict[int, str] = {}  # why, by each episode's place in the run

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
        self._manifest = same_agent.on_reading(self._manifest, self.spec.files.read_so_far())[0]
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

    def note_files(self, files: Fingerprints) -> None:
        """Records what the agent has read. Raises `Stopped` if it is not what the run has played so far."""
        with self._planning:
            manifest, doubts = same_agent.on_reading(self._manifest, files)
            if doubts and not self.options.assume_same_agent:
                self.spending.halt(doubts[0])
                raise Stopped(doubts[0])
            if self._closed:  # the folder may be another process's by now
                raise Stopped("the run has ended")
            if manifest != self._manifest:
                with writing(self.folder.path):
                    self.folder.write_manifest(manifest)
                self._manifest = manifest

    def add(self, index: int, result: EpisodeResult) -> None:
        with writing(self.folder.path):
            self.folder.add(index, Entry.played(result))

    def finish(self, spread: Spread = one_by_one) -> Summary:
        path = self.folder.path
        with writing(path):
            self.folder.file_the_rest(self.total, self._lost_record)
        referee = self._refereed(spread)
        episodes, trail = read_lines(path / EPISODES, EpisodeRecord), AuditCounts.of(read_records(path))
        summary = summarise(self._manifest.setup, episodes, trail, referee, self.options.thresholds)
        if summary.tokens.input is not None or summary.tokens.output is not None:
            summary.money = self.options.money(summary.tokens.input or 0, summary.tokens.output or 0)
        with writing(path):
            (path / SUMMARY).write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
            write_reports(path, summary, partial(read_episodes, path), read_transcripts(path), load_suite(path / SUITE))
            self.folder.seal()
        return summary

    def close(self) -> None:
        self.spending.halt("the run has ended")
        with self._planning:
            self._closed = True
        self.folder.close()

    def _try_template(self) -> None:
        if harness := self.spec.harness:
            with self.spec.files.templates.in_use():
                for problem in {problem.scenario.role: problem for problem in self._problems}.values():
                    Job(problem, 0, self.options).session().situation().to_prompt(harness.template)

    def _copy_inputs(self) -> None:
        copy = self.folder.path / SUITE
        # A resume may be given the folder's own copy as its suite.
        if not any(entry.path.resolve().is_relative_to(copy.resolve()) for entry in self._suite.entries):
            shutil.rmtree(copy, ignore_errors=True)
            copy_suite(self._suite, copy)
        if (harness := self.spec.harness) and harness.template:
            (self.folder.path / TEMPLATE).write_bytes(self.spec.files.templates.contents[harness.template] or b"")

    def _lost_record(self, index: int) -> EpisodeRecord:
        job, why = self.job(index), self.lost.get(index) or f"not played: {self.spending.halted}"
        return blank_record(job.problem.scenario, job.repeat).model_copy(update={"error": why})

    def _refereed(self, spread: Spread) -> RefereeReport:
        options, problems = self.options, {problem.scenario.id: problem for problem in self._problems}
        everything = options.referee == "all"

        def played() -> Iterator[tuple[Job, Transcript]]:
            for done, each in enumerate(read_lines(self.folder.path / TRANSCRIPTS, Transcript)):
                if everything:
                    self.progress("Referee", done, self.total)
                yield Job(problems[each.scenario], each.repeat, options), each

        if not everything:
            self.progress("Referee", 0, 1)
        return refereed(played(), options.engine, options.seed, spread if everything else None)
