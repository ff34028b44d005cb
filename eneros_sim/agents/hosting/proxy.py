"""The runner's side of a user's agent that lives in a child process."""

import json
import secrets
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from eneros_sim.agents.hosting.child import Child, Failed, Handlers, described, pickled
from eneros_sim.agents.hosting.factory import Profile, package_of
from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.agents.hosting.user_modules import is_importable
from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError, Reply, Request
from eneros_sim.llm.recording import RecordingClient
from eneros_sim.observation.situation import Situation
from eneros_sim.observation.templates import TemplateFiles
from eneros_sim.safety.actions import ACTION_KINDS

_LOG_NAME = "files.jsonl"
_LEAST_LOADING_S = 600.0  # importing a large library, or reading weights, is no decision

# Each thread keeps its child from one episode to the next. A Dask worker does so too, between its tasks.
_CHILDREN: dict[tuple[str, int], Child] = {}
_LOGS: dict[tuple[str, int], tempfile.TemporaryDirectory[str]] = {}  # of the files that each thread's children read


class Hosted:
    """Making one loads the agent for the first time, and raises `InputError` if it is wrong."""

    def __init__(self, source: object, arguments: dict[str, Any], timeout_s: float) -> None:
        self._recipe, self._package = _recipe(source, arguments), package_of(source)
        self._timeout_s, self._token = timeout_s, secrets.token_hex(8)
        try:
            self.profile = self._start(TemplateFiles())
        except BaseException as error:
            self.release()
            if isinstance(error, Failed):
                raise InputError(f"agent: it could not be loaded: {error}") from None
            raise

    def check(self) -> None:
        self._child().ask("check")

    def noted(self) -> Fingerprints:
        """What this thread's children have read, dead ones included."""
        try:
            lines = Path(_LOGS[self._token, threading.get_ident()].name, _LOG_NAME).read_bytes().split(b"\n")[:-1]
        except (KeyError, FileNotFoundError):
            return []
        return [(place, digest) for place, digest in map(json.loads, lines)]

    def look_up(self, modules: list[str]) -> list[str]:
        return self._child().ask("look_up", modules)  # type: ignore[no-any-return]

    def agent(self, recorder: RecordingClient) -> "_HostedAgent":
        child = self._child()
        child.ask("make", timeout_s=self._timeout_s)
        return _HostedAgent(child, recorder, self._timeout_s)

    def release(self) -> None:
        children = [_CHILDREN.pop(key) for key in list(_CHILDREN) if key[0] == self._token]
        for child in children:
            child.hang_up()
        for child in children:
            child.close()
        for key in [key for key in list(_LOGS) if key[0] == self._token]:
            _LOGS.pop(key).cleanup()

    def _log(self) -> Path:
        if (key := (self._token, threading.get_ident())) not in _LOGS:
            _LOGS[key] = tempfile.TemporaryDirectory(prefix="eneros-sim-")
        return Path(_LOGS[key].name, _LOG_NAME)

    def _child(self) -> Child:
        key = self._token, threading.get_ident()
        if key not in _CHILDREN or not _CHILDREN[key].alive:
            # It loaded before, so this is a fault of the machine or of an edit, and no decision of the agent's.
            try:
                self._start(self.profile.templates)  # as the first child read them
            except (InputError, Failed) as error:
                raise ProviderError(f"a worker could not start the agent: {error}") from None
        return _CHILDREN[key]

    def _start(self, templates: TemplateFiles) -> Profile:
        child = _CHILDREN[self._token, threading.get_ident()] = Child("eneros_sim.agents.hosting.host")
        inputs = self._recipe, self._package, templates, self._log()
        try:
            profile: Profile = child.ask("load", *inputs, timeout_s=max(self._timeout_s, _LEAST_LOADING_S))
        except (InputError, Failed):
            child.close()
            raise
        return profile


def _recipe(source: object, arguments: dict[str, Any]) -> bytes:
    # A module that was loaded from its path, as pytest may load a test, has to travel whole.
    home = sys.modules.get(getattr(getattr(source, "func", source), "__module__", ""))
    if home and not is_importable(home.__name__):
        cloudpickle.register_pickle_by_value(home)
    try:
        return pickled((source, arguments))
    except Exception as error:
        raise InputError(
            f"agent: it cannot be sent to its own process ({described(error)}); "
            "make clients and open files inside the agent, or pass in_process=True"
        ) from None


class _HostedAgent:
    def __init__(self, child: Child, recorder: RecordingClient, timeout_s: float) -> None:
        self._child, self._timeout_s = child, timeout_s
        self._recorder = recorder.through(self)

    def decide(self, situation: Situation) -> Any:
        kinds = [ACTION_KINDS[name] for name in situation.allowed_actions]
        handlers: Handlers = {"simulate": situation.simulate, "complete": self._recorder.complete}
        return self._child.ask("decide", situation.attach(None), kinds, handlers=handlers, timeout_s=self._timeout_s)

    def complete(self, request: Request) -> Reply:
        """The child waits with this request, and makes the call itself."""
        return self._child.ask("call")  # type: ignore[no-any-return]
