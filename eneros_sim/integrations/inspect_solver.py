"""Our agent and episode, with Inspect's model behind the `Client` seam."""

from collections.abc import Mapping
from functools import partial

import anyio.from_thread
import anyio.to_thread
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    ChatMessageUser,
    GenerateConfig,
    ModelOutput,
    ResponseSchema,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo, ToolParams
from inspect_ai.util import JSONSchema

from eneros_sim.llm.client import Finish, Message, ProviderError, Reply, Request, ToolCall
from eneros_sim.runs.contestants import model_contestant
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job, play_episode
from eneros_sim.runs.preflight import Problem
from eneros_sim.thinking import split_thinking

_FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_length": "length", "content_filter": "refused"}


def operator(problems: Mapping[str, Problem], options: RunOptions, structured: bool) -> Solver:
    # Inspect logs a solver's arguments, so the problems stay in a closure.
    @solver(name="operator")
    def made() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            job = Job(problems[str(state.sample_id)], state.epoch - 1, options)
            contestant = model_contestant(str(state.model), _InspectClient(state, structured), options.arguments)
            state.messages.clear()
            try:
                result = await anyio.to_thread.run_sync(play_episode, job, contestant)
            except ProviderError as error:
                raise error.__cause__ or error from None  # Inspect knows its own errors and limits
            state.store.set("episode", result.record.model_dump(mode="json"))
            return state

        return solve

    return made()


class _InspectClient:
    """Called from the episode's thread. It also copies the conversation into the sample, for the viewer."""

    def __init__(self, state: TaskState, structured: bool) -> None:
        self._state, self._structured = state, structured

    def complete(self, request: Request) -> Reply:
        try:
            output = anyio.from_thread.run(partial(self._generate, request))
        except BaseException as error:  # a cancellation too: none of them is the model's fault
            raise ProviderError(str(error)) from error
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

    async def _generate(self, request: Request) -> ModelOutput:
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


def _message(message: Message) -> ChatMessage:
    if message.role == "assistant":
        return ChatMessageAssistant.model_validate(message.carry)
    if message.role == "tool":
        return ChatMessageTool(content=message.content, tool_call_id=message.tool_call_id)
    return ChatMessageUser(content=message.content)
