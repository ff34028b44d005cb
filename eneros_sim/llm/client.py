"""The seam between an agent and a model: `Client.complete(request) -> Reply`."""

import json
import time
from collections.abc import Callable
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, JsonValue
from pydantic_core import to_json

from eneros_sim.thinking import LONGEST_REPLY, split_thinking

JsonObject = dict[str, JsonValue]
Finish = Literal["stop", "length", "refused"]

_KEPT_CHARACTERS = 2_000
_LARGEST_CARRY_BYTES = 4 * LONGEST_REPLY  # it holds the text and thinking again, and the thinking encrypted


class ProviderError(Exception):
    """The server is unreachable, or still fails after retries. It is no fault of the agent."""


class ProviderRefusal(ProviderError):
    """A wrong key, a spent account, an unknown model or a rejected option: no later call can succeed."""


class PromptTooLong(Exception):
    """This request does not fit the model's context. Other requests may."""


class _Frozen(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tool(_Frozen):
    """A function that a model may call. `parameters` is the JSON Schema of an object."""

    name: str
    description: str
    parameters: JsonObject


class ToolCall(_Frozen):
    """`arguments` is an object, or the text as the model wrote it where that is not a clean JSON object."""

    id: str
    name: str
    arguments: JsonObject | str

    @property
    def arguments_text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    def __str__(self) -> str:
        return f"{self.name}({self.arguments_text})"


class Message(_Frozen):
    """One turn. A `tool` message answers the call that `tool_call_id` names."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    carry: JsonValue = None


class Request(_Frozen):
    """A conversation so far. The text of the reply is held to `reply_schema` where the server can do that."""

    messages: tuple[Message, ...]
    reply_schema: JsonObject | None = None
    tools: tuple[Tool, ...] = ()
    seed: int | None = None

    def as_prompt(self) -> str:
        """The conversation as one text. The first prompt has no labels; the turns that follow it do."""
        parts = []
        answered = False
        for message in self.messages:
            answered = answered or message.role == "assistant"
            calls = map(str, message.tool_calls)
            label = [f"[{message.role}]"] if answered else []
            parts.append("\n".join([*label, message.content, *calls]))
        return "\n\n".join(parts)


class Reply(_Frozen):
    """A model's answer. A count is None where the server reported none.

    `output_tokens` includes `reasoning_tokens`, as providers bill them. `latency_s` is that of the successful attempt.
    `carry` is what the provider wants back in the next turn, such as signed thinking; only its client reads it.
    `unseeded` says that the request had a seed, and the model answered without it.
    """

    text: str
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    latency_s: float = 0.0
    carry: JsonValue = None
    unseeded: bool = False

    def as_text(self) -> str:
        """All that the model said, with the tools that it called."""
        return "\n".join(filter(None, [self.text, *map(str, self.tool_calls)]))

    def bounded(self) -> "Reply":
        """What is worth keeping. An answer too long to parse becomes its start, as if the output limit had cut it."""
        changes: dict[str, object] = {}
        if len(self.text) + sum(len(call.model_dump_json()) for call in self.tool_calls) > LONGEST_REPLY:
            changes = {"text": _start_of(self.as_text()), "tool_calls": (), "finish": "length", "carry": None}
        if len(self.thinking) > LONGEST_REPLY:
            changes |= {"thinking": _start_of(self.thinking), "carry": None}
        if not changes and len(to_json(self.carry)) > _LARGEST_CARRY_BYTES:
            changes = {"carry": None}
        return self.model_copy(update=changes)

    def as_message(self) -> Message:
        return Message(role="assistant", content=self.text, tool_calls=self.tool_calls, carry=self.carry)


def _start_of(text: str) -> str:
    return f"{text[:_KEPT_CHARACTERS]} [cut from {len(text):,} characters]"


class Client(Protocol):
    def complete(self, request: Request) -> Reply: ...


class FunctionClient:
    """A plain `prompt -> text` function as a client. It calls no tools and reports no tokens."""

    def __init__(self, fn: Callable[[str], str]) -> None:
        self.function = fn

    def complete(self, request: Request) -> Reply:
        started = time.perf_counter()
        answer: object = self.function(request.as_prompt())
        latency_s = time.perf_counter() - started
        if not isinstance(answer, str):
            raise TypeError(f"the model function must return text, not {type(answer).__name__}")
        text, thinking = split_thinking(answer.encode(errors="replace").decode())
        return Reply(text=text, thinking=thinking, latency_s=latency_s)
