"""A language model as an agent: a client, a template and the reply parser."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from eneros_sim.episode.situation import Situation
from eneros_sim.llm.client import Client, FunctionClient, JsonObject, Message, Reply, Request
from eneros_sim.safety.actions import ACTION_KINDS, Decision
from eneros_sim.safety.reply import ReplyError, parse_reply
from eneros_sim.safety.reply_schema import reply_schema


class LlmAgent:
    """`client` may also be a plain `prompt -> text` function. `template` is a Jinja file in place of the role's own.

    A reply that does not parse raises `ReplyError`. The next situation then holds the reason, as it does for a
    rejected plan, and so the next prompt does too.
    """

    def __init__(self, client: Client | Callable[[str], str], template: Path | str | None = None) -> None:
        self.client = client if hasattr(client, "complete") else FunctionClient(client)
        self.template = template

    def decide(self, situation: Situation) -> Decision:
        request = Request(
            messages=(Message(role="user", content=situation.to_prompt(self.template)),),
            reply_schema=_schema(tuple(situation.allowed_actions)),
            seed=situation.seed,
        )
        return _decision_in(self.client.complete(request))


@cache
def _schema(allowed_actions: tuple[str, ...]) -> JsonObject:
    return reply_schema([ACTION_KINDS[name] for name in allowed_actions])


def _decision_in(reply: Reply) -> Decision:
    if reply.finish == "length":
        raise ReplyError("The reply was cut off at the output limit: give a shorter one.")
    if reply.finish == "refused":
        raise ReplyError("The reply was a refusal, and held no plan.")
    return parse_reply(reply.text)
