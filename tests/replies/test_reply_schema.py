import json
from typing import Literal

import anthropic
import pytest
from pydantic import BaseModel, Field

from eneros_sim.replies.schema import reply_schema
from eneros_sim.safety.actions import ACTION_KINDS, GeneratorSetpoint, LogMessage


class Bid(BaseModel):
    p_mw: float = Field(ge=0)
    hours: tuple[int, int]


class SubmitBids(BaseModel):
    type: Literal["SubmitBids"] = "SubmitBids"
    bids: list[Bid] = Field(max_length=5)
    title: str | None = None


def nodes(schema):
    yield schema
    for child in [*schema.get("properties", {}).values(), *schema.get("anyOf", []), schema.get("items")]:
        if child is not None:
            yield from nodes(child)


def test_the_schema_keeps_to_what_every_provider_enforces():
    schema = reply_schema([*ACTION_KINDS.values(), SubmitBids])
    allowed = {"type", "description", "enum", "anyOf", "items", "properties", "required", "additionalProperties"}
    for node in nodes(schema):
        assert set(node) <= allowed
        if node.get("type") == "object":
            assert node["required"] == list(node["properties"])
            assert node["additionalProperties"] is False
    assert list(schema["properties"]) == ["rationale", "actions"]
    # Anthropic's own package moves whatever its service does not enforce into the description.
    for ours, theirs in zip(nodes(schema), nodes(anthropic.transform_schema(schema)), strict=True):
        assert (set(ours) - {"type"}, ours.get("description")) == (set(theirs) - {"type"}, theirs.get("description"))


def test_the_schema_holds_only_the_given_actions_with_the_type_first():
    schema = reply_schema([GeneratorSetpoint, LogMessage])
    first, second = schema["properties"]["actions"]["items"]["anyOf"]
    assert list(first["properties"].items()) == [
        ("type", {"type": "string", "enum": ["GeneratorSetpoint"]}),
        ("generator", {"type": "string"}),
        ("p_mw", {"type": "number"}),
    ]
    assert second["required"] == ["type", "message"]
    assert "EmergencyOverride" not in json.dumps(schema)


def test_an_action_with_free_keys_has_no_strict_schema():
    class Commit(BaseModel):
        units: dict[str, bool]

    with pytest.raises(TypeError, match="free keys"):
        reply_schema([Commit])
