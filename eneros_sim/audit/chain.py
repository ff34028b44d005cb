"""The stored form of the audit log: signed lines, and the digests of a run's other files."""

import hashlib
import hmac
import json
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

from eneros_sim.errors import InputError

LOG_NAME = "audit.jsonl"
LOCK_NAME = ".lock"
FORMAT = 1
LONGEST_LINE_BYTES = 64 * 2**20

Part = Literal["start", "record", "seal"]

_FRONT = re.compile(rb'\{"n":(\d{1,15}),"(start|record|seal)":')
_BACK = re.compile(rb',"run":"(\w{16})","prev":"(\w{32})","mac":"(\w{32})"\}\n')
_BACK_BYTES = len(b',"run":"","prev":"","mac":""}\n') + 16 + 32 + 32
_UNSIGNED_BYTES = len(b',"mac":""}\n') + 32
_FILE_MANAGER_LITTER = re.compile(r"\.DS_Store|\._.*|\.directory|Thumbs\.db|[Dd]esktop\.ini")


@dataclass(frozen=True)
class Link:
    """A line whose signature holds. The start is number 0, records count from 1, and the seal comes last."""

    n: int
    part: str
    run: str
    prev: str
    mac: str
    line: bytes

    @property
    def content(self) -> Any:
        return json.loads(self.line)[self.part]

    def follows(self, other: "Link") -> bool:
        return (self.n, self.run, self.prev) == (other.n + 1, other.run, other.mac)


def key_id(key: bytes) -> str:
    """Names a key without giving it away."""
    return _mac(key, b"key id")[:16]


def sign(key: bytes, n: int, part: Part, content: dict[str, Any], run: str, prev: str) -> Link:
    body = _strict_json({"n": n, part: content, "run": run, "prev": prev}).encode()[:-1]
    if len(body) + _UNSIGNED_BYTES > LONGEST_LINE_BYTES:
        raise InputError(f"{LOG_NAME}: record {n} is over the limit of {LONGEST_LINE_BYTES // 2**20} MB")
    mac = _mac(key, body)
    return Link(n, part, run, prev, mac, body + f',"mac":"{mac}"}}\n'.encode())


def authentic(key: bytes, line: bytes) -> Link | None:
    """The line's place in its chain, if this key signed these very bytes. Nothing unsigned is parsed."""
    front, back = _FRONT.match(line), _BACK.fullmatch(line[-_BACK_BYTES:])
    if not front or not back:
        return None
    run, prev, mac = (field.decode() for field in back.groups())
    if not hmac.compare_digest(mac, _mac(key, line[:-_UNSIGNED_BYTES])):
        return None
    link = Link(int(front[1]), front[2].decode(), run, prev, mac, line)
    if link.part == "start" and (found := link.content["format"]) > FORMAT:
        raise InputError(f"{LOG_NAME}: format {found} is newer than this version reads ({FORMAT}); upgrade eneros-sim")
    return link


def lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.readline(LONGEST_LINE_BYTES), b"")


def file_digests(folder: Path) -> dict[str, str]:
    """The SHA-256 of every file but the log, by its path within the folder."""
    return {
        path.relative_to(folder).as_posix(): _digest(path)
        for path in sorted(folder.rglob("*"))
        if (path.is_symlink() or not path.is_dir()) and path != folder / LOG_NAME and not is_litter(path)
    }


def sealed_files(folder: Path) -> dict[str, str] | None:
    """The names and digests in the log's seal, unverified. None if it has no seal."""
    with (folder / LOG_NAME).open("rb") as file:
        last = b"".join(deque(lines(file), maxlen=1))
    try:
        return dict(json.loads(last)["seal"]["files"])
    except (ValueError, LookupError, TypeError):
        return None


def is_litter(path: Path) -> bool:
    """What file managers leave, and a run's own lock, which is empty."""
    if path.name == LOCK_NAME:
        return path.is_file() and not path.stat().st_size
    return bool(_FILE_MANAGER_LITTER.fullmatch(path.name))


def _digest(path: Path) -> str:
    # A link may lead out of the folder, and a pipe may never end.
    if path.is_symlink() or not path.is_file():
        return "not a plain file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _mac(key: bytes, body: bytes) -> str:
    return hmac.digest(key, body, "sha256").hex()[:32]


def _strict_json(value: dict[str, Any]) -> str:
    """JSON has no NaN or Infinity, but an agent may propose them: they are written as text."""
    try:
        return json.dumps(value, separators=(",", ":"), allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=str), separators=(",", ":"))
