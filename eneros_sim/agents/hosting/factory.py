"""From a user's spec, class or function to something that makes agents. This runs the user's code."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from eneros_sim.agents.hosting.awaiting import awaited
from eneros_sim.agents.hosting.user_modules import users_module
from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.errors import InputError, unknown

LLM_ARGUMENTS = ("template", "tools")


class Loaded(NamedTuple):
    make: Callable[[], Agent]
    file: Path | None  # that a spec names


def load_agent(source: object, arguments: dict[str, Any]) -> Loaded:
    thing, file = _named_by(source) if isinstance(source, str) else (source, None)
    return Loaded(_factory(thing, arguments), file)


def _factory(thing: object, arguments: dict[str, Any]) -> Callable[[], Agent]:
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
