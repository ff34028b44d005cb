"""Telling a reasoning model's inline thinking from its answer."""

import re

from pydantic_core import from_json

LONGEST_REPLY = 1_000_000  # characters; no longer reply is parsed or kept

_TAG = re.compile(r"(?i:</?(?:think|thinking|thought|reasoning|scratchpad)>)|\[/?THINK\]")


def split_thinking(text: str) -> tuple[str, str]:
    """The answer and the thinking.

    An unclosed block runs to the end. A closing tag with no opening one ends a block that the chat template opened,
    so all that precedes it is thinking. In a reply that is one JSON value, a tag is part of a string.
    """
    if not _TAG.search(text) or _is_json(text):
        return text, ""
    answer: list[str] = []
    thinking: list[str] = []
    closer = ""
    position = open_braces = 0
    for tag in _TAG.finditer(text):
        name = tag[0].lower()
        if closer and name != closer:
            continue
        before = text[position : tag.start()]
        (thinking if closer else answer).append(before)
        position = tag.end()
        open_braces += 0 if closer else before.count("{") - before.count("}")
        if open_braces > 0 and "/" not in name:
            # Cutting a block out of the middle of an object could take actions with it.
            answer.append(tag[0])
            continue
        if not closer and "/" in name:
            thinking += answer
            answer, open_braces = [], 0
        closer = "" if "/" in name else f"{name[0]}/{name[1:]}"
    (thinking if closer else answer).append(text[position:])
    return "".join(answer).strip(), "\n".join(part.strip() for part in thinking if part.strip())


def _is_json(text: str) -> bool:
    try:
        from_json(text.strip().removeprefix("```json").strip("`").encode(errors="replace"))
    except ValueError:
        return False
    return True
