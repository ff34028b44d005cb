"""Ollama's own protocol, which alone can set the context size and refuse a prompt that exceeds it."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, JsonValue, NonNegativeInt, ValidationError

from eneros_sim.errors import InputError, unknown
from eneros_sim.llm.address import Site
from eneros_sim.llm.client import JsonObject, Message, PromptTooLong, ProviderRefusal, Reply, Request
from eneros_sim.llm.failures import ErrorInBody
from eneros_sim.llm.model_client import (
    FunctionCall,
    ModelClient,
    Options,
    arguments_object,
    finish_for,
    function_tool,
    merged,
)

_CONTEXT_TOKENS = 16_384
_OUTPUT_TOKENS = 8_192
_LEAST_ROOM_CHARACTERS = 1_000  # for a rationale and a few actions
_LOOP = re.compile(r"(?:\s{20}|(\S{1,20})(?:\s*+\1){20}\s*+)\Z")

_REQUEST_OPTIONS = ("format", "keep_alive", "options", "think")
_MODEL_OPTIONS = (
    *("num_ctx", "num_batch", "num_gpu", "main_gpu", "use_mmap", "num_thread", "num_keep", "num_predict"),
    *("seed", "stop", "temperature", "top_k", "top_p", "min_p", "typical_p"),
    *("repeat_last_n", "repeat_penalty", "presence_penalty", "frequency_penalty"),
)


class _Message(BaseModel):
    model_config = ConfigDict(extra="allow")

    content: str = ""
    thinking: str = ""
    tool_calls: list[FunctionCall] | None = None


class _Answer(BaseModel):
    message: _Message
    done: bool = True
    done_reason: str = "stop"
    prompt_eval_count: NonNegativeInt | None = None
    eval_count: NonNegativeInt | None = None


class _Installed(BaseModel):
    name: str


class _Tags(BaseModel):
    models: list[_Installed]


class OllamaClient(ModelClient):
    provider = "ollama"
    site = Site("http://127.0.0.1:11434", "OLLAMA_HOST", "OLLAMA_API_KEY", needs_key=False, bare_port=11434)
    chat_path = "/api/chat"
    how_to_start = "start it with `ollama serve`, or set OLLAMA_HOST"

    def check(self) -> None:
        if self._options.check_model:
            self.first_installed([self.model])
        else:
            self._installed()

    def first_installed(self, models: Sequence[str]) -> str:
        """The first of these models that the server holds."""
        installed = self._installed()
        for model in models:
            if _tagged(model) in installed:
                return model
        lacks = f"Ollama at {self._address.url} has no model {' or '.join(models)}"
        raise ProviderRefusal(f"{lacks}; run `ollama pull {models[0]}`")

    def remove(self) -> bool:
        """Deletes the model from the server. False if it was not there."""
        if _tagged(self.model) not in self._installed():
            return False
        self._server.look_up("/api/delete", method="DELETE", body={"model": self.model})
        return True

    def _installed(self) -> set[str]:
        try:
            tags = _Tags.model_validate(self._server.look_up("/api/tags"))
        except ValidationError:
            raise ProviderRefusal(f"{self._address.url} is not an Ollama server; check OLLAMA_HOST") from None
        return {_tagged(model.name) for model in tags.models}

    def complete(self, request: Request) -> Reply:
        try:
            return super().complete(request)
        except PromptTooLong as error:
            raise PromptTooLong(f"{error}; raise num_ctx, if the model allows") from None

    def _own_settings(self) -> JsonObject:
        effort = self._options.effort
        return {
            "think": False if effort == "none" else effort,
            "options": {"num_ctx": _CONTEXT_TOKENS, "num_predict": self._options.max_output_tokens or _OUTPUT_TOKENS},
        }

    def _passed_through(self, options: JsonObject) -> JsonObject:
        for name in options:
            # Ollama ignores an option that it does not know, so a typo would pass unseen.
            if name not in (*_REQUEST_OPTIONS, *_MODEL_OPTIONS):
                known = [*_REQUEST_OPTIONS, *_MODEL_OPTIONS, *Options.model_fields]
                raise InputError(unknown("Ollama option", name, known))
        of_model = {name: value for name, value in options.items() if name in _MODEL_OPTIONS}
        return merged({"options": of_model}, {name: value for name, value in options.items() if name not in of_model})

    def _body(self, request: Request) -> JsonObject:
        tool_names = {call.id: call.name for message in request.messages for call in message.tool_calls}
        return {
            "model": self.model,
            "messages": [_message(message, tool_names) for message in request.messages],
            "stream": False,
            # Left to itself, Ollama drops the start of a conversation that outgrows the context, and says nothing.
            "truncate": False,
            "shift": False,
            "format": request.reply_schema,
            "tools": [function_tool(tool) for tool in request.tools] or None,
            "options": {"seed": request.seed},
        }

    def _reply(self, answer: JsonValue) -> Reply:
        parsed = _Answer.model_validate(answer)
        message = parsed.message
        written = message.thinking + message.content
        # Ollama leaves a reply unfinished when the model repeats a token without end, and when its runner stops.
        if not parsed.done and not _LOOP.search(written[-1000:]):
            raise ErrorInBody("the reply was broken off")
        finish = finish_for(parsed.done_reason) if parsed.done else "length"
        if finish == "length" and len(written) < _LEAST_ROOM_CHARACTERS and self._fills_context(parsed):
            raise PromptTooLong(f"a prompt of {parsed.prompt_eval_count} tokens leaves no room for a reply")
        attached = message.model_dump(exclude={"role", "content", "tool_calls"})
        return Reply(
            text=message.content,
            thinking=message.thinking,
            tool_calls=tuple(each.call for each in message.tool_calls or ()),
            finish=finish,
            input_tokens=parsed.prompt_eval_count,
            output_tokens=parsed.eval_count,
            carry={name: value for name, value in attached.items() if value} or None,
        )

    def _fills_context(self, answer: _Answer) -> bool:
        options = self._settings.get("options")
        size = options.get("num_ctx") if isinstance(options, dict) else None
        return isinstance(size, int) and (answer.prompt_eval_count or 0) + (answer.eval_count or 0) >= size - 1


def _tagged(model: str) -> str:
    return model.casefold() if ":" in model.rpartition("/")[2] else f"{model.casefold()}:latest"


def _message(message: Message, tool_names: dict[str, str]) -> JsonObject:
    spelt: JsonObject = {"role": message.role, "content": message.content}
    if message.tool_calls:
        spelt["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": arguments_object(call)}}
            for call in message.tool_calls
        ]
    if message.tool_call_id is not None:
        spelt |= {"tool_call_id": message.tool_call_id, "tool_name": tool_names.get(message.tool_call_id, "")}
    return spelt | (message.carry if isinstance(message.carry, dict) else {})
