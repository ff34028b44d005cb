"""What the clients of all providers share. A provider adds how it spells a request and a reply."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError
from pydantic_core import from_json

from eneros_sim.errors import InputError, first_problem, unknown
from eneros_sim.llm.address import Site
from eneros_sim.llm.client import Finish, JsonObject, ProviderError, ProviderRefusal, Reply, Request, Tool, ToolCall
from eneros_sim.llm.failures import Declined, ErrorInBody, NotOffered, SeedRejected
from eneros_sim.llm.server import Server
from eneros_sim.thinking import split_thinking

_RESERVED = ("model", "messages", "input", "system", "tools", "stream")
_MISPLACED_KEY = re.compile(
    r"(?:.*[_-])?(?:api[_-]?key|authorization|password|secret|headers)|key|(?:auth_|api_)?token", re.I
)
# The providers' own packages take these, and a compatible server would ignore them in silence.
_OTHER_NAMES = {"timeout": "timeout_s", "max_retries": "retries", "host": "base_url"}
_SEEDS = 2**31
_AZURE = ("azure.com", "azure.us", "azure.cn", "azure-api.net")
_ENDS_IN_JSON = re.compile(r"\}(?:[\s`\]]|</\w+>)*\Z")
# Compatible servers pass on the words of whichever provider stands behind them, so one table serves all.
_FINISH_REASONS: dict[Finish, tuple[str, ...]] = {
    "stop": (
        *("stop", "completed", "end_turn", "stop_sequence", "eos", "eos_token"),
        *("tool_calls", "tool_use", "function_call"),
    ),
    "length": (
        *("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
        "repetition",
    ),
    "refused": (
        *("refusal", "content_filter", "safety", "sensitive", "recitation", "prohibited_content"),
        *("schema_enforcement_failed", "function_call_filter", "malformed_function_call"),
    ),
}


class Options(BaseModel):
    """The options that mean the same for every provider. Any other goes to the provider as it is."""

    model_config = ConfigDict(extra="allow", frozen=True, strict=True, allow_inf_nan=False)
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    base_url: str | None = None
    effort: str | None = None
    max_output_tokens: int | None = Field(default=None, gt=0)
    structured: bool = True
    check_model: bool = True
    timeout_s: float = Field(default=1800.0, gt=0, le=86_400)
    retries: int = Field(default=8, ge=0)
    retry_wait_s: float = Field(default=0.5, ge=0)


class _Function(BaseModel):
    name: str
    arguments: JsonValue = None


class FunctionCall(BaseModel):
    """A tool call in the form of OpenAI's chat completions, which Ollama shares."""

    model_config = ConfigDict(extra="allow")

    id: str | None = None
    function: _Function

    @property
    def call(self) -> ToolCall:
        return ToolCall(id=self.id or "", name=self.function.name, arguments=read_arguments(self.function.arguments))


class _Listed(BaseModel):
    id: str


class _ModelList(BaseModel):
    data: list[_Listed]


