"""The audit log of a run: an HMAC chain of JSON lines, sealed together with the run's other files."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Self

from eneros_sim.audit.chain import FORMAT, LOG_NAME, Link, Part, authentic, file_digests, key_id, lines, sign
from eneros_sim.audit.damage import Damage, verify
from eneros_sim.audit.key import audit_key, key_file
from eneros_sim.errors import InputError

__all__ = ["AuditLog", "Damage", "audit_key", "read_records", "verify"]


class AuditLog:
    """Writes audit.jsonl. Leaving the `with` block closes the log; only `seal` says that the run finished."""

    def __init__(self, folder: Path, key: bytes) -> None:
        try:
            self._open(folder, key, "xb")
        except FileExistsError:
            raise InputError(f"{folder / LOG_NAME} already exists; choose another folder") from None
        self._start()

    @classmethod
    def resume(cls, folder: Path, key: bytes, keep_records: int) -> Self:
        """Go on after the first `keep_records` records, which must be intact. Whatever follows them is cut off."""
        log = cls.__new__(cls)
        log._open(folder, key, "a+b")
        try:
            log._file.seek(0)
            last = _last_kept(log._file, folder / LOG_NAME, key, keep_records)
        except InputError:
            log.close()
            raise
        log._file.truncate(log._file.tell() if last else 0)
        if last:
            log._last = last
        else:
            log._start()
        return log

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def count(self) -> int:
        """The records so far, without the start and the seal."""
        return self._last.n - (self._last.part == "seal")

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

    def _open(self, folder: Path, key: bytes, mode: str) -> None:
        if key_file().exists() and key_file().resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{folder} holds the audit key, {key_file()}; choose another folder for the run")
        self._folder, self._key = folder, key
        self._file: BinaryIO = (folder / LOG_NAME).open(mode)  # type: ignore[assignment]

    def _start(self) -> None:
        # The random name keeps the records of two runs apart, even where they share a key and a seed.
        start = {"format": FORMAT, "key_id": key_id(self._key)}
        self._last: Link = sign(self._key, 0, "start", start, run=secrets.token_hex(8), prev="0" * 32)
        self._file.write(self._last.line)
        self._file.flush()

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
