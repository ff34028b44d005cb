"""What particular servers send and demand, and whose fault each kind of failure is."""

import httpx
import pytest

from eneros_sim.llm.client import Message, PromptTooLong, ProviderError, ProviderRefusal, Request
from eneros_sim.llm.providers import connect
from tests.stand_in import SPELLINGS, Answer, Raw, anthropic_events, streamed

ASK = Request(messages=(Message(role="user", content="Is it on?"),), seed=7)
PLAN = '{"rationale": "All is well.", "actions": []}'
EVENTS = list(anthropic_events(SPELLINGS["anthropic"]("stand-in", Answer(PLAN), 3, 2, 1)))
NO_SEED = Raw(400, [{"error": {"code": 400, "message": 'Unknown name "seed": Cannot find field.'}}])


def connect_by(path, **options):
    return (
        connect("openai/stand-in", api=path, **options)
        if path == "responses"
        else connect(f"{path}/stand-in", **options)
    )


def chat(message=None, usage=None, **choice):
    return Raw(200, {"choices": [{"message": message or {"content": '{"ratio'}, **choice}], "usage": usage})


@pytest.fixture
def mock_transport(monkeypatch):
    """Answers in place of any host, so that nothing leaves the process."""
    seen, client = [], httpx.Client

    def handle(request):
        seen.append(str(request.url))
        spelling = SPELLINGS["responses" if request.url.path.endswith("/responses") else "openai"]
        body = {"data": [{"id": "gpt-base"}]} if request.method == "GET" else spelling("m", Answer("on"), 1, 1, 0)
        status = 404 if "/models/" in request.url.path else 200
        return httpx.Response(status, stream=httpx.ByteStream(httpx.Response(200, json=body).content))

    monkeypatch.setattr(httpx, "Client", lambda **options: client(transport=httpx.MockTransport(handle)))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-0123456789")
    return seen


@pytest.mark.parametrize(
    ("base", "options", "url"),
    [
        ("", {}, "https://api.openai.com/v1/responses"),
        ("https://eu.api.openai.com/v1", {}, "https://eu.api.openai.com/v1/responses"),
        ("", {"api": "chat"}, "https://api.openai.com/v1/chat/completions"),
        ("https://api.openai.com.example/v1", {}, "https://api.openai.com.example/v1/chat/completions"),
    ],
)
def test_openai_itself_is_asked_through_responses(mock_transport, monkeypatch, base, options, url):
    monkeypatch.setenv("OPENAI_BASE_URL", base)
    assert connect("openai/m", **options).complete(ASK).text == "on"
    assert mock_transport == [url]


