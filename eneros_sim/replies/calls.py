"""Tool calls that a model wrote into its text, where the server did not recognise them.

Each family of models has markup of its own, but all put either JSON that names the tool, or the tool's name and then
its arguments: as JSON, as in Python, or in tags.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import JsonValue

from eneros_sim.errors import shown
from eneros_sim.replies.actions import NESTING_KEYS, Object, plain
from eneros_sim.replies.json_text import START, Piece, ReplyError, read_piece, read_string

SUBMIT = "submit"

_TOOL = r"(?:simulate|submit|look_up|n1_findings)"
_TAKE_NO_PLAN = ("look_up", "n1_findings")
_NAME_KEYS = ("name", "tool", "toolname", "function", "functionname", "recipientname", "action", "command", "type")
_ARGUMENT_KEYS = (*NESTING_KEYS, "input", "toolinput", "actioninput")
_CALL_KEYS = ("toolcalls", "toolcall", "functioncall", "function", "tooluses", "calls", "actions", "action")

# A name in markup that only a call has may be any tool's: a model can make one up, and that is no plan either.
_OPENING = re.compile(
    rf"""(?P<json>{START.pattern})
    | (?:<function=|<(?:\w+:)?(?:invoke|function|tool_call)\ name="|\bfunctions\.|\[TOOL_CALLS\]\s?|<tool_call>\s?
       | <｜tool▁sep｜>|\bcall:(?=\w++\{{))(?P<marked>\w++)
    | (?<![\w/])(?P<name>(?i:{_TOOL})(?:_\w++|\b)|(?:preview|dry_run)(?=\())""",  # noqa: RUF001 (DeepSeek's own bars)
    re.VERBOSE,
)
_PARAMETER = re.compile(
    r"""\s*+(?:<[^\s<>]{0,20}?param(?:eter)?(?:=|\ name=")(\w++)[^<>]{0,40}>|<arg_key>(\w++)</arg_key>\s*+<arg_value>
    |<(rationale|actions|name)>)(.*?)(?:</[^\s<>]{0,20}?(?:param(?:eter)?|arg_value|rationale|actions|name)>
    |(?=<parameter|</function)|\Z)""",
    re.VERBOSE | re.DOTALL,
)
# What may stand between a name and its arguments. A full stop or any other word shows that the name was prose.
_FILLER = re.compile(
    r"""\s++|<[^\s<>][^<>]{0,40}>|\[CALL_ID\]\w*+|\[[A-Z_]++\]|["'],|[-:=>"'`*]|[0-9]++|(?:json|python|tool|function|call
    |commentary|with|the|this|these|following|plan|first|actions?|input|arguments|args|param(?:eter)?s)\b""",
    re.VERBOSE | re.I,
)
_MOST_FILLERS = 30
_DENIAL = re.compile(r"(?:\b(?:no|not|cannot|without)|n't)\b[\w ]*\Z", re.I)
_KEYWORD = re.compile(r"""["']?(\w++)["']?\s*+[=:]\s*+""")
_CONSTRUCTOR = re.compile(r"(\w++)\(")
_CONSTRUCTORS = re.compile(r"\[(?=\s*+\w++\()")
_WORD = re.compile(r"[^,()\[\]]*+")
_SEPARATOR = re.compile(r"\s*+(?:,\s*+)?")
_GEMMA_STRING = re.compile(r'(<\|"\|>|<escape>)(.*?)\1', re.DOTALL)
_DEEPEST_CALL = 6


@dataclass(frozen=True)
class WrittenCall:
    start: int
    end: int
    name: str
    arguments: Object

    def value(self) -> JsonValue:
        return self.arguments

    @property
    def lacks_arguments(self) -> bool:
        return not self.arguments and self.name not in _TAKE_NO_PLAN


def with_plain_quotes(text: str) -> str:
    """Gemma quotes the strings in a call with tokens of its own."""
    return _GEMMA_STRING.sub(lambda found: json.dumps(found[2]), text) if re.search(r"\bcall:\w++\{", text) else text


def find_calls_and_pieces(text: str) -> Iterator[WrittenCall | Piece]:
    """Each call, and each outermost object or list of objects that is no call, in order."""
    position = 0
    while opening := _OPENING.search(text, position):
        if opening["json"]:
            piece = read_piece(text, opening.start())
            names_a_tool = any(re.fullmatch(rf'"(?:functions\.)?{_TOOL}"', token, re.I) for token in piece.tokens)
            calls = _calls_in(piece.value()) if names_a_tool else []
            yield from (WrittenCall(piece.start, piece.end, *call) for call in calls) if calls else (piece,)
            position = piece.end
        elif call := _call_at(text, opening):
            yield call
            position = call.end
        else:
            position = opening.end()


def _calls_in(value: JsonValue) -> list[tuple[str, Object]]:
    """The calls that a JSON value spells, if it is nothing but calls."""
    if isinstance(value, list):
        each = [_calls_in(item) for item in value]
        return [call for calls in each for call in calls] if all(each) else []
    if not isinstance(value, dict):
        return []
    reasons = {"rationale": value["rationale"]} if "rationale" in value else {}
    for key, item in value.items():
        if len(value) == 1 + len(reasons) and re.fullmatch(_TOOL, key, re.I):
            return [(key.lower(), reasons | _as_arguments(key.lower(), [item], []))]
        if plain(key) in _CALL_KEYS and (calls := _calls_in(item)):
            return [(name, reasons | arguments) for name, arguments in calls]
        name = item.lower().removeprefix("functions.") if isinstance(item, str) else ""
        if plain(key) in _NAME_KEYS and re.fullmatch(_TOOL, name):
            rest = [pair for pair in value.items() if pair[0] not in (key, "type", "id", "index", "call_id")]
            nested = [inner for field, inner in rest if plain(field) in _ARGUMENT_KEYS]
            return [(name, _as_arguments(name, nested, [p for p in rest if plain(p[0]) not in _ARGUMENT_KEYS]))]
    return []


def _call_at(text: str, opening: re.Match[str]) -> WrittenCall | None:
    name, at = (opening["marked"] or opening["name"]).lower(), opening.end()
    name = SUBMIT if name.startswith(f"{SUBMIT}_") else name
    if text.startswith("(", at):
        unnamed, named, end = _python_arguments(text, at + 1, ")", 0)
        return WrittenCall(opening.start(), end, name, _as_arguments(name, unnamed, named))
    if not opening["marked"] and _DENIAL.search(text[max(0, opening.start() - 30) : opening.start()]):
        return None
    for _ in range(_MOST_FILLERS):
        named = []
        while parameter := _PARAMETER.match(text, at):
            named.append((parameter[1] or parameter[2] or parameter[3], parameter[4].strip()))
            at = parameter.end()
        if named:
            return WrittenCall(opening.start(), at, name, _as_arguments(name, [], named))
        if START.match(text, at):
            piece = read_piece(text, at)
            # The name may announce a call that names its tool again, or end a sentence that leads up to the plan.
            if _calls_in(value := piece.value()) or (name in _TAKE_NO_PLAN and "actions" in piece.names()):
                return None
            return WrittenCall(opening.start(), piece.end, name, _as_arguments(name, [value], []))
        if not (filler := _FILLER.match(text, at)) or _OPENING.match(text, at):
            break
        at = filler.end()
    return WrittenCall(opening.start(), opening.end(), name, {}) if opening["marked"] else None


def _python_arguments(
    text: str, at: int, closer: str, depth: int
) -> tuple[list[JsonValue], list[tuple[str, JsonValue]], int]:
    """The values without a name and those with one, from `at` to the closing bracket, and where that ends."""
    unnamed: list[JsonValue] = []
    named: list[tuple[str, JsonValue]] = []
    while not text.startswith(closer, at := _end_of(_SEPARATOR, text, at)):
        keyword = _KEYWORD.match(text, at)
        start = keyword.end() if keyword else at
        value, at = _python_value(text, start, depth)
        if at == start:
            raise ReplyError(f"the call is cut off or malformed near {shown(text[max(0, at - 25) : at + 25])}")
        if keyword:
            named.append((keyword[1], value))
        else:
            unnamed.append(value)
    return unnamed, named, at + 1


def _python_value(text: str, at: int, depth: int) -> tuple[JsonValue, int]:
    if depth > _DEEPEST_CALL:
        return None, at
    if constructor := _CONSTRUCTOR.match(text, at):
        unnamed, named, end = _python_arguments(text, constructor.end(), ")", depth + 1)
        if unnamed:
            raise ReplyError(f"name each argument of {shown(constructor[1])}")
        return _once_each(named if constructor[1] == "dict" else [("type", constructor[1]), *named]), end
    if _CONSTRUCTORS.match(text, at):
        unnamed, named, end = _python_arguments(text, at + 1, "]", depth + 1)
        return [*unnamed, *({key: value} for key, value in named)], end
    if text.startswith(("{", "["), at):
        piece = read_piece(text, at)
        return piece.value(), piece.end
    if text.startswith(('"', "'"), at):
        return read_string(text, at)
    end = _end_of(_WORD, text, at)
    return text[at:end].strip(), end


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


def _as_arguments(tool: str, unnamed: list[JsonValue], named: list[tuple[str, JsonValue]]) -> Object:
    pairs = [(key, _unquoted(value) if key == "actions" else value) for key, value in named]
    for value in map(_unquoted, unnamed):
        if isinstance(value, dict):
            pairs += _as_arguments(tool, [], [*value.items()]).items()
        elif value is not None:
            pairs.append(
                ("actions" if isinstance(value, list) else "name" if tool == "look_up" else "rationale", value)
            )
    return _once_each(pairs)


def _unquoted(value: JsonValue) -> JsonValue:
    """The JSON that a string holds, if that is all that it holds."""
    if (
        isinstance(value, str)
        and START.match(text := value.strip())
        and (piece := read_piece(text, 0)).end == len(text)
    ):
        return piece.value()
    return value


def _once_each(pairs: list[tuple[str, JsonValue]]) -> Object:
    found: Object = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ReplyError(f"the call gives {shown(key)} twice; give it once")
    return found
