"""One contract that every provider's client keeps."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from eneros_sim.errors import InputError
from eneros_sim.llm.client import FunctionClient, Message, ProviderRefusal, Request, Tool
from eneros_sim.llm.providers import connect, remove_model
from tests.stand_in import Answer, Raw

ASK = Request(messages=(Message(role="system", content="Be brief."), Message(role="user", content="Is it on?")))
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
TOOLS = (Tool(name="look", description="Look.", parameters=SCHEMA),)


def test_a_reply_has_its_text_thinking_and_tokens(serve, provider, client_for):
    server = serve(lambda prompt: Answer("<think>hm</think> é yes", thinking="let me see"))
    reply = client_for().complete(ASK)
    assert (reply.text, reply.thinking, reply.finish) == ("é yes", "let me see\nhm", "stop")
    assert (reply.input_tokens, reply.output_tokens) == (5, 6)
    assert reply.reasoning_tokens == (None if provider == "ollama" else 3)
    assert server.answered == ["Be brief.\n\nIs it on?"]


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("ollama", {"message": {"content": "on"}}),
        ("openai", {"choices": [{"message": {"content": [{"type": "text", "text": "on"}]}}], "usage": None}),
        ("anthropic", {"content": [{"type": "novel"}, {"type": "text", "text": "on"}]}),
    ],
)
def test_unreported_tokens_are_none(serve, provider, body):
    serve(faults=[Raw(200, body)])
    reply = connect(f"{provider}/stand-in").complete(ASK)
    assert (reply.text, reply.input_tokens, reply.output_tokens, reply.reasoning_tokens) == ("on", None, None, None)


@pytest.mark.parametrize("finish", ["length", "refused"])
def test_a_cut_or_refused_reply_says_so(serve, provider, client_for, finish):
    serve(lambda prompt: Answer("I can", finish=finish))
    expected = "stop" if (provider, finish) == ("ollama", "refused") else finish
    assert client_for().complete(ASK).finish == expected


def test_tool_calls_and_their_results_make_a_conversation(serve, client_for):
    calls = [("look", {"name": "G2"}), ("look", {"name": "G3"})]
    server = serve(lambda prompt: "done" if "[tool]" in prompt else Answer(thinking="check both", tool_calls=calls))
    client = client_for()
    first = client.complete(Request(messages=ASK.messages, tools=TOOLS, reply_schema=SCHEMA))
    assert [(call.name, call.arguments) for call in first.tool_calls] == calls
    assert len({call.id for call in first.tool_calls}) == 2
    results = [Message(role="tool", content=f"{call.id} is on", tool_call_id=call.id) for call in first.tool_calls]
    assert client.complete(Request(messages=(*ASK.messages, first.as_message(), *results), tools=TOOLS)).text == "done"
    assert all(result.content in server.answered[1] for result in results)
    assert "check both" in json.dumps(server.chats[1].body)
    assert not {"format", "response_format", "text", "output_config"} & set(server.chats[0].body)


@pytest.mark.parametrize("arguments", ['{"a": 1', '{"a": 1, "a": 2}', '{"a": NaN}', '{"a": 1e999}', "[1]", "[" * 5000])
@pytest.mark.parametrize("path", ["chat", "responses", "anthropic"])
def test_doubtful_arguments_stay_as_written_and_do_not_spoil_the_next_turn(serve, path, arguments):
    server = serve(lambda prompt: Answer(thinking="hm", tool_calls=[("look", arguments)]))
    client = connect("anthropic/stand-in") if path == "anthropic" else connect("openai/stand-in", api=path)
    reply = client.complete(ASK)
    assert reply.tool_calls[0].arguments_text == arguments
    client.complete(Request(messages=(*ASK.messages, reply.as_message())))
    body = server.chats[1].body
    sent = {
        "chat": lambda: json.loads(body["messages"][2]["tool_calls"][0]["function"]["arguments"]),
        "responses": lambda: json.loads(body["input"][-1]["arguments"]),
        "anthropic": lambda: body["messages"][1]["content"][-1]["input"],
    }
    assert sent[path]() == {"unreadable": arguments}


@pytest.mark.parametrize(
    ("provider", "options", "sent"),
    [
        ("ollama", {}, {"options": {"num_ctx": 16384, "num_predict": 8192}}),
        (
            "ollama",
            {"effort": "none", "max_output_tokens": 9, "num_ctx": 512, "num_thread": 1, "options": {"new": 1}},
            {"think": False, "options": {"num_ctx": 512, "num_predict": 9, "num_thread": 1, "new": 1}},
        ),
        ("openai", {}, {}),
        (
            "openai",
            {"effort": "low", "max_output_tokens": 9, "temperature": 0},
            {"reasoning_effort": "low", "max_completion_tokens": 9, "temperature": 0},
        ),
        (
            "openai",
            {"api": "responses", "effort": "low", "max_output_tokens": 9, "reasoning": {"summary": "auto"}},
            {
                "reasoning": {"effort": "low", "summary": "auto"},
                "max_output_tokens": 9,
                "store": False,
                "include": ["reasoning.encrypted_content"],
            },
        ),
        ("anthropic", {}, {"max_tokens": 64000}),
        ("anthropic", {"effort": "max"}, {"max_tokens": 128000, "output_config": {"effort": "max"}}),
        (
            "anthropic",
            {"effort": "low", "max_output_tokens": 9, "thinking": {"type": "adaptive"}},
            {"output_config": {"effort": "low"}, "max_tokens": 9, "thinking": {"type": "adaptive"}},
        ),
    ],
)
def test_options_are_sent_and_described_alike(serve, provider, options, sent):
    server = serve()
    client = connect(f"{provider}/stand-in", structured=False, **options)
    client.complete(Request(messages=ASK.messages, reply_schema=SCHEMA))
    fixed = ("model", "messages", "input", "system", "stream", "truncate", "shift")
    assert {name: value for name, value in server.chats[0].body.items() if name not in fixed} == sent
    assert client.describe()["options"] == sent


def test_ollama_gets_the_schema_and_seed_and_may_not_cut_the_prompt(serve):
    server = serve()
    connect("ollama/stand-in").complete(Request(messages=ASK.messages, reply_schema=SCHEMA, seed=2**63 + 7))
    body = server.chats[0].body
    assert (body["format"], body["options"]["seed"], body["truncate"], body["shift"]) == (SCHEMA, 7, False, False)


def test_an_option_replaces_a_field_and_null_removes_it(serve):
    server = serve()
    client = connect("openai/stand-in", seed=None, response_format={"type": "json_object"})
    client.complete(Request(messages=ASK.messages, reply_schema=SCHEMA, seed=1))
    assert "seed" not in server.chats[0].body
    assert server.chats[0].body["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize(
    ("spec", "options", "problem"),
    [
        ("olama/x", {}, "did you mean 'ollama'"),
        ("openai/", {}, "names no model"),
        ("ollama/x", {"temprature": 0}, "did you mean 'temperature'"),
        ("ollama/x", {"max_tokens": 5}, "did you mean 'max_output_tokens'"),
        ("openai/x", {"timeout_s": "soon"}, "timeout_s.*'soon'"),
        ("openai/x", {"timeout": 5}, "timeout_s"),
        ("openai/x", {"max_output_tokens": 0}, "max_output_tokens"),
        ("openai/x", {"api": "respones"}, "chat or responses.*'respones'"),
        ("openai/x", {"stream": True}, "sets this itself"),
        ("openai/x", {"temperature": object()}, "temperature"),
        ("openai/x", {"temperature": float("nan")}, "temperature"),
        ("openai/x", {"base_url": "localhost:8000"}, "base_url must be an address"),
    ],
)
def test_a_bad_spec_or_option_is_bad_input(serve, spec, options, problem):
    serve()
    with pytest.raises(InputError, match=problem):
        connect(spec, **options)


def test_check_finds_a_missing_model_with_no_chat_call(serve, provider, client_for):
    server = serve(models=["org/big:7b", "small"])
    client_for("org/big:7b").check()
    client_for("small").check()
    client_for("smal", check_model=False).check()
    with pytest.raises(ProviderRefusal, match="ollama pull smal" if provider == "ollama" else "did you mean 'small'"):
        client_for("smal").check()
    assert server.chats == []


@pytest.mark.parametrize("models", [None, []])
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_check_accepts_a_server_that_lists_no_models(serve, provider, models):
    server = serve(models=models)
    connect(f"{provider}/any").check()
    assert [seen.path for seen in server.seen] == ["/v1/models"]


def test_ollama_with_no_model_named_takes_the_first_default_that_it_holds(serve):
    server = serve(models=["other", "qwen2.5:14b", "qwen2.5:7b-instruct"])
    assert connect("ollama").model == server.models.pop()
    assert connect("ollama").model == server.models.pop()
    with pytest.raises(ProviderRefusal, match=r"ollama pull qwen2\.5:7b-instruct"):
        connect("ollama")


def test_only_a_named_ollama_model_is_removed(serve):
    server = serve(models=["qwen2.5:14b", "old"])
    for spec in ("ollama", "openai/old"):
        with pytest.raises(InputError, match="ollama/MODEL"):
            remove_model(spec)
    assert [remove_model("ollama/old"), remove_model("ollama/old")] == [True, False]
    assert server.models == ["qwen2.5:14b"]


def test_calls_from_32_threads_overlap(serve, client_for):
    all_arrived = Barrier(32, timeout=20)
    serve(lambda prompt: (all_arrived.wait(), prompt)[1])
    client = client_for(retries=0)
    prompts = [str(number) for number in range(32)]
    with ThreadPoolExecutor(32) as pool:
        replies = pool.map(client.complete, [Request(messages=(Message(role="user", content=p),)) for p in prompts])
    assert [reply.text for reply in replies] == prompts


def test_a_function_sees_the_conversation_as_text():
    turns = (*ASK.messages, Message(role="assistant", content="Eh?"), Message(role="user", content="Again."))
    reply = FunctionClient(lambda prompt: f"<think>hm</think>{prompt}\ud83d").complete(Request(messages=turns))
    assert reply.text == "Be brief.\n\nIs it on?\n\n[assistant]\nEh?\n\n[user]\nAgain.?"
    assert (reply.thinking, reply.input_tokens) == ("hm", None)
    with pytest.raises(TypeError, match="must return text"):
        FunctionClient(lambda prompt: None).complete(ASK)
