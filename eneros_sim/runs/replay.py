"""`replay`: a run folder's scores, worked out again from what the folder recorded."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from eneros_sim.errors import shown
from eneros_sim.grid.io.sources import is_shipped
from eneros_sim.llm.recording import Call, ReplayMismatch
from eneros_sim.runs.open_run import Progress, no_progress
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job
from eneros_sim.runs.playback import play_back
from eneros_sim.runs.preflight import Problem, prepare
from eneros_sim.runs.result import result_of
from eneros_sim.runs.storage.reader import SUITE, read_calls, read_episodes, read_summary, read_transcripts
from eneros_sim.scenario.suites import load_suite
from eneros_sim.scoring.records import EpisodeRecord, compact_records
from eneros_sim.scoring.score import version_difference
from eneros_sim.scoring.summary import Summary, results_of

_COUNTS = ("resolved", "secured", "semantic_passed", "passed")
_TOLERANCE = 1e-6  # another processor rounds differently


def replay(folder: Path, progress: Progress = no_progress) -> Summary:
    """The summary, if every episode and the totals come out as recorded. Else raises `ReplayMismatch`."""
    summary = read_summary(folder)
    try:
        totals = results_of(compact_records(_replayed(folder, summary, progress)))
        _compare("summary.json", summary, totals, ("episodes", "errors", *_COUNTS))
        _compare("summary.json: score", summary.score, totals.score, ("mean", "low", "high"))
    except ReplayMismatch as mismatch:
        if difference := version_difference(summary.scoring_version):
            raise ReplayMismatch(f"{difference}, whose prompts and rules differ. First, {mismatch}") from None
        raise
    return summary


def _replayed(folder: Path, summary: Summary, progress: Progress) -> Iterator[EpisodeRecord]:
    options = RunOptions.checked(**summary.model_dump(include={"seed", "budget", "gateway", "engine"}))
    suite = load_suite(folder / SUITE)
    entries = {entry.scenario.id: entry for entry in suite.entries}
    problems: dict[str, Problem] = {}
    transcripts, calls, order = read_transcripts(folder), read_calls(folder), []
    for done, record in enumerate(read_episodes(folder)):
        progress("Replay", done, summary.episodes)
        where = f"{record.scenario}, repeat {record.repeat}"
        if record.repeat == 0:
            order.append(record.scenario)
        if record.scenario not in entries:
            raise ReplayMismatch(f"{where}: the folder's suite lacks this scenario")
        if done // len(entries) != record.repeat or order[done % len(entries) :][:1] != [record.scenario]:
            raise ReplayMismatch(f"{where}: line {done + 1} of episodes.jsonl is out of turn")
        if record.error is not None:
            yield record
            continue
        transcript = next(transcripts, None)
        if transcript is None or (transcript.scenario, transcript.repeat) != (record.scenario, record.repeat):
            raise ReplayMismatch(f"{where}: its transcript is missing")
        if record.scenario not in problems:
            problems[record.scenario] = prepare(entries[record.scenario], options.engine)
        job = Job(problems[record.scenario], record.repeat, options)
        own: list[Call] = [*islice(calls, sum(turn.calls for turn in transcript.turns))]
        try:
            session, efforts = play_back(job, transcript, summary, own)
        except ReplayMismatch as mismatch:
            raise ReplayMismatch(f"{where}: {mismatch}") from None
        again = result_of(job.problem, job.repeat, options, session, efforts, {}).record
        _compare(where, record, again, ("score", "cost", *_COUNTS))
        yield again
    played = replace(suite, entries=tuple(entries[name] for name in order))
    # The copy of a scenario on a user's grid names that grid by another path, and so has another hash.
    if all(is_shipped(entry.grid_source) for entry in played.entries) and played.digest() != summary.suite_hash:
        raise ReplayMismatch(f"the folder's suite has the hash {played.digest()}, not {summary.suite_hash} as recorded")


def _compare(where: str, recorded: object, again: object, fields: tuple[str, ...]) -> None:
    for field in fields:
        then, now = getattr(recorded, field), getattr(again, field)
        if then != now and (None in (then, now) or not math.isclose(then, now, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)):
            raise ReplayMismatch(f"{where}: {field} is recorded as {shown(then)}, and comes out as {shown(now)}")
