"""Turning a model's text into a Decision: lenient about spelling, and never guessing at meaning."""

import re
from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel, JsonValue

from eneros_sim.errors import shown
from eneros_sim.replies.actions import NESTING_KEYS, NOTE_KEYS, TYPE_KEYS, Object, plain, read_action
from eneros_sim.replies.calls import SUBMIT, WrittenCall, find_calls_and_pieces, with_plain_quotes
from eneros_sim.replies.json_text import Piece, ReplyError
from eneros_sim.safety.actions import ACTION_KINDS, MOST_ACTIONS, Action, Decision
from eneros_sim.thinking import LONGEST_REPLY, split_thinking

__all__ = ["LONGEST_REPLY", "ReplyError", "parse_reply", "written_inquiries"]

_SHAPE = 'reply with one JSON object: {"rationale": "...", "actions": [...]}, where "actions": [] does nothing'
_ACTIONS_KEYS = ("actions", "action", "actionlist", "plan", "steps", "commands")
_WRAPPER_KEYS = ("decision", "response", "answer", "finalanswer", "result", "output")
_RATIONALE_KEYS = (*NOTE_KEYS, "analysis", "summary", "notes", "remarks", "comments")
_IGNORED_KEYS = ("usage", "trace", "confidence", "thinking", "thought", "thoughts")

_FENCING = re.compile(r"(?:```|~~~)[`~]*+(?:json[5c]?|python|javascript|js)?|</?(?:answer|json|output)>|\ufeff", re.I)
_MARKUP = re.compile(r"<[^\s<>][^<>]{0,40}>|\[[A-Z_]++\]")
_ACTIONS_LABEL = re.compile(r"^\W{0,8}actions\W{0,16}\Z", re.I | re.M)
_FINAL = re.compile(
    r"\bfinal(?: (?:answer|plan|decision|reply|response|json|version|output)\b|\W*+\Z)"
    r"|\b(?:corrected|correction|revised)\b|^\W*+answer\W*+\Z",
    re.I,
)
_HEDGE = re.compile(r"\b(?:if|unless|not|or|otherwise|alternative(?:ly)?|would|could|later|next|also)\b", re.I)
_LONGEST_LABEL = 200


@dataclass(frozen=True)
class _Candidate:
    """A plan that the reply holds. It is `bare` if its actions stand in no object with an "actions" key."""

    actions: list[BaseModel]
    rationale: str
    remarks: list[str]
    bare: bool


def parse_reply(text: str) -> Decision:
    """The decision in a model's reply. Raises `ReplyError`, with a reason meant for the model, where there is doubt."""
    answer, thinking = _answer_and_thinking(text)
    found = list(find_calls_and_pieces(answer))
    inquiries = [each for each in found if isinstance(each, WrittenCall) and each.name != SUBMIT]
    # A plan that comes before a preview may be just what the model wants to see previewed.
    settled = inquiries[-1].end if inquiries else 0
    pieces = [
        each
        for each in found
        if (_submits(each) if isinstance(each, WrittenCall) else each.start >= settled and _is_plan(each, answer))
    ]
    if not pieces and not inquiries:
        held = "only thinking" if thinking and not answer else 'no JSON with "actions"'
        raise ReplyError(f"the reply holds {held}; {_SHAPE}")
    edges = zip([0, *(piece.end for piece in pieces)], [*(piece.start for piece in pieces), None], strict=True)
    prose = [_FENCING.sub("", answer[start:end]).strip() for start, end in edges]
    submitted = any(isinstance(piece, WrittenCall) for piece in pieces)
    plan = _chosen(pieces, prose) if pieces else None
    # What follows a call may be its arguments in a form that we do not know.
    if plan is None or (inquiries and not submitted and (plan.bare or inquiries[-1].lacks_arguments)):
        raise ReplyError(f"the reply calls {shown(inquiries[-1].name)}, which commits to no plan; {_SHAPE}")
    if submitted:
        prose = [_MARKUP.sub("", part).strip() for part in prose]
    rationale = plan.rationale or "\n".join(part for part in [*prose, *plan.remarks] if part)
    return Decision.model_validate({"rationale": rationale, "actions": plan.actions})


def written_inquiries(text: str) -> list[WrittenCall]:
    """The tools that a reply calls in its text. None count where it also submits a plan."""
    calls = [each for each in find_calls_and_pieces(_answer_and_thinking(text)[0]) if isinstance(each, WrittenCall)]
    return [] if any(map(_submits, calls)) else [call for call in calls if call.name != SUBMIT]


def _answer_and_thinking(text: str) -> tuple[str, str]:
    if len(text) > LONGEST_REPLY:
        raise ReplyError(f"the reply is longer than {LONGEST_REPLY:,} characters")
    answer, thinking = split_thinking(text.encode(errors="replace").decode())
    return with_plain_quotes(answer), thinking


def _submits(call: WrittenCall) -> bool:
    """A `submit` with no plan in it is prose, such as one that follows the plan."""
    return call.name == SUBMIT and not set(call.arguments) <= {"rationale"}


