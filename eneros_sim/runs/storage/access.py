"""Who may write a run folder, and what a failed write tells the user."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from eneros_sim.audit.chain import LOCK_NAME
from eneros_sim.errors import InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"out: cannot write {path}: {error.strerror}") from None


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """The system lets go of it when its holder dies."""
    held = FileLock(path / LOCK_NAME, thread_local=False)
    try:
        held.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path} is in use by a run that is still going; wait for it, or choose another") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file
            (path / LOCK_NAME).unlink()
        held.release()
