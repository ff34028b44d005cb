"""What a model may call before it commits to a plan. Each tool reads the situation alone."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from eneros_sim.errors import unknown
from eneros_sim.llm.client import JsonObject, Tool, ToolCall
from eneros_sim.observation.situation import BudgetSpent, Situation
from eneros_sim.replies.calls import SUBMIT
from eneros_sim.replies.parser import ReplyError, parse_reply
from eneros_sim.replies.schema import reply_schema
from eneros_sim.safety.actions import ACTION_KINDS, Decision
from eneros_sim.safety.verdict import Verdict

DESCRIPTIONS = {
    "simulate": "Preview a plan: the gateway's verdict and the grid afterwards. It changes nothing, and uses up one "
    "of this step's previews, as a rejected plan does.",
    "look_up": "The present readings and limits of a bus, branch, unit or load, by its name. It is free.",
    "n1_findings": "The worst single outages for the grid as it stands. It is free.",
    SUBMIT: "Commit to this step's plan. No actions holds the grid as it is.",
}
_MOST_NEIGHBOURS = 40


@cache
def schema_for(allowed_actions: tuple[str, ...]) -> JsonObject:
    return reply_schema([ACTION_KINDS[name] for name in allowed_actions])


@cache
def tools_for(allowed_actions: tuple[str, ...]) -> tuple[Tool, ...]:
    decision = schema_for(allowed_actions)
    assert isinstance(decision["properties"], dict)
    parameters = {
        "simulate": _object({"actions": decision["properties"]["actions"]}),
        "look_up": _object({"name": {"type": "string"}}),
        "n1_findings": _object({}),
        SUBMIT: decision,
    }
    texts = DESCRIPTIONS.copy()
    if {"Curtail", "StorageSetpoint", "SetBusbar"}.intersection(allowed_actions):
        texts["look_up"] += " It also knows plants and storage, and what is on each busbar of a substation."
    return tuple(Tool(name=name, description=text, parameters=parameters[name]) for name, text in texts.items())


def _object(properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def decision_in(arguments: JsonObject | str) -> Decision:
    """A tool's arguments are read as any reply is. Small models often give the list of actions as text."""
    if isinstance(arguments, dict) and isinstance(actions := arguments.get("actions"), str):
        listed = [action.model_dump(mode="json") for action in parse_reply(f'{{"actions": {actions}}}').actions]
        arguments = {**arguments, "actions": [*listed]}
    return parse_reply(arguments if isinstance(arguments, str) else json.dumps(arguments))


def answer(situation: Situation, call: ToolCall) -> str:
    """What goes back to the model. A wrong call is told why, and costs no preview."""
    name = call.arguments.get("name") if isinstance(call.arguments, dict) else None
    tools: dict[str, Callable[[], str]] = {
        "simulate": lambda: simulate(situation, call.arguments),
        "look_up": lambda: look_up(situation, name) if isinstance(name, str) else 'Error: give {"name": NAME}.',
        "n1_findings": lambda: n1_findings(situation),
    }
    return tools[call.name]() if call.name in tools else f"Error: {unknown('tool', call.name, DESCRIPTIONS)}"


def simulate(situation: Situation, arguments: JsonObject | str) -> str:
    try:
        return verdict_text(situation.simulate(decision_in(arguments)))
    except (ReplyError, BudgetSpent) as error:
        return f"Error: {error}"


def verdict_text(verdict: Verdict) -> str:
    if not (effect := verdict.effect):
        return str(verdict)
    return (
        f"{verdict} Afterwards: severity {effect.severity_points:.2f} points, N-1 risk {effect.n1_points:.1f} points, "
        f"{effect.unserved_mw:.4g} MW unserved. Violations: {'; '.join(map(str, effect.violations)) or 'none'}. "
        f"N-1: {'; '.join(map(str, effect.n1_findings)) or 'no risk in the outages that are screened'}."
    )


def look_up(situation: Situation, name: str) -> str:
    sources: list[Any] = [*situation.generators, *situation.plants, *situation.storage]
    views: list[Any] = [*situation.buses, *situation.branches, *sources, *situation.loads]
    by_name = {view.name.casefold(): view for view in views}
    if (view := by_name.get(name.strip().casefold())) is None:
        return f"Error: {unknown('element', name, (view.name for view in views))}"
    found = view.model_dump(exclude_none=True)
    if view in situation.buses:
        found["connected"] = [
            *(branch.name for branch in situation.branches if view.name in (branch.from_bus, branch.to_bus)),
            *(source.name for source in sources if source.bus == view.name),
            *(load.name for load in situation.loads if load.fed_by and situation.bus_of_feed(load.fed_by) == view.name),
        ][:_MOST_NEIGHBOURS]
        for substation in situation.substations:
            found |= substation.model_dump(exclude={"name"}) if view.name in substation.busbars else {}
    # Rounded, so that the last bits of a solution cannot change a recorded conversation.
    return json.dumps(
        {key: round(value, 4) + 0.0 if isinstance(value, float) else value for key, value in found.items()}
    )


def n1_findings(situation: Situation) -> str:
    swings = [f"The worst swing: {swing}." for swing in situation.worst_swings]
    if not situation.n1_findings:
        found = f"None of the {situation.n1_outages} outages that are screened breaks an emergency limit or loses load."
        return "\n".join([found + situation.n1_caveat, *swings])
    heading = f"{situation.n1_points:.1f} points of N-1 risk.{situation.n1_caveat} The worst:"
    return "\n".join([heading, *map(str, situation.n1_findings), *swings])
