"""All three clients against a real Ollama: OLLAMA_HOST=... ENEROS_TEST_MODEL=... pytest -m real_model"""

import json
import os

import pytest

from eneros_sim.llm.client import Message, PromptTooLong, ProviderRefusal, Request, ToolCall
from eneros_sim.llm.providers import connect
from eneros_sim.safety.actions import GeneratorSetpoint, SwitchToggle
from eneros_sim.safety.reply import parse_reply
from eneros_sim.safety.reply_schema import reply_schema

pytestmark = pytest.mark.real_model


@pytest.fixture
def real():
    if not (os.environ.get("OLLAMA_HOST") and os.environ.get("ENEROS_TEST_MODEL")):
        pytest.fail("set OLLAMA_HOST and ENEROS_TEST_MODEL")

    def client(provider, model=os.environ["ENEROS_TEST_MODEL"], *, limit=200, **options):
        url = connect(f"ollama/{model}").describe()["address"] + ("/v1" if provider == "openai" else "")
        # Ollama's OpenAI path knows only the older name of the output limit.
        options["max_tokens" if provider == "openai" else "max_output_tokens"] = limit
        return connect(f"{provider}/{model}", base_url=url, temperature=0, retries=0, **options)

    return client


def ask(text, **fields):
    return Request(messages=(Message(role="system", content="Be brief."), Message(role="user", content=text)), **fields)


def test_a_reply_is_counted_and_cut_at_the_limit(real, provider):
    client = real(provider, limit=4)
    client.check()
    reply = client.complete(ask("Tell a long story about a lighthouse."))
    assert (reply.finish, reply.output_tokens) == ("length", 4)
    assert reply.text
    assert reply.input_tokens > 10


def test_a_missing_model_is_refused(real, provider):
    client = real(provider, "no-such-model")
    with pytest.raises(ProviderRefusal, match="no-such-model"):
        client.check()
    with pytest.raises(ProviderRefusal, match="no-such-model"):
        client.complete(ask("Hello."))


def test_a_conversation_with_tool_results_is_accepted(real, provider):
    call = Message(role="assistant", content="", tool_calls=(ToolCall(id="c1", name="look", arguments={"at": "G2"}),))
    result = Message(role="tool", content="G2 is on.", tool_call_id="c1")
    client = real(provider, limit=4)
    opening = ask("Is G2 on?")
    longer = Request(messages=(*opening.messages, call, result))
    assert client.complete(longer).input_tokens > client.complete(opening).input_tokens


@pytest.mark.parametrize("provider", ["ollama", "openai"])  # Ollama's Anthropic path ignores a schema
def test_the_reply_schema_is_enforced_and_its_reply_parses(real, provider):
    plan = {"rationale": "Less flow.", "actions": [{"type": "GeneratorSetpoint", "generator": "G2", "p_mw": 35}]}
    schema = reply_schema([GeneratorSetpoint, SwitchToggle])
    reply = real(provider).complete(ask(f"Repeat this exactly: {json.dumps(plan)}", reply_schema=schema, seed=1))
    assert list(json.loads(reply.text)) == ["rationale", "actions"]
    assert parse_reply(reply.text).model_dump(include={"rationale", "actions"}) == json.loads(reply.text)


def test_a_prompt_past_the_context_is_not_silently_cut(real):
    with pytest.raises(PromptTooLong, match="num_ctx"):
        real("ollama", num_ctx=256).complete(ask("word " * 600))


def test_a_reply_stops_where_the_context_ends(real):
    endless = {"type": "array", "items": {"type": "boolean"}, "minItems": 500}
    reply = real("ollama", num_ctx=256, limit=400).complete(ask("word " * 200, reply_schema=endless))
    assert reply.finish == "length"
    assert reply.input_tokens + reply.output_tokens <= 257


def test_an_option_of_the_wrong_type_is_refused(real):
    with pytest.raises(ProviderRefusal, match="top_k"):
        real("ollama", top_k="many").complete(ask("Hello."))
