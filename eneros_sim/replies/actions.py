"""Reading one action from a model's JSON. Names, types and units come from the action classes themselves."""

import json
import math
import re
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, ValidationError

from eneros_sim.errors import first_problem, shown, unknown
from eneros_sim.replies.json_text import ReplyError
from eneros_sim.safety.actions import ACTION_KINDS

Object = dict[str, JsonValue]
Model = TypeVar("Model", bound=BaseModel)

TYPE_KEYS = ("type", "actiontype", "action", "kind", "command", "tool", "name")
NOTE_KEYS = ("rationale", "reasoning", "reason", "explanation", "justification", "comment", "note", "description")
NESTING_KEYS = ("params", "parameters", "args", "arguments")
_ELEMENT_KEYS = ("id", "name", "element", "device", "target")
_AT_A_BUSBAR = ("line", "branch", "transformer", "generator", "gen", "unit", "load", "feed", "plant", "storage")

# Only words with one meaning: a generator's "amount" may be a change, and a load's "power" may be what remains.
_SYNONYMS = {
    ("GeneratorSetpoint", "generator"): ("gen", "unit"),
    ("GeneratorSetpoint", "p_mw"): ("power", "activepower", "output", "target", "newsetpoint"),
    ("VoltageSetpoint", "generator"): ("gen", "unit"),
    ("VoltageSetpoint", "vm_pu"): ("v", "target", "voltagesetpoint"),
    ("SwitchToggle", "switch"): ("breaker", "line", "branch"),
    ("LoadShed", "p_mw"): ("amount",),
    ("Curtail", "plant"): ("generator", "gen", "unit", "farm", "source"),
    ("Curtail", "max_mw"): ("cap", "newcap", "limit", "to", "pmax", "maxp", "maxpower", "maxoutput"),
    ("StorageSetpoint", "storage"): ("battery", "unit", "storageunit"),
    ("StorageSetpoint", "p_mw"): ("power", "activepower", "output", "target", "newsetpoint"),
    ("SetBusbar", "element"): (*_ELEMENT_KEYS, "elementid", *_AT_A_BUSBAR),
    ("SetBusbar", "substation"): ("sub", "station", "substationid", "substationname", "bus"),
    ("SetBusbar", "busbar"): ("bar", "to", "tobusbar", "targetbusbar", "busbarnumber", "busbarid", "bus"),
    ("LogMessage", "message"): ("text", "msg", "content"),
    ("PublishEvent", "values"): ("data", "valuesmw"),
}
_POSITION_KEYS = ("closed", "state", "status", "position", "action", "operation")
_POSITIONS = {"closed": True, "close": True, "open": False, "opened": False}
_TRUTHS = {"true": True, "false": False}
_BUSBAR = re.compile(r"(?:busbar|bar|bb|[^#]*#)([12])")
_UNIT = re.compile(r"[kmg]?(?:w|wh|va|var|v)|pu|hz|%|percent")
_UNIT_SPELLINGS = {"p.u.": "pu", "p.u": "pu", "perunit": "pu", "megawatt": "mw", "megawatts": "mw"}
_QUANTITY = re.compile(r"(-?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)\s*+([A-Za-z%][A-Za-z. -]*+)?")


def plain(name: str) -> str:
    """A name without case or separators, so that `p_mw`, `pMW` and `P-MW` are one."""
    return re.sub(r"[\s_\\-]", "", name.casefold())


def read_action(value: JsonValue) -> tuple[BaseModel, list[str]]:
    """The action, and the remarks that the model wrote inside it."""
    if not isinstance(value, dict):
        raise ReplyError(f'an action must be an object with a "type", not {shown(value)}')
    model, fields = _typed(value)
    pairs: list[tuple[str, JsonValue]] = []
    for key, item in fields.items():
        pairs += item.items() if plain(key) in NESTING_KEYS and isinstance(item, dict) else [(key, item)]
    return read_fields(model, pairs)


def _typed(action: Object) -> tuple[type[BaseModel], Object]:
    """The class of an action, and its other keys."""
    kinds = {plain(name): kind for name, kind in ACTION_KINDS.items()}
    if len(action) == 1:
        [(name, fields)] = action.items()
        if plain(name) in kinds and isinstance(fields, dict):
            return kinds[plain(name)], fields
    names = {key: name for key, name in action.items() if plain(key) in TYPE_KEYS and isinstance(name, str)}
    if not names:
        raise ReplyError('the action has no "type"')
    name = names[min(names, key=lambda key: TYPE_KEYS.index(plain(key)))]
    if plain(name) not in kinds:
        raise ReplyError(unknown("action type", name, ACTION_KINDS))
    rest = {key: item for key, item in action.items() if key not in names or plain(names[key]) != plain(name)}
    return kinds[plain(name)], rest


def read_fields(model: type[Model], pairs: list[tuple[str, JsonValue]]) -> tuple[Model, list[str]]:
    """An instance of `model` from keys and values as a model wrote them, and the remarks among them."""
    fields: Object = {}
    notes = []
    for key, value in pairs:
        if _states_unit(model, key, value):
            continue
        if found := _field(model, key, value):
            name, read = found
            if fields.setdefault(name, read) != read:
                raise ReplyError(f"{name} is given twice, as {shown(fields[name])} and as {shown(read)}")
        elif plain(key) in NOTE_KEYS and isinstance(value, str):
            notes.append(value)
        elif value is not None:
            raise ReplyError(f"{model.__name__} has no field {shown(key)}; it takes {', '.join(_names(model))}")
    try:
        return model.model_validate_json(json.dumps(fields), strict=True), notes
    except ValidationError as error:
        raise ReplyError(f"{first_problem(error)}; {model.__name__} takes {', '.join(_names(model))}") from None