def test_an_azure_deployment_need_not_be_in_the_list_of_models(mock_transport, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://ours.openai.azure.com/openai/v1")
    connect("openai/our-deployment").check()
    monkeypatch.setenv("OPENAI_BASE_URL", "https://ours.example/v1")
    with pytest.raises(ProviderRefusal, match="unknown model"):
        connect("openai/our-deployment").check()


def test_a_gateway_that_wants_responses_gets_the_option_named(serve):
    serve(faults=[Raw(400, {"error": {"message": "Function tools are not supported here. Use /v1/responses."}})])
    with pytest.raises(ProviderRefusal, match="api=responses"):
        connect_by("openai").complete(ASK)


@pytest.mark.parametrize("with_calls", [True, False])
def test_whatever_a_server_attaches_to_its_message_goes_back(serve, with_calls):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    calls = [{"id": f"c{n}", "type": "function", "function": {"name": "look", "arguments": "{}"}} for n in (0, 1)]
    message = {"role": "assistant", "content": "Hm.", "reasoning_details": [{"data": "x"}], **signed}
    message |= {"tool_calls": [calls[0], calls[1] | signed]} if with_calls else {}
    server = serve(faults=[chat(message | {"refusal": None, "annotations": []})])
    client = connect_by("openai")
    client.complete(Request(messages=(*ASK.messages, client.complete(ASK).as_message())))
    assert server.chats[1].body["messages"][1] == message


def test_thinking_that_is_counted_only_in_the_total_is_output(serve):
    serve(faults=[chat(usage={"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 920})])
    reply = connect_by("openai").complete(ASK)
    assert (reply.input_tokens, reply.output_tokens, reply.reasoning_tokens) == (100, 820, 800)


def test_commentary_is_no_part_of_the_answer(serve):
    body = SPELLINGS["responses"]("stand-in", Answer(PLAN), 1, 1, 0)
    draft = SPELLINGS["responses"]("stand-in", Answer("A draft."), 1, 1, 0)["output"][0] | {"phase": "commentary"}
    serve(faults=[Raw(200, body | {"output": [draft, *body["output"]]})])
    reply = connect_by("responses").complete(ASK)
    assert (reply.text, reply.thinking, reply.carry[0]) == (PLAN, "A draft.", draft)


@pytest.mark.parametrize("fault", [NO_SEED, Raw(422, {"detail": [{"loc": ["body", "seed"], "msg": "not permitted"}]})])
def test_a_rejected_seed_is_left_out_from_then_on(serve, fault):
    server = serve(faults=[None, fault])
    client = connect_by("openai")
    assert [client.complete(ASK).unseeded for _ in range(3)] == [False, True, True]
    assert [seen.body.get("seed") for seen in server.chats] == [7, 7, None, None]


def test_the_seed_stays_where_it_was_not_the_cause_or_is_the_users_own(serve):
    server = serve(faults=[Raw(400, "seed-oss takes no top_k")] * 2 + [None, NO_SEED, NO_SEED])
    client = connect_by("openai")
    with pytest.raises(ProviderRefusal, match="top_k"):
        client.complete(ASK)
    assert not client.complete(ASK).unseeded and server.chats[-1].body["seed"] == 7
    with pytest.raises(ProviderRefusal, match="seed"):
        connect_by("openai", seed=3).complete(ASK)


@pytest.mark.parametrize("path", ["responses", "anthropic"])
def test_a_protocol_without_a_seed_says_so(serve, path):
    serve()
    assert connect_by(path).complete(ASK).unseeded


@pytest.mark.parametrize(
    ("path", "fault", "cause"),
    [
        ("openai", chat(error={"code": 502, "message": "upstream died"}, finish_reason="stop"), "upstream died"),
        ("openai", chat(error="upstream died"), "upstream died"),
        ("openai", Raw(200, {"choices": None, "base_resp": {"status_msg": "busy"}}), "busy"),
        *[("openai", chat(finish_reason=why), why) for why in ("error", "abort", "insufficient_system_resource")],
        ("openai", chat({"content": None}, finish_reason=None), "empty"),
        ("openai", chat({"content": "", "tool_calls": []}, finish_reason="tool_calls"), "empty"),
        ("responses", Raw(200, {"status": "failed", "error": {"code": "server_error", "message": "oops"}}), "oops"),
        ("responses", Raw(200, {"status": "cancelled", "output": []}), "cancelled"),
        ("responses", Raw(200, {"status": "incomplete", "output": [], "incomplete_details": {"reason": "x1"}}), "x1"),
        ("anthropic", streamed([*EVENTS[:3], {"type": "error", "error": {"message": "Overloaded"}}]), "Overloaded"),
        ("anthropic", streamed(EVENTS[:-1]), "stream ended"),
        ("anthropic", streamed([EVENTS[0], *EVENTS[2:]]), "do not make up a message"),
        ("anthropic", Raw(200, {"content": [], "stop_reason": "novel"}), "novel"),
        ("ollama", Raw(200, {"message": {"content": ""}, "done_reason": "unload"}), "unload"),
        ("ollama", Raw(200, {"message": {"content": '{"ratio'}, "done": False}), "broken off"),
    ],
)
def test_a_failure_inside_a_200_is_an_outage_that_shows_its_cause(serve, path, fault, cause):
    serve(faults=[fault, fault])
    with pytest.raises(ProviderError, match=cause) as caught:
        connect_by(path, retries=0).complete(ASK)
    assert not isinstance(caught.value, ProviderRefusal)
    assert connect_by(path, retries=1, retry_wait_s=0).complete(ASK).text == "ok"


@pytest.mark.parametrize("loop", [" \n" * 16, "0" * 31, " no," * 31])
def test_a_reply_that_ollama_ends_for_looping_is_the_models(serve, loop):
    serve(faults=[Raw(200, {"message": {"content": '{"actions": [' + loop}, "done": False})])
    assert connect_by("ollama", retries=0).complete(ASK).finish == "length"


@pytest.mark.parametrize("thinking", [PLAN, f"So I hold.\n```json\n{PLAN}\n```\n", f"<tool_call>{PLAN}</tool_call>"])
def test_an_answer_filed_as_reasoning_is_the_servers_fault(serve, client_for, thinking):
    server = serve(lambda prompt: Answer(thinking=thinking))
    with pytest.raises(ProviderError, match=r"filed the answer as reasoning.*structured=false"):
        client_for().complete(ASK.model_copy(update={"reply_schema": {"type": "object"}}))
    assert len(server.chats) == 1


@pytest.mark.parametrize("answer", [Answer(thinking=f"{PLAN}? I wonder."), Answer(thinking=PLAN, finish="length")])
def test_thinking_that_reaches_no_answer_is_the_models(serve, client_for, answer):
    serve(lambda prompt: answer)
    assert client_for().complete(ASK).text == ""


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        *[("responses", Raw(400, {"error": {"code": c, "message": "Why."}})) for c in ("cyber_policy", "bio_policy")],
        ("responses", Raw(200, {"status": "failed", "error": {"code": "bio_policy", "message": "Why."}})),
        ("openai", Raw(403, {"error": {"message": "Why. It requires moderation, and your input was flagged."}})),
        ("openai", chat(error={"code": "content_filter", "message": "Why."})),
        ("openai", chat({"content": "Why."}, finish_reason="content_filter: PROHIBITED_CONTENT")),
        ("anthropic", Raw(400, {"error": {"message": "Why. Output blocked by content filtering policy"}})),
        ("anthropic", Raw(200, {"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "Why."}})),
        ("ollama", Raw(500, {"error": "Why. prediction aborted, token repeat limit reached"})),
    ],
)
def test_a_flagged_prompt_is_one_refused_reply_with_the_reason(serve, path, fault):
    serve(faults=[fault])
    reply = connect_by(path).complete(ASK)
    assert reply.finish == "refused" and "Why." in reply.text


@pytest.mark.parametrize("fault", [Raw(500, "the content filter is down"), Raw(403, "closed for policy_violation")])
def test_a_broken_filter_or_a_closed_account_is_no_refused_reply(serve, fault):
    serve(faults=[fault])
    with pytest.raises(ProviderError, match=fault.body):
        connect_by("openai", retries=0).complete(ASK)


def test_a_response_that_used_the_whole_limit_is_cut_whatever_its_status(serve):
    serve(lambda prompt: "one two three")
    finishes = [connect_by("responses", max_output_tokens=limit).complete(ASK).finish for limit in (3, 4)]
    assert finishes == ["length", "stop"]


@pytest.mark.parametrize("kind", ["contract", "enforced", "linked_organization"])
def test_a_spent_account_ends_the_run_at_once(serve, kind):
    serve(faults=[Raw(429, {"error": {"message": "no", "details": {"error_code": f"{kind}_spend_limit_reached"}}})])
    with pytest.raises(ProviderRefusal, match="billing"):
        connect_by("anthropic").complete(ASK)


def test_the_servers_word_on_retrying_is_obeyed(serve):
    serve(faults=[Raw(500, "no use", {"x-should-retry": "false"}), Raw(400, "again", {"x-should-retry": "true"})])
    client = connect_by("anthropic", retry_wait_s=0)
    with pytest.raises(ProviderError, match="no use"):
        client.complete(ASK)
    assert client.complete(ASK).text == "ok"


def test_a_prompt_that_leaves_no_room_for_a_reply_is_too_long(serve):
    def cut(read, written):
        counts = {"prompt_eval_count": read, "eval_count": written}
        return Raw(200, {"message": {"content": "word " * written}, "done_reason": "length", **counts})

    serve(faults=[cut(1000, 24), cut(500, 524), cut(500, 24)])
    client = connect_by("ollama", num_ctx=1024)
    with pytest.raises(PromptTooLong, match=r"1000 tokens.*num_ctx"):
        client.complete(ASK)
    assert [client.complete(ASK).finish for _ in range(2)] == ["length", "length"]
