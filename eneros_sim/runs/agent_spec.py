"""From an agent spec, class or factory to something that makes one agent for each episode."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

from eneros_sim.agents import baselines, cheats
from eneros_sim.agents.hosting.factory import LLM_ARGUMENTS
from eneros_sim.agents.hosting.files import AgentFiles
from eneros_sim.agents.hosting.in_process import InProcess
from eneros_sim.agents.hosting.proxy import Hosted
from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import Agent, FunctionAgent
from eneros_sim.errors import InputError, unknown
from eneros_sim.llm.client import Client, FunctionClient, JsonObject
from eneros_sim.llm.providers import PROVIDERS, connect
from eneros_sim.llm.recording import RecordingClient
from eneros_sim.observation.templates import template_path
from eneros_sim.roles.mock import answer_by_the_experts_rules
from eneros_sim.runs.options import RunOptions

AgentSource = str | Callable[..., Any] | LlmAgent
ENTRY_POINT_GROUP = "eneros_sim.agents"


class Harness(NamedTuple):
    """An agent that is no more than an `LlmAgent`, so that its calls alone can replay it."""

    template: Path | None = None
    tools: bool = False

    def agent(self, episode: Episode, client: RecordingClient) -> Agent:
        return LlmAgent(client, self.template, self.tools)


@dataclass(frozen=True)
class AgentSpec:
    name: str
    make: Callable[[Episode, RecordingClient], Agent]  # the episode never reaches a user's code
    about: str = ""
    client: Client | None = None  # the runner records its calls, and hands it to `make`
    model_options: JsonObject | None = None
    harness: Harness | None = None
    files: AgentFiles = field(default_factory=AgentFiles)
    users: bool = False  # it is the user's code
    unverifiable: str | None = None  # why its files cannot show that it is unchanged, and what would let them
    built_in: bool = False  # it only computes, so it gains from cores and not from threads
    check: Callable[[], None] = lambda: None  # raises `ProviderError` for a model that cannot be reached
    release: Callable[[], None] = lambda: None  # ends its child processes


def _plain(name: str, kind: Callable[[], Agent]) -> AgentSpec:
    return AgentSpec(name, lambda episode, client: kind(), (kind.__doc__ or "").partition("\n")[0])


BUILT_IN = {
    spec.name: replace(spec, built_in=True)
    for spec in (
        AgentSpec(
            "expert",
            lambda episode, client: FunctionAgent(episode.role.expert),
            "Rules and sensitivities, from the situation alone.",
        ),
        AgentSpec(
            "oracle",
            lambda episode, client: episode.role.oracle(episode),
            "The reference: it optimises, and scores 100.",
        ),
        AgentSpec(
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


def _client_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in LLM_ARGUMENTS}


def agent_spec_for(source: AgentSource, options: RunOptions) -> AgentSpec:
    """Raises `InputError` for a wrong spec or argument. Call `release` on the result when done with it."""
    arguments = options.arguments
    if not isinstance(source, str):
        name = getattr(source, "__name__", None) or getattr(getattr(source, "func", type(source)), "__name__", "agent")
        return _users(name, source, options)
    if source.partition("/")[0] in PROVIDERS and ".py:" not in source:
        client = connect(source, **_client_arguments(arguments))
        name = f"{client.provider}/{client.model}"
        return replace(model_spec(name, client, arguments), model_options=client.describe(), check=client.check)
    if source in BUILT_IN:
        spec = BUILT_IN[source]
        if unwanted := _client_arguments(arguments) if spec.client else arguments:
            raise InputError(f"agent: {source} does not take {', '.join(unwanted)}")
        if spec.client:
            return replace(model_spec(source, spec.client, arguments), built_in=True)
        return replace(spec, files=AgentFiles())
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


def model_spec(name: str, client: Client, arguments: dict[str, Any]) -> AgentSpec:
    harness = _harness(arguments)
    files = AgentFiles(folders={"template": harness.template.parent} if harness.template else {})
    if harness.template:
        files.templates.read_ahead(harness.template)
    return AgentSpec(name, harness.agent, client=client, harness=harness, files=files)


def _harness(arguments: dict[str, Any]) -> Harness:
    options = RunOptions.checked(**{name: arguments[name] for name in LLM_ARGUMENTS if name in arguments})
    return Harness(options.template and template_path(options.template), options.tools)


def _users(name: str, source: object, options: RunOptions) -> AgentSpec:
    host = (
        InProcess(source, options.arguments, may_watch=not options.scheduler)
        if options.in_process
        else Hosted(source, options.arguments, options.decision_timeout_s)
    )
    profile = host.profile
    return AgentSpec(
        name,
        lambda episode, client: host.agent(client),
        model_options=profile.model_options,
        harness=None if profile.harness is None else _harness(profile.harness),
        files=AgentFiles(profile.templates, profile.folders, host.noted, host.look_up),
        users=True,
        unverifiable=_why_unverifiable(source, options.arguments, host),
        check=host.check,
        release=host.release,
    )


def _why_unverifiable(source: object, arguments: dict[str, Any], host: Hosted | InProcess) -> str | None:
    if not isinstance(source, str):
        return 'it is an object in memory; name it as "file.py:Name" to have its files checked'
    if live := [name for name, value in arguments.items() if not _is_data(value)]:
        return f"its argument {live[0]} is an object in memory, and not plain data"
    if isinstance(host, InProcess) and not host.watched:
        return "it shares its process with other code of yours; leave out in_process"
    return None


def _is_data(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float | Path) or hasattr(value, "tolist")
