"""Reading and writing scenario files."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eneros_sim.errors import InputError, first_problem, shown
from eneros_sim.scenario.model import FORMAT, Scenario

MOST_BYTES = 5_000_000
_LINE_LENGTH = 140


def read_json(path: Path) -> dict[str, Any]:
    """A scenario's or a suite's JSON object, in a format that this release knows."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"it is larger than the limit of {MOST_BYTES // 1_000_000} MB")
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected one JSON object, found {shown(content)}")
    if content.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path}: format: this release reads format {FORMAT}, found {shown(content['format'])}")
    content.pop("$schema", None)
    return content


def parse_scenario(content: dict[str, Any], path: Path) -> Scenario:
    """A file that gives no `id` is known by its name."""
    try:
        return Scenario.model_validate({"id": "-".join(path.stem.split()), **content})
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None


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
