"""From a user's spec, class or function to something that makes agents. This runs the user's code."""

import hashlib
import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.errors import InputError, unknown
from eneros_sim.runs.awaiting import awaited
from eneros_sim.runs.user_modules import users_module

LLM_ARGUMENTS = ("template", "tools")
_DEEPEST_CODE = 8


class Loaded(NamedTuple):
    make: Callable[[], Agent]
    digest: str  # of its code, so that a run is not resumed with another agent


def load_agent(source: object, arguments: dict[str, Any]) -> Loaded:
    """A function's first parameter tells its kind: `prompt` is a model, `situation` decides, else it is a factory."""
    thing, code = _named_by(source) if isinstance(source, str) else (source, _code_of(source, _DEEPEST_CODE).encode())
    digest = hashlib.sha256(code).hexdigest()[:16]
    if type(thing) is LlmAgent:  # it keeps no state, so one will do for every episode
        return Loaded(partial(LlmAgent, **vars(thing) | arguments), digest)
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
        return Loaded(lambda: LlmAgent(lambda prompt: awaited(ask(prompt)), **for_agent), digest)
    if first == "situation":
        return Loaded(partial(FunctionAgent, _bound(thing, arguments, "situation")), digest)
    return Loaded(_bound(thing, arguments), digest)


def _bound(thing: Callable[..., Any], arguments: dict[str, Any], *first: str) -> Callable[..., Any]:
    signature = inspect.signature(thing)
    try:
        signature.bind(*first, **arguments)
    except TypeError as error:
        takes = ", ".join(list(signature.parameters)[len(first) :]) or "no arguments"
        hint = "" if isinstance(thing, type) or first else "; a model function's first parameter must be named prompt"
        raise InputError(f"agent: {getattr(thing, '__name__', 'it')} {error}; it takes {takes}{hint}") from None
    return partial(thing, **arguments)


def _named_by(spec: str) -> tuple[object, bytes]:
    """What `file.py:Name` or `module:Name` names, and the text of its file."""
    place, _, name = spec.rpartition(":")
    found = module = users_module("agent", place)
    for part in name.split("."):
        if not hasattr(found, part):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
            raise InputError(f"agent: {place}: {unknown('class or function', name, own)}")
        found = getattr(found, part)
    file = getattr(module, "__file__", None)
    return found, Path(file).read_bytes() if file else b""


def _code_of(thing: object, depth: int) -> str:
    """What a class or function does, and the plain values that it holds. A notebook's code has no file to go by."""
    parts: list[object]
    if thing is None or isinstance(thing, str | bytes | int | float | Path):
        return repr(thing)
    if isinstance(thing, CodeType):
        parts = [thing.co_code, thing.co_names, *thing.co_consts]
    elif inspect.isfunction(thing):
        found = inspect.getclosurevars(thing)
        # A script's constants and helpers are part of its agent.
        used = [value for _, value in sorted({**found.globals, **found.nonlocals}.items())]
        helpers = [value for value in used if getattr(value, "__module__", None) == thing.__module__]
        constants = [value for value in used if isinstance(value, str | int | float | tuple)]
        parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *constants, *helpers]
    elif isinstance(thing, type):
        own = [vars(kind) for kind in thing.__mro__ if kind.__module__ == thing.__module__]
        parts = [value for members in own for name, value in members.items() if name == "__init__" or name[:2] != "__"]
    elif isinstance(thing, partial):
        parts = [thing.func, thing.args, thing.keywords]
    elif isinstance(thing, LlmAgent | dict | list | tuple):
        parts = (
            [vars(thing)] if isinstance(thing, LlmAgent) else [*(thing.items() if isinstance(thing, dict) else thing)]
        )
    else:
        parts = [getattr(thing, "__func__", None), getattr(thing, "function", None)]  # a method, or a FunctionClient
    inner = ",".join(_code_of(part, depth - 1) for part in parts) if depth else ""
    return hashlib.sha256(f"{type(thing).__name__}({inner})".encode(errors="replace")).hexdigest()
