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
from typing import Any, NamedTuple

from eneros_sim.agents.hosting.awaiting import awaited
from eneros_sim.agents.hosting.child import Channel, Failed, Handlers, described, serve
from eneros_sim.agents.hosting.factory import load_agent
from eneros_sim.agents.hosting.imports import ImportWatch, fingerprint
from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.role import Agent
from eneros_sim.errors import InputError
from eneros_sim.llm.client import Client, JsonObject, PromptTooLong, ProviderError, Reply, Request
from eneros_sim.llm.model_client import ModelClient
from eneros_sim.observation.situation import Situation
from eneros_sim.observation.templates import TemplateFault, TemplateFiles, content_of, template_path
from eneros_sim.replies.parser import ReplyError


class Profile(NamedTuple):
    """What a trial of the agent showed."""

    folders: dict[str, Path]  # of its file and its templates
    templates: TemplateFiles
    model_options: JsonObject | None
    harness: tuple[Path | str | None, bool] | None  # template and tools, if it is no more than an `LlmAgent`


def models_of(agent: object) -> list[LlmAgent]:
    """The agent and its attributes, where they are `LlmAgent`s. Their calls are recorded."""
    return [each for each in (agent, *getattr(agent, "__dict__", {}).values()) if isinstance(each, LlmAgent)]


class AgentFactory:
    """Makes a user's agents. The first is made at once, as a trial, and then plays the first episode."""

    def __init__(
        self, source: object, arguments: dict[str, Any], templates: TemplateFiles, note: Callable[[str, str], None]
    ) -> None:
        self._make, file = load_agent(source, arguments)
        if file:
            note(str(file), fingerprint(content_of(file)))
        try:
            agent = self._make()
        except (InputError, ProviderError):
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"agent: making it raised {described(error)}") from None
        if not callable(getattr(agent, "decide", None)):
            raise InputError(f"agent: {type(agent).__name__} has no method decide(situation)")
        self._unused = [agent]
        self.clients = [each.client for each in models_of(agent) if isinstance(each.client, ModelClient)]
        harness = (agent.template, agent.tools) if type(agent) is LlmAgent else None
        paths = [template_path(own) for each in models_of(agent) if (own := getattr(each, "template", None))]
        for path in paths:
            templates.read_ahead(path)
        folders = {f"template{number or ''}": path.parent for number, path in enumerate(paths)}
        folders |= {"agent": file.parent} if file else {}
        self.profile = Profile(folders, templates, self.clients[0].describe() if self.clients else None, harness)

    def check(self) -> None:
        for client in self.clients:
            client.check()

    def agent(self, recorded: Callable[[Client], Client]) -> Agent:
        try:
            agent = self._unused.pop()
        except IndexError:
            agent = self._make()
        for model in models_of(agent):
            # A factory may hand out the same `LlmAgent` again, still wrapped for its last episode.
            own = model.client.own if isinstance(model.client, _Wrapped) else model.client
            model.client = _Wrapped(own, recorded(own).complete)
        return agent


class _Wrapped(NamedTuple):
    own: Client
    complete: Callable[[Request], Reply]


class _Host:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pipe = threading.RLock()  # an agent may preview from several threads
        self._turn: object = None
        self._reported: set[type] = set()
        self._model_options: list[JsonObject] = []

    def handlers(self) -> Handlers:
        return {
            "load": self._load,
            "check": lambda: self._factory.check(),
            "look_up": lambda modules: [*map(self._watch.look_up, modules)],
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
        self._arguments = arguments
        try:
            self._factory = AgentFactory(source, arguments, templates, note)
        except InputError as error:
            raise InputError(self._new_sanitizer().message(str(error))) from None
        self._model_options = [client.describe() for client in self._factory.clients]
        return self._factory.profile

    def _new_sanitizer(self) -> Sanitizer:
        return Sanitizer(self._arguments, self._model_options)

    def _make(self) -> None:
        self._agent = self._reporting(self._factory.agent, lambda own: _Wrapped(own, partial(self._complete, own)))
        self._sanitizer = self._new_sanitizer()  # by now the agent has read its .env file, if it has one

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
            error.args = (self._new_sanitizer().error(str(error)),)
            raise
        except BaseException as error:
            sanitizer = self._new_sanitizer()
            if type(error) not in self._reported:
                self._reported.add(type(error))
                print(sanitizer.message(traceback.format_exc()), file=sys.stderr)
            raise Failed(sanitizer.error(described(error))) from None


def main() -> None:
    serve(lambda channel: _Host(channel).handlers())