class ModelClient(ABC):
    """One model on one server. Safe to share between threads."""

    provider: ClassVar[str]
    site: ClassVar[Site]
    chat_path: ClassVar[str]
    models_path: ClassVar[str] = "/models"
    how_to_start: ClassVar[str]
    takes_seed: ClassVar[bool] = True

    def __init__(self, model: str, options: Mapping[str, object]) -> None:
        self.model = model
        self._options = self._validated(options)
        self._address = self.site.address(self._options.base_url)
        self._settings = merged(self._own_settings(), self._passed_through(self._options.model_extra or {}))
        self._sends_seed = self.takes_seed and (self._options.model_extra or {}).get("seed", 0) is not None
        limits = self._options.model_dump(include={"timeout_s", "retries", "retry_wait_s"})
        self._server = Server(self.site, self._address, self._headers(), self.how_to_start, **limits)

    def __repr__(self) -> str:
        return f"<{self.provider}/{self.model} at {self._address.url}>"

    def __reduce__(self) -> tuple[type[Self], tuple[str, dict[str, Any]]]:
        # A copy reads the key from its own environment, so none travels to a worker.
        return type(self), (self.model, self._options.model_dump(exclude_unset=True))

    def describe(self) -> JsonObject:
        """The model, and all that is sent with each call, defaults included. It holds no credentials."""
        return {
            "provider": self.provider,
            "model": self.model,
            "address": self._address.url,
            "structured": self._options.structured,
            "options": merged(self._settings, {}, drop_null=True),
        }

    def check(self) -> None:
        """Raises `ProviderError` unless the server answers, takes the key and has the model. Runs no model."""
        try:
            names = [listed.id for listed in _ModelList.model_validate(self._server.look_up(self.models_path)).data]
        except (NotOffered, ValidationError):
            return  # a server need not list its models
        # A gateway may take `name:variant`, or list `models/name`.
        spellings = {self.model, self.model.partition(":")[0], f"models/{self.model}"}
        # Azure is called by the name of a deployment, and lists only the models that could be deployed.
        if not self._options.check_model or self._address.is_under(*_AZURE) or not names or spellings & set(names):
            return
        try:
            self._server.look_up(f"{self.models_path}/{quote(self.model)}")  # aliases are not listed
        except ProviderRefusal:
            problem = unknown("model", self.model, filter(str.isprintable, names))
            raise ProviderRefusal(f"{self._address.url}: {problem} (check_model=false skips this check)") from None

    def complete(self, request: Request) -> Reply:
        # Servers that enforce a schema by grammar leave a model no way to call a tool.
        schema = request.reply_schema if self._options.structured and not request.tools else None
        seed = request.seed % _SEEDS if request.seed is not None and self._sends_seed else None
        try:
            reply = self._answered(request.model_copy(update={"reply_schema": schema, "seed": seed}))
        except SeedRejected:
            if seed is None:
                raise
            seed = None
            reply = self._answered(request.model_copy(update={"reply_schema": schema, "seed": None}))
            self._sends_seed = False  # only now is it sure that the seed was the cause
        return reply.model_copy(update={"unseeded": request.seed is not None and seed is None})

    def _answered(self, request: Request) -> Reply:
        body = merged(self._body(request), self._settings, drop_null=True)
        try:
            reply, latency_s = self._server.ask(self.chat_path, body, self._reply, self._join_events)
        except Declined as error:
            return Reply(text=str(error), finish="refused")
        except ValidationError as error:
            problem = f"{self._address.url} does not answer as {self.provider} does: {first_problem(error)}"
            raise ProviderError(problem) from None
        if reply.finish == "stop" and not reply.as_text().strip() and _ENDS_IN_JSON.search(reply.thinking[-100:]):
            advice = "pass the option structured=false, or change" if request.reply_schema else "change"
            raise ProviderError(
                f"{self._address.url} filed the answer as reasoning, and left the reply empty; "
                f"{advice} the server's reasoning parser"
            )
        text, inline = split_thinking(reply.text)
        calls = tuple(
            call.model_copy(update={"id": call.id or f"call_{len(request.messages)}_{index}"})
            for index, call in enumerate(reply.tool_calls)
        )
        thinking = "\n".join(part for part in (reply.thinking, inline) if part)
        return reply.model_copy(
            update={"text": text, "thinking": thinking, "tool_calls": calls, "latency_s": latency_s}
        )

    @abstractmethod
    def _own_settings(self) -> JsonObject:
        """`effort`, `max_output_tokens` and our defaults, as fields of a request."""

    @abstractmethod
    def _body(self, request: Request) -> JsonObject: ...

    @abstractmethod
    def _reply(self, answer: JsonValue) -> Reply:
        """Raises `ErrorInBody` for an answer that reports a failure."""

    def _join_events(self, stream: str) -> JsonValue:
        raise NotOffered(f"{self._address.url} streams its answer, though it was not asked to; check the address")

    def _passed_through(self, options: JsonObject) -> JsonObject:
        return options

    def _headers(self) -> dict[str, str]:
        return {}

    def _validated(self, options: Mapping[str, object]) -> Options:
        for name in options:
            if _MISPLACED_KEY.fullmatch(name):
                raise InputError(f"option {name}: options are recorded, so put a key in {self.site.key_variable}")
            if name in _OTHER_NAMES:
                raise InputError(f"option {name}: write it as {_OTHER_NAMES[name]}")
            if name in _RESERVED:
                raise InputError(f"option {name}: the client sets this itself; leave it out")
        try:
            return Options.model_validate(dict(options))
        except ValidationError as error:
            raise InputError(f"option {first_problem(error)}") from None


def merged(base: JsonObject, over: JsonObject, *, drop_null: bool = False) -> JsonObject:
    """`over` laid on `base`, one level into objects. With `drop_null`, null there means that a field is not sent."""
    result: JsonObject = {}
    for key in base | over:
        below, value = base.get(key), over.get(key, base.get(key))
        # An object that names its type is a whole choice, such as a response format.
        if isinstance(below, dict) and isinstance(value, dict) and "type" not in value:
            value = {name: item for name, item in (below | value).items() if not (drop_null and item is None)}
        if not (drop_null and value in (None, {})):
            result[key] = value
    return result


def finish_for(reason: str | None) -> Finish:
    """A reason that we do not know may mean that the server broke off, so the reply cannot count as the model's."""
    word = (reason or "stop").partition(":")[0].lower()  # Gemini adds a detail after a colon
    for finish, words in _FINISH_REASONS.items():
        if word in words:
            return finish
    raise ErrorInBody(f"the reply ended with the finish reason {reason!r}")


def function_tool(tool: Tool) -> JsonObject:
    return {"type": "function", "function": tool.model_dump()}


def read_arguments(arguments: JsonValue) -> JsonObject | str:
    """A tool call's arguments as an object. Text that is not plainly one stays text, for the agent to judge."""
    if not isinstance(arguments, str):
        return arguments if isinstance(arguments, dict) else {} if arguments is None else json.dumps(arguments)
    try:
        value = from_json(arguments.strip() or "{}")
        json.dumps(value, allow_nan=False)
        json.loads(arguments.strip() or "{}", object_pairs_hook=_refuse_duplicates)
    except ValueError:
        return arguments
    return value if isinstance(value, dict) else arguments


def _refuse_duplicates(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")


def arguments_object(call: ToolCall) -> JsonObject:
    """Arguments to show a server again. It would reject the whole conversation over ones that are not an object."""
    return call.arguments if isinstance(call.arguments, dict) else {"unreadable": call.arguments}
