"""Our agent and episode, with Inspect's model behind the `Client` seam."""

import math
from collections.abc import Mapping
from concurrent.futures import CancelledError

import anyio.lowlevel
import anyio.to_thread
from anyio.from_thread import BlockingPortal
from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    ChatMessageUser,
    ContentReasoning,
    GenerateConfig,
    ModelOutput,
    ResponseSchema,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo, ToolParams
from inspect_ai.util import JSONSchema, Limit, LimitExceededError, sample_limits

from eneros_sim.errors import shown
from eneros_sim.llm.client import Finish, Message, PromptTooLong, ProviderError, Reply, Request, ToolCall
from eneros_sim.runs.agent_spec import model_spec
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Hooks, Job, play_episode
from eneros_sim.runs.preflight import Problem
from eneros_sim.thinking import split_thinking

_FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_length": "length", "content_filter": "refused"}


def operator(problems: Mapping[str, Problem], options: RunOptions, structured: bool) -> Solver:
    # Inspect logs a solver's arguments, so the problems stay in a closure.
    @solver(name="operator")
    def made() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            job = Job(problems[str(state.sample_id)], state.epoch - 1, options)
            state.messages.clear()
            # A time limit cancels the model's calls, which run in the portal. The shield lets the episode play on.
            async with BlockingPortal() as portal:
                client = _InspectClient(state, structured, portal)
                spec = model_spec(str(state.model), client, options.arguments)
                # Episodes must not use up anyio's 40 shared threads, since a model's call may need one for TLS.
                own_thread = anyio.CapacityLimiter(1)
                with anyio.CancelScope(shield=True):
                    result = await anyio.to_thread.run_sync(play_episode, job, spec, Hooks(), limiter=own_thread)
                if client.cut_short:
                    _check_time_was_the_models()
                state.store.set("episode", result.record.model_dump(mode="json"))
                state.store.set("cut_short", client.cut_short)
            # Inspect logs a limit only if it ends the solver, by a cancellation or by its error.
            await anyio.lowlevel.checkpoint()
            if client.exceeded:
                raise client.exceeded
            return state

        return solve

    return made()


def _check_time_was_the_models() -> None:
    """Inspect retries a failing provider without end by default, so an outage can end as a time limit."""
    limits = sample_limits()
    failed = [_failed(call) for call in transcript().events if isinstance(call, ModelEvent)]
    # Working time leaves out the retries of a call once it has succeeded, so only the last call can have used it up.
    if (_passed(limits.time) and any(failed)) or (_passed(limits.working) and any(failed[-1:])):
        raise ProviderError("the time limit passed after the provider had failed, so the sample is not scored")


def _failed(call: ModelEvent) -> bool:
    """Inspect also notes its own cancellation of a call as that call's error."""
    return bool(call.retries or (call.error and "cancelled" not in call.error.casefold()))


def _passed(limit: Limit) -> bool:
    return limit.remaining is not None and limit.remaining <= 0


class _CutShort(Exception):
    """Like any failure of an agent, it costs the decision: the grid is held as it is for that step."""


class _InspectClient:
    """Called from the episode's thread. It also copies the conversation into the sample, for the viewer."""

    def __init__(self, state: TaskState, structured: bool, portal: BlockingPortal) -> None:
        self._state, self._structured, self._portal = state, structured, portal
        self.cut_short: str | None = None  # why the model is asked no more
        self.exceeded: LimitExceededError | None = None

    def complete(self, request: Request) -> Reply:
        output = self._output(request)
        _check_is_the_models(output)
        message, usage = output.message, output.usage
        text, thinking = split_thinking(message.text.encode(errors="replace").decode())
        cached = usage and (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        return Reply(
            text=text,
            thinking=thinking,
            tool_calls=tuple(
                ToolCall(id=call.id, name=call.function, arguments=call.arguments) for call in message.tool_calls or ()
            ),
            finish=_FINISHES.get(output.stop_reason, "stop"),
            input_tokens=usage.input_tokens + (cached or 0) if usage else None,
            output_tokens=usage.output_tokens if usage else None,
            reasoning_tokens=usage.reasoning_tokens if usage else None,
            latency_s=output.time or 0.0,
            carry=message.model_dump(mode="json"),
        )

    def _output(self, request: Request) -> ModelOutput:
        try:
            if not self.cut_short:
                return self._portal.call(self._generate, request)
        except LimitExceededError as error:
            self.cut_short, self.exceeded = f"Inspect's {error.type} limit was reached", error
        except CancelledError:
            self.cut_short = "Inspect's time limit was reached, or the sample was stopped"
        except Exception as error:
            raise ProviderError(str(error)) from error
        raise _CutShort(self.cut_short)

    async def _generate(self, request: Request) -> ModelOutput:
        if anyio.current_effective_deadline() == -math.inf:  # anyio does not cancel a task that starts this late
            raise CancelledError
        messages = [_message(message) for message in request.messages]
        tools = [
            ToolInfo(
                name=tool.name, description=tool.description, parameters=ToolParams.model_validate(tool.parameters)
            )
            for tool in request.tools
        ]
        config = GenerateConfig()
        if self._structured and request.reply_schema:
            schema = JSONSchema.model_validate(request.reply_schema)
            config.response_schema = ResponseSchema(name="decision", json_schema=schema, strict=True)
        output = await get_model().generate(messages, tools=tools, config=config)
        answered = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=-1)
        self._state.messages.extend([*messages[answered + 1 :], output.message])
        self._state.output = output
        return output


def _check_is_the_models(output: ModelOutput) -> None:
    """Inspect hands over some of a server's faults as if they were replies."""
    message = output.message
    if output.stop_reason == "model_length" and not output.usage:
        raise PromptTooLong(message.text)
    if message.tool_calls or _ends_in_json(message.text):
        return
    # Inspect also says "unknown" where a server gives no reason at all, so a whole answer passes.
    if output.stop_reason == "unknown":
        raise ProviderError(f"the reply broke off for an unknown reason: {shown(output.error or message.text)}")
    thinking = "".join(part.reasoning for part in message.content if isinstance(part, ContentReasoning))
    if output.stop_reason == "stop" and not message.text.strip() and _ends_in_json(thinking):
        raise ProviderError("the server filed the answer as reasoning; pass -T structured=false, or change its parser")


def _ends_in_json(text: str) -> bool:
    return text.rstrip("` \n").endswith("}")


def _message(message: Message) -> ChatMessage:
    if message.role == "assistant":
        # A reply that was too long to keep whole has lost its original.
        return ChatMessageAssistant.model_validate(message.carry or {"content": message.content})
    if message.role == "tool":
        return ChatMessageTool(content=message.content, tool_call_id=message.tool_call_id)
    return ChatMessageUser(content=message.content)
