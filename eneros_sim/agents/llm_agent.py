"""A language model as an agent: a client, a template and the reply parser."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic_core import to_json

from eneros_sim.agents.tools import answer, decision_in, schema_for, tools_for
from eneros_sim.llm.client import (
    Client,
    FunctionClient,
    Message,
    PromptTooLong,
    ProviderError,
    Reply,
    Request,
    ToolCall,
)
from eneros_sim.observation.situation import Situation
from eneros_sim.replies.calls import SUBMIT
from eneros_sim.replies.parser import ReplyError, parse_reply, written_inquiries
from eneros_sim.safety.actions import Decision

_SPARE_TURNS = 4  # besides one for each preview: three to look things up, and one to submit
_MOST_CALLS_IN_A_TURN = 16
_LONGEST_CONVERSATION = 200_000  # characters of replies and tool results in one decision, thinking aside
_MOST_CARRIED_BYTES = 4_000_000  # thinking and signatures, about a million tokens


class LlmAgent:
    """`client` may also be a plain `prompt -> text` function. `template` is a Jinja file in place of the role's own.
    With `tools`, the model may preview plans and look things up before it submits.

    A reply that does not parse raises `ReplyError`. The next situation then holds the reason, as it does for a
    rejected plan, and so the next prompt does too.
    """

    def __init__(
        self, client: Client | Callable[[str], str], template: Path | str | None = None, tools: bool = False
    ) -> None:
        self.client: Client = client if hasattr(client, "complete") else FunctionClient(client)
        self.template = template
        self.tools = tools

    def decide(self, situation: Situation) -> Decision:
        prompt = situation.to_prompt(self.template)
        if self.tools:
            return self._decide_with_tools(situation, prompt)
        request = Request(
            messages=(Message(role="user", content=prompt),),
            reply_schema=schema_for(tuple(situation.allowed_actions)),
            seed=situation.seed,
        )
        return parse_reply(self._reply_to(request, situation).text)

    def _decide_with_tools(self, situation: Situation, prompt: str) -> Decision:
        turns, tools = situation.budget_left + _SPARE_TURNS, tools_for(tuple(situation.allowed_actions))
        offer = f"Or use the tools, and then call submit. You have {situation.budget_left} previews and {turns} turns."
        messages = [Message(role="user", content=f"{prompt.rstrip()}\n{offer}")]
        for turns_left in reversed(range(turns)):
            reply = self._reply_to(Request(messages=tuple(messages), tools=tools, seed=situation.seed), situation)
            calls = reply.tool_calls or (_written_calls(reply) if turns_left else ())
            if not calls:
                return parse_reply(reply.text)
            if decision := _submitted(calls):
                return decision
            if turns_left:
                messages += [reply.as_message(), *_answers(situation, reply, calls, last=turns_left == 1)]
                _check_length(messages[1:])
        raise ReplyError(f"No plan was submitted in {turns} turns.")

    def _reply_to(self, request: Request, situation: Situation) -> Reply:
        try:
            return _whole(self.client.complete(request))
        except PromptTooLong as error:
            # Tool turns and the reason for a rejection grow with what the model wrote. The rest of a prompt is ours.
            if len(request.messages) > 1 or (situation.last_verdict and not situation.last_verdict.approved):
                raise
            raise ProviderError(f"the model's context is too small for the prompt: {error}") from None


def _whole(reply: Reply) -> Reply:
    if reply.finish == "length":
        raise ReplyError("The reply was cut off at the output limit: give a shorter one.")
    if reply.finish == "refused":
        raise ReplyError("The reply was a refusal, and held no plan.")
    return reply


def _written_calls(reply: Reply) -> Sequence[ToolCall]:
    return [ToolCall(id="", name=call.name, arguments=call.arguments) for call in written_inquiries(reply.text)]


def _submitted(calls: Sequence[ToolCall]) -> Decision | None:
    decisions = [decision_in(call.arguments) for call in calls if call.name == SUBMIT]
    if any(decision.actions != decisions[0].actions for decision in decisions):
        raise ReplyError("The reply submitted several plans that differ: submit one.")
    return decisions[0] if decisions else None


def _answers(situation: Situation, reply: Reply, calls: Sequence[ToolCall], *, last: bool) -> list[Message]:
    too_many = f"Error: at most {_MOST_CALLS_IN_A_TURN} calls are answered in one turn."
    texts = [answer(situation, call) if at < _MOST_CALLS_IN_A_TURN else too_many for at, call in enumerate(calls)]
    if last:
        texts[-1] += "\nYour next turn is the last: call submit."
    pairs = zip(calls, texts, strict=True)
    if reply.tool_calls:
        return [Message(role="tool", content=text, tool_call_id=call.id) for call, text in pairs]
    # A server rejects the result of a call that it did not see as one.
    return [Message(role="user", content="\n".join(f"Result of {call.name}: {text}" for call, text in pairs))]


def _check_length(turns: Sequence[Message]) -> None:
    """Each request repeats all the turns before it, and each request is recorded."""
    said = sum(len(turn.model_dump_json(exclude={"carry"})) for turn in turns)
    if said > _LONGEST_CONVERSATION or sum(len(to_json(turn.carry)) for turn in turns) > _MOST_CARRIED_BYTES:
        raise ReplyError("The conversation grew too long: write less, and submit sooner.")
