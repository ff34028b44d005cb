"""A child process that a deadline can end, and calls in both directions over its pipes."""

import atexit
import math
import os
import pickle
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any

import cloudpickle  # type: ignore[import-untyped]
import psutil

from eneros_sim.errors import InputError
from eneros_sim.llm.client import PromptTooLong, ProviderError, ProviderRefusal
from eneros_sim.observation.situation import BudgetSpent
from eneros_sim.observation.templates import TemplateFault
from eneros_sim.replies.parser import ReplyError

Handlers = Mapping[str, Callable[..., Any]]

_MARK_VARIABLE = "ENEROS_STARTED_BY"
_GRACE_S = 2.0
_PIPE_BYTES = 2**18  # so that a child can hand over a batch's observations without waiting for the parent
_ORPHAN_POLL_S = 0.5
# A child starts from nothing but the parent's module path: no fork to inherit its memory, no `__main__` run again.
_START = "import sys; sys.path[:] = sys.argv[2:]; __import__(sys.argv.pop(1), fromlist=['_']).main()"


def pickled(content: object) -> bytes:
    """Lambdas too, and classes from a script or a notebook."""
    return cloudpickle.dumps(content)  # type: ignore[no-any-return]


class Failed(Exception):
    """An error on the other side of the pipe. Its message is complete, with the kind of error."""


class Ended(Failed):
    """The other process is gone."""


_KEPT_KINDS = (
    ProviderRefusal,
    ProviderError,
    PromptTooLong,
    ReplyError,
    BudgetSpent,
    TemplateFault,
    InputError,
    Failed,
)


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, Failed) else f"{type(error).__name__}: {error}"


