"""What we send, and what the stand-in answers, held against the providers' own packages."""

from contextlib import nullcontext
from typing import get_args

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.chat_completion import Choice
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from eneros_sim.llm.client import Message, ProviderError, Reply, Request, Tool
from eneros_sim.llm.providers import connect
from tests.stand_in import SPELLINGS, Answer, Raw, anthropic_events

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
START = (Message(role="system", content="Be brief."), Message(role="user", content="Is it on?"))
CALLS = [("look", {"a": "G2"}), ("look", {"a": "G3"})]


def unrolled(value):
    """The packages type lists as iterables, which pydantic validates only when they are read."""
    if isinstance(value, dict):
        return {key: unrolled(item) for key, item in value.items()}
    return value if isinstance(value, str) or not hasattr(value, "__iter__") else [unrolled(item) for item in value]


def requests_sent(serve, provider, thinking, **options):
    server = serve(lambda prompt: Answer("Looking.", thinking, CALLS), key="sk-test-0123456789")
    client = connect(f"{provider}/stand-in", effort="low", max_output_tokens=99, **options)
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
def test_responses_requests_hold_only_what_its_types_declare(serve, thinking):
    chats = requests_sent(serve, "openai", thinking, api="responses")
    adapter = TypeAdapter(ResponseCreateParamsNonStreaming)
    assert [unrolled(adapter.validate_python(chat.body)) for chat in chats] == [chat.body for chat in chats]
    assert chats[0].body["text"]["format"] == {"type": "json_schema", "name": "reply", "strict": True, "schema": SCHEMA}
    *answered, first, second = chats[1].body["input"][len(START) :]
    assert answered == SPELLINGS["responses"]("stand-in", Answer("Looking.", thinking, CALLS), 0, 0, 0)["output"]
    assert [first["call_id"], second["call_id"]] == [item["call_id"] for item in answered[-2:]]


@pytest.mark.parametrize("thinking", ["", "hm"])
def test_anthropic_requests_hold_only_what_its_types_declare(serve, thinking):
    chats = requests_sent(serve, "anthropic", thinking)
    adapter = TypeAdapter(MessageCreateParamsStreaming)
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
@pytest.mark.parametrize(
    ("provider", "official"),
    [("openai", ChatCompletion), ("responses", Response), ("anthropic", anthropic.types.Message)],
)
def test_the_stand_in_answers_as_the_types_declare(provider, official, answer):
    body = SPELLINGS[provider]("stand-in", answer, 3, 2, 1)
    parsed = official.model_validate(body, strict=True)
    assert parsed.model_extra == parsed.usage.model_extra == {}
    assert parsed.model_dump(exclude_unset=True) == body


def test_the_stand_in_streams_the_events_that_anthropic_declares():
    adapter = TypeAdapter(anthropic.types.RawMessageStreamEvent)
    events = list(anthropic_events(SPELLINGS["anthropic"]("stand-in", Answer("a", "b", CALLS), 3, 2, 1)))
    assert [adapter.validate_python(event, strict=True).model_dump(exclude_unset=True) for event in events] == events


def test_a_stream_is_joined_as_anthropics_package_joins_it(serve):
    server = serve(lambda prompt: Answer("Looking at é\u2028\n\ndata: both.", "One, then the other.", CALLS))
    official = anthropic.Anthropic(api_key="any", base_url=server.url, max_retries=0)
    with official.messages.stream(
        model="stand-in", max_tokens=9, messages=[{"role": "user", "content": "Go on."}]
    ) as s:
        theirs = s.get_final_message()
    ours = connect("anthropic/stand-in").complete(Request(messages=(Message(role="user", content="Go on."),)))
    assert ours.carry == [block.model_dump(exclude_none=True) for block in theirs.content]
    usage = theirs.usage
    assert (ours.input_tokens, ours.output_tokens, ours.reasoning_tokens) == (
        usage.input_tokens + usage.cache_read_input_tokens,
        usage.output_tokens,
        usage.output_tokens_details.thinking_tokens,
    )


@pytest.mark.parametrize(
    "reason", [*get_args(anthropic.types.StopReason), *get_args(Choice.model_fields["finish_reason"].annotation)]
)
def test_each_declared_finish_reason_is_known_except_a_pause(serve, reason):
    serve(faults=[Raw(200, {"content": [{"type": "text", "text": "on"}], "stop_reason": reason})])
    with pytest.raises(ProviderError, match=reason) if reason == "pause_turn" else nullcontext():
        assert connect("anthropic/stand-in", retries=0).complete(Request(messages=START)).text == "on"
