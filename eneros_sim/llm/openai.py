"""OpenAI's chat completions, which vLLM, llama.cpp, OpenRouter and many others also serve."""

import json

from pydantic import BaseModel, Field, JsonValue, NonNegativeInt

from eneros_sim.llm.address import Site
from eneros_sim.llm.client import Finish, JsonObject, Message, Reply, Request, ToolCall
from eneros_sim.llm.model_client import ModelClient, arguments_object, function_tool, read_arguments

_FINISHES: dict[str | None, Finish] = {"length": "length", "model_length": "length", "content_filter": "refused"}
# Compatible servers add these to a message, and some demand them back beside its tool calls.
_CARRIED = {"reasoning", "reasoning_content", "reasoning_details"}


class _Function(BaseModel):
    name: str
    arguments: JsonValue = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: JsonValue = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Details(BaseModel):
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    completion_tokens_details: _Details | None = None


class _Answer(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class OpenAIClient(ModelClient):
    provider = "openai"
    site = Site("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", needs_key=True)
    chat_path = "/chat/completions"
    how_to_start = "start the server (such as `vllm serve MODEL`), or check the network and OPENAI_BASE_URL"

    def check(self) -> None:
        self._check_listed("/models")

    def _own_settings(self) -> JsonObject:
        return {"reasoning_effort": self._options.effort, "max_completion_tokens": self._options.max_output_tokens}

    def _body(self, request: Request) -> JsonObject:
        schema: JsonObject = {"name": "reply", "strict": True, "schema": request.reply_schema}
        return {
            "model": self.model,
            "messages": [_message(message) for message in request.messages],
            "response_format": {"type": "json_schema", "json_schema": schema} if request.reply_schema else None,
            "tools": [function_tool(tool) for tool in request.tools] or None,
            "seed": request.seed,
        }

    def _reply(self, answer: JsonValue) -> Reply:
        parsed = _Answer.model_validate(answer)
        choice, usage = parsed.choices[0], parsed.usage or _Usage()
        message = choice.message
        calls = tuple(
            ToolCall(id=call.id or "", name=call.function.name, arguments=read_arguments(call.function.arguments))
            for call in message.tool_calls or ()
        )
        return Reply(
            text=message.text,
            thinking=message.reasoning_content or message.reasoning or "",
            tool_calls=calls,
            finish="refused" if message.refusal else _FINISHES.get(choice.finish_reason, "stop"),
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            reasoning_tokens=(usage.completion_tokens_details or _Details()).reasoning_tokens,
            carry=(message.model_dump(include=_CARRIED, exclude_none=True) or None) if calls else None,
        )


def _message(message: Message) -> JsonObject:
    spelt: JsonObject = {"role": message.role, "content": message.content}
    if message.tool_calls:
        spelt["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(arguments_object(call))},
            }
            for call in message.tool_calls
        ]
    if message.tool_call_id is not None:
        spelt["tool_call_id"] = message.tool_call_id
    return spelt | (message.carry if isinstance(message.carry, dict) else {})
