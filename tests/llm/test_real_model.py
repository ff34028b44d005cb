"""Every client against a real Ollama, with a model that thinks and calls tools.

OLLAMA_HOST=... ENEROS_TEST_MODEL=... pytest -m real_model
"""

import json
import os

import pytest

from eneros_sim.llm.client import Message, PromptTooLong, ProviderRefusal, Request, Tool
from eneros_sim.llm.providers import connect
from eneros_sim.replies.parser import parse_reply
from eneros_sim.replies.schema import reply_schema
from eneros_sim.safety.actions import GeneratorSetpoint, SwitchToggle

pytestmark = pytest.mark.real_model


@pytest.fixture
def real():
    if not (os.environ.get("OLLAMA_HOST") and os.environ.get("ENEROS_TEST_MODEL")):
        pytest.fail("set OLLAMA_HOST and ENEROS_TEST_MODEL")

    def client(protocol, model=os.environ["ENEROS_TEST_MODEL"], *, limit=200, think=False, **options):
        provider = "openai" if protocol == "responses" else protocol
        url = connect(f"ollama/{model}").describe()["address"] + ("/v1" if provider == "openai" else "")
        if protocol == "anthropic":
            options["thinking"] = {"type": "enabled", "budget_tokens": 1024} if think else {"type": "disabled"}
        elif not think:
            options["effort"] = "none"
        if protocol == "responses":
            options["api"] = "responses"
        # Ollama's chat completions know only the older name of the output limit.
        options["max_tokens" if protocol == "openai" else "max_output_tokens"] = limit
        return connect(f"{provider}/{model}", base_url=url, temperature=0, retries=0, **options)

    return client


def ask(text, **fields):
    return Request(messages=(Message(role="system", content="Be brief."), Message(role="user", content=text)), **fields)


def test_a_reply_is_counted_and_cut_at_the_limit(real, protocol):
    client = real(protocol, limit=4)
    client.check()
    reply = client.complete(ask("Tell a long story about a lighthouse."))
    assert (reply.finish, reply.output_tokens) == ("length", 4)
    assert reply.text
    assert reply.input_tokens > 10


def test_a_missing_model_is_refused(real, protocol):
    client = real(protocol, "no-such-model")
    with pytest.raises(ProviderRefusal, match="no-such-model"):
        client.check()
    with pytest.raises(ProviderRefusal, match="no-such-model"):
        client.complete(ask("Hello."))


def test_a_model_thinks_calls_a_tool_and_reads_its_result(real, protocol):
    parameters = {"type": "object", "properties": {"unit": {"type": "string"}}, "required": ["unit"]}
    tools = (Tool(name="read_meter", description="A unit's output in MW.", parameters=parameters),)
    opening = ask("Call read_meter for the unit G2, then tell me its output.", tools=tools, seed=1)
    first = real(protocol, limit=600, think=True).complete(opening)
    assert first.thinking and "<think>" not in first.text
    (call,) = first.tool_calls
    assert (first.finish, call.name, call.arguments) == ("stop", "read_meter", {"unit": "G2"})
    result = Message(role="tool", content="47 MW", tool_call_id=call.id)
    second = real(protocol, limit=40).complete(
        Request(messages=(*opening.messages, first.as_message(), result), tools=tools, seed=1)
    )
    assert "47" in second.text
    assert second.input_tokens > first.input_tokens + 0.9 * first.output_tokens  # so the thinking went back


# Ollama's Anthropic path ignores a schema.
@pytest.mark.parametrize("protocol", ["ollama", "openai", "responses"])
def test_the_reply_schema_is_enforced_and_its_reply_parses(real, protocol):
    plan = {"rationale": "Less flow.", "actions": [{"type": "GeneratorSetpoint", "generator": "G2", "p_mw": 35}]}
    schema = reply_schema([GeneratorSetpoint, SwitchToggle])
    reply = real(protocol).complete(ask(f"Repeat this exactly: {json.dumps(plan)}", reply_schema=schema, seed=1))
    assert list(json.loads(reply.text)) == ["rationale", "actions"]
    assert parse_reply(reply.text).model_dump(include={"rationale", "actions"}) == json.loads(reply.text)


def test_a_prompt_past_the_context_is_not_silently_cut(real):
    with pytest.raises(PromptTooLong, match="num_ctx"):
        real("ollama", num_ctx=256).complete(ask("word " * 600))


def test_a_prompt_that_leaves_no_room_for_a_reply_is_too_long(real):
    endless = {"type": "array", "items": {"type": "boolean"}, "minItems": 500}
    with pytest.raises(PromptTooLong, match="no room for a reply"):
        real("ollama", num_ctx=256, limit=400).complete(ask("word " * 200, reply_schema=endless))


def test_an_option_of_the_wrong_type_is_refused(real):
    with pytest.raises(ProviderRefusal, match="top_k"):
        real("ollama", top_k="many").complete(ask("Hello."))
