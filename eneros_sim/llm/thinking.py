"""Telling a reasoning model's inline thinking from its answer."""

import re

_TAG = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning|scratchpad)[>\]]", re.IGNORECASE)


def split_thinking(text: str) -> tuple[str, str]:
    """The answer and the thinking.

    An unclosed block runs to the end. A closing tag with no opening one ends a block that the chat template opened,
    so all that precedes it is thinking.
    """
    answer: list[str] = []
    thinking: list[str] = []
    inside = False
    position = 0
    for tag in _TAG.finditer(text):
        (thinking if inside else answer).append(text[position : tag.start()])
        closes = bool(tag[1])
        if closes and not inside:
            thinking += answer
            answer = []
        inside, position = not closes, tag.end()
    if position == 0:
        return text, ""
    (thinking if inside else answer).append(text[position:])
    return "".join(answer).strip(), "\n".join(part.strip() for part in thinking if part.strip())