@cache
def _plan_keys(kinds: tuple[type[Action], ...]) -> set[str]:
    of_actions = {plain(name) for kind in kinds for name in (kind.__name__, *kind.model_fields)}
    return {*_ACTIONS_KEYS, *TYPE_KEYS, *NESTING_KEYS} - {"name"} | of_actions


def _is_plan(piece: Piece, answer: str) -> bool:
    """Whether a piece is meant as a plan or a part of one. The others are prose."""
    if piece.tokens != ["[", "]"]:
        return not _plan_keys(tuple(ACTION_KINDS.values())).isdisjoint(map(plain, piece.names()))
    # A check box or a quoted empty list must not pass for doing nothing.
    labelled = _ACTIONS_LABEL.search(answer[max(0, piece.start - _LONGEST_LABEL) : piece.start])
    alone = len(answer) < _LONGEST_LABEL and "".join(_FENCING.sub("", answer).split()) == "[]"
    return bool(labelled) or alone


def _chosen(pieces: list[Piece | WrittenCall], prose: list[str]) -> _Candidate:
    """The one plan that the reply stands by. `prose[i]` precedes `pieces[i]`."""
    last = _read_plan(pieces[-1].value())
    if len(pieces) > 1 and not last.bare and _announces_final(prose[-2]):
        return last
    plans = [*(_read_plan(piece.value()) for piece in pieces[:-1]), last]
    whole = [plan for plan in plans if not plan.bare]
    if not whole and any(part.count("[") != part.count("]") or part.count("{") != part.count("}") for part in prose):
        raise ReplyError(f"the actions stand inside broken JSON; {_SHAPE}")
    chosen = (whole or plans)[-1]
    # Prose may quote an action of the full answer. A second bare action is another step, or another answer.
    quotable = {action.model_dump_json() for action in chosen.actions} if whole else set()
    for plan in plans:
        quoted = plan.bare and plan.actions and all(action.model_dump_json() in quotable for action in plan.actions)
        if plan.actions != chosen.actions and not quoted:
            raise ReplyError(f"the reply holds {len(plans)} pieces of JSON that differ; {_SHAPE}")
    return chosen


def _announces_final(prose: str) -> bool:
    sentence = re.split(r"[.!?]\s+|\n", prose[-_LONGEST_LABEL:].rstrip(".!"))[-1]
    return bool(_FINAL.search(sentence)) and not _HEDGE.search(sentence)


def _read_plan(value: JsonValue) -> _Candidate:
    while (inner := _wrapped(value)) is not None:
        value = inner
    bare = not _is_decision(value)
    rationale, listed = _read_decision(value) if isinstance(value, dict) and not bare else ("", value)
    items = listed if isinstance(listed, list) else [listed]
    if len(items) > MOST_ACTIONS:
        raise ReplyError(f"the plan has {len(items):,} actions; the most is {MOST_ACTIONS:,}")
    actions, remarks = [], []
    for index, item in enumerate(items):
        try:
            action, notes = read_action(item)
        except ReplyError as error:
            raise ReplyError(f"actions[{index}]: {error}") from None
        actions.append(action)
        remarks += notes
    return _Candidate(actions, rationale, remarks, bare)


def _wrapped(value: JsonValue) -> JsonValue:
    """What `{"decision": ...}` or a list of one decision holds, else None."""
    if isinstance(value, list) and len(value) == 1 and _is_decision(value[0]):
        return value[0]
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        if plain(key) in _WRAPPER_KEYS and isinstance(inner, dict | list):
            return inner
    return None


def _is_decision(value: JsonValue) -> bool:
    """Whether a value is an object around actions, and not an action itself."""
    if not isinstance(value, dict):
        return False
    return any(
        plain(key) == "actions" or (plain(key) in _ACTIONS_KEYS and isinstance(item, list | dict))
        for key, item in value.items()
    )


def _read_decision(decision: Object) -> tuple[str, JsonValue]:
    """The rationale, and the actions still unread."""
    reasons: list[str] = []
    lists: list[JsonValue] = []
    for key, value in decision.items():
        name = plain(key)
        if name == "actions" or (name in _ACTIONS_KEYS and isinstance(value, list | dict)):
            lists.append(value)
        elif name in _RATIONALE_KEYS or name == "plan":
            reasons += _sentences(key, value)
        elif name not in _IGNORED_KEYS and value is not None:
            raise ReplyError(f"the reply has an unknown key {shown(key)}; {_SHAPE}")
    if len(lists) > 1:
        raise ReplyError(f"the reply has {len(lists)} lists of actions; {_SHAPE}")
    if not isinstance(lists[0], list | dict):
        raise ReplyError(f'"actions" must be a list, not {shown(lists[0])}; {_SHAPE}')
    return "\n".join(reason for reason in reasons if reason.strip()), lists[0]


def _sentences(key: str, value: JsonValue) -> list[str]:
    parts = value if isinstance(value, list) else [value]
    if not all(part is None or isinstance(part, str) for part in parts):
        raise ReplyError(f"{shown(key)} must be text, not {shown(value)}")
    return [part for part in parts if isinstance(part, str)]
