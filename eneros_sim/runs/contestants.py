"""From an agent spec, class or factory to something that makes one agent for each episode."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

from eneros_sim.agents import baselines, cheats
from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.errors import InputError, unknown
from eneros_sim.llm.client import Client, FunctionClient, JsonObject
from eneros_sim.llm.providers import PROVIDERS, connect
from eneros_sim.llm.recording import RecordingClient
from eneros_sim.roles.mock import answer_by_the_experts_rules
from eneros_sim.runs.agent_host import Nursery, Profile
from eneros_sim.runs.agent_loading import LLM_ARGUMENTS
from eneros_sim.runs.hosted import Hosted
from eneros_sim.runs.options import RunOptions

AgentSource = str | Callable[..., Any] | LlmAgent
ENTRY_POINT_GROUP = "eneros_sim.agents"


class Seat(NamedTuple):
    """What a built-in agent may be made from. A user's agent gets none of it."""

    episode: Episode
    client: RecordingClient | None

    @property
    def recorder(self) -> RecordingClient:
        return self.client or RecordingClient(None)


class Harness(NamedTuple):
    """An agent that is no more than an `LlmAgent`, so that its calls alone can replay it."""

    template: Path | None = None
    tools: bool = False

    def agent(self, seat: Seat) -> Agent:
        return LlmAgent(seat.recorder, self.template, self.tools)


@dataclass(frozen=True)
class Contestant:
    name: str
    make: Callable[[Seat], Agent]
    about: str = ""
    client: Client | None = None  # the runner records its calls, and hands it back in the seat
    model_options: JsonObject | None = None
    harness: Harness | None = None
    digest: str | None = None  # of a user's code
    built_in: bool = False  # it only computes, so it gains from cores and not from threads
    check: Callable[[], None] = lambda: None  # raises `ProviderError` for a model that cannot be reached
    release: Callable[[], None] = lambda: None  # ends its child processes


def _plain(name: str, kind: Callable[[], Agent]) -> Contestant:
    return Contestant(name, lambda seat: kind(), (kind.__doc__ or "").partition("\n")[0])


BUILT_IN = {
    contestant.name: replace(contestant, built_in=True)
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
            Harness().agent,
            "A stand-in model that applies the expert's rules to the prompt's text.",
            FunctionClient(answer_by_the_experts_rules),
            harness=Harness(),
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


def installed_agents() -> dict[str, str]:
    """What other packages offer, by name: `module:Class`."""
    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=ENTRY_POINT_GROUP)}


def names_a_model(spec: str) -> bool:
    return spec.partition("/")[0] in PROVIDERS and ".py:" not in spec


def client_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in LLM_ARGUMENTS}


def contestant_for(source: AgentSource, options: RunOptions) -> Contestant:
    """Raises `InputError` for a wrong spec or argument. Call `release` on the result when done with it."""
    arguments = options.arguments
    if not isinstance(source, str):
        name = getattr(source, "__name__", None) or getattr(getattr(source, "func", type(source)), "__name__", "agent")
        return _users(name, source, options)
    if names_a_model(source):
        client = connect(source, **client_arguments(arguments))
        name = f"{client.provider}/{client.model}"
        return replace(model_contestant(name, client, arguments), model_options=client.describe(), check=client.check)
    if source in BUILT_IN:
        contestant = BUILT_IN[source]
        if unwanted := client_arguments(arguments) if contestant.client else arguments:
            raise InputError(f"agent: {source} does not take {', '.join(unwanted)}")
        harness = _harness(arguments)
        return replace(contestant, make=harness.agent, harness=harness) if contestant.client else contestant
    place, colon, name = source.rpartition(":")
    if colon and place.endswith(".py"):
        path = Path(place).expanduser()
        return _users(f"{path.name}:{name}", f"{path.absolute()}:{name}", options)
    if colon:
        return _users(source, source, options)
    if source.endswith(".py"):
        raise InputError(f"agent: name the class or function too, as {source}:MyAgent")
    if source not in (installed := installed_agents()):
        known = [*BUILT_IN, *installed]
        raise InputError(f"agent: {unknown('agent', source, known)} (or PROVIDER/MODEL, or file.py:Class)")
    return _users(source, installed[source], options)


def model_contestant(name: str, client: Client, arguments: dict[str, Any]) -> Contestant:
    harness = _harness(arguments)
    return Contestant(name, harness.agent, client=client, harness=harness)


def _harness(arguments: dict[str, Any]) -> Harness:
    options = RunOptions.checked(**{name: arguments[name] for name in LLM_ARGUMENTS if name in arguments})
    return Harness(options.template and options.template.expanduser().absolute(), options.tools)


def _users(name: str, source: object, options: RunOptions) -> Contestant:
    if options.in_process:
        nursery = Nursery(source, options.arguments)
        contestant = Contestant(name, lambda seat: nursery.agent(seat.recorder.through), check=nursery.check)
        return _profiled(contestant, nursery.profile)
    hosted = Hosted.of(source, options.arguments, options.decision_timeout_s)
    profile = hosted.profile()
    hosted = replace(hosted, file_digest=profile.digest if isinstance(source, str) else None)
    contestant = Contestant(name, lambda seat: hosted.agent(seat.recorder), check=hosted.check, release=hosted.release)
    return _profiled(contestant, profile)


def _profiled(contestant: Contestant, profile: Profile) -> Contestant:
    harness = profile.harness and _harness(dict(zip(LLM_ARGUMENTS, profile.harness, strict=True)))
    return replace(contestant, digest=profile.digest, model_options=profile.model_options, harness=harness)
