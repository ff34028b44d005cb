"""Reading a run folder back, wherever it has been copied to."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from eneros_sim.audit.chain import LOG_NAME
from eneros_sim.errors import InputError, first_problem, shown
from eneros_sim.llm.recording import Call
from eneros_sim.report.writer import MARKDOWN, PAGE
from eneros_sim.scoring.records import EpisodeRecord, Transcript
from eneros_sim.scoring.summary import Summary

FORMAT = 1
SUMMARY, EPISODES, TRANSCRIPTS, SUITE = "summary.json", "episodes.jsonl", "transcripts.jsonl", "suite"
MANIFEST, CALLS, TEMPLATE, FAILURES, PROGRESS = "run.json", "calls.jsonl", "template.jinja", "failures", "progress"
MANIFEST_DRAFT = f"{MANIFEST}.part"
REPORTS = (MARKDOWN, PAGE)
OWN_FILES = (SUMMARY, *REPORTS, EPISODES, TRANSCRIPTS, CALLS, TEMPLATE, LOG_NAME, MANIFEST)

_Model = TypeVar("_Model", bound=BaseModel)


class StoredCall(Call):
    """A line of `calls.jsonl`."""

    scenario: str
    repeat: int


def check_outside_runs(option: str, path: Path) -> None:
    """Raises `InputError` for a path in a run folder, where anything added would break the audit."""
    for folder in path.expanduser().resolve().parents:
        if os.path.lexists(folder / LOG_NAME) and os.path.lexists(folder / MANIFEST):
            raise InputError(
                f"{option}: {path} is in the run folder {folder}, and would break its audit; go outside it"
            )


def read_summary(folder: Path) -> Summary:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}; give the folder that `run` wrote")
    if not (folder / SUMMARY).exists():
        if (folder / MANIFEST).exists():
            raise InputError(f"{folder} holds a run that has not finished; repeat its command to resume it")
        inner = max(folder.glob(f"*/{MANIFEST}"), default=None)
        advice = f"give one of the runs in it, such as {inner.parent}" if inner else "give the folder that `run` wrote"
        raise InputError(f"{folder} is not a run folder: it has no {SUMMARY}; {advice}")
    return read_document(folder / SUMMARY, Summary)


def read_episodes(folder: Path) -> Iterator[EpisodeRecord]:
    read_summary(folder)
    return read_lines(folder / EPISODES, EpisodeRecord)


def read_transcripts(folder: Path) -> Iterator[Transcript]:
    """In the order of the episodes. One that was lost has no transcript."""
    read_summary(folder)
    return read_lines(folder / TRANSCRIPTS, Transcript)


def read_calls(folder: Path) -> Iterator[StoredCall]:
    read_summary(folder)
    return read_lines(folder / CALLS, StoredCall)


def read_document(path: Path, model: type[_Model]) -> _Model:
    """A JSON file that states its format."""
    try:
        content = from_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    if (found := content.get("format") if isinstance(content, dict) else None) != FORMAT:
        advice = "upgrade eneros-sim" if isinstance(found, int) and found > FORMAT else "`run` did not write this file"
        raise InputError(f"{path}: format: this release reads format {FORMAT}, found {shown(found)}; {advice}")
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None


def read_lines(path: Path, model: type[_Model]) -> Iterator[_Model]:

    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                try:
                    yield model.model_validate_json(line)
                except ValidationError as error:
                    raise InputError(f"{path}: line {number}: {first_problem(error)}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
