"""A run folder while it is written, which only the process that started the run does."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from eneros_sim.errors import InputError
from eneros_sim.runs.spending import Spending
from eneros_sim.runs.storage.access import lock
from eneros_sim.runs.storage.episode_files import Entry, EpisodeFiles
from eneros_sim.runs.storage.manifest import Manifest
from eneros_sim.runs.storage.pending import PendingWork
from eneros_sim.runs.storage.reader import MANIFEST, MANIFEST_DRAFT, OWN_FILES, PROGRESS, REPORTS, SUITE, SUMMARY
from eneros_sim.runs.storage.resume import earlier_manifest, is_finished
from eneros_sim.scoring.records import EpisodeRecord


def _fresh_folder() -> Path:
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        path = Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}" + (f"-{number}" if number > 1 else ""))
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


class RunFolder:
    """Takes episodes in any order, and files them in the suite's."""

    def __init__(
        self, out: Path | None, earlier: Manifest | None, manifest: Manifest, key: bytes, spending: Spending
    ) -> None:
        self._made = out is None or not out.exists()
        self.path = path = out or _fresh_folder()
        path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(lock(path))
            if earlier_manifest(path, manifest) != earlier or is_finished(path, key):
                raise InputError(f"out: another process has just played in {path}; repeat the command")
            self._take_up(manifest, key, spending)
            self._unlock = stack.pop_all().close

    def write_manifest(self, manifest: Manifest) -> None:
        (self.path / MANIFEST_DRAFT).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (self.path / MANIFEST_DRAFT).replace(self.path / MANIFEST)

    def _take_up(self, manifest: Manifest, key: bytes, spending: Spending) -> None:
        self.write_manifest(manifest)
        self.filed = EpisodeFiles(self.path, key, manifest.digest(), spending.note_episode)
        self.pending = PendingWork(self.path / PROGRESS, key, manifest.digest())
        for name in (SUMMARY, *REPORTS):
            (self.path / name).unlink(missing_ok=True)
        self._waiting: set[int] = set()
        for index in self.pending.indices():
            if index < self.filed.count:
                self.pending.drop(index)
                continue
            calls, entry = self.pending.read(index)
            for call in calls:
                spending.note_call(index, call)
            if entry:
                spending.note_episode(index, entry.tokens)
                self._waiting.add(index)
        self._file_waiting()

    @property
    def done(self) -> int:
        return self.filed.count + len(self._waiting)

    @property
    def holds_work(self) -> bool:
        return bool(self.filed.count or self.pending.indices())

    def lacks(self, total: int) -> Iterator[int]:
        first, waiting = self.filed.count, set(self._waiting)
        return (index for index in range(first, total) if index not in waiting)

    def add(self, index: int, entry: Entry) -> None:
        if index == self.filed.count:
            self.filed.append(entry)
            self.pending.drop(index)
            self._file_waiting()
        else:
            self.pending.add_entry(index, entry)
            self._waiting.add(index)

    def file_the_rest(self, total: int, lost: Callable[[int], EpisodeRecord]) -> None:
        """What follows a lost episode stays pending too: a resume cuts the files there, to play it in turn."""
        for index in self.pending.indices():
            if index < self.filed.count:  # a cluster's word of a call may arrive after its episode
                self.pending.drop(index)
        for index in range(self.filed.count, total):
            self.filed.append(self._waiting_entry(index) if index in self._waiting else Entry.lost(lost(index)))
        self.pending.close()

    def close(self) -> None:
        """A run that stops with nothing played or paid for leaves nothing, so that a mended command may follow it."""
        self.pending.close()
        with suppress(OSError):  # on a full disk, what is left in its buffer
            self.filed.log.close()
        empty = not self.holds_work
        if empty:
            shutil.rmtree(self.path / SUITE, ignore_errors=True)
            for name in OWN_FILES:
                (self.path / name).unlink(missing_ok=True)
        self._unlock()
        if empty and self._made:
            with suppress(OSError):
                self.path.rmdir()

    def _file_waiting(self) -> None:
        while (index := self.filed.count) in self._waiting:
            self.filed.append(self._waiting_entry(index))
            self._waiting.remove(index)
            self.pending.drop(index)

    def _waiting_entry(self, index: int) -> Entry:
        if (entry := self.pending.read(index)[1]) is None:
            raise InputError(f"{self.path / PROGRESS} was changed during the run; repeat the command to resume it")
        return entry
