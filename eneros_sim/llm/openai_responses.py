"""OpenAI's Responses API, without which its current models call no tools."""

import json

from pydantic import BaseModel, ConfigDict, JsonValue, NonNegativeInt

from eneros_sim.llm.client import JsonObject, Message, Reply, Request, ToolCall
from eneros_sim.llm.model_client import arguments_object, finish_for, read_arguments
from eneros_sim.llm.openai import OpenAIClient, TokenDetails


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str
    text: str = ""
    refusal: str = ""


class _Item(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    phase: str | None = None
    call_id: str = ""
    name: str = ""
    arguments: JsonValue = None

    @property
    def is_thinking(self) -> bool:
        """Commentary is what a model says on the way to its answer."""
        return self.type == "reasoning" or self.phase == "commentary"

    @property
    def call(self) -> ToolCall:
        return ToolCall(id=self.call_id, name=self.name, arguments=read_arguments(self.arguments))

    def handed_back(self) -> JsonObject:
        item = self.model_dump(exclude_unset=True, exclude_none=True)
        if self.type == "function_call" and isinstance(self.call.arguments, str):
            item["arguments"] = json.dumps(arguments_object(self.call))
        return item


class _Incomplete(BaseModel):
    reason: str | None = None


class _Usage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    output_tokens_details: TokenDetails | None = None


class _Answer(BaseModel):
    output: list[_Item]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None


class ResponsesClient(OpenAIClient):
    chat_path = "/responses"
    takes_seed = False

    def describe(self) -> JsonObject:
        return super().describe() | {"api": "responses"}

    def _own_settings(self) -> JsonObject:
        return {
            "reasoning": {"effort": self._options.effort},
            "max_output_tokens": self._options.max_output_tokens,
            # The service keeps nothing, so the reasoning travels with the conversation.
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }

    def _body(self, request: Request) -> JsonObject:
        schema: JsonObject = {"type": "json_schema", "name": "reply", "strict": True, "schema": request.reply_schema}
        return {
            "model": self.model,
            "input": [item for message in request.messages for item in _items(message)],
            "text": {"format": schema if request.reply_schema else None},
            "tools": [{"type": "function", "strict": False, **tool.model_dump()} for tool in request.tools] or None,
        }

    def _reply(self, answer: JsonValue) -> Reply:
        parsed = _Answer.model_validate(answer)
        items, usage = parsed.output, parsed.usage or _Usage()
        said = [part for item in items if not item.is_thinking for part in item.content or ()]
        thought = [part for item in items if item.is_thinking for part in item.content or item.summary or ()]
        finish = finish_for((parsed.incomplete_details or _Incomplete()).reason or parsed.status)
        if finish == "stop" and (limit := self._options.max_output_tokens) and (usage.output_tokens or 0) >= limit:
            finish = "length"  # Ollama calls such a response completed
        return Reply(
            text="".join(part.text or part.refusal for part in said),
            thinking="\n".join(part.text for part in thought),
            tool_calls=tuple(item.call for item in items if item.type == "function_call"),
            finish="refused" if any(part.type == "refusal" for part in said) else finish,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            reasoning_tokens=(usage.output_tokens_details or TokenDetails()).reasoning_tokens,
            carry=[item.handed_back() for item in items] or None,
        )


def _items(message: Message) -> list[JsonValue]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    if isinstance(message.carry, list):
        return message.carry
    calls: list[JsonValue] = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": json.dumps(arguments_object(c))}
        for c in message.tool_calls
    ]
    return [{"role": message.role, "content": message.content}, *calls] if message.content or not calls else calls
