"""The JSON Schema that holds a model to a reply that parses."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

Schema = dict[str, Any]


def reply_schema(action_types: Sequence[type]) -> Schema:
    """A schema for a decision with these actions, within what OpenAI, Anthropic and Ollama all enforce.

    Every object is closed and requires all its fields, and there are no references or bounds. The rationale comes
    first, since a model writes in the schema's order and should reason before it acts.
    """
    if not action_types:
        raise ValueError("a reply schema needs at least one action type")
    schemas = [TypeAdapter(action).json_schema() for action in action_types]
    actions = [_strict(schema, schema.get("$defs", {})) for schema in schemas]
    items = actions[0] if len(actions) == 1 else {"anyOf": actions}
    return _closed({"rationale": {"type": "string"}, "actions": {"type": "array", "items": items}})


def _closed(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _strict(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    if "$ref" in schema:
        return _strict(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    strict: Schema = {key: schema[key] for key in ("description", "type", "enum") if key in schema}
    if "const" in schema:
        strict["enum"] = [schema["const"]]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        strict["anyOf"] = [_strict(choice, definitions) for choice in choices]
    if schema.get("type") == "array":
        members = schema.get("prefixItems") or [schema["items"]]
        alike = all(member == members[0] for member in members)
        strict["items"] = _strict(members[0] if alike else {"anyOf": members}, definitions)
    if schema.get("type") == "object":
        if "properties" not in schema:
            raise TypeError(f"{schema.get('title')} has free keys, which a strict schema cannot hold; use a list")
        strict |= _closed({name: _strict(field, definitions) for name, field in schema["properties"].items()})
    return strict
