"""Where a user's agent lives: in a child process, which is given situations and a pipe, and nothing of the episode."""

import json
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from eneros_sim.agents.hosting.awaiting import awaited
from eneros_sim.agents.hosting.child import Channel, Failed, Handlers, described, serve
from eneros_sim.agents.hosting.factory import AgentFactory, Profile
from eneros_sim.agents.hosting.imports import ImportWatch, fingerprint
from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.errors import InputError
from eneros_sim.llm.client import Client, PromptTooLong, ProviderError, Reply, Request
from eneros_sim.observation.situation import Situation
from eneros_sim.observation.templates import TemplateFault, TemplateFiles
from eneros_sim.replies.parser import ReplyError


class _Host:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pipe = threading.RLock()  # an agent may preview from several threads
        self._turn: object = None
        self._reported: set[type] = set()

    def handlers(self) -> Handlers:
        return {
            "load": self._load,
            "check": lambda: self._factory.check(),
            "look_up": lambda modules: self._watch.look_up(modules),
            "make": self._make,
            "decide": self._decide,
        }

    def _load(self, recipe: bytes, package: str | None, templates: TemplateFiles, log: Path) -> Profile:
        """What the agent reads is noted in the file `log`, which outlasts a crash and takes any thread's lines."""

        @cache
        def note(place: str, digest: str) -> None:
            with suppress(FileNotFoundError), log.open("ab") as file:  # it is gone when the run is over
                file.write(json.dumps([place, digest]).encode() + b"\n")

        TemplateFiles.of_process = self._templates = templates
        templates.on_read = lambda path, content: note(str(path), fingerprint(content))
        self._watch = ImportWatch(package, note)
        self._watch.start()
        try:
            source, arguments = pickle.loads(recipe)
        except Exception as error:
            raise InputError(
                f"agent: a new process cannot load it ({described(error)}); pass in_process=True"
            ) from None
        self._given = [arguments]
        try:
            self._factory = AgentFactory(source, arguments, templates, note)
        except InputError as error:
            raise InputError(Sanitizer(*self._given).message(str(error))) from None
        self._given.append(self._factory.model_options)
        return self._factory.profile

    def _make(self) -> None:
        self._agent = self._reporting(self._factory.agent, lambda own: partial(self._complete, own))
        self._sanitizer = Sanitizer(*self._given)  # by now the agent has read its .env file, if it has one

    def _decide(self, situation: Situation, kinds: object) -> Any:
        """`kinds` are the role's action classes, which unpickling has imported and so registered."""
        self._turn = turn = object()
        live = situation.attach(lambda actions: self._ask(turn, "simulate", self._sanitizer.answer(actions), {}))
        try:
            return self._reporting(lambda: self._sanitizer.answer(awaited(self._agent.decide(live))))
        finally:
            with self._pipe:
                self._turn = None
            self._templates.raise_fault()

    def _complete(self, own: Client, request: Request) -> Reply:
        """The parent serves the call from its recording, or has us make it and records the reply."""
        raised: list[Exception] = []

        def call() -> Reply:
            try:
                return self._sanitizer.around(own).complete(request)
            except Exception as error:
                raised.append(error)
                raise Failed("the agent's client raised") if not isinstance(error, PromptTooLong) else error from None

        try:
            return self._ask(self._turn, "complete", request, {"call": call})  # type: ignore[no-any-return]
        except Failed:
            if not raised:
                raise
        raise raised[0]

    def _ask(self, turn: object, name: str, argument: object, handlers: Handlers) -> Any:
        with self._pipe:
            if turn is None or turn is not self._turn:
                raise RuntimeError("this situation has been answered, so it can no longer be used")
            return self._channel.ask(name, (argument,), handlers)

    def _reporting(self, function: Callable[..., Any], *arguments: object) -> Any:
        """The author sees where each kind of error first arose. The run folder gets its message alone."""
        try:
            return function(*arguments)
        except (ReplyError, TemplateFault, Failed):
            raise
        except ProviderError as error:
            error.args = (Sanitizer(*self._given).error(str(error)),)
            raise
        except BaseException as error:
            sanitizer = Sanitizer(*self._given)
            if type(error) not in self._reported:
                self._reported.add(type(error))
                print(sanitizer.message(traceback.format_exc()), file=sys.stderr)
            raise Failed(sanitizer.error(described(error))) from None


def main() -> None:
    serve(lambda channel: _Host(channel).handlers())
