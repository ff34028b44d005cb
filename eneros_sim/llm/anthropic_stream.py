"""The server-sent events of Anthropic's Messages API, joined into the message that they spell."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue

from eneros_sim.llm.failures import ErrorInBody

# Each kind of delta: its field that holds a piece of text, and the block's field that the pieces make up.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}


def joined_message(stream: str) -> JsonValue:
    """The message as it would be without streaming, except that a tool's input is still text."""
    try:
        return _joined(_events(stream))
    except (LookupError, TypeError, AttributeError):
        raise ErrorInBody("the stream's events do not make up a message") from None


def _events(stream: str) -> Iterator[Any]:
    for event in stream.replace("\r\n", "\n").split("\n\n"):
        if data := "\n".join(re.findall(r"^data:(.*)", event, re.M)).strip():
            yield json.loads(data)


def _joined(events: Iterator[Any]) -> JsonValue:
    message: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "message_start":
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta" if fields := _DELTAS.get(event["delta"]["type"]):
                if piece := event["delta"].get(fields[0]):
                    pieces[event["index"], fields[1]].append(piece)
            case "message_delta":
                counts = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                message |= event["delta"] | {"usage": (message.get("usage") or {}) | counts}
            case "message_stop":
                for (index, field), parts in pieces.items():
                    start = "" if field == "input" else blocks[index].get(field) or ""
                    blocks[index][field] = start + "".join(parts)
                return message | {"content": [*blocks.values()]}
            case _ if event.get("error"):
                raise ErrorInBody(event["error"])
    raise ErrorInBody("the stream ended before the message did")
