"""From a user's spec, class or function to something that makes agents. This runs the user's code."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from eneros_sim.agents.hosting.awaiting import awaited
from eneros_sim.agents.hosting.child import described
from eneros_sim.agents.hosting.imports import fingerprint
from eneros_sim.agents.hosting.user_modules import users_module
from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.errors import InputError, unknown
from eneros_sim.llm.client import Client, JsonObject, ProviderError, Reply, Request
from eneros_sim.llm.model_client import ModelClient
from eneros_sim.observation.templates import TemplateFiles, content_of, template_path

LLM_ARGUMENTS = ("template", "tools")


class Profile(NamedTuple):
    """What a trial of the agent showed."""

    folders: dict[str, Path]  # of its file and its templates
    templates: TemplateFiles
    model_options: JsonObject | None
    harness: dict[str, Any] | None  # its `LLM_ARGUMENTS`, if it is no more than an `LlmAgent`


def _models_of(agent: object) -> list[LlmAgent]:
    """The agent and its attributes, where they are `LlmAgent`s. Their calls are recorded."""
    return [each for each in (agent, *getattr(agent, "__dict__", {}).values()) if isinstance(each, LlmAgent)]


class AgentFactory:
    """Makes a user's agents. The first is made at once, as a trial, and then plays the first episode."""

    def __init__(
        self, source: object, arguments: dict[str, Any], templates: TemplateFiles, note: Callable[[str, str], None]
    ) -> None:
        thing, file = _named_by(source) if isinstance(source, str) else (source, None)
        self._make = _maker(thing, arguments)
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
        self._clients = [each.client for each in _models_of(agent) if isinstance(each.client, ModelClient)]
        self.model_options = [client.describe() for client in self._clients]
        harness = {name: getattr(agent, name) for name in LLM_ARGUMENTS} if type(agent) is LlmAgent else None
        paths = [template_path(own) for each in _models_of(agent) if (own := getattr(each, "template", None))]
        for path in paths:
            templates.read_ahead(path)
        folders = {f"template{number or ''}": path.parent for number, path in enumerate(paths)}
        folders |= {"agent": file.parent} if file else {}
        self.profile = Profile(folders, templates, next(iter(self.model_options), None), harness)

    def check(self) -> None:
        for client in self._clients:
            client.check()

    def agent(self, recorded: Callable[[Client], Callable[[Request], Reply]]) -> Agent:
        """`recorded` gives what is to be called in place of each of the agent's own clients."""
        try:
            agent = self._unused.pop()
        except IndexError:
            agent = self._make()
        for model in _models_of(agent):
            # A factory may hand out the same `LlmAgent` again, still wrapped for its last episode.
            own = model.client.own if isinstance(model.client, _Wrapped) else model.client
            model.client = _Wrapped(own, recorded(own))
        return agent


class _Wrapped(NamedTuple):
    own: Client
    complete: Callable[[Request], Reply]


def _maker(thing: object, arguments: dict[str, Any]) -> Callable[[], Agent]:
    """A function's first parameter tells its kind: `prompt` is a model, `situation` decides, else it is a factory."""
    if type(thing) is LlmAgent:  # it keeps no state, so one will do for every episode
        return partial(LlmAgent, **vars(thing) | arguments)
    if not callable(thing):
        raise InputError(
            f"agent: got a {type(thing).__name__} object; give a class or a factory, so that each episode gets its own"
        )
    first = None if isinstance(thing, type) else next(iter(inspect.signature(thing).parameters), None)
    if first == "prompt":
        if arguments.get("tools"):
            raise InputError("agent: a function from prompt to text cannot call tools; leave tools out")
        own = {name: value for name, value in arguments.items() if name not in LLM_ARGUMENTS}
        ask = _bound(thing, own, "prompt")
        for_agent = {name: value for name, value in arguments.items() if name in LLM_ARGUMENTS}
        return lambda: LlmAgent(lambda prompt: awaited(ask(prompt)), **for_agent)
    if first == "situation":
        return partial(FunctionAgent, _bound(thing, arguments, "situation"))
    return _bound(thing, arguments)


def _bound(thing: Callable[..., Any], arguments: dict[str, Any], *first: str) -> Callable[..., Any]:
    signature = inspect.signature(thing)
    try:
        signature.bind(*first, **arguments)
    except TypeError as error:
        takes = ", ".join(list(signature.parameters)[len(first) :]) or "no arguments"
        hint = "" if isinstance(thing, type) or first else "; a model function's first parameter must be named prompt"
        raise InputError(f"agent: {getattr(thing, '__name__', 'it')} {error}; it takes {takes}{hint}") from None
    return partial(thing, **arguments)


def _named_by(spec: str) -> tuple[object, Path | None]:
    """What `file.py:Name` or `module:Name` names, and its file."""
    place, _, name = spec.rpartition(":")
    found = module = users_module("agent", place)
    for part in name.split("."):
        if not hasattr(found, part):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
            raise InputError(f"agent: {place}: {unknown('class or function', name, own)}")
        found = getattr(found, part)
    file = getattr(module, "__file__", None)
    return found, Path(file).absolute() if file else None


def package_of(source: object) -> str | None:
    """The top package in `package.module:Name`."""
    place = source.rpartition(":")[0] if isinstance(source, str) else ""
    return place.partition(".")[0] if place and not place.endswith(".py") else None
