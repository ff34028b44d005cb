"""Finding JSON in prose, and reading it in the dialects that models write.

Only spelling is forgiven. Nothing is closed, inserted or dropped, as JSON repair libraries do: a repaired plan is not
the model's plan. Each piece is respelt token by token, in one pass, and the standard library then parses it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import JsonValue

from eneros_sim.errors import shown

DEEPEST_NESTING = 20

START = re.compile(r"""\{(?=\s*+(?:["'“”‘’}]|\w++\s*+:|/[/*]|\#\s|\Z))|\[(?=\s*+(?:[{\]]|/[/*]|\#\s|\Z))""")
# Other quotes double as apostrophes, so they close a string only where a string can end.
_GOES_ON = r"(?!\s*+(?:[,:}\])/#]|\Z))"
_TOKEN = re.compile(
    rf"""
      (?P<blank> \s++ | (?://|\#)[^\n]*+ | /\*.*?(?:\*/|\Z) )
    | (?P<string> "(?:[^"\\]|\\.)*+"
                | ['‘’](?:[^'‘’\\]|\\.|['‘’]{_GOES_ON})*+['‘’]
                | [“”](?:[^“”"\\]|\\.|[“”"]{_GOES_ON})*+[“”"] )
    | (?P<unclosed> ["'“”‘’] )
    | (?P<mark> [{{}}\[\]():,] )
    | (?P<word> (?:[^\s{{}}\[\]():,"“”/]|/(?![/*])|[ \t]++(?![\#'‘]))++ )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])|\\'|[\\"]""")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_LITERALS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_TUPLE_MARKS = {"(": "[", ")": "]"}
_CUT_OFF = "the JSON is cut off, or a bracket or quote in it is never closed; send the whole object, more briefly"


class ReplyError(ValueError):
    """A reply cannot be read. The message tells the model what to mend."""


@dataclass(frozen=True)
class Piece:
    """A bracketed stretch of a text, and its tokens as strict JSON spells them."""

    start: int
    end: int
    tokens: list[str]

    def names(self) -> Iterator[str]:
        return (token[1:-1] for token, after in zip(self.tokens, self.tokens[1:], strict=False) if after == ":")

    def value(self) -> JsonValue:
        strict = " ".join(self.tokens)
        try:
            value: JsonValue = json.loads(strict, object_pairs_hook=_without_duplicates)
        except json.JSONDecodeError as error:
            near = strict[max(0, error.pos - 25) : error.pos + 25]
            raise ReplyError(f"the JSON is malformed near {shown(near)}: {error.msg.lower()}") from None
        return value


def read_piece(text: str, start: int) -> Piece:
    """The object or list that opens at `start`."""
    tokens: list[str] = []
    depth = 0
    for match in _TOKEN.finditer(text, start):
        if match.lastgroup == "unclosed":
            break
        if match.lastgroup == "blank":
            continue
        token = _respelt(match)
        if token in ("{", "["):
            depth += 1
            if depth > DEEPEST_NESTING:
                raise ReplyError(f"the JSON is nested more than {DEEPEST_NESTING} levels deep")
        elif token in ("}", "]"):
            depth -= 1
            if tokens[-1] == "," and tokens[-2] not in ("{", "["):
                tokens.pop()
        tokens.append(token)
        if depth == 0:
            return Piece(start, match.end(), tokens)
    raise ReplyError(_CUT_OFF)


def read_string(text: str, start: int) -> tuple[str, int]:
    """The quoted string that opens at `start`, and where it ends."""
    match = _TOKEN.match(text, start)
    if not match or match.lastgroup != "string":
        raise ReplyError(_CUT_OFF)
    return json.loads(_respelt(match)), match.end()


def _respelt(match: re.Match[str]) -> str:
    token = match[0].strip()
    if match.lastgroup == "mark":
        return _TUPLE_MARKS.get(token, token)
    if match.lastgroup == "string":
        body = _ESCAPE.sub(lambda found: found[1] or ("'" if found[0] == "\\'" else "\\" + found[0]), token[1:-1])
        return _quoted(json.loads(f'"{body}"', strict=False))
    return token if _NUMBER.fullmatch(token) else _LITERALS.get(token.lower()) or _quoted(token)


def _quoted(text: str) -> str:
    # Half of a surrogate pair could never be written to a log.
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)


def _without_duplicates(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    found: dict[str, JsonValue] = {}
    for key, value in pairs:
        if key in found:
            raise ReplyError(f"the key {shown(key)} appears twice in one object; give it once")
        found[key] = value
    return found
