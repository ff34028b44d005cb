"""The files of a run that grow by an episode at a time, in the suite's order."""

import json
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from eneros_sim.audit.log import AuditLog
from eneros_sim.report.markdown import failure_dump
from eneros_sim.runs.result import EpisodeResult
from eneros_sim.runs.storage.reader import CALLS, EPISODES, FAILURES, TRANSCRIPTS, StoredCall
from eneros_sim.runs.storage.resume import text_digest, whole_episodes
from eneros_sim.safety.actions import Usage
from eneros_sim.scoring.records import EpisodeRecord

_IN_THE_CHAIN = {"scenario", "repeat", "score", "resolved", "secured", "semantic_passed", "passed", "error", "tokens"}


class Entry(NamedTuple):
    """An episode as it is stored: text to add to each file, and records for the audit log."""

    texts: dict[str, str]
    audit_records: list[dict[str, Any]]
    outcome: dict[str, Any]

    @classmethod
    def played(cls, result: EpisodeResult) -> "Entry":
        record = result.record
        calls = (StoredCall(scenario=record.scenario, repeat=record.repeat, **dict(call)) for call in result.calls)
        texts = {
            CALLS: "".join(json.dumps(call.model_dump(mode="json")) + "\n" for call in calls),
            TRANSCRIPTS: result.transcript.model_dump_json() + "\n",
        }
        if not record.passed:
            texts[f"{FAILURES}/{record.scenario}.{record.repeat}.md"] = failure_dump(record, result.transcript)
        line = cls.lost(record)
        return cls(texts | line.texts, result.audit_records, line.outcome)

    @classmethod
    def lost(cls, record: EpisodeRecord) -> "Entry":
        outcome = record.model_dump(mode="json", include=_IN_THE_CHAIN)
        return cls({EPISODES: record.model_dump_json() + "\n"}, [], outcome)

    @property
    def tokens(self) -> Usage:
        return Usage(**self.outcome["tokens"])


class EpisodeFiles:
    """An episode counts as written once its `result` record is in the chain. That record signs its text in each file.

    Opening keeps the episodes up to the first that is torn or was lost, and cuts off the rest.
    """

    def __init__(self, folder: Path, key: bytes, setup: str, on_kept: Callable[[int, Usage], None]) -> None:
        self._folder, self._setup = folder, setup
        self.count, records, sizes = 0, 0, Counter[str]()
        for number, result in whole_episodes(folder, setup, sizes):
            on_kept(self.count, Usage(**result["tokens"]))
            self.count, records = self.count + 1, number
        self.log = AuditLog(folder, key, records)
        self._cut_to(sizes)

    def append(self, entry: Entry) -> None:
        files = {}
        for name, text in entry.texts.items():
            if content := text.encode(errors="replace"):
                (self._folder / name).parent.mkdir(exist_ok=True)
                with (self._folder / name).open("ab") as file:
                    file.write(content)
                files[name] = len(content), text_digest(content)
        self.log.append(
            [*entry.audit_records, {"kind": "result", **entry.outcome, "setup": self._setup, "files": files}]
        )
        self.count += 1

    def _cut_to(self, sizes: Counter[str]) -> None:
        for name in (EPISODES, TRANSCRIPTS, CALLS):
            with (self._folder / name).open("ab") as file:
                file.truncate(sizes[name])
        for dump in self._folder.glob(f"{FAILURES}/*.*[0-9].md"):
            if size := sizes[f"{FAILURES}/{dump.name}"]:
                os.truncate(dump, size)
            else:
                dump.unlink()
