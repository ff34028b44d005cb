"""The JSON Schema of a scenario file, for editors and other tools."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from eneros_sim.safety.actions import ACTION_KINDS
from eneros_sim.scenario.events import EVENT_KINDS
from eneros_sim.scenario.model import Scenario
from eneros_sim.shipped import SCENARIOS
from eneros_sim.tagged import shipped_roles

SCHEMA_FILE = SCENARIOS / "scenario.schema.json"


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def scenario_schema(
    events: Mapping[str, type[BaseModel]] = EVENT_KINDS, actions: Mapping[str, type[BaseModel]] = ACTION_KINDS
) -> dict[str, Any]:
    """With every kind of event and action that is registered."""
    shipped_roles()
    models: list[type[BaseModel]] = [Scenario, *events.values(), *actions.values()]
    references, whole = models_json_schema([(model, "validation") for model in models], schema_generator=_Untitled)
    definitions = whole["$defs"]
    for base, kinds in (("Event", events), ("Action", actions)):
        options = [references[kinds[name], "validation"] for name in sorted(kinds)]
        definitions[base] = {"oneOf": options}
        for option in options:
            kind = definitions[option["$ref"].rpartition("/")[2]]
            kind["required"] = ["type", *kind.get("required", [])]
    scenario = definitions.pop("Scenario")
    scenario["required"].remove("id")  # a file's name stands in for it
    scenario["properties"]["$schema"] = {"type": "string"}
    return {"$schema": GenerateJsonSchema.schema_dialect, **scenario, "$defs": definitions}