class Channel:
    """Either end may ask, and answers the other's questions while it waits. A `fatal` error is no answer."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes], fatal: tuple[type[BaseException], ...] = ()) -> None:
        self._reader, self._writer = reader, writer
        self._fatal: tuple[type[BaseException], ...] = (Ended, KeyboardInterrupt, *fatal)

    def ask(self, name: str, arguments: tuple[object, ...], handlers: Handlers) -> Any:
        self.put(name, arguments)
        return self.listen(handlers)

    def put(self, name: str, arguments: tuple[object, ...]) -> None:
        self._send("ask", (name, arguments))

    def listen(self, handlers: Handlers) -> Any:
        while True:
            kind, content = self._receive()
            if kind == "value":
                return content
            if kind == "error":
                raise content
            self._send(*self._answer(handlers, *content))

    def _answer(self, handlers: Handlers, name: str, arguments: tuple[object, ...]) -> tuple[str, object]:
        try:
            return "value", handlers[name](*arguments)
        except self._fatal:
            raise
        except BaseException as error:
            # Only our own kinds of error cross: the other side may be unable to import any other.
            kind = next((kind for kind in _KEPT_KINDS if isinstance(error, kind)), None)
            return "error", kind(str(error)) if kind else Failed(described(error))

    def _send(self, kind: str, content: object) -> None:
        message = pickled((kind, content))
        try:
            pickle.dump(message, self._writer)  # as bytes, so that a message which cannot be loaded spoils no other
            self._writer.flush()
        except (OSError, ValueError):
            raise Ended from None

    def _receive(self) -> Any:
        try:
            message = pickle.load(self._reader)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            raise Ended from None
        return pickle.loads(message)


class Child:
    """Runs `main()` of a module. Whatever it starts ends with it."""

    def __init__(self, module: str) -> None:
        self._mark = secrets.token_hex(16)
        environment = {name: value for name, value in os.environ.items() if name != "ENEROS_AUDIT_KEY"}
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", _START, module, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | {_MARK_VARIABLE: self._mark},
            start_new_session=True,
            pipesize=_PIPE_BYTES,
        )
        assert self._process.stdin and self._process.stdout
        self._pipes = self._process.stdout, self._process.stdin
        self._channel = Channel(*self._pipes, fatal=(ProviderError,))
        self._overdue = False
        self._hung_up_at: float | None = None
        self._reaper = threading.Thread(target=self._reap, daemon=True)
        self._reaper.start()

    @property
    def alive(self) -> bool:
        return self._hung_up_at is None

    def ask(self, name: str, *arguments: object, handlers: Handlers | None = None, timeout_s: float = 1e6) -> Any:
        """Raises `Ended` if the child dies or overruns. It is then no longer alive."""
        deadline = threading.Timer(timeout_s, self._expire)
        deadline.daemon = True
        deadline.start()
        try:
            return self._exchange(timeout_s, self._channel.ask, name, arguments, handlers or {})
        finally:
            deadline.cancel()

    def put(self, name: str, *arguments: object) -> None:
        """Ask, and do other work before waiting for the `answer`. There is no deadline."""
        self._exchange(math.inf, self._channel.put, name, arguments)

    def answer(self) -> Any:
        return self._exchange(math.inf, self._channel.listen, {})

    def _exchange(self, timeout_s: float, talk: Callable[..., Any], *arguments: object) -> Any:
        try:
            return talk(*arguments)
        except Ended:
            self.close(grace_s=0)
            code = self._process.returncode
            death = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
            why = f"it gave no answer in {timeout_s:g} s, and was ended" if self._overdue else f"its process {death}"
            raise Ended(why) from None
        except (ProviderError, KeyboardInterrupt):
            self.close(grace_s=0)  # it may be waiting for an answer that will not come
            raise

    def hang_up(self) -> None:
        """An idle child then exits by itself, and runs its exit handlers."""
        self._hung_up_at = self._hung_up_at or time.monotonic()
        with suppress(OSError):
            self._pipes[1].close()

    def close(self, grace_s: float = _GRACE_S) -> None:
        if grace_s:
            self.hang_up()
            self._reaper.join(grace_s - (time.monotonic() - (self._hung_up_at or 0)))
        self._kill()
        self._reaper.join()
        self.hang_up()
        self._pipes[0].close()

    def _expire(self) -> None:
        self._overdue = True
        self._kill()

    def _kill(self) -> None:
        if self._process.returncode is None:  # once it is reaped, its number may be another's
            _end_descendants(self._process.pid)
            self._process.kill()

    def _reap(self) -> None:
        """Its forks hold the pipe open, so `ask` learns of the child's death only once they are gone too."""
        self._process.wait()
        _end_group(self._process.pid)
        _end_marked(self._mark)


def serve(make_handlers: Callable[[Channel], Handlers]) -> None:
    """The child's side. What it prints goes to standard error, and its input is empty, so neither meets the pipes."""
    with os.fdopen(os.dup(0), "rb") as reader, os.fdopen(os.dup(1), "wb") as writer:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        family = os.getppid(), os.getpid(), os.environ[_MARK_VARIABLE]
        threading.Thread(target=_end_if_orphaned, args=family, daemon=True).start()
        atexit.register(_end_offspring, *family)  # it runs after the agent's own exit handlers
        channel = Channel(reader, writer)
        try:
            channel.listen(make_handlers(channel))
        except Ended:
            os.dup2(os.open(os.devnull, os.O_WRONLY), writer.fileno())  # or closing it would raise on a broken pipe


def _end_if_orphaned(parent: int, child: int, mark: str) -> None:
    """A hung agent never reads its pipe, and so would outlive a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(_ORPHAN_POLL_S)
    _end_offspring(parent, child, mark)
    os._exit(1)


def _end_offspring(parent: int, child: int, mark: str) -> None:
    if os.getpid() == child:  # a fork inherits the exit handlers
        _end_descendants(child)
        _end_marked(mark)
        if os.getppid() != parent:  # this ends us too, so we leave it to a parent that is still there
            _end_group(child)


def _end_descendants(pid: int) -> None:
    """Those that can still be traced to a living process."""
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


def _end_marked(mark: str) -> None:
    """A daemon leaves its parent and its process group, but keeps the environment that it was given."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(_MARK_VARIABLE) == mark:
                process.kill()


def _end_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
