"""OpenAI's chat completions, which vLLM, llama.cpp, OpenRouter and many others also serve."""

import json
from itertools import chain, repeat

from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt

from eneros_sim.errors import InputError, shown
from eneros_sim.llm.address import Site
from eneros_sim.llm.client import JsonObject, Message, Reply, Request
from eneros_sim.llm.failures import ErrorInBody
from eneros_sim.llm.model_client import (
    FunctionCall,
    ModelClient,
    arguments_object,
    finish_for,
    function_tool,
)

# OpenAI's own fields of an answer, which a request does not take. Whatever else a server adds, it gets back.
_NOT_HANDED_BACK = {"role", "content", "refusal", "annotations", "audio", "function_call", "tool_calls"}


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    model_config = ConfigDict(extra="allow")

    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[FunctionCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal or ""

    @property
    def attachments(self) -> JsonObject:
        """Reasoning and signatures, on the message and on each of its tool calls."""
        own = {"id", "type", "index", "function"}
        of_calls = [call.model_dump(exclude=own, exclude_none=True) for call in self.tool_calls or ()]
        attached = self.model_dump(exclude=_NOT_HANDED_BACK, exclude_none=True)
        return attached | {"tool_calls": [*of_calls]} if any(of_calls) else attached


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    error: JsonValue = None


class TokenDetails(BaseModel):
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    completion_tokens_details: TokenDetails | None = None

    @property
    def _only_in_total(self) -> int:
        """Gemini counts thinking nowhere else."""
        if self.total_tokens is None or self.prompt_tokens is None or self.completion_tokens is None:
            return 0
        return max(0, self.total_tokens - self.prompt_tokens - self.completion_tokens)

    @property
    def output_tokens(self) -> int | None:
        return None if self.completion_tokens is None else self.completion_tokens + self._only_in_total

    @property
    def reasoning_tokens(self) -> int | None:
        return self._only_in_total or (self.completion_tokens_details or TokenDetails()).reasoning_tokens


class _Answer(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class OpenAIClient(ModelClient):
    provider = "openai"
    site = Site("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", needs_key=True)
    chat_path = "/chat/completions"
    how_to_start = "start the server (such as `vllm serve MODEL`), or check the network and OPENAI_BASE_URL"

    @property
    def api(self) -> str:
        """The option `api`, else Responses for OpenAI itself, in any region, and chat completions for the rest."""
        default = "responses" if self._address.is_under("api.openai.com") else "chat"
        return str((self._options.model_extra or {}).get("api") or default)

    def _passed_through(self, options: JsonObject) -> JsonObject:
        if self.api not in ("chat", "responses"):
            raise InputError(f"option api: must be chat or responses (found {shown(options['api'])})")
        return {name: value for name, value in options.items() if name != "api"}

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
        if isinstance(answer, dict) and answer.get("choices", ()) is None:
            raise ErrorInBody(f"no choices in {json.dumps(answer)}")
        parsed = _Answer.model_validate(answer)
        choice, usage = parsed.choices[0], parsed.usage or _Usage()
        if choice.error:
            raise ErrorInBody(choice.error)
        message, finish = choice.message or _Message(), finish_for(choice.finish_reason)
        calls = tuple(each.call for each in message.tool_calls or ())
        if not (message.text or calls) and choice.finish_reason in (None, "", "tool_calls"):
            raise ErrorInBody(f"the reply is empty, and its finish reason is {choice.finish_reason!r}")
        return Reply(
            text=message.text,
            thinking=message.reasoning_content or message.reasoning or "",
            tool_calls=calls,
            finish="refused" if message.refusal else finish,
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.output_tokens,
            reasoning_tokens=usage.reasoning_tokens,
            carry=message.attachments or None,
        )


def _message(message: Message) -> JsonObject:
    attached = dict(message.carry) if isinstance(message.carry, dict) else {}
    of_calls = attached.pop("tool_calls", None)
    spelt: JsonObject = {"role": message.role, "content": message.content, **attached}
    if message.tool_calls:
        extras = chain(of_calls if isinstance(of_calls, list) else (), repeat(None))
        spelt["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(arguments_object(call))},
                **(extra if isinstance(extra, dict) else {}),
            }
            for call, extra in zip(message.tool_calls, extras, strict=False)
        ]
    if message.tool_call_id is not None:
        spelt["tool_call_id"] = message.tool_call_id
    return spelt
