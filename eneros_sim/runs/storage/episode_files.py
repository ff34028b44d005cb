"""The files of a run that grow by an episode at a time, in the suite's order, and how a stopped run takes them up."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from eneros_sim.audit.chain import LOG_NAME
from eneros_sim.audit.log import AuditLog, read_records
from eneros_sim.errors import InputError
from eneros_sim.report.markdown import failure_dump
from eneros_sim.runs.result import EpisodeResult
from eneros_sim.runs.storage.reader import CALLS, EPISODES, FAILURES, TRANSCRIPTS, StoredCall
from eneros_sim.safety.actions import Usage
from eneros_sim.scoring.records import EpisodeRecord

_IN_THE_CHAIN = {"scenario", "repeat", "score", "resolved", "secured", "semantic_passed", "passed", "error", "tokens"}


class Entry(NamedTuple):
    """An episode as it is stored: text to add to each file, and records for the audit log."""

    texts: dict[str, str]
    trail: list[dict[str, Any]]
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
        return cls(texts | line.texts, result.trail, line.outcome)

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
        for number, result in self._results():
            if result["error"] is not None or not self._is_whole(result, sizes):
                break
            sizes.update({name: size for name, (size, _) in result["files"].items()})
            on_kept(self.count, Usage(**result["tokens"]))
            self.count, records = self.count + 1, number
        self.log = AuditLog.resume(folder, key, records)
        self._cut_to(sizes)

    def append(self, entry: Entry) -> None:
        files = {}
        for name, text in entry.texts.items():
            if content := text.encode(errors="replace"):
                (self._folder / name).parent.mkdir(exist_ok=True)
                with (self._folder / name).open("ab") as file:
                    file.write(content)
                files[name] = len(content), _digest(content)
        self.log.append([*entry.trail, {"kind": "result", **entry.outcome, "setup": self._setup, "files": files}])
        self.count += 1

    def _results(self) -> Iterator[tuple[int, dict[str, Any]]]:
        if (self._folder / LOG_NAME).exists():
            numbered = enumerate(read_records(self._folder), start=1)
            yield from ((number, record) for number, record in numbered if record.get("kind") == "result")

    def _is_whole(self, result: dict[str, Any], offsets: Counter[str]) -> bool:
        """A power cut may leave a file short of the log. Any other difference is an edit."""
        if result["setup"] != self._setup:
            raise InputError(f"out: {self._folder} holds episodes of a different run; choose another folder")
        for name, (size, digest) in result["files"].items():
            path = self._folder / name
            if not path.is_file() or path.stat().st_size < offsets[name] + size:
                return False
            with path.open("rb") as file:
                file.seek(offsets[name])
                if _digest(file.read(size)) != digest:
                    raise InputError(
                        f"{path} was changed while the run was stopped (at {result['scenario']}, repeat "
                        f"{result['repeat']}), so the run cannot go on; start it anew in another folder"
                    )
        return True

    def _cut_to(self, sizes: Counter[str]) -> None:
        for name in (EPISODES, TRANSCRIPTS, CALLS):
            with (self._folder / name).open("ab") as file:
                file.truncate(sizes[name])
        for dump in self._folder.glob(f"{FAILURES}/*.*[0-9].md"):
            if size := sizes[f"{FAILURES}/{dump.name}"]:
                with dump.open("ab") as file:
                    file.truncate(size)
            else:
                dump.unlink()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