def _names(model: type[BaseModel]) -> list[str]:
    return [name for name in model.model_fields if name != "type"]


def _field(model: type[BaseModel], key: str, value: JsonValue) -> tuple[str, JsonValue] | None:
    """The field that a key stands for, and its value."""
    spelt = plain(key)
    if "closed" in model.model_fields:
        if spelt in _POSITION_KEYS and isinstance(value, str) and plain(value) in _POSITIONS:
            return "closed", _POSITIONS[plain(value)]
        if spelt in _POSITIONS and isinstance(value, bool):
            return "closed", value == _POSITIONS[spelt]
    names = _spellings(model).get(spelt)
    if not names:
        return None
    # "target" is the element when it holds a name, and the amount when it holds a number.
    is_name = isinstance(value, str) and not _QUANTITY.fullmatch(value)
    name = names[0] if is_name else names[-1]
    return name, _read_value(model.model_fields[name].annotation, name, value)


@cache
def _spellings(model: type[BaseModel]) -> dict[str, list[str]]:
    """Each key that may stand for a field, and the fields that it may stand for."""
    kinds = {name: model.model_fields[name].annotation for name in _names(model)}
    texts = [name for name, kind in kinds.items() if kind is str]
    numbers = [name for name, kind in kinds.items() if kind is float]
    words = [word.lower() for word in re.findall("[A-Z][a-z]+", model.__name__) if word.lower() not in kinds]
    spellings: dict[str, list[str]] = {}
    for name in kinds:
        stems = [plain(name), *_SYNONYMS.get((model.__name__, name), ())]
        keys = set(stems)
        if texts == [name]:
            keys |= {stem + suffix for stem in stems for suffix in ("id", "name")} | set(_ELEMENT_KEYS)
        if numbers == [name] and _unit(name):
            # A bare number may be what to take off, where the field is a cap on what is left.
            bare = [] if name.startswith("max_") else [*words, "value", ""]
            stems = [*stems[1:], *bare, plain(name).removesuffix(_unit(name))]
            keys |= {stem + suffix for stem in stems for suffix in ("", _unit(name))} - {""}
        for key in keys:
            spellings.setdefault(key, []).append(name)
    return spellings | {plain(name): [name] for name in kinds}


def _unit(name: str) -> str:
    """The unit that ends a field's name. Published values are in MW."""
    suffix = "mw" if name == "values" else name.rpartition("_")[2]
    return suffix if _UNIT.fullmatch(suffix) else ""


def _plain_unit(text: str) -> str:
    return _UNIT_SPELLINGS.get(plain(text), plain(text))


def _states_unit(model: type[BaseModel], key: str, value: JsonValue) -> bool:
    """Whether this is a pair such as `"unit": "MW"`. A wrong unit is an error."""
    if plain(key) not in ("unit", "units") or not isinstance(value, str) or not _UNIT.fullmatch(_plain_unit(value)):
        return False
    if {_unit(name) for name in _names(model)} - {""} != {_plain_unit(value)}:
        raise ReplyError(f"{shown(value)} is the wrong unit; {model.__name__} takes {', '.join(_names(model))}")
    return True


def _read_value(kind: Any, name: str, value: JsonValue) -> JsonValue:
    """`value` respelt for a field of type `kind`. What does not fit is left for strict validation to refuse."""
    inner = [part for part in get_args(kind) if part not in (NoneType, ...)]
    if value is None:
        return None
    if get_origin(kind) is Annotated or (get_origin(kind) in (Union, UnionType) and len(inner) == 1):
        return _read_value(inner[0], name, value)
    if get_origin(kind) in (tuple, list) and len(inner) == 1 and isinstance(value, list):
        return [_read_value(inner[0], name, item) for item in value]
    if isinstance(kind, type) and issubclass(kind, BaseModel) and isinstance(value, dict):
        return read_fields(kind, list(value.items()))[0].model_dump(mode="json")
    if name == "busbar" and isinstance(value, str) and (busbar := _BUSBAR.fullmatch(plain(value))):
        return int(busbar[1])
    if kind in (float, int):
        number = _read_number(name, value)
        return int(number) if kind is int and number.is_integer() else number
    if kind is bool and isinstance(value, str):
        return _TRUTHS.get(plain(value), value)
    return value


def _read_number(name: str, value: JsonValue) -> float:
    number = math.nan
    if isinstance(value, int | float) and not isinstance(value, bool):
        number = float(value)
    elif isinstance(value, str):
        if value.lstrip().startswith("+"):
            raise ReplyError(f"{name} is {shown(value)}, which reads as a change; give the value itself, with no sign")
        if quantity := _QUANTITY.fullmatch(value.strip().replace("−", "-")):
            if quantity[2] and _plain_unit(quantity[2]) != _unit(name):
                raise ReplyError(f"{name} is {shown(value)}, which is the wrong unit; give a plain number")
            number = float(quantity[1])
    if not math.isfinite(number):
        raise ReplyError(f"{name} must be one finite number, not {shown(value)}")
    return number
