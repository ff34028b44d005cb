"""A language model as an agent: a client, a template and the reply parser."""

from collections.abc import Callable
from pathlib import Path

from eneros_sim.agents.tools import SUBMIT, answer, decision_in, schema_for, tools_for
from eneros_sim.episode.situation import Situation
from eneros_sim.llm.client import Client, FunctionClient, Message, Reply, Request
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.reply import ReplyError, parse_reply

_SPARE_TURNS = 4  # besides one for each preview: three to look things up, and one to submit
_MOST_CALLS_IN_A_TURN = 16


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
        return parse_reply(_whole(self.client.complete(request)).text)

    def _decide_with_tools(self, situation: Situation, prompt: str) -> Decision:
        turns, tools = situation.budget_left + _SPARE_TURNS, tools_for(tuple(situation.allowed_actions))
        offer = f"Or use the tools, and then call submit. You have {situation.budget_left} previews and {turns} turns."
        messages = [Message(role="user", content=f"{prompt.rstrip()}\n{offer}")]
        for turns_left in reversed(range(turns)):
            reply = _whole(self.client.complete(Request(messages=tuple(messages), tools=tools, seed=situation.seed)))
            if decision := _submitted(reply):
                return decision
            if turns_left:
                messages += [reply.as_message(), *_answers(situation, reply, last=turns_left == 1)]
        raise ReplyError(f"No plan was submitted in {turns} turns.")


def _whole(reply: Reply) -> Reply:
    if reply.finish == "length":
        raise ReplyError("The reply was cut off at the output limit: give a shorter one.")
    if reply.finish == "refused":
        raise ReplyError("The reply was a refusal, and held no plan.")
    return reply


def _submitted(reply: Reply) -> Decision | None:
    """The plan in a call of `submit`, or in a reply that calls no tool."""
    if not reply.tool_calls:
        return parse_reply(reply.text)
    decisions = [decision_in(call.arguments) for call in reply.tool_calls if call.name == SUBMIT]
    if any(decision.actions != decisions[0].actions for decision in decisions):
        raise ReplyError("The reply submitted several plans that differ: submit one.")
    return decisions[0] if decisions else None


def _answers(situation: Situation, reply: Reply, *, last: bool) -> list[Message]:
    too_many = f"Error: at most {_MOST_CALLS_IN_A_TURN} calls are answered in one turn."
    texts = [answer(situation, c) if at < _MOST_CALLS_IN_A_TURN else too_many for at, c in enumerate(reply.tool_calls)]
    if last:
        texts[-1] += "\nYour next turn is the last: call submit."
    return [
        Message(role="tool", content=text, tool_call_id=call.id)
        for call, text in zip(reply.tool_calls, texts, strict=True)
    ]
