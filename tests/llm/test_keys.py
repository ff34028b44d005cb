import logging
import pickle
import traceback
from base64 import b64encode

import httpx
import pytest

from eneros_sim.errors import InputError
from eneros_sim.llm.client import Message, ProviderError, ProviderRefusal, Request
from eneros_sim.llm.providers import connect
from tests.stand_in import Raw, StandIn

KEY = "sk-test/0123456789abcdef"
ASK = Request(messages=(Message(role="user", content="hello"),))


def test_a_wrong_key_is_refused_at_once(serve, provider, client_for):
    server = serve(key="another", sent_key=KEY)
    with pytest.raises(ProviderRefusal, match=f"401.*check {provider.upper()}_API_KEY"):
        client_for().check()
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    "fault",
    [
        401,
        500,
        Raw(400, "x" * 290 + KEY),
        Raw(400, '{"error": "sk-test\\/0123456789abcdef"}'),
        Raw(400, "see ?key=sk-test%2F0123456789abcdef"),
        Raw(401, "Incorrect key: sk-te*********6789abcdef"),
        Raw(200, {"choices": KEY, "message": KEY, "content": KEY, "output": KEY}),
        Raw(200, "", {f"bad header {KEY}": "x"}),
    ],
)
def test_no_error_or_log_shows_an_echoed_key(serve, client_for, fault, caplog):
    serve(faults=[fault, fault], key=KEY)
    caplog.set_level(logging.DEBUG)
    with pytest.raises(ProviderError) as caught:
        client_for(retries=1, retry_wait_s=0).complete(ASK)
    everything = "".join(traceback.format_exception(caught.value)) + str([vars(record) for record in caplog.records])
    assert "sk-te" not in everything
    assert "6789" + "abcdef" not in everything


def test_no_reply_description_or_copy_of_a_client_holds_the_key(serve, client_for):
    serve(faults=["echo"], key=KEY)
    client = client_for(effort="low", seed=None)
    reply = client.complete(ASK)
    assert reply.text == "[hidden]"
    assert KEY not in f"{reply.model_dump_json()} {client.describe()} {client} {vars(client)} {pickle.dumps(client)}"
    copy = pickle.loads(pickle.dumps(client))
    assert (copy.describe(), copy.complete(ASK).text) == (client.describe(), "ok")


def test_a_dummy_key_does_not_garble_a_reply(serve):
    serve(lambda prompt: '{"p_mw": 1}', key="1")
    assert connect("openai/stand-in").complete(ASK).text == '{"p_mw": 1}'


def test_an_address_from_an_option_does_not_get_the_environments_key(serve, provider, client_for):
    home = serve(key=KEY)
    assert client_for(base_url=home.base_url(provider) + "/").complete(ASK).text == "ok"
    with StandIn(key=KEY) as other, pytest.raises(ProviderRefusal, match="is sent only to"):
        client_for(base_url=other.base_url(provider)).complete(ASK)
    assert KEY not in str(other.seen[0].headers)


def test_the_key_for_a_hosted_service_does_not_go_to_an_options_address(serve, monkeypatch):
    server = serve(sent_key=KEY)
    monkeypatch.delenv("OPENAI_BASE_URL")
    connect("openai/stand-in", base_url=server.base_url("openai")).complete(ASK)
    assert KEY not in str(server.seen[0].headers)


def test_a_hosted_service_with_no_key_is_refused_before_any_connection(monkeypatch):
    monkeypatch.setattr(httpx, "Client", None)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(ProviderRefusal, match="set OPENAI_API_KEY"):
        connect("openai").check()


def test_neither_a_redirect_nor_a_proxy_draws_a_local_call_away(serve, client_for, monkeypatch):
    with StandIn() as other:
        server = serve(faults=[Raw(307, "", {"Location": f"{other.url}/api/chat"})], key=KEY)
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(ProviderRefusal, match="redirects"):
            client_for().complete(ASK)
    assert (len(server.seen), other.seen) == (1, [])


def test_credentials_in_an_address_are_sent_but_never_shown(serve, monkeypatch):
    basic = b64encode(b"me:p@ssword-1").decode()
    server = serve(faults=[400], key=basic)
    monkeypatch.setenv("OLLAMA_HOST", server.url.replace("//", "//me:p%40ssword-1@"))
    monkeypatch.delenv("OLLAMA_API_KEY")
    client = connect("ollama/stand-in")
    with pytest.raises(ProviderRefusal, match=r"400: failed for the key \[hidden\]"):
        client.complete(ASK)
    assert client.describe()["address"] == server.url


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({}, {"api_key": KEY}),
        ({}, {"extra_headers": {"Authorization": KEY}}),
        ({}, {"base_url": f"http://127.0.0.1/v1?key={KEY}"}),
        ({}, {"base_url": f"http://me:{KEY}@127.0.0.1"}),
        ({"OPENAI_API_KEY": f"{KEY}\nx"}, {}),
    ],
)
def test_a_misplaced_key_is_bad_input_that_does_not_show_it(serve, monkeypatch, variables, options):
    serve()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError) as caught:
        connect("openai/stand-in", **options)
    assert "sk-te" not in str(caught.value)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        (":99", "http://127.0.0.1:99"),
        ("box:80", "http://box"),
        (" [::1]:99 ", "http://[::1]:99"),
        ("https://box/ollama/", "https://box/ollama"),
        ("ollama.com", "https://ollama.com"),
        ('"ollama.com"', "https://ollama.com"),
        ("Ollama.com/", "https://ollama.com"),
        ("ollama.com:443", "https://ollama.com"),
        ("www.ollama.com", "https://www.ollama.com"),
        ("myollama.com", "http://myollama.com:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://0.0.0.0:99", "http://127.0.0.1:99"),
        ("[::]:99", "http://[::1]:99"),
        ("::", "http://[::1]:11434"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert connect("ollama/any").describe()["address"] == url


@pytest.mark.parametrize(
    ("provider", "variable", "url"),
    [
        ("ollama", "OLLAMA_HOST", "http://ollama.com"),
        ("openai", "OPENAI_BASE_URL", "HTTP://ollama.com./v1"),
        ("openai", "OPENAI_BASE_URL", "http://eu.api.openai.com/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "http://api.anthropic.com"),
    ],
)
def test_a_hosted_service_is_never_addressed_in_clear(monkeypatch, provider, variable, url):
    monkeypatch.setenv(variable, url)
    with pytest.raises(InputError, match=f"{variable}.*in clear; write https://"):
        connect(f"{provider}/any")
