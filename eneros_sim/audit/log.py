"""The audit log of a run: an HMAC chain of JSON lines, sealed together with the run's other files."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from eneros_sim.audit.chain import FORMAT, LOG_NAME, Link, Part, authentic, file_digests, key_id, lines, sign
from eneros_sim.audit.key import key_file
from eneros_sim.errors import InputError


class AuditLog:
    """Writes audit.jsonl. Only `seal`, and not `close`, says that the run finished."""

    def __init__(self, folder: Path, key: bytes, keep_records: int | None = None) -> None:
        """A new log; or one that goes on after its first `keep_records`, which must be intact, and loses the rest."""
        if key_file().exists() and key_file().resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{folder} holds the audit key, {key_file()}; choose another folder for the run")
        self._folder, self._key, path = folder, key, folder / LOG_NAME
        try:
            self._file = path.open("x+b") if keep_records is None else path.open("a+b")
        except FileExistsError:
            raise InputError(f"{path} already exists; choose another folder") from None
        try:
            self._file.seek(0)
            last = _last_kept(self._file, path, key, keep_records or 0)
        except InputError:
            self.close()
            raise
        self._file.truncate(self._file.tell() if last else 0)
        self._last = last or self._start()

    def append(self, records: Iterable[dict[str, Any]]) -> None:
        for record in records:
            self._write("record", record)
        self._file.flush()

    def seal(self) -> None:
        """End the chain with the digest of every other file. Call it when all of them are written and flushed."""
        self._write("seal", {"files": file_digests(self._folder)})
        self._file.flush()
        os.fsync(self._file.fileno())
        self.close()

    def close(self) -> None:
        self._file.close()

    def _start(self) -> Link:
        # The random name keeps the records of two runs apart, even where they share a key and a seed.
        start = {"format": FORMAT, "key_id": key_id(self._key)}
        link = sign(self._key, 0, "start", start, run=secrets.token_hex(8), prev="0" * 32)
        self._file.write(link.line)
        self._file.flush()
        return link

    def _write(self, part: Part, content: dict[str, Any]) -> None:
        link = sign(self._key, self._last.n + 1, part, content, self._last.run, self._last.mac)
        self._file.write(link.line)
        self._last = link


def read_records(folder: Path) -> Iterator[dict[str, Any]]:
    """The records as appended, unverified. A last line that a crash tore is left out."""
    path = folder / LOG_NAME
    with path.open("rb") as file:
        for number, line in enumerate(lines(file), start=1):
            if not line.endswith(b"\n"):
                return
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                entry = None
            if not isinstance(entry, dict):
                raise InputError(f"{path}: line {number} is no audit record; run `eneros-sim audit` on the folder")
            if "record" in entry:
                yield entry["record"]


def _last_kept(file: BinaryIO, path: Path, key: bytes, keep_records: int) -> Link | None:
    """Read up to the last record to keep. None where the run died before its first line was whole."""
    stored = lines(file)
    first = next(stored, b"")
    if not first.endswith(b"\n") and keep_records == 0:
        return None
    last = authentic(key, first)
    if last is None and b'"key_id"' in first and key_id(key).encode() not in first:
        raise InputError(f"{path} was signed with another key; set ENEROS_AUDIT_KEY to the key that began the run")
    if last is None or last.part != "start":
        raise InputError(f"{path}: line 1 is damaged, so the run cannot go on; start it anew in another folder")
    for line in islice(stored, keep_records):
        link = authentic(key, line)
        if link is None or link.part != "record" or not link.follows(last):
            break
        last = link
    if last.n < keep_records:
        raise InputError(
            f"{path}: record {last.n + 1} of {keep_records} (line {last.n + 2}) is damaged or missing, "
            "so the run cannot go on; start it anew in another folder"
        )
    return last
