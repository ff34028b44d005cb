"""The run folder. Only the parent process writes it."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

from eneros_sim.errors import InputError
from eneros_sim.report.markdown import failure_dump, run_report
from eneros_sim.runs.audit import AuditLog, audit_key
from eneros_sim.runs.result import EpisodeResult
from eneros_sim.scoring.records import EpisodeRecord
from eneros_sim.scoring.summary import Summary


def claim_folder(out: Path | None) -> Path:
    """`out`, if it is new or empty; with none, a fresh folder under `runs`."""
    try:
        if out is None:
            return next(_fresh_folders())
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"out: cannot make the folder {error.filename}: {error.strerror}") from None
    if any(out.iterdir()):
        raise InputError(f"out: {out} is not empty, and a run never overwrites anything; choose another folder")
    return out


def _fresh_folders() -> Iterator[Path]:
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        path = Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}" + (f"-{number}" if number > 1 else ""))
        try:
            path.mkdir()
        except FileExistsError:
            continue
        yield path


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: list[EpisodeRecord] = []
        self._audit = AuditLog(path, audit_key())

    def add(self, result: EpisodeResult) -> None:
        record = result.record
        self._audit.append(result.trail)
        for call in result.calls:
            line = {"scenario": record.scenario, "repeat": record.repeat, **call.model_dump(mode="json")}
            self._append("calls.jsonl", json.dumps(line))
        self._append("transcripts.jsonl", result.transcript.model_dump_json())
        if not record.passed:
            dump = self.path / "failures" / f"{record.scenario}.{record.repeat}.md"
            dump.parent.mkdir(exist_ok=True)
            dump.write_text(failure_dump(record, result.transcript), encoding="utf-8")
        self._append("episodes.jsonl", record.model_dump_json())
        self.records.append(record)

    def finish(self, summary: Summary) -> None:
        (self.path / "summary.json").write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (self.path / "report.md").write_text(run_report(summary, self.records), encoding="utf-8")
        self._audit.seal()

    def close(self) -> None:
        self._audit.close()

    def _append(self, name: str, line: str) -> None:
        with (self.path / name).open("a", encoding="utf-8") as file:
            file.write(line + "\n")
