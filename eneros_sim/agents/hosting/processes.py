"""Ending a run's processes: all that a child has started, and the run itself on SIGTERM."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

MARK_VARIABLE = "ENEROS_STARTED_BY"


def end_descendants(pid: int) -> None:
    """Those that can still be traced to a living process."""
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


def end_marked(mark: str) -> None:
    """A daemon leaves its parent and its process group, but keeps the environment that it was given."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(MARK_VARIABLE) == mark:
                process.kill()


def end_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


class Terminated(KeyboardInterrupt):
    """SIGTERM, which stops a run as Ctrl-C does."""


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """A program that handles the signal itself keeps its handler. Python lets only the main thread set one."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    runner = os.getpid()

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends us at once
        if os.getpid() != runner:  # a fork of ours, such as a worker in an agent's pool
            signal.raise_signal(number)
        raise Terminated

    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
