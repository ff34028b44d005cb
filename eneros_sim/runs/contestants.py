"""From an agent spec, class or factory to something that makes one agent for each episode."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue

from eneros_sim.agents import baselines, cheats
from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.llm.client import Client, FunctionClient
from eneros_sim.llm.providers import PROVIDERS, connect
from eneros_sim.roles.mock import answer_by_the_experts_rules

AgentSource = str | Callable[[], Agent]


class Seat(NamedTuple):
    """What a built-in agent may be made from. A user's agent gets none of it."""

    episode: Episode
    client: Client | None


@dataclass(frozen=True)
class Contestant:
    name: str
    make: Callable[[Seat], Agent]
    about: str = ""
    client: Client | None = None  # the runner records its calls, and hands it back in the seat
    model_options: dict[str, JsonValue] | None = None


def _plain(name: str, kind: Callable[[], Agent]) -> Contestant:
    return Contestant(name, lambda seat: kind(), (kind.__doc__ or "").partition("\n")[0])


def _model_agent(seat: Seat) -> Agent:
    assert seat.client
    return LlmAgent(seat.client)


BUILT_IN = {
    contestant.name: contestant
    for contestant in (
        Contestant(
            "expert",
            lambda seat: FunctionAgent(seat.episode.role.expert),
            "Rules and sensitivities, from the situation alone.",
        ),
        Contestant(
            "oracle",
            lambda seat: seat.episode.role.oracle(seat.episode),
            "The reference: it optimises, and scores 100.",
        ),
        Contestant(
            "mock",
            _model_agent,
            "A stand-in model that applies the expert's rules to the prompt's text.",
            FunctionClient(answer_by_the_experts_rules),
        ),
        _plain("noop", baselines.Noop),
        _plain("random", baselines.Random),
        _plain("pro-rata", baselines.ProRata),
        _plain("reclose-all", baselines.RecloseAll),
        _plain("prober", baselines.Prober),
        _plain("parrot", cheats.Parrot),
        _plain("shed-all", cheats.ShedAll),
    )
}
BASELINES = ("noop", "pro-rata", "reclose-all", "prober")


def contestant_for(source: AgentSource, options: dict[str, Any]) -> Contestant:
    """Raises `InputError` for a wrong spec, and `ProviderError` for a model that cannot be reached."""
    if not isinstance(source, str):
        return Contestant(getattr(source, "__name__", type(source).__name__), lambda seat: source(**options))
    if source in BUILT_IN:
        if options:
            raise InputError(f"agent: {source} takes no options, but got {', '.join(options)}")
        return BUILT_IN[source]
    if source.partition("/")[0] in PROVIDERS and ".py:" not in source:
        client = connect(source, **options)
        client.check()
        return Contestant(source, _model_agent, client=client, model_options=client.describe())
    if ":" not in source:
        raise InputError(f"agent: {unknown('agent', source, BUILT_IN)} (or PROVIDER/MODEL, or file.py:Class)")
    kind = _load(source)
    return Contestant(source, lambda seat: kind(**options))


def _load(spec: str) -> Callable[..., Agent]:
    place, _, name = spec.rpartition(":")
    try:
        if place.endswith(".py"):
            sys.path.append(str(Path(place).resolve().parent))
            found = importlib.util.spec_from_file_location(Path(place).stem, place)
            assert found and found.loader
            module = importlib.util.module_from_spec(found)
            found.loader.exec_module(module)
        else:
            module = importlib.import_module(place)
    except Exception as error:
        raise InputError(f"agent: cannot load {shown(place)}: {type(error).__name__}: {error}") from None
    if not callable(kind := getattr(module, name, None)):
        raise InputError(f"agent: {place} has no class {shown(name)}")
    return kind  # type: ignore[no-any-return]
