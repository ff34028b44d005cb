"""Anthropic's Messages API."""

from itertools import groupby

from pydantic import BaseModel, ConfigDict, JsonValue, NonNegativeInt

from eneros_sim.llm.address import Site
from eneros_sim.llm.anthropic_stream import joined_message
from eneros_sim.llm.client import JsonObject, Message, Reply, Request, ToolCall
from eneros_sim.llm.model_client import ModelClient, arguments_object, finish_for, read_arguments

API_VERSION = "2026-10-21"

# Thinking counts towards the limit. Every model that offers the top efforts can write this much.
_OUTPUT_TOKENS = 64_000
_OUTPUT_TOKENS_BY_EFFORT = {"xhigh": 128_000, "max": 128_000}


class _Block(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: JsonValue = None

    @property
    def call(self) -> ToolCall:
        return ToolCall(id=self.id, name=self.name, arguments=read_arguments(self.input))

    def handed_back(self) -> JsonObject:
        block = self.model_dump(exclude_unset=True, exclude_none=True)
        return block | {"input": arguments_object(self.call)} if self.type == "tool_use" else block


class _StopDetails(BaseModel):
    explanation: str | None = None


class _Details(BaseModel):
    thinking_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None
    cache_read_input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    output_tokens_details: _Details | None = None

    @property
    def all_input_tokens(self) -> int | None:
        cached = (self.cache_creation_input_tokens or 0) + (self.cache_read_input_tokens or 0)
        return None if self.input_tokens is None else self.input_tokens + cached


class _Answer(BaseModel):
    content: list[_Block] | None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None
    usage: _Usage | None = None


class AnthropicClient(ModelClient):
    provider = "anthropic"
    site = Site("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", needs_key=True)
    chat_path = "/v1/messages"
    models_path = "/v1/models"
    how_to_start = "start the server, or check the network and ANTHROPIC_BASE_URL"
    takes_seed = False

    def _headers(self) -> dict[str, str]:
        # Anthropic takes the key as a bearer token. Other servers of this protocol look for it here.
        compatible = self._address.key and self._address.url != self.site.default_url
        return {"anthropic-version": API_VERSION} | ({"x-api-key": self._address.key} if compatible else {})

    def _own_settings(self) -> JsonObject:
        effort = self._options.effort
        return {
            "max_tokens": self._options.max_output_tokens or _OUTPUT_TOKENS_BY_EFFORT.get(effort or "", _OUTPUT_TOKENS),
            "output_config": {"effort": effort},
        }

    def _body(self, request: Request) -> JsonObject:
        turns = [message for message in request.messages if message.role != "system"]
        schema: JsonValue = {"type": "json_schema", "schema": request.reply_schema} if request.reply_schema else None
        tools: list[JsonValue] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        return {
            "model": self.model,
            "system": "\n\n".join(message.content for message in request.messages if message.role == "system") or None,
            # The results of parallel tool calls must share one user turn.
            "messages": [
                {"role": role, "content": [block for message in group for block in _blocks(message)]}
                for role, group in groupby(turns, lambda turn: "assistant" if turn.role == "assistant" else "user")
            ],
            "output_config": {"format": schema},
            "tools": tools or None,
            "stream": True,  # a long answer outlasts a connection that stays silent
        }

    def _reply(self, answer: JsonValue) -> Reply:
        parsed = _Answer.model_validate(answer)
        blocks, usage = parsed.content or [], parsed.usage or _Usage()
        explanation = (parsed.stop_details or _StopDetails()).explanation
        # Signed thinking must come back unchanged, and in its place among the other blocks.
        attached = any(block.model_extra or block.type not in ("text", "tool_use") for block in blocks)
        kept: list[JsonValue] = [block.handed_back() for block in blocks if block.type != "text" or block.text.strip()]
        return Reply(
            text="\n".join(filter(None, ["".join(b.text for b in blocks if b.type == "text"), explanation])),
            thinking="\n".join(block.thinking for block in blocks if block.type == "thinking"),
            tool_calls=tuple(block.call for block in blocks if block.type == "tool_use"),
            finish=finish_for(parsed.stop_reason),
            input_tokens=usage.all_input_tokens,
            output_tokens=usage.output_tokens,
            reasoning_tokens=(usage.output_tokens_details or _Details()).thinking_tokens,
            carry=kept if attached and kept else None,
        )

    def _join_events(self, stream: str) -> JsonValue:
        return joined_message(stream)


def _blocks(message: Message) -> list[JsonValue]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}]
    if isinstance(message.carry, list):
        return message.carry
    blocks: list[JsonValue] = [{"type": "text", "text": message.content}] if message.content.strip() else []
    for call in message.tool_calls:
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
    # The service rejects an empty turn, which is what a refused or cut-short reply can be.
    return blocks or [{"type": "text", "text": "(empty)"}]
