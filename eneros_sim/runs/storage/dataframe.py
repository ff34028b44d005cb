"""Run folders as a pandas table, and that table as a CSV file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import pandas

from eneros_sim.errors import InputError, unknown
from eneros_sim.report.text import printable
from eneros_sim.runs.storage.reader import read_episodes, read_summary, read_transcripts

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def load_results(*folders: str | Path, per: Literal["episode", "decision"] = "episode") -> Any:
    """A DataFrame with one row for each episode, or for each decision with its prompt, reply and verdict.

    Nested fields become dotted columns, such as `cost_terms.severity`.
    """
    readers = {"episode": _episodes, "decision": _decisions}
    if per not in readers:
        raise InputError(f"per: {unknown('kind of row', str(per), readers)}")
    if not folders:
        raise InputError("give at least one run folder")
    rows = []
    for folder in (Path(each).expanduser() for each in folders):
        summary = read_summary(folder)
        run = {"run": str(folder), "agent": summary.agent, "suite": summary.suite}
        rows += [run | row for row in readers[per](folder)]
    return pandas.json_normalize(rows)


def as_csv(results: Any) -> bytes:
    """A spreadsheet runs a cell that starts as a formula does, so such text gets an apostrophe before it."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        return "'" * bool(_FORMULA.match(cell)) + printable(cell)

    return str(results.map(inert).to_csv(index=False)).encode("utf-8-sig")


def _episodes(folder: Path) -> Iterator[dict[str, Any]]:
    return (episode.model_dump() for episode in read_episodes(folder))


def _decisions(folder: Path) -> Iterator[dict[str, Any]]:
    for transcript in read_transcripts(folder):
        for turn in transcript.turns:
            yield {
                "scenario": transcript.scenario,
                "repeat": transcript.repeat,
                **turn.model_dump(exclude={"decision", "verdict", "usage"}),
                "rationale": turn.decision.rationale if turn.decision else None,
                "actions": turn.decision.model_dump_json(include={"actions"}) if turn.decision else None,
                "approved": turn.verdict.approved,
                "applied": turn.verdict.applied,
                "projection_distance": turn.verdict.projection_distance,
                "objections": turn.verdict.reason,
                "tokens": turn.usage.model_dump() if turn.usage else {},
            }
