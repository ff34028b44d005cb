"""Reading and writing scenario files."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from eneros_sim.errors import InputError, errors_of, problem_in_file, shown
from eneros_sim.safety.actions import ACTION_KINDS, Action
from eneros_sim.scenario.events import EVENT_KINDS, Event
from eneros_sim.scenario.model import FORMAT, Scenario

Model = TypeVar("Model", bound=BaseModel)
MOST_BYTES = 5_000_000
_HEAD_BYTES = 1000
_LINE_LENGTH = 140


def read_json(path: Path) -> dict[str, Any]:
    """A scenario's or a suite's JSON object, in a format that this release knows."""
    content = _any_json(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected one JSON object, found {shown(content)}")
    if content.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path}: format: this release reads format {FORMAT}, found {shown(content['format'])}")
    content.pop("$schema", None)
    return content


def is_other_json(path: Path) -> bool:
    """Whether a file in a suite's folder is plainly no scenario: a grid, a schema, or JSON with no events or role.

    Anything that might be a scenario is read as one, so that a mistake in it is never passed over.
    """
    with errors_of(path), path.open("rb") as file:
        if b'"pandapowerNet"' in file.read(_HEAD_BYTES):  # only its head, since a grid may be far larger than we read
            return True
    content = _any_json(path)
    if isinstance(content, dict) and "json-schema.org" in str(content.get("$schema")):
        return True
    return not re.search(r'"(events|role)":', json.dumps(content), re.IGNORECASE)


def _any_json(path: Path) -> object:
    with errors_of(path):
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"it is larger than the limit of {MOST_BYTES // 1_000_000} MB")
        content = path.read_bytes()
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {error.msg} "
            '(JSON allows no trailing comma, and a comment goes in a "comment" field)'
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def parse_scenario(content: dict[str, Any], path: Path) -> Scenario:
    """A file that gives no `id` is known by its name."""
    if content.get("_class") == "pandapowerNet":
        raise InputError(f"{path}: this is a grid, not a scenario; make a suite from it with `generate --grid`")
    return validated(Scenario, {"id": re.sub(r"[^\w.+-]+", "-", path.stem).strip(".+-"), **content}, path)


def validated(model: type[Model], content: dict[str, Any], path: Path) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {problem_in_file(error, model, content, _kind_of)}") from None


def _kind_of(model: type[BaseModel], content: Any) -> type[BaseModel]:
    if isinstance(content, dict) and model in (Event, Action):
        return EVENT_KINDS[content["type"]] if model is Event else ACTION_KINDS[content["type"]]
    return model


def read_scenario(path: Path) -> Scenario:
    return parse_scenario(read_json(path), path)


def scenario_text(scenario: Scenario) -> str:
    content = scenario.model_dump(mode="json", exclude_none=True)
    content["start"] = {field: value for field, value in content["start"].items() if value}
    return readable_json({field: value for field, value in content.items() if value not in ([], {}, "")}) + "\n"


def readable_json(value: object, indent: str = "") -> str:
    """JSON that keeps on one line whatever fits there, and any list of numbers."""
    line, inner = json.dumps(value), indent + "  "
    if not isinstance(value, dict | list) or len(indent + line) <= _LINE_LENGTH:
        return line
    if isinstance(value, dict):
        fields = [f"{inner}{json.dumps(key)}: {readable_json(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
    if all(isinstance(item, int | float) for item in value):
        return line
    return "[\n" + ",\n".join(inner + readable_json(item, inner) for item in value) + f"\n{indent}]"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {shown(repeated)} is given twice; keep one")
    return content
