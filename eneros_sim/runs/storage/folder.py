"""The run folder: who may write it, and when. Only the process that started the run does."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from eneros_sim.audit.chain import LOCK_NAME, LOG_NAME, is_litter
from eneros_sim.audit.log import verify
from eneros_sim.errors import InputError
from eneros_sim.llm.recording import Call
from eneros_sim.runs.spending import Spending
from eneros_sim.runs.storage.episode_files import Entry, EpisodeFiles
from eneros_sim.runs.storage.manifest import Manifest
from eneros_sim.runs.storage.pending import PendingWork
from eneros_sim.runs.storage.reader import (
    MANIFEST,
    OWN_FILES,
    PROGRESS,
    REPORTS,
    SUITE,
    SUMMARY,
    read_document,
    read_summary,
)
from eneros_sim.scoring.records import EpisodeRecord

_DRAFT = f"{MANIFEST}.part"


def earlier_manifest(path: Path, manifest: Manifest) -> Manifest | None:
    """Changes nothing. None for a new or empty folder. Raises `InputError` if it holds anything but this run."""
    with writing(path):
        if not path.exists() or all(file.name == _DRAFT or is_litter(file) for file in path.iterdir()):
            return None
    if not (path / MANIFEST).is_file():
        raise InputError(f"out: {path} is not empty, and a run never overwrites anything; choose another folder")
    earlier = read_document(path / MANIFEST, Manifest)
    if difference := manifest.difference_from(earlier):
        raise InputError(f"out: {path} holds a different run ({difference}); choose another folder")
    return earlier


def is_finished(path: Path, key: bytes) -> bool:
    """Changes nothing. Raises `InputError` if the run in the folder is damaged."""
    if not (path / LOG_NAME).exists() and not (path / SUMMARY).exists():
        return False
    damage = verify(path, key)
    if edits := [each for each in damage if each.kind not in ("unsealed", "cut off")]:
        raise InputError(f"out: {path} fails its audit ({edits[0]}), so the run cannot go on; choose another folder")
    return not damage and not read_summary(path).errors


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"out: cannot write {path}: {error.strerror}") from None


def lock(path: Path) -> FileLock:
    """The system lets go of it when its holder dies."""
    held = FileLock(path / LOCK_NAME, thread_local=False)
    try:
        held.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path} is in use by a run that is still going; wait for it, or choose another") from None
    return held


def unlock(held: FileLock) -> None:
    with suppress(OSError):  # Windows cannot remove an open file
        Path(held.lock_file).unlink()
    held.release()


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
        self._lock = lock(path)
        try:
            if earlier_manifest(path, manifest) != earlier or is_finished(path, key):
                raise InputError(f"out: another process has just played in {path}; repeat the command")
            self._take_up(manifest, key, spending)
        except BaseException:
            unlock(self._lock)
            raise

    def write_manifest(self, manifest: Manifest) -> None:
        (self.path / _DRAFT).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (self.path / _DRAFT).replace(self.path / MANIFEST)

    def _take_up(self, manifest: Manifest, key: bytes, spending: Spending) -> None:
        self.write_manifest(manifest)
        self._files = EpisodeFiles(self.path, key, manifest.digest(), spending.note_episode)
        self._spool = PendingWork(self.path / PROGRESS, key, manifest.digest())
        for name in (SUMMARY, *REPORTS):
            (self.path / name).unlink(missing_ok=True)
        self._waiting: set[int] = set()
        for index in self._spool.indices():
            if index < self._files.count:
                self._spool.drop(index)
                continue
            calls, entry = self._spool.read(index)
            for call in calls:
                spending.note_call(index, call)
            if entry:
                spending.note_episode(index, entry.tokens)
                self._waiting.add(index)
        self._file_waiting()

    @property
    def done(self) -> int:
        return self._files.count + len(self._waiting)

    @property
    def holds_work(self) -> bool:
        return bool(self._files.count or self._spool.indices())

    def lacks(self, total: int) -> Iterator[int]:
        first, waiting = self._files.count, set(self._waiting)
        return (index for index in range(first, total) if index not in waiting)

    def calls_of(self, index: int) -> list[Call]:
        return self._spool.read(index)[0]

    def add_call(self, index: int, at: int, call: Call) -> None:
        self._spool.add_call(index, at, call)

    def add(self, index: int, entry: Entry) -> None:
        if index == self._files.count:
            self._files.append(entry)
            self._spool.drop(index)
            self._file_waiting()
        else:
            self._spool.add_entry(index, entry)
            self._waiting.add(index)

    def file_the_rest(self, total: int, lost: Callable[[int], EpisodeRecord]) -> None:
        """What follows a lost episode stays in the spool too: a resume cuts the files there, to play it in turn."""
        for index in self._spool.indices():
            if index < self._files.count:  # a cluster's word of a call may arrive after its episode
                self._spool.drop(index)
        for index in range(self._files.count, total):
            self._files.append(self._spooled(index) if index in self._waiting else Entry.lost(lost(index)))
        self._spool.close()

    def seal(self) -> None:
        self._files.log.seal()

    def close(self) -> None:
        """A run that stops with nothing played or paid for leaves nothing, so that a mended command may follow it."""
        self._spool.close()
        with suppress(OSError):  # on a full disk, what is left in its buffer
            self._files.log.close()
        empty = not self.holds_work
        if empty:
            shutil.rmtree(self.path / SUITE, ignore_errors=True)
            for name in OWN_FILES:
                (self.path / name).unlink(missing_ok=True)
        unlock(self._lock)
        if empty and self._made:
            with suppress(OSError):
                self.path.rmdir()

    def _file_waiting(self) -> None:
        while (index := self._files.count) in self._waiting:
            self._files.append(self._spooled(index))
            self._waiting.remove(index)
            self._spool.drop(index)

    def _spooled(self, index: int) -> Entry:
        if (entry := self._spool.read(index)[1]) is None:
            raise InputError(f"{self.path / PROGRESS} was changed during the run; repeat the command to resume it")
        return entry
