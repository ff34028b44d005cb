import socket
import time

import pytest

from eneros_sim.llm.client import Message, PromptTooLong, ProviderError, ProviderRefusal, Request
from eneros_sim.llm.providers import connect
from eneros_sim.llm.server import LARGEST_RESPONSE_BYTES
from tests.stand_in import Raw, one_in


def ask(client, text="hello"):
    return client.complete(Request(messages=(Message(role="user", content=text),)))


def error(status, message="no", **fields):
    return Raw(status, {"error": {"message": message, **fields}})


def test_one_failure_in_five_changes_no_reply(serve, client_for):
    server = serve(str.upper, faults=one_in(5), stall_s=0.05)
    client = client_for(retry_wait_s=0)
    prompts = [f"call {number}" for number in range(25)]
    assert [ask(client, prompt).text for prompt in prompts] == [prompt.upper() for prompt in prompts]
    assert (len(server.chats), server.answered) == (31, prompts)


@pytest.mark.parametrize("fault", [408, 409, 529, Raw(200, '{"choi'), Raw(200, {"error": {"code": 502}}), Raw(200, "")])
def test_a_passing_fault_is_retried(serve, fault):
    serve(faults=[fault])
    assert ask(connect("openai/stand-in", retry_wait_s=0)).text == "ok"


@pytest.mark.parametrize("fault", ["stall", "trickle"])
def test_a_server_that_hangs_times_out(serve, fault):
    serve(faults=[fault], stall_s=60)
    with pytest.raises(ProviderError, match=r"no answer in 0\.1 s.*timeout_s"):
        ask(connect("ollama/stand-in", timeout_s=0.1, retries=0))


def test_retry_after_is_obeyed_and_is_no_part_of_latency(serve):
    serve(faults=[Raw(429, "slow down", {"Retry-After": "0.3"})], delay_s=0.05)
    started = time.perf_counter()
    reply = ask(connect("openai/stand-in", retry_wait_s=0))
    assert 0.05 <= reply.latency_s <= time.perf_counter() - started - 0.3


@pytest.mark.parametrize("wait", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_of_a_day_is_an_outage_now(serve, wait):
    server = serve(faults=[Raw(429, "slow down", {"Retry-After": wait})])
    with pytest.raises(ProviderError, match="429: slow down"):
        ask(connect("openai/stand-in"))
    assert len(server.chats) == 1


def test_a_lasting_outage_is_an_error_but_no_refusal(serve, client_for):
    serve(faults=[503] * 3)
    with pytest.raises(ProviderError, match=r"503.*tried 3 times") as caught:
        ask(client_for(retries=2))
    assert not isinstance(caught.value, ProviderRefusal)


def test_an_unreachable_server_is_reported_with_how_to_start_it(serve, client_for):
    serve()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ProviderError, match=f"cannot reach {url}.*start") as caught:
            client_for(base_url=url).check()
        assert "tried" not in str(caught.value)
        with pytest.raises(ProviderError, match="tried 2 times"):
            ask(client_for(base_url=url, retries=1, retry_wait_s=0))


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        *[(status, ProviderRefusal) for status in (400, 401, 402, 403, 404, 422)],
        (error(429, code="insufficient_quota"), ProviderRefusal),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), ProviderRefusal),
        (Raw(500, {"error": 'option "temperature" must be of type float32'}), ProviderRefusal),
        (Raw(200, "<html>Welcome</html>"), ProviderRefusal),
        (Raw(200, {"choices": []}), ProviderError),
        (error(400, code="context_length_exceeded"), PromptTooLong),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), PromptTooLong),
        (Raw(400, {"error": "the input length exceeds the context length"}), PromptTooLong),
        (413, PromptTooLong),
    ],
)
def test_what_cannot_pass_is_not_retried(serve, fault, kind):
    server = serve(faults=[fault])
    with pytest.raises(kind):
        ask(connect("openai/stand-in"))
    assert len(server.chats) == 1


def test_a_filtered_prompt_costs_one_reply_and_not_the_run(serve):
    serve(faults=[error(400, code="content_filter")])
    assert ask(connect("openai/stand-in")).finish == "refused"


def test_a_huge_response_is_refused(serve):
    serve(faults=[Raw(200, " " * (LARGEST_RESPONSE_BYTES + 1))])
    with pytest.raises(ProviderError, match="more than 16,000,000 bytes"):
        ask(connect("ollama/stand-in"))


def test_a_servers_words_reach_the_terminal_as_one_short_line(serve):
    serve(faults=[error(400, "bad\n\x1b[2J" + "x" * 9999)])
    with pytest.raises(ProviderRefusal, match="400: bad") as caught:
        ask(connect("openai/stand-in"))
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 400
