"""What we send, and what the stand-in answers, held against the providers' own packages."""

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from eneros_sim.llm.client import Message, Reply, Request, Tool
from eneros_sim.llm.providers import connect
from tests.stand_in import SPELLINGS, Answer

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
START = (Message(role="system", content="Be brief."), Message(role="user", content="Is it on?"))
CALLS = [("look", {"a": "G2"}), ("look", {"a": "G3"})]


def unrolled(value):
    """The packages type lists as iterables, which pydantic validates only when they are read."""
    if isinstance(value, dict):
        return {key: unrolled(item) for key, item in value.items()}
    return value if isinstance(value, str) or not hasattr(value, "__iter__") else [unrolled(item) for item in value]


def requests_sent(serve, provider, thinking):
    server = serve(lambda prompt: Answer("Looking.", thinking, CALLS), key="sk-test-0123456789")
    client = connect(f"{provider}/stand-in", effort="low", max_output_tokens=99)
    tools = (Tool(name="look", description="Look.", parameters=SCHEMA),)
    reply = client.complete(Request(messages=START, reply_schema=SCHEMA, seed=1))
    results = [Message(role="tool", content="on", tool_call_id=call.id) for call in reply.tool_calls]
    client.complete(Request(messages=(*START, reply.as_message(), *results), tools=tools))
    client.complete(Request(messages=(*START, Reply(text="").as_message(), START[1])))
    return server.chats


def test_openai_requests_hold_only_what_its_types_declare(serve):
    chats = requests_sent(serve, "openai", "")
    adapter = TypeAdapter(CompletionCreateParamsNonStreaming)
    # Validation drops an undeclared key, so equality shows that there is none.
    assert [unrolled(adapter.validate_python(chat.body)) for chat in chats] == [chat.body for chat in chats]
    assert chats[0].body["response_format"]["json_schema"] == {"name": "reply", "strict": True, "schema": SCHEMA}
    assert chats[0].headers["Authorization"] == openai.OpenAI().auth_headers["Authorization"]


@pytest.mark.parametrize("thinking", ["", "hm"])
def test_anthropic_requests_hold_only_what_its_types_declare(serve, thinking):
    chats = requests_sent(serve, "anthropic", thinking)
    adapter = TypeAdapter(MessageCreateParamsNonStreaming)
    assert [unrolled(adapter.validate_python(chat.body)) for chat in chats] == [chat.body for chat in chats]
    assert chats[0].body["output_config"] == {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}
    _, calls, results = chats[1].body["messages"]
    assert calls["content"][0].get("signature") == ("signed" if thinking else None)
    assert [block["tool_use_id"] for block in results["content"]] == [block["id"] for block in calls["content"][-2:]]
    assert chats[2].body["messages"][1]["content"][0]["text"].strip()
    official = anthropic.Anthropic(api_key="sk-test-0123456789").default_headers
    assert chats[0].headers["anthropic-version"] == official["anthropic-version"]


@pytest.mark.parametrize(
    "answer", [Answer("a", "b", CALLS), Answer("a", finish="length"), Answer("a", finish="refused")]
)
@pytest.mark.parametrize(("provider", "official"), [("openai", ChatCompletion), ("anthropic", anthropic.types.Message)])
def test_the_stand_in_answers_as_the_types_declare(provider, official, answer):
    body = SPELLINGS[provider]("stand-in", answer, 3, 2, 1)
    parsed = official.model_validate(body, strict=True)
    assert parsed.model_extra == parsed.usage.model_extra == {}
    assert parsed.model_dump(exclude_unset=True) == body
