"""Work that is paid for but not yet filed: calls of episodes under way, and episodes done out of turn."""

import hmac
import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from eneros_sim.llm.recording import Call
from eneros_sim.runs.storage.episode_files import Entry

_MAC_BYTES = 64


class PendingWork:
    """A file of signed lines for each episode, by its place in the run. A line that is torn or edited is cut off."""

    def __init__(self, folder: Path, key: bytes, setup: str) -> None:
        self._folder, self._key, self._setup = folder, key, setup
        self._lock = threading.Lock()
        self._closed = False

    def indices(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.log") if path.stem.isdecimal())

    def add_call(self, index: int, at: int, call: Call) -> None:
        self._add(index, {"at": at, "call": call.model_dump(mode="json")})

    def add_entry(self, index: int, entry: Entry) -> None:
        self._add(index, {"entry": entry})

    def read(self, index: int) -> tuple[list[Call], Entry | None]:
        calls: list[Call] = []
        entry = None
        with self._lock, suppress(FileNotFoundError), self._path(index).open("r+b") as file:
            whole = 0
            for line in file:
                if not hmac.compare_digest(line[:_MAC_BYTES], self._mac(index, line[_MAC_BYTES:])):
                    file.truncate(whole)
                    break
                whole += len(line)
                content = json.loads(line[_MAC_BYTES:])
                if "entry" in content:
                    entry = Entry(*content["entry"])
                else:  # where a later try took another course, its calls replace the rest
                    calls[content["at"] :] = [Call.model_validate(content["call"])]
        return calls, entry

    def drop(self, index: int) -> None:
        with self._lock:
            self._path(index).unlink(missing_ok=True)

    def close(self) -> None:
        """A call that returns after this is not stored: the folder may be sealed, or another process's."""
        with self._lock, suppress(OSError):
            self._closed = True
            self._folder.rmdir()  # only if it is empty

    def _add(self, index: int, content: dict[str, Any]) -> None:
        body = f" {json.dumps(content)}\n".encode()
        with self._lock:
            if not self._closed:
                self._folder.mkdir(exist_ok=True)
                with self._path(index).open("ab") as file:
                    file.write(self._mac(index, body) + body)

    def _path(self, index: int) -> Path:
        return self._folder / f"{index}.log"

    def _mac(self, index: int, body: bytes) -> bytes:
        return hmac.digest(self._key, f"spool {self._setup} {index}".encode() + body, "sha256").hex().encode()
